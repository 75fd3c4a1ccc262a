//! One renderer a format. It knows nothing of how findings arise.

pub(crate) mod agent;
pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod findings;
pub(crate) mod github;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod logs;
pub(crate) mod nudge;
pub(crate) mod offsets;
pub(crate) mod probe;
pub(crate) mod rules;
pub(crate) mod simulate;
pub(crate) mod style;
pub(crate) mod tombstones;
pub(crate) mod verify;
