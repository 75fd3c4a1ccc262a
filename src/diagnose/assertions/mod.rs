//! The findings of `verify`.

pub(crate) mod rules;
