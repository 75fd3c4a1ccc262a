//! `cleanpoint rules`

pub(crate) mod flags;
pub(crate) mod report;
