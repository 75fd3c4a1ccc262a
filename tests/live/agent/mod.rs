//! The agent on real Kafka, with real Prometheus and a real browser.

mod browser;
mod cluster;
mod page;
mod prometheus;
mod stack;
mod tools;
