//! Expected-state files and key lists. It knows nothing of brokers.

mod assertions;
mod encoding;
mod error;
pub(crate) mod file;
mod list;
mod regular_file;
pub(crate) mod state;
mod stored_ids;
mod stored_writes;

pub(crate) use self::assertions::{AssertionFiles, Assertions, Expect};
pub(crate) use self::encoding::KeyEncoding;
