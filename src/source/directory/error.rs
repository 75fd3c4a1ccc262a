//! Why a directory could not be read.

use std::io;
use std::path::{Path, PathBuf};

use crate::ErrorKind;
use crate::source::SourceError;

#[derive(Debug, thiserror::Error)]
pub(super) enum DirectoryError {
    #[error("cannot read {}: {cause}\nCheck the path, and that this user may read it.", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "{} holds no Kafka partition\nGive --data-dir one of a broker's log.dirs, or one partition's \
         directory, such as orders-0. Redpanda's files have another format: read those with -b.",
        .0.display()
    )]
    NoPartitions(PathBuf),
    #[error("{} holds no segment\nCopy the partition's .log files too.", .0.display())]
    NoSegments(PathBuf),
    #[error("line {line} of {} is not a checkpoint\nCopy the file again, or leave it out.", path.display())]
    Checkpoint { path: PathBuf, line: usize },
    #[error("the files in {} keep changing\nTry again, or read a copy.", .0.display())]
    Restless(PathBuf),
}

impl DirectoryError {
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    /// Whether a file went away, or got shorter, while it was read.
    pub fn is_race(&self) -> bool {
        use io::ErrorKind::{NotFound, UnexpectedEof};
        matches!(self, Self::Read { cause, .. } if matches!(cause.kind(), NotFound | UnexpectedEof))
    }
}

impl From<DirectoryError> for SourceError {
    fn from(error: DirectoryError) -> Self {
        Self::failed(ErrorKind::Connection, error)
    }
}
