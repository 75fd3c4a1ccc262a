//! What the cleaner did, from its log.

pub(crate) mod json;
pub(crate) mod table;
