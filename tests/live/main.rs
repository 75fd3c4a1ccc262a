//! Tests against real brokers. scripts/test runs them.

#[path = "../support/mod.rs"]
mod support;

mod agent;
mod check;
mod connecting;
mod cure;
mod docs;
mod harness;
mod logs;
mod mirror;
mod oncall;
mod reference;
mod released;
mod verify;
mod ways;
