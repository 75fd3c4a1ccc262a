//! The flags that several commands share.

pub(crate) mod connection;
pub(crate) mod output;
pub(crate) mod reading;
