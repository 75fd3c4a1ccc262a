//! Talks to brokers: settings, TLS, SASL, requests and retries. It knows nothing of compaction.

mod api;
mod buffers;
mod config;
mod connection;
mod error;
mod outage;
mod pool;
mod sasl;
mod shape;
mod tls;
mod transaction;

pub(crate) use api::{Api, Versions};
pub(crate) use config::{Config, ConfigError, Context, Overrides, block_on};
pub(crate) use error::{ClientError, ClientResult};
pub(crate) use pool::{Client, Target};
pub(crate) use transaction::{IdUser, id_user, write_markers};
#[cfg(fuzzing)]
pub(crate) use {api::decode, config::parse_properties};

use kafka_protocol::protocol::StrBytes;

/// A string in the form that a request field takes.
pub(crate) fn field<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}
