//! A client's settings, in Java's or librdkafka's words, read once and checked for both readers.

mod address;
mod error;
mod issuer;
mod jaas;
mod java;
mod librdkafka;
mod login;
mod login_source;
mod oauth;
mod properties;
mod redact;
mod registry;
mod shell;
mod stores;
#[cfg(test)]
mod tests;
mod tls;
mod token;

use std::fmt;
use std::path::Path;
use std::time::Duration;

pub(crate) use self::address::Address;
pub(crate) use self::error::ConfigError;
pub(crate) use self::librdkafka::Context;
pub(crate) use self::login::Login;
pub(crate) use self::login_source::LoginSource;
pub(crate) use self::properties::Overrides;
use self::properties::Properties;
pub(crate) use self::registry::{RegistryConfig, RegistryLogin};
pub(crate) use self::tls::Tls;
pub(crate) use self::token::TokenSource;

type ConfigResult<T> = Result<T, ConfigError>;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// A wrong address is far more common than a broker that is just starting, so it is reported sooner.
const DEFAULT_FIRST_CONTACT: Duration = Duration::from_secs(2);
const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

#[derive(Clone)]
pub(crate) struct Config {
    pub bootstrap: Vec<Address>,
    pub source: LoginSource,
    pub client_id: String,
    pub tls: Option<Tls>,
    pub login: Option<Login>,
    timeout: Option<Duration>,
}

/// A properties file and the settings that beat it. It is read once, since it may be standard input.
pub(crate) struct Settings {
    properties: Properties,
    source: LoginSource,
    timeout: Option<Duration>,
}

impl Settings {
    pub fn read(file: Option<&Path>, overrides: &Overrides, timeout: Option<Duration>) -> ConfigResult<Self> {
        let mut properties = file.map(Properties::read).transpose()?.unwrap_or_default();
        properties.apply(overrides);
        properties.apply_java_options(&std::env::var("KAFKA_OPTS").unwrap_or_default());
        Ok(Self { source: LoginSource::new(file, overrides, &properties), properties, timeout })
    }

    pub fn of_cluster(&self, bootstrap: Option<&str>) -> ConfigResult<Config> {
        let config = Config::from_properties(bootstrap, self.properties.clone(), self.timeout)?;
        Ok(Config { source: self.source.clone(), ..config })
    }

    pub fn of_registry(&self, url: Option<&str>) -> ConfigResult<Option<RegistryConfig>> {
        RegistryConfig::from_properties(url, &self.properties, self.timeout)
    }
}

impl Config {
    fn from_properties(
        bootstrap: Option<&str>,
        mut properties: Properties,
        timeout: Option<Duration>,
    ) -> ConfigResult<Self> {
        if timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(ConfigError::NoTime);
        }
        properties.refuse_joined_lines()?;
        properties.refuse_unknown_security_settings()?;
        let protocol = protocol(&mut properties)?;
        let bootstrap = match bootstrap {
            Some(list) => list.to_owned(),
            None => properties.take("bootstrap.servers")?.ok_or(ConfigError::NoBootstrap)?,
        };
        let default_id = || concat!("cleanpoint-", env!("CARGO_PKG_VERSION")).to_owned();
        Ok(Self {
            bootstrap: address::parse_list(&bootstrap, protocol)?,
            source: LoginSource::default(),
            client_id: properties.take("client.id")?.unwrap_or_else(default_id),
            tls: protocol.ends_with("SSL").then(|| Tls::from_properties(&mut properties)).transpose()?,
            login: protocol
                .starts_with("SASL")
                .then(|| Login::from_properties(&mut properties, timeout.unwrap_or(DEFAULT_TIMEOUT)))
                .transpose()?,
            timeout,
        })
    }

    /// How long a request may go unanswered, retries included.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// How long to keep knocking at a cluster that has never answered.
    pub fn first_contact(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_FIRST_CONTACT)
    }

    pub fn bootstrap_list(&self) -> String {
        self.bootstrap.iter().map(Address::to_string).collect::<Vec<_>>().join(",")
    }
}

fn protocol(properties: &mut Properties) -> ConfigResult<&'static str> {
    const CREDENTIALS: [&str; 5] = ["location", "password", "jaas", "pem", "token"];
    if let Some(protocol) = properties.take_one_of("security.protocol", &PROTOCOLS)? {
        return Ok(protocol);
    }
    // Other clients would ignore these and connect in the clear.
    match properties.security_keys().find(|key| CREDENTIALS.iter().any(|word| key.contains(word))) {
        Some(key) => Err(ConfigError::NoProtocol(redact::name(key))),
        None => Ok("PLAINTEXT"),
    }
}

/// Text that must not reach any output. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// Reads a properties file's bytes and its JAAS line, and follows none of the paths or commands in it.
#[cfg(fuzzing)]
pub(crate) fn parse_properties(bytes: &[u8]) {
    if let Ok(mut properties) = Properties::parse(bytes) {
        let _ = properties.refuse_joined_lines();
        let _ = properties.refuse_unknown_security_settings();
        let _ = properties.take_raw("bootstrap.servers").map(|list| address::parse_list(&list, "SSL"));
        let _ = properties.take_raw("sasl.jaas.config").map(|line| jaas::parse(&line));
    }
    let _ = jaas::parse_file(&String::from_utf8_lossy(bytes));
}
