//! Broker log text to typed events to what the cleaner did to each partition. It knows nothing of brokers.
//!
//! [`read`] takes files to their end. A [`Reader`] made by [`Reader::follow`] goes on as they grow.

mod event;
mod input;
mod parse;
mod sorter;
mod summary;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use self::input::{Reader, read};
pub(crate) use self::parse::Zone;
pub(crate) use self::summary::Summary;
