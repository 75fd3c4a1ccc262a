//! The reference log against real Kafka, and the commands that rest on it.

mod conformance;
mod disk;
mod history;
mod probe;
pub mod raw;
