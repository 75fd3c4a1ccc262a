//! Listed keys in files that are still on a broker's disk, though no fetch returns them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use crate::Offset;
use crate::kafka::batch::{self, BatchError, Frame, Inflater};
use crate::keys::{KeyHash, KeyList, Match};
use crate::model::{Leftover, LeftoverRecord, TopicFacts};
use crate::source::{Source, SourceError};

const READ_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
enum LeftoverError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] BatchError),
}

/// For each listed key, and whether by a look-alike: its last record in one file, preferring one that has a value.
type Found = BTreeMap<(usize, bool), (Match, Offset, bool)>;

/// Also gives why some files could not be searched.
pub(super) fn search(
    source: &dyn Source,
    topic: &TopicFacts,
    list: &KeyList,
) -> (Vec<LeftoverRecord>, Vec<String>) {
    let (mut records, mut unread) = (Vec::new(), Vec::new());
    for (replica, read) in topic.replicas.iter().enumerate() {
        let files = source.leftovers(&read.replica).unwrap_or_else(|error| {
            unread.extend((!matches!(error, SourceError::Unsupported(_))).then(|| error.to_string()));
            Vec::new()
        });
        for file in files {
            let mut found = Found::new();
            if let Err(error) = search_file(&file, list, &mut found) {
                unread.push(format!("{} could not be read to its end: {error}", file.path.display()));
            }
            for (matched, offset, has_value) in found.into_values() {
                let record = LeftoverRecord { replica, path: file.path.clone(), matched, offset, has_value };
                // The tombstone of a look-alike says nothing of the listed key.
                records.extend((has_value || matched.difference.is_none()).then_some(record));
            }
        }
    }
    (records, unread)
}

/// What was found before an error stays in `found`.
fn search_file(leftover: &Leftover, list: &KeyList, found: &mut Found) -> Result<(), LeftoverError> {
    let mut file = match File::open(&leftover.path) {
        // The broker has deleted it since it was listed.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        file => file?,
    };
    let (mut buffer, mut inflater, mut scratch) = (Vec::new(), Inflater::default(), Vec::new());
    let end = leftover.below.unwrap_or(Offset::MAX);
    while file.by_ref().take(READ_BYTES).read_to_end(&mut buffer)? > 0 {
        let mut rest = &buffer[..];
        loop {
            let batch = match batch::frame(rest) {
                Frame::Whole(batch) => batch,
                Frame::Partial => break,
                // A preallocated file ends in zeros.
                Frame::Broken(_) if rest.iter().all(|byte| *byte == 0) => return Ok(()),
                Frame::Broken(error) => return Err(error.into()),
            };
            rest = &rest[batch.bytes.len()..];
            batch.verify()?;
            for record in batch.records(&mut inflater)? {
                let record = record?;
                if record.offset >= end {
                    return Ok(());
                }
                let Some(key) = record.key.filter(|_| !batch.is_control()) else { continue };
                for matched in list.matches(key, KeyHash::of(key), &mut scratch) {
                    let place = (matched.listed, matched.difference.is_some());
                    if record.value.is_some() || found.get(&place).is_none_or(|(.., had_value)| !had_value) {
                        found.insert(place, (matched, record.offset, record.value.is_some()));
                    }
                }
            }
        }
        buffer.drain(..buffer.len() - rest.len());
    }
    if buffer.iter().all(|byte| *byte == 0) { Ok(()) } else { Err(BatchError::Truncated.into()) }
}
