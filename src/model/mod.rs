//! What was seen and what was concluded, as plain data.

mod action;
mod assertions;
mod assumed;
mod by_partition;
pub(crate) mod cleaner_log;
mod cluster;
mod code;
mod coverage;
mod cure;
mod dialect;
mod finding;
mod groups;
mod key_conflicts;
mod key_history;
mod left_out;
mod loss;
mod mirror;
mod replica;
mod rows;
mod seen_times;
mod settings;
mod space;
mod topic;

pub(crate) use self::{
    action::*, assertions::*, assumed::*, by_partition::*, cluster::*, code::*, coverage::*, cure::*,
    dialect::*, finding::*, groups::*, key_conflicts::*, key_history::*, left_out::*, loss::*, mirror::*,
    replica::*, rows::*, seen_times::*, settings::*, space::*, topic::*,
};
pub(crate) use crate::kafka::batch::{BatchError, HEADER_BYTES};
pub(crate) use crate::kafka::client::LoginSource;
pub(crate) use crate::kafka::internal::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
