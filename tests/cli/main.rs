//! Tests that drive the binary without a broker.

mod agent;
mod check;
mod connecting;
mod logs;
mod reference;
mod verify;
