//! Tells whose broker this is. The protocol carries no product name, so this goes by signs.

use kafka_protocol::messages::ApiKey;

use crate::kafka::client::Versions;
use crate::model::Dialect;

/// Requests about a broker's own disks and logs, which services that only imitate Kafka leave out.
const KAFKA_ONLY: [ApiKey; 4] =
    [ApiKey::WriteTxnMarkers, ApiKey::AlterReplicaLogDirs, ApiKey::DescribeLogDirs, ApiKey::DescribeConfigs];
/// Fetch by topic id arrived in Kafka 3.1, as did delete horizons.
const FETCH_OF_3_1: i16 = 13;

pub(crate) fn identify(cluster_id: Option<&str>, versions: &Versions) -> Dialect {
    match cluster_id {
        Some(id) if id.starts_with("redpanda.") => Dialect::Redpanda,
        // Confluent Cloud runs its own engine, with floors and ratios that it does not report.
        Some(id) if id.starts_with("lkc-") => Dialect::Unknown,
        _ if KAFKA_ONLY.iter().all(|api| versions.newest(*api).is_some()) => {
            let stamps_horizons = versions.newest(ApiKey::Fetch).map(|newest| newest >= FETCH_OF_3_1);
            Dialect::Kafka { stamps_horizons }
        }
        _ => Dialect::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn software_is_told_by_cluster_id_then_by_requests() {
        let offering = |apis: &[ApiKey], fetch| -> Versions {
            apis.iter().map(|api| (*api as i16, 0..=1)).chain([(ApiKey::Fetch as i16, 4..=fetch)]).collect()
        };
        let kafka = |stamps| Dialect::Kafka { stamps_horizons: Some(stamps) };
        assert_eq!(identify(Some("abc"), &offering(&KAFKA_ONLY, 17)), kafka(true));
        assert_eq!(identify(Some("abc"), &offering(&KAFKA_ONLY, 12)), kafka(false));
        assert_eq!(identify(Some("abc"), &offering(&KAFKA_ONLY[2..], 13)), Dialect::Unknown);
        assert_eq!(identify(Some("lkc-1"), &offering(&KAFKA_ONLY, 17)), Dialect::Unknown);
        assert_eq!(identify(Some("redpanda.1"), &Versions::default()), Dialect::Redpanda);
    }
}
