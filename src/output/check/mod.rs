//! The report of `check`.

pub(crate) mod json;
pub(crate) mod strips;
pub(crate) mod terminal;
