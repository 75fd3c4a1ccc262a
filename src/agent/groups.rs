//! Consumer groups against the horizons of the tombstones ahead of them.

use std::collections::BTreeMap;

use super::tracked::{BrokersById, TrackedTopic};
use crate::Millis;
use crate::diagnose::consumers::{self, Reader};
use crate::diagnose::{Context, TopicCase};
use crate::model::{Commit, Finding, NotChecked};
use crate::source::{Commits, Source};

/// It takes a request for each group of the cluster.
const ROUNDS_BETWEEN_QUERIES: u64 = 5;

#[derive(Default)]
pub(super) struct Groups {
    /// The round and the time of the last answer.
    asked: Option<(u64, Millis)>,
    offsets: BTreeMap<(String, String, i32), i64>,
    pub not_checked: Vec<NotChecked>,
}

/// For one topic, as of the last query.
#[derive(Default)]
pub(super) struct Risks {
    /// By group: at least this many deletes.
    pub at_risk: BTreeMap<String, u64>,
    pub findings: Vec<Finding>,
}

impl Groups {
    pub fn ask(
        &mut self,
        source: &dyn Source,
        context: &Context<'_>,
        topics: &mut BTreeMap<String, TrackedTopic>,
        round: u64,
    ) {
        let (stamped, others): (Vec<_>, Vec<_>) = topics.values_mut().partition(|topic| has_horizons(topic));
        others.into_iter().for_each(|topic| topic.risks = Risks::default());
        if stamped.is_empty() || self.asked.is_some_and(|(last, _)| round < last + ROUNDS_BETWEEN_QUERIES) {
            return;
        }
        let answer = source.commits(&Vec::from_iter(stamped.iter().map(|topic| topic.subject.topic.clone())));
        self.not_checked = match &answer {
            Ok(answer) => answer.not_checked.clone(),
            Err(error) => vec![NotChecked::new("consumer groups", error.to_string(), None)],
        };
        let elapsed = self.asked.replace((round, context.now)).map_or(1, |(_, at)| (context.now - at).max(1));
        let before = std::mem::take(&mut self.offsets);
        let Ok(Commits { commits, .. }) = answer else { return };

        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        for commit in commits {
            let place = (commit.group.clone(), commit.topic.clone(), commit.partition);
            // A running group is judged once its pace is known.
            let moved = before
                .get(&place)
                .map(|offset| commit.offset - offset)
                .or((commit.active == Some(false)).then_some(0));
            self.offsets.insert(place, commit.offset);
            by_topic
                .entry(commit.topic.clone())
                .or_default()
                .extend(moved.map(|moved| (commit, moved as f64 / elapsed as f64)));
        }
        for topic in stamped {
            topic.risks = risks(context, topic, by_topic.remove(topic.name()).unwrap_or_default());
        }
    }
}

fn has_horizons(topic: &TrackedTopic) -> bool {
    let mut tombstones =
        topic.replicas.values().flat_map(|tracked| &tracked.facts).flat_map(|facts| &facts.tombstones);
    tombstones.any(|group| group.horizon.is_some())
}

fn risks(context: &Context<'_>, topic: &TrackedTopic, commits: Vec<(Commit, f64)>) -> Risks {
    let facts = topic.facts(&BrokersById::new());
    let case = TopicCase::new(context, &facts);
    let read = |(commit, pace)| Reader::new(&case, commit, pace);
    let readers: Vec<_> = commits.into_iter().filter_map(read).collect();
    let mut at_risk = BTreeMap::new();
    for reader in &readers {
        *at_risk.entry(reader.commit.group.clone()).or_default() += reader.at_risk;
    }
    Risks { at_risk, findings: consumers::findings(&case, &readers) }
}
