//! What brokers say of their cleaner and their disks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::CheckOptions;
use crate::model::{BrokerFacts, BrokerId, NotChecked};
use crate::source::{Source, SourceError};

/// Each broker is asked once.
#[derive(Default)]
pub(crate) struct Brokers(BTreeMap<BrokerId, (Arc<BrokerFacts>, Vec<NotChecked>)>);

impl Brokers {
    pub fn get(
        &mut self,
        source: &dyn Source,
        id: BrokerId,
        options: &CheckOptions,
    ) -> &(Arc<BrokerFacts>, Vec<NotChecked>) {
        self.0.entry(id).or_insert_with(|| {
            let mut facts = BrokerFacts { settings: options.assume.clone(), ..BrokerFacts::default() };
            if id < 0 {
                return (Arc::new(facts), Vec::new());
            }
            let missing = |what: &str, error: SourceError| NotChecked::new(what, error.to_string());
            let settings = source.broker_settings(id).map(|stated| facts.settings.extend(stated));
            // A broker that did not answer would keep the second request waiting just as long.
            let dirs = match &settings {
                Err(error @ SourceError::Failed { .. }) => Err(error.clone()),
                _ => source.log_dirs(id),
            };
            for dir in dirs.iter().flatten() {
                // A replica that is moving between directories is in both, and the larger is the one in use.
                for ((topic, partition), size) in &dir.sizes {
                    let known = facts.sizes.entry(topic.clone()).or_default().entry(*partition).or_default();
                    *known = (*known).max(*size);
                }
                let room = dir.usable_bytes.map(|free| (Arc::from(dir.path.as_str()), free));
                facts
                    .free_space
                    .extend(dir.sizes.keys().filter_map(|place| Some((place.clone(), room.clone()?))));
            }
            let failures = [
                settings.err().map(|e| missing("broker settings", e)),
                dirs.err().map(|e| missing("disk space", e)),
            ];
            (Arc::new(facts), failures.into_iter().flatten().collect())
        })
    }
}
