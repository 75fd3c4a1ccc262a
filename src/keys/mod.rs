//! What key bytes mean: how to show them, which ones look alike, and where clients put them. No I/O.

pub(crate) mod canonical_json;
mod display;
pub(crate) mod internal;
pub(crate) mod lookalike;
pub(crate) mod partitioner;

pub(crate) use display::{display, display_value};
