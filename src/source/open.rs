//! Picks and opens the source that a user's options name.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Source;
use super::directory::Directory;
use super::librdkafka::Librdkafka;
use super::wire::Wire;
use crate::Result;
use crate::kafka::client::{Config, ConfigError, Overrides, RegistryConfig, Settings};
use crate::keys::decode::Schemas;
use crate::model::Origin;
use crate::registry::Registry;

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
    /// It beats `schema.registry.url` in the settings.
    pub schema_registry: Option<String>,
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

pub(crate) type Opened = (Arc<dyn Source>, Option<Arc<dyn Schemas>>);

impl Connection {
    pub fn open(&self) -> Result<Arc<dyn Source>> {
        Ok(self.open_with_registry()?.0)
    }

    /// The registry is not asked until a schema is needed.
    pub fn open_with_registry(&self) -> Result<Opened> {
        if let Some(dir) = &self.data_dir {
            return match (&self.bootstrap, self.reader) {
                (None, Reader::Auto) => Ok((Arc::new(Directory::open(dir)?), self.registry()?)),
                (Some(_), _) => Err(ConfigError::Conflict("--data-dir", "--bootstrap-server").into()),
                _ => Err(ConfigError::Conflict("--data-dir", "--reader").into()),
            };
        }
        let settings = self.settings()?;
        let config = settings.of_cluster(self.bootstrap.as_deref())?;
        let registry = self.registry_of(settings.of_registry(self.schema_registry.as_deref()))?;
        match (self.reader, config.needs_librdkafka()) {
            (Reader::Wire, Some(login)) => Err(ConfigError::NeedsLibrdkafka { login }.into()),
            (Reader::Librdkafka, _) | (Reader::Auto, Some(_)) => {
                Ok((Arc::new(Librdkafka::open(config)?), registry))
            }
            (Reader::Wire | Reader::Auto, None) => Ok((Arc::new(Wire::open(config)?), registry)),
        }
    }

    /// The settings for a cluster, read and checked. [`Config::librdkafka`] makes an rdkafka client of them.
    pub fn config(&self) -> Result<Config> {
        Ok(self.settings()?.of_cluster(self.bootstrap.as_deref())?)
    }

    pub fn registry(&self) -> Result<Option<Arc<dyn Schemas>>> {
        self.registry_of(
            self.settings().and_then(|settings| settings.of_registry(self.schema_registry.as_deref())),
        )
    }

    fn settings(&self) -> Result<Settings, ConfigError> {
        Settings::read(self.command_config.as_deref(), &self.properties, self.timeout)
    }

    /// A registry that only a file names may never be needed, so a mistake there stops nothing.
    fn registry_of(
        &self,
        config: Result<Option<RegistryConfig>, ConfigError>,
    ) -> Result<Option<Arc<dyn Schemas>>> {
        let config = match config {
            Err(error) if self.schema_registry.is_some() => return Err(error.into()),
            config => config.map_err(|error| error.to_string()).transpose(),
        };
        Ok(config.map(|config| Arc::new(Registry::new(config)) as _))
    }
}

impl Origin {
    pub(super) fn of(config: &Config) -> Self {
        Self::Brokers { bootstrap: config.bootstrap_list(), login: config.source.clone().into() }
    }
}
