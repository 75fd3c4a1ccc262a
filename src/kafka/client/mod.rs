//! Talks to brokers: settings, TLS, SASL, requests and retries. It knows nothing of compaction.

mod api;
mod buffers;
mod config;
mod connection;
mod error;
pub(crate) mod http;
mod outage;
mod pool;
mod sasl;
mod shape;
mod tls;
mod transaction;

use kafka_protocol::protocol::StrBytes;

pub(crate) use self::api::{Api, Versions};
pub(crate) use self::config::{
    Config, ConfigError, Context, LoginSource, Overrides, RegistryConfig, RegistryLogin, Settings, Tls,
};
pub(crate) use self::error::{ClientError, ClientResult};
pub(crate) use self::pool::{Client, Target};
pub(crate) use self::transaction::{IdUser, id_user, try_id, write_markers};
#[cfg(fuzzing)]
pub(crate) use self::{api::decode, config::parse_properties};

/// A string in the form that a request field takes.
pub(crate) fn field<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}
