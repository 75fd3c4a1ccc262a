//! What was seen and what was concluded, as plain data.

mod action;
mod assumed;
mod by_partition;
mod cluster;
mod code;
mod coverage;
mod dialect;
mod finding;
mod replica;
mod settings;
mod topic;

pub(crate) use action::*;
pub(crate) use assumed::*;
pub(crate) use by_partition::*;
pub(crate) use cluster::*;
pub(crate) use code::*;
pub(crate) use coverage::*;
pub(crate) use dialect::*;
pub(crate) use finding::*;
pub(crate) use replica::*;
pub(crate) use settings::*;
pub(crate) use topic::*;
