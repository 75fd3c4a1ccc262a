//! Listed keys in files that are still on a broker's disk, though no fetch returns them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};

use crate::Offset;
use crate::collect::listed_keys::{Match, Search};
use crate::kafka::batch::{self, BatchError, Frame, Inflater};
use crate::keys::KeyHash;
use crate::model::Leftover;

const READ_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum LeftoverError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] BatchError),
}

/// For each listed key, and whether by a look-alike: the last record of it, preferring one that has a value.
pub(super) type Remains = HashMap<(usize, bool), Remain>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Remain {
    pub matched: Match,
    pub offset: Offset,
    pub has_value: bool,
}

/// What was found before an error stays in `remains`.
pub(super) fn search(
    leftover: &Leftover,
    search: &Search<'_>,
    remains: &mut Remains,
) -> Result<(), LeftoverError> {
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
                for matched in search.matches(key, KeyHash::of(key), &mut scratch) {
                    let found = Remain { matched, offset: record.offset, has_value: record.value.is_some() };
                    let kept = remains.entry((matched.listed, matched.difference.is_some())).or_insert(found);
                    if found.has_value || !kept.has_value {
                        *kept = found;
                    }
                }
            }
        }
        buffer.drain(..buffer.len() - rest.len());
    }
    if buffer.iter().all(|byte| *byte == 0) { Ok(()) } else { Err(BatchError::Truncated.into()) }
}
