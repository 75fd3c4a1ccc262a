//! What key bytes mean: how to show them, which ones look alike, and where clients put them. No I/O.

mod display;
pub(crate) mod internal;

pub(crate) use display::{display, display_value};
