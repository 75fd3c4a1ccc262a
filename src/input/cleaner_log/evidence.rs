//! What the logs add to a scan: a snapshot that the rules can take, by topic.

use std::collections::HashMap;

use base64::Engine;
use uuid::Uuid;

use super::event::LogState;
use super::{Summary, findings};
use crate::Offset;
use crate::model::{Finding, NotChecked};

#[derive(Debug, Default)]
pub(crate) struct Evidence {
    partitions: HashMap<(String, i32), Vec<Logged>>,
    /// Dead threads and offline directories.
    pub faults: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
}

/// The last that one broker's log says of a partition.
#[derive(Debug, Clone)]
pub(crate) struct Logged {
    /// `None` where the log does not say whose it is.
    pub broker: Option<i32>,
    pub topic_id: Option<Uuid>,
    pub high_watermark: Option<Offset>,
    /// Where the last pass ended.
    pub cleaned_to: Option<Offset>,
    pub uncleanable: Option<Finding>,
}

impl Evidence {
    pub fn of(&self, topic: &str, partition: i32) -> &[Logged] {
        self.partitions.get(&(topic.to_owned(), partition)).map_or(&[], Vec::as_slice)
    }
}

impl Summary {
    pub fn evidence(&self) -> Evidence {
        let in_the_log =
            |entry: NotChecked| NotChecked { what: format!("{} in --cleaner-log", entry.what), ..entry };
        let not_checked = self.not_checked().into_iter().map(in_the_log).collect();
        let mut evidence = Evidence { not_checked, ..Evidence::default() };
        for broker in self.brokers.values() {
            evidence.faults.extend(findings::faults(broker).map(|fault| self.attributed(fault, broker)));
        }
        for (broker, partition, history) in self.partitions() {
            let (mark, pass) =
                (history.mark.as_deref(), history.last_pass.as_deref().filter(|_| !history.is_deleted));
            let state = mark.map(|mark| &mark.log).or_else(|| pass?.log.as_ref());
            let was_truncated = history.last_reset.as_ref().is_some_and(|reset| reset.log_end.is_some());
            let same_topic =
                |log: &LogState| log.topic_id.as_deref() == pass.and_then(|pass| pass.topic_id());
            let pass = pass.filter(|_| !was_truncated && state.is_none_or(same_topic));
            evidence.partitions.entry((partition.topic.clone(), partition.number)).or_default().push(
                Logged {
                    broker: broker.id,
                    topic_id: state.and_then(topic_id),
                    high_watermark: state.and_then(|state| state.high_watermark),
                    cleaned_to: pass.and_then(|pass| pass.figures.dirty_end),
                    uncleanable: mark.map(|mark| self.attributed(findings::uncleanable(mark), broker)),
                },
            );
        }
        evidence
    }
}

fn topic_id(state: &LogState) -> Option<Uuid> {
    let bytes = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(state.topic_id.as_ref()?).ok()?;
    Uuid::from_slice(&bytes).ok()
}
