//! One folder a command: its flags, its steps and its report.

pub(crate) mod agent;
pub(crate) mod check;
pub(crate) mod compact;
pub(crate) mod demo;
pub(crate) mod diff;
pub(crate) mod erase;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod flags;
pub(crate) mod logs;
pub(crate) mod nudge;
pub(crate) mod offsets;
pub(crate) mod probe;
pub(crate) mod rules;
pub(crate) mod simulate;
pub(crate) mod tombstones;
pub(crate) mod verify;
pub(crate) mod with_login;
