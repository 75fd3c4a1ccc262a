//! What was seen and what was concluded, as plain data.

mod assumed;
mod cluster;
mod coverage;
mod dialect;
mod finding;
mod replica;
mod settings;
mod topic;

pub(crate) use assumed::*;
pub(crate) use cluster::*;
pub(crate) use coverage::*;
pub(crate) use dialect::*;
pub(crate) use finding::*;
pub(crate) use replica::*;
pub(crate) use settings::*;
pub(crate) use topic::*;
