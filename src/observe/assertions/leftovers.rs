//! Listed keys in files that are still on a broker's disk, though no fetch returns them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use crate::Offset;
use crate::kafka::batch::{self, BatchError, Frame, Inflater};
use crate::keys::decode::Undecodable;
use crate::keys::{KeyHash, Match, Matcher, Relation};
use crate::model::{Leftover, LeftoverRecord, TopicFacts};
use crate::source::{Source, SourceError};

const READ_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
enum LeftoverError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] BatchError),
    #[error("some of its records {0}")]
    Undecoded(#[from] Undecodable),
}

/// For each listed key, and how it was matched: its last record in one file, preferring one that has a value.
type Found = BTreeMap<(usize, Relation), (Match, Offset, bool)>;

/// Also gives why some files could not be searched.
pub(super) fn search(
    source: &dyn Source,
    topic: &TopicFacts,
    mut matcher: Matcher<'_>,
) -> (Vec<LeftoverRecord>, Vec<String>) {
    let (mut records, mut unread) = (Vec::new(), Vec::new());
    for (replica, read) in topic.replicas.iter().enumerate() {
        let files = source.leftovers(&read.replica).unwrap_or_else(|error| {
            unread.extend((!matches!(error, SourceError::Unsupported(_))).then(|| error.to_string()));
            Vec::new()
        });
        for file in files {
            let mut found = Found::new();
            if let Err(error) = search_file(&file, &mut matcher, &mut found) {
                unread.push(format!("{} could not be searched in full: {error}", file.path.display()));
            }
            for (matched, offset, has_value) in found.into_values() {
                let record = LeftoverRecord { replica, path: file.path.clone(), matched, offset, has_value };
                // The tombstone of a look-alike says nothing of the listed key.
                records.extend((has_value || matched.relation.is_its_key()).then_some(record));
            }
        }
    }
    (records, unread)
}

/// What was found before an error stays in `found`.
fn search_file(
    leftover: &Leftover,
    matcher: &mut Matcher<'_>,
    found: &mut Found,
) -> Result<(), LeftoverError> {
    let mut file = match File::open(&leftover.path) {
        // The broker has deleted it since it was listed.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        file => file?,
    };
    let (mut buffer, mut inflater, mut undecoded) = (Vec::new(), Inflater::default(), Ok(()));
    let end = leftover.below.unwrap_or(Offset::MAX);
    while file.by_ref().take(READ_BYTES).read_to_end(&mut buffer)? > 0 {
        let mut rest = &buffer[..];
        loop {
            let batch = match batch::frame(rest) {
                Frame::Whole(batch) => batch,
                Frame::Partial => break,
                // A preallocated file ends in zeros.
                Frame::Broken(_) if rest.iter().all(|byte| *byte == 0) => return Ok(undecoded?),
                Frame::Broken(error) => return Err(error.into()),
            };
            rest = &rest[batch.bytes.len()..];
            batch.verify()?;
            for record in batch.records(&mut inflater)? {
                let record = record?;
                if record.offset >= end {
                    return Ok(undecoded?);
                }
                if batch.is_control() {
                    continue;
                }
                let mut note = |matcher: &Matcher<'_>, read: Result<(), _>, has_value: bool| {
                    undecoded = undecoded
                        .clone()
                        .and(read.or_else(|why| if record.value.is_some() { Err(why) } else { Ok(()) }));
                    for matched in &matcher.matches {
                        let place = (matched.listed, matched.relation);
                        if has_value || found.get(&place).is_none_or(|(.., had_value)| !had_value) {
                            found.insert(place, (*matched, record.offset, has_value));
                        }
                    }
                };
                if let Some(read) = record.key.map(|key| matcher.key(key, record.headers, KeyHash::of(key))) {
                    note(matcher, read, record.value.is_some());
                }
                let read = matcher.value_and_headers(&record);
                note(matcher, read, true);
            }
        }
        buffer.drain(..buffer.len() - rest.len());
    }
    if buffer.iter().all(|byte| *byte == 0) { Ok(undecoded?) } else { Err(BatchError::Truncated.into()) }
}
