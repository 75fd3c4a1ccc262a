//! Tests that drive the binary without a broker.

#[path = "../support/mod.rs"]
mod support;

mod agent;
mod check;
mod connecting;
mod contract;
mod docs;
mod estate;
mod layout;
mod logs;
mod reference;
mod released;
mod verify;
mod ways;
