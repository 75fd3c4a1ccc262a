//! A compacted partition in memory that does what Kafka's does, record for record, on a clock that you move.
//!
//! Use it to test code against what compaction really leaves behind, with no broker and no waiting.
//!
//! ```
//! use std::time::Duration;
//! use cleanpoint::reference::{Broker, Config, Log};
//!
//! const DAY: Duration = Duration::from_secs(86_400);
//!
//! let mut log = Log::new(Config::new(Broker::Kafka4_3));
//! log.put("alice", "free")?;
//! log.put("bob", "free")?;
//! log.put("alice", "paid")?;
//!
//! // Only a write closes a segment, so an idle topic is never compacted.
//! log.run_for(365 * DAY);
//! assert_eq!(log.records().count(), 3);
//!
//! log.put("carol", "free")?;
//! log.run_for(DAY);
//! let offsets: Vec<_> = log.records().map(|record| record.offset()).collect();
//! assert_eq!(offsets, [1, 2, 3]);
//! # Ok::<(), cleanpoint::Error>(())
//! ```
//!
//! [`Log::advance`] and [`Log::clean`] move the clock and the cleaner apart. A tombstone takes two passes,
//! and nothing schedules the second:
//!
//! ```
//! use std::time::Duration;
//! use cleanpoint::reference::{Broker, Config, Log};
//!
//! const HOUR: Duration = Duration::from_secs(3_600);
//!
//! let config = Config::new(Broker::Kafka4_3)
//!     .with("max.compaction.lag.ms", 60_000)?
//!     .with("delete.retention.ms", 0)?;
//! let mut log = Log::new(config);
//! log.put("alice", "free")?;
//! log.delete("alice")?;
//!
//! log.advance(HOUR);
//! log.nudge()?;
//! assert_eq!(log.clean().unwrap().removed(), [0]);
//!
//! log.advance(HOUR);
//! assert!(log.clean().is_none());
//! log.nudge()?;
//! assert_eq!(log.clean().unwrap().removed(), [1]);
//! # Ok::<(), cleanpoint::Error>(())
//! ```

// This is the oracle for `dialect` and `diagnose`. It must not use them, or it would share their bugs.

mod append;
mod cleaner;
mod config;
mod error;
mod kafka;
mod log;
mod producers;
mod record;
mod redpanda;
mod segment;
#[cfg(test)]
mod tests;

pub use cleaner::Pass;
pub use config::{Broker, Config};
pub(crate) use config::{Limits, Scope};
pub use log::Log;
pub use record::{NewRecord, Record};
pub use segment::Segment;
pub(crate) use segment::{Batch, Content};
