//! Observe and verify compacted Kafka topics: did it compact, why not, and what makes it?
//!
//! Most people want the `cleanpoint` command. The library is for Rust tests:
//!
//! - [`testing`] runs `check` and `verify` against a cluster, a data directory or a reference log.
//! - [`reference`](mod@reference) is a partition in memory that compacts as Kafka's does, on a clock that you move.

mod agent;
#[doc(hidden)]
pub mod cli;
mod collect;
mod commands;
mod cure;
mod diagnose;
mod error;
mod files;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod input;
mod kafka;
mod keys;
mod memory;
mod model;
mod nudge;
mod observe;
mod output;
mod prefetch;
pub mod reference;
mod registry;
mod scan;
mod signals;
mod source;
pub mod testing;
mod text;

pub use error::{Error, ErrorKind, Result};

/// A position in a partition.
type Offset = i64;
/// A time, in milliseconds since the Unix epoch, or a span of milliseconds.
type Millis = i64;
