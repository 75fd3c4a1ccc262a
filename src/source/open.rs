//! Picks and opens the source that a user's options name.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Source;
use super::directory::Directory;
use super::librdkafka::Librdkafka;
use super::wire::Wire;
use crate::Result;
use crate::kafka::client::{Config, ConfigError, Overrides};
use crate::model::Origin;

/// How to reach the data, as a command line, a configuration file or a library user gives it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Connection {
    /// `host:port`, or several with commas between. It beats `bootstrap.servers` in the settings.
    pub bootstrap: Option<String>,
    /// A Java, kcat or librdkafka properties file.
    pub command_config: Option<PathBuf>,
    /// Settings that beat those in the file.
    pub properties: Overrides,
    /// A broker's files, in place of a cluster.
    pub data_dir: Option<PathBuf>,
    pub reader: Reader,
    /// How long a request may go unanswered, retries included.
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reader {
    /// wire, unless the login needs librdkafka
    #[default]
    Auto,
    /// Read the log's own batches: fast, and sees segments, markers and followers
    Wire,
    /// Read as a consumer does: for Kerberos and OIDC
    Librdkafka,
}

impl Connection {
    pub fn open(&self) -> Result<Arc<dyn Source>> {
        if let Some(dir) = &self.data_dir {
            return match (&self.bootstrap, self.reader) {
                (None, Reader::Auto) => Ok(Arc::new(Directory::open(dir)?)),
                (Some(_), _) => Err(ConfigError::Conflict("--data-dir", "--bootstrap-server").into()),
                _ => Err(ConfigError::Conflict("--data-dir", "--reader").into()),
            };
        }
        let config = self.config()?;
        match (self.reader, config.needs_librdkafka()) {
            (Reader::Wire, Some(login)) => Err(ConfigError::NeedsLibrdkafka { login }.into()),
            (Reader::Librdkafka, _) | (Reader::Auto, Some(_)) => Ok(Arc::new(Librdkafka::open(config)?)),
            (Reader::Wire | Reader::Auto, None) => Ok(Arc::new(Wire::open(config)?)),
        }
    }

    /// The settings for a cluster, read and checked. [`Config::librdkafka`] makes an rdkafka client of them.
    pub fn config(&self) -> Result<Config> {
        let (bootstrap, file) = (self.bootstrap.as_deref(), self.command_config.as_deref());
        Ok(Config::load(bootstrap, file, &self.properties, self.timeout)?)
    }
}

impl Origin {
    pub(super) fn of(config: &Config) -> Self {
        Self::Brokers { bootstrap: config.bootstrap_list(), command_config: config.file.clone() }
    }
}
