//! Whose compaction rules a topic follows.

use strum::IntoStaticStr;

use super::{Cluster, Settings, Software};

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Dialect {
    /// `stamps_horizons` is true from Kafka 3.1, and `None` where the version cannot be told.
    Kafka {
        stamps_horizons: Option<bool>,
    },
    Redpanda,
    Unknown,
}

impl Dialect {
    /// A topic's settings can show Redpanda where its cluster id does not.
    pub fn of(cluster: &Cluster, settings: Option<&Settings>) -> Self {
        match cluster.software {
            _ if settings.is_some_and(|settings| settings.contains_key("redpanda.remote.read")) => {
                Self::Redpanda
            }
            Software::Kafka { stamps_horizons } => Self::Kafka { stamps_horizons },
            Software::Redpanda => Self::Redpanda,
            Software::Unknown => Self::Unknown,
        }
    }
}
