//! A file that has no name until it is whole, so that no signal or crash leaves a topic's values behind.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, linkat};

pub(crate) struct StagedFile(File);

impl StagedFile {
    pub fn beside(path: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(directory_of(path)).map(Self)
    }

    pub fn writer(&self) -> io::Result<File> {
        self.0.try_clone()
    }

    /// Replaces `path` in one step, and keeps its permissions.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        let permissions = path.metadata().ok().map(|existing| existing.permissions());
        if let Some(permissions) = &permissions {
            self.0.set_permissions(permissions.clone())?;
        }
        // Only Linux can give an open file a name, and not on every file system.
        let name = |name: &Path| self.link(name).or_else(|_| self.copy(name, permissions.clone()));
        let named = tempfile::Builder::new().prefix(".cleanpoint-").make_in(directory_of(path), name)?;
        named.persist(path).map_err(|failure| failure.error)
    }

    fn link(&self, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, format!("/proc/self/fd/{}", self.0.as_raw_fd()), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn copy(&self, name: &Path, permissions: Option<fs::Permissions>) -> io::Result<()> {
        let (mut from, mut to) = (&self.0, File::create_new(name)?);
        let ready = permissions.map_or(Ok(()), |kept| to.set_permissions(kept)).and_then(|()| from.rewind());
        let copied = ready.and_then(|()| io::copy(&mut from, &mut to));
        copied.map(drop).inspect_err(|_| drop(fs::remove_file(name)))
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_appears_whole_with_the_usual_permissions_or_those_it_had() {
        let dir = tempfile::tempdir().unwrap();
        let [plain, new, private, copy] =
            ["plain", "new", "private", "copy"].map(|name| dir.path().join(name));
        let stage = || {
            let staged = StagedFile::beside(&new).unwrap();
            staged.writer().unwrap().write_all(b"values").unwrap();
            staged
        };
        let (first, second, third) = (stage(), stage(), stage());
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);

        [&plain, &private].into_iter().for_each(|path| fs::write(path, "old").unwrap());
        fs::set_permissions(&private, fs::Permissions::from_mode(0o600)).unwrap();
        first.publish(&new).unwrap();
        second.publish(&private).unwrap();
        third.copy(&copy, None).unwrap();
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&new), mode(&copy), mode(&private)], [mode(&plain), mode(&plain), 0o600]);
        assert_eq!([new, private, copy].map(|path| fs::read_to_string(path).unwrap()), ["values"; 3]);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 4);
    }
}
