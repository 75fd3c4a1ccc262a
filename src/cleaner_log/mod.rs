//! Broker log text to typed events to what the cleaner did to each partition. It knows nothing of brokers.
//!
//! [`read`] takes files to their end. A [`Reader`] made by [`Reader::follow`] goes on as they grow.

mod event;
mod evidence;
mod findings;
mod input;
mod parse;
mod rules;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use event::Partition;
pub(crate) use evidence::{Evidence, Logged};
pub(crate) use input::{Reader, read};
pub(crate) use parse::Zone;
pub(crate) use rules::{DEDUPE_BUFFER_FULL, RULES};
pub(crate) use summary::{BrokerLog, History, Pass, Summary};
