//! Files that users bring: expected states, key lists and cleaner logs.

mod cells;
pub(crate) mod cleaner_log;
pub(crate) mod expect;
