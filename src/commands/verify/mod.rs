//! `cleanpoint verify`

pub(crate) mod flags;
pub(crate) mod report;
