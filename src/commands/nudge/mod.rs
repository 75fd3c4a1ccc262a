//! `cleanpoint nudge`

pub(crate) mod flags;
pub(crate) mod report;
