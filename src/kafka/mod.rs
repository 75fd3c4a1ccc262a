//! Kafka's formats and protocol: record batches, the client, and the records of its internal topics.

pub(crate) mod batch;
pub(crate) mod client;
pub(crate) mod cursor;
pub(crate) mod internal;
