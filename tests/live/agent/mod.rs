//! The agent on real Kafka, with real Prometheus and a real browser.

mod cluster;
mod prometheus;
mod stack;
mod tools;
