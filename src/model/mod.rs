//! What was seen and what was concluded, as plain data.

mod action;
mod assertions;
mod assumed;
mod by_partition;
pub(crate) mod cleaner_log;
mod cluster;
mod code;
mod coverage;
mod dialect;
mod finding;
mod groups;
mod key_conflicts;
mod key_history;
mod left_out;
mod replica;
mod settings;
mod topic;

pub(crate) use action::*;
pub(crate) use assertions::*;
pub(crate) use assumed::*;
pub(crate) use by_partition::*;
pub(crate) use cluster::*;
pub(crate) use code::*;
pub(crate) use coverage::*;
pub(crate) use dialect::*;
pub(crate) use finding::*;
pub(crate) use groups::*;
pub(crate) use key_conflicts::*;
pub(crate) use key_history::*;
pub(crate) use left_out::*;
pub(crate) use replica::*;
pub(crate) use settings::*;
pub(crate) use topic::*;

pub(crate) use crate::kafka::batch::BatchError;
pub(crate) use crate::kafka::internal::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
