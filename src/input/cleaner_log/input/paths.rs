//! Which files the arguments name, and whose log each is.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::InputError;
use crate::input::cleaner_log::summary::Owner;

/// Enough for `/var/log/pods`, and an end to a loop of links.
const DEEPEST: usize = 4;

/// `FILE`, `DIRECTORY` or `-`, after an optional `BROKER=`.
pub(super) struct Argument {
    pub path: PathBuf,
    broker: Option<String>,
}

pub(super) struct Found {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub owner: Owner,
    /// The argument names this very file, so after a rename nothing finds it again.
    pub is_named: bool,
}

impl Argument {
    pub fn new(typed: &Path) -> Self {
        let labelled = typed.to_str().and_then(|text| text.split_once('='));
        match labelled.filter(|(broker, _)| !broker.is_empty() && !broker.contains('/') && !typed.exists()) {
            Some((broker, path)) => Self { path: path.into(), broker: Some(broker.to_owned()) },
            None => Self { path: typed.to_owned(), broker: None },
        }
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn files(&self, found: &mut Vec<Found>) -> Result<(), InputError> {
        self.walk(&self.path, 0, found)
    }

    fn walk(&self, path: &Path, depth: usize, found: &mut Vec<Found>) -> Result<(), InputError> {
        let unreadable = |cause| InputError::Unreadable { path: path.to_owned(), cause };
        let metadata = match fs::metadata(path) {
            // Rotated away since the listing, or a dangling link.
            Err(cause) if depth > 0 && cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            other => other.map_err(unreadable)?,
        };
        if !metadata.is_dir() {
            if depth == 0 || (metadata.is_file() && !is_partition_data(path)) {
                found.push(Found {
                    path: path.to_owned(),
                    metadata,
                    owner: self.owner(path),
                    is_named: depth == 0,
                });
            }
        } else if depth < DEEPEST {
            let listing =
                fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut children: Vec<PathBuf> = listing.map_err(unreadable)?;
            children.sort();
            children.iter().try_for_each(|child| self.walk(child, depth + 1, found))?;
        }
        Ok(())
    }

    pub fn owner(&self, path: &Path) -> Owner {
        let parent = path.parent().unwrap_or(path);
        let name = match (&self.broker, self.is_stdin()) {
            (Some(broker), _) => broker.clone(),
            (None, true) => "stdin".to_owned(),
            (None, false) => broker_name(path),
        };
        let directory = Path::new(".").join(parent).canonicalize().unwrap_or_else(|_| parent.to_owned());
        Owner { name, stated: self.broker.is_some(), directory: directory.display().to_string() }
    }
}

/// A segment or an index. Records may hold any text, log lines too.
fn is_partition_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() > 20 && name[..20].iter().all(u8::is_ascii_digit) || name.ends_with(b"-v1.log")
}

/// The path without what rotation adds, and without the names that Kafka gives its own files.
fn broker_name(path: &Path) -> String {
    static ROTATION: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"[.-]20[0-9]{2}-?[0-9]{2}-?[0-9]{2}[0-9-]*";
        Regex::new(&format!(r"(?:{date})?(?:\.(?:log|out|txt|jsonl?)(?:[.-][0-9-]+)*)?(?:\.gz|\.zst)?$"))
            .expect("a pattern that the tests have compiled")
    });
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let mut stem = ROTATION.replace(&file, "").into_owned();
    // The kubelet numbers a container's files by its restarts.
    if path.iter().any(|part| part == "pods") && stem.bytes().all(|byte| byte.is_ascii_digit()) {
        stem.clear();
    }
    let own = ["log-cleaner", "kafkaServer", "server", "controller", "cleaner"];
    let stem =
        own.iter().find_map(|own| stem.strip_suffix(own)).unwrap_or(&stem).trim_end_matches(['-', '_', '.']);
    let name: PathBuf =
        path.with_file_name(stem).components().filter(|part| part.as_os_str() != ".").collect();
    if name.as_os_str().is_empty() { ".".to_owned() } else { name.display().to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brokers_files_share_a_name() {
        for (path, name) in [
            ("logs/server.log", "logs"),
            ("./logs/log-cleaner.log.2025-02-12-10", "logs"),
            ("logs/server-2025-02-12.log.gz", "logs"),
            ("kafkaServer.out", "."),
            ("b1-server.log.3.gz", "b1"),
            ("b1-log-cleaner.log", "b1"),
            ("broker-2.log-20250212", "broker-2"),
            ("4.3.1.log", "4.3.1"),
            ("/var/log/pods/bus-0/kafka/1.log.20250212-101400.gz", "/var/log/pods/bus-0/kafka"),
        ] {
            assert_eq!(broker_name(Path::new(path)), name, "{path}");
        }
    }
}
