//! Brokers, writers and the binary, for the tests that need them. docs/testing.md has the overview.
//!
//! ```ignore
//! let topic = shared().topic("users").fast().create();
//! topic.write([put("alice", "free"), put("alice", "paid"), delete("bob")]);
//! eventually(PATIENCE, "the old value goes", || {
//!     topic.tick(0);
//!     topic.counts().superseded == 0
//! });
//! let report = topic.cleanpoint("check").json().run().exits(0).json();
//! ```
// Each test binary uses its own part of this module.
#![allow(dead_code, unused_imports)]

mod admin;
mod agent;
mod binary;
mod broker;
mod process;
mod reader;
mod registry;
pub mod released;
mod shape;
mod topic;
mod wait;
mod writer;

pub use admin::Admin;
pub use agent::{Agent, Metrics, Reply, get, project_file};
pub use binary::{Invocation, Outcome, apply_fix, bash, cleanpoint};
pub use broker::{Broker, BrokerBuilder, kafka_version, shared};
pub use process::{Daemon, free_port, scratch_dir};
pub use reader::{Counts, Stored};
pub use registry::{Answer, StandIn, captured};
pub use shape::shape;
pub use topic::{Topic, TopicBuilder, unique_name};
pub use wait::{PATIENCE, eventually, eventually_some, now_ms};
pub use writer::{Record, Writer, delete, keyless, put};
