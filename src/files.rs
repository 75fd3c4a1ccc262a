//! Private files that outlive a process: their names, their directories, their locks, and writing one whole.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const NOT_IN_A_TOPIC_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// For text from a cluster. With something before or after it, it cannot name another directory.
pub(crate) fn name_part(text: &str) -> String {
    utf8_percent_encode(text, NOT_IN_A_TOPIC_NAME).to_string()
}

pub(crate) fn create_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn create(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// `None` while another process holds it. The system lets go of it when its process dies.
pub(crate) fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let lock = create(path)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Whole or not at all. With `is_precious` it is on the disk before this returns, and so survives a power cut too.
pub(crate) fn replace(path: &Path, bytes: &[u8], is_precious: bool) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.as_file_mut().write_all(bytes)?;
    if is_precious {
        file.as_file().sync_all()?;
    }
    file.persist(path)?;
    if is_precious { File::open(directory)?.sync_all() } else { Ok(()) }
}
