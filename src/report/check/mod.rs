//! The report of `check`.

pub(crate) mod json;
pub(super) mod strips;
pub(crate) mod terminal;
