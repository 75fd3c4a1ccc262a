//! The ways to get cleanpoint that can be tried without a broker.

mod action;
mod archive;
