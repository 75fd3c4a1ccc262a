//! What takes time or several steps. It knows nothing of flags or formats.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod follow;
pub(crate) mod memory;
pub(crate) mod nudge;
pub(crate) mod offsets;
pub(crate) mod probe;
pub(crate) mod simulate;
pub(crate) mod tombstones;
pub(crate) mod verify;
