//! Reads a source topic and its copy once, and then follows their tails for the keys that differ.
//!
//! The copy is always read before the source. Whatever a mirror has put there is then in the source's read too, so the
//! copy can seem behind, but never ahead.

mod first_read;
mod reader;
mod samples;
mod tails;

use std::io;
use std::path::PathBuf;

use enum_map::EnumMap;

pub(crate) use self::reader::MirrorTopic;
use self::reader::SideReader;
use crate::model::{MirrorFacts, Side};
use crate::{Millis, Result};

/// The order in which the two are read.
const COPY_FIRST: [Side; 2] = [Side::Copy, Side::Source];

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct MirrorOptions {
    /// How long to follow the tails. Without it, a short while, and only as long as some key is behind.
    pub wait: Option<Millis>,
    /// Do not decode, even with a registry for each side.
    pub exact_bytes: bool,
    pub show_values: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the keys do not fit in memory, and a temporary file for them failed in {}: {cause}\nRaise --memory-limit, or \
     give --temp-dir a directory with 56 bytes free for each key of each topic.",
    directory.display()
)]
struct SpillError {
    directory: PathBuf,
    cause: io::Error,
}

crate::error::always_of_kind!(SpillError, Output);

pub(crate) fn observe(topics: EnumMap<Side, MirrorTopic<'_>>, options: MirrorOptions) -> Result<MirrorFacts> {
    let clock = topics[Side::Source].source;
    let started_at = clock.now();
    let registries =
        topics[Side::Source].options.registry.as_ref().zip(topics[Side::Copy].options.registry.as_ref());
    let is_decoded = registries.is_some() && !options.exact_bytes;
    let shares_registry = registries.is_some_and(|(source, copy)| std::sync::Arc::ptr_eq(source, copy));
    let directory = topics[Side::Source].options.budget.spill_dir.path.clone();
    let mut readers = topics.map(|_, topic| SideReader::new(topic, is_decoded));

    let mut has_schema_ids = false;
    let mut comparison = None;
    if let Some(mut differences) =
        first_read::compare(&mut readers).map_err(|cause| SpillError { directory, cause })?
    {
        tails::follow(&mut readers, &mut differences, options.wait);
        if readers.values().all(|reader| reader.facts.unread.is_empty()) {
            samples::look_up_partitions(&readers, &mut differences);
            let found = comparison.insert(differences.into_comparison());
            has_schema_ids = samples::describe(&readers, found, options.show_values);
        }
    }
    Ok(MirrorFacts {
        sides: readers.map(|_, reader| reader.facts),
        is_decoded,
        shares_registry,
        has_schema_ids,
        comparison,
        started_at,
        checked_at: clock.now(),
    })
}
