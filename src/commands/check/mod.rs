//! `cleanpoint check`

pub(crate) mod flags;
