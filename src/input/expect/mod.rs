//! Expected-state files and key lists. It knows nothing of brokers.

mod assertions;
mod encoding;
mod error;
pub(crate) mod file;
mod list;
pub(crate) mod state;
mod stored;

pub(crate) use self::assertions::{AssertionFiles, Assertions, Expect};
pub(crate) use self::encoding::KeyEncoding;
