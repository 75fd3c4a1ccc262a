//! The report of `check`.

pub(crate) mod json;
mod strips;
pub(crate) mod terminal;
