//! What a scan keeps besides its counts.

pub(crate) mod diff;
pub(crate) mod groups;
pub(crate) mod key_history;
pub(crate) mod listed_keys;
