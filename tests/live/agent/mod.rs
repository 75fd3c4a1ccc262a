//! The agent on real Kafka, with real Prometheus and a real browser.

mod alerts;
mod browser;
mod cluster;
mod jmx;
mod memory;
mod page;
mod prometheus;
mod stack;
mod tools;
