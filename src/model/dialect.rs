//! Whose compaction rules a topic follows.

use strum::IntoStaticStr;

use super::{Cluster, Settings};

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
    /// Before 3.1.
    pub const OLD_KAFKA: Self = Self::Kafka { stamps_horizons: Some(false) };

    /// A topic's settings can show Redpanda where its cluster id does not.
    pub fn of(cluster: &Cluster, settings: Option<&Settings>) -> Self {
        let is_redpanda = settings.is_some_and(|settings| settings.contains_key("redpanda.remote.read"));
        if is_redpanda { Self::Redpanda } else { cluster.dialect }
    }
}
