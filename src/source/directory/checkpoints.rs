//! The files in which a broker notes one offset for each partition.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use encoding_rs::UTF_8;

use super::error::DirectoryError;
use crate::model::Replica;
use crate::{Offset, text};

type Offsets = HashMap<(String, i32), Offset>;

/// Each is `None` where its file is missing.
pub(super) struct Checkpoints {
    cleaner: Option<Offsets>,
    log_start: Option<Offsets>,
    replicated: Option<Offsets>,
}

/// What the checkpoints say of one partition.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Marks {
    pub cleaner_point: Option<Offset>,
    pub log_start: Offset,
    /// The log reached at least this far. It trails a running broker by seconds.
    pub high_watermark: Offset,
}

impl Checkpoints {
    pub fn read(root: &Path) -> Result<Self, DirectoryError> {
        let read = |name| {
            let path = root.join(name);
            match fs::read(&path) {
                Ok(bytes) => parse(&text::decode_all(&bytes, UTF_8))
                    .map(Some)
                    .map_err(|line| DirectoryError::Checkpoint { path, line }),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(cause) => Err(DirectoryError::Read { path, cause }),
            }
        };
        Ok(Self {
            cleaner: read("cleaner-offset-checkpoint")?,
            log_start: read("log-start-offset-checkpoint")?,
            replicated: read("replication-offset-checkpoint")?,
        })
    }

    /// A partition that a file does not list is at its start.
    pub fn of(&self, replica: &Replica) -> Marks {
        let key = (replica.topic.to_string(), replica.partition);
        let find = |offsets: &Option<Offsets>| Some(offsets.as_ref()?.get(&key).copied().unwrap_or(0));
        Marks {
            cleaner_point: find(&self.cleaner),
            log_start: find(&self.log_start).unwrap_or(0),
            high_watermark: find(&self.replicated).unwrap_or(0),
        }
    }
}

/// A version, a count, then `TOPIC PARTITION OFFSET` lines. An error is the number of the line at fault.
fn parse(text: &str) -> Result<Offsets, usize> {
    let mut lines = text.trim_end().lines().map(str::trim);
    match lines.next() {
        None => return Ok(Offsets::new()),
        Some("0") => {}
        Some(_) => return Err(1),
    }
    let count: usize = lines.next().and_then(|count| count.parse().ok()).ok_or(2usize)?;
    let entry = |line: &str| {
        let [topic, partition, offset] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let offset = offset.parse().ok().filter(|offset| *offset < 1 << 58)?;
        Some(((topic.to_owned(), partition.parse().ok()?), offset))
    };
    let entries = lines.zip(3usize..).map(|(line, number)| entry(line).ok_or(number));
    let offsets = entries.collect::<Result<Offsets, _>>()?;
    if offsets.len() == count { Ok(offsets) } else { Err(2) }
}
