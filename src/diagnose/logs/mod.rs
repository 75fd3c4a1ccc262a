//! The findings of a broker's log.

pub(crate) mod rules;
