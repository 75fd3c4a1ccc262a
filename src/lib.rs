//! Observe and verify compacted Kafka topics: did it compact, why not, and what makes it?
//!
//! Most people want the `cleanpoint` command. The library is for Rust tests:
//!
//! - [`testing`] runs `check` and `verify` against a cluster, a data directory or a reference log.
//! - [`reference`](mod@reference) is a partition in memory that compacts as Kafka's does, on a clock that you move.

mod agent;
mod batch;
mod catalogue;
mod cleaner_log;
#[doc(hidden)]
pub mod cli;
mod client;
mod diagnose;
mod dialect;
mod error;
mod expect;
mod finding;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod keys;
mod prefetch;
pub mod reference;
mod report;
mod run;
mod scan;
mod source;
pub mod testing;
mod text;

pub use error::{Error, ErrorKind, Result};

/// A position in a partition.
type Offset = i64;
/// A time, in milliseconds since the Unix epoch, or a span of milliseconds.
type Millis = i64;
