//! What a scan keeps besides its counts: the implementations of [`crate::scan::Collector`], their outputs and their
//! helpers.

pub(crate) mod diff;
pub(crate) mod digest;
mod expected_keys;
pub(crate) mod fingerprints;
pub(crate) mod groups;
pub(crate) mod key_history;
pub(crate) mod latest;
pub(crate) mod listed_keys;
mod named_keys;
mod observed_keys;
pub(crate) mod own_keys;
mod row_tally;
pub(crate) mod rows;
mod superseded;
#[cfg(test)]
mod tests;
pub(crate) mod tombstones;
pub(crate) mod version_runs;
pub(crate) mod versions;
