//! The file that holds a topic's own settings while a run has changed them, and the lock that keeps other runs out.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub topic: String,
    /// Tells the topic from a later one of the same name, which must not get these settings.
    pub topic_id: Option<String>,
    pub settings: Vec<Changed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Changed {
    pub name: String,
    /// `None` where the topic had no value of its own.
    pub original: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum RecordError {
    #[error(
        "cannot keep the record of settings in {}: {cause}\nGive --state-dir a directory that can be written.",
        path.display()
    )]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged, or from a newer cleanpoint\nIt holds a topic's own settings from a run that was killed. Put \
         them back by hand or with that version, and then remove the file.", .0.display()
    )]
    Unreadable(PathBuf),
}

crate::error::always_of_kind!(RecordError, Output);

impl Record {
    pub fn new(topic: &str, topic_id: Option<String>) -> Self {
        Self { format: FORMAT, topic: topic.to_owned(), topic_id, settings: Vec::new() }
    }
}

/// Where one topic's record is.
pub(super) struct Place {
    directory: PathBuf,
    name: String,
}

impl Place {
    pub fn new(state_dir: &Path, cluster: &str, topic: &str) -> Self {
        let cluster = format!("cluster-{}", files::name_part(cluster));
        let name = files::name_part(topic);
        Self { directory: state_dir.join("settings").join(cluster), name }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.directory.join(format!("{}.{extension}", self.name))
    }

    fn error(&self, cause: io::Error) -> RecordError {
        RecordError::Io { path: self.directory.clone(), cause }
    }

    pub fn has_record(&self) -> bool {
        self.path("json").exists()
    }

    /// Takes the topic's lock. Gives `None` while another run holds the lock.
    pub fn try_lock(&self) -> Result<Option<File>, RecordError> {
        let made = files::create_directory(&self.directory);
        made.and_then(|()| files::try_lock(&self.path("lock"))).map_err(|cause| self.error(cause))
    }

    pub fn read(&self) -> Result<Option<Record>, RecordError> {
        let bytes = match fs::read(self.path("json")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|cause| self.error(cause))?,
        };
        let record = serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.format == FORMAT);
        record.map(Some).ok_or_else(|| RecordError::Unreadable(self.path("json")))
    }

    /// Whole or not at all, and on disk before it returns.
    pub fn write(&self, record: &Record) -> Result<(), RecordError> {
        let write = || files::replace(&self.path("json"), &serde_json::to_vec_pretty(record)?, true);
        write().map_err(|cause| self.error(cause))
    }

    pub fn remove(&self) -> Result<(), RecordError> {
        match fs::remove_file(self.path("json")) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(self.error(cause)),
            _ => Ok(()),
        }
    }
}
