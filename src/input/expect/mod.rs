//! Expected-state files, key lists and the diff. It knows nothing of brokers.

mod encoding;
mod error;
pub(crate) mod file;
pub(crate) mod list;
pub(crate) mod state;
pub(crate) mod table;

pub(crate) use self::encoding::KeyEncoding;
