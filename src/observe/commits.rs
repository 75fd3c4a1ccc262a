//! Asks where consumer groups stand, and works out from two answers how fast they move.

use std::collections::BTreeMap;

use crate::model::{Commit, NotChecked, PacedCommit, Topic};
use crate::source::{Commits, Source};
use crate::{Millis, Offset};

#[derive(Default)]
pub(crate) struct CommitTracker {
    /// By group, topic and partition: the offset in the last answer, and when that was asked for.
    last: BTreeMap<(String, String, i32), (Offset, Millis)>,
    /// What the last answer left out.
    pub not_checked: Vec<NotChecked>,
}

impl CommitTracker {
    /// By topic. A group that is seen for the first time gets `first_pace`, and is left out if that gives none.
    pub fn ask(
        &mut self,
        source: &dyn Source,
        topics: &[Topic],
        first_pace: impl Fn(&Commit) -> Option<f64>,
    ) -> BTreeMap<String, Vec<PacedCommit>> {
        let (seen_at, before) = (source.now(), std::mem::take(&mut self.last));
        let Commits { commits, not_checked } = source.commits(topics).unwrap_or_else(|error| Commits {
            commits: Vec::new(),
            not_checked: vec![NotChecked::new("consumer groups", error.to_string())],
        });
        self.not_checked = not_checked;
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        for commit in commits {
            let place = (commit.group.clone(), commit.topic.clone(), commit.partition);
            let pace = before
                .get(&place)
                .map(|(offset, at)| (commit.offset - offset) as f64 / (seen_at - at).max(1) as f64);
            self.last.insert(place, (commit.offset, seen_at));
            if let Some(pace) = pace.or_else(|| first_pace(&commit)) {
                by_topic.entry(commit.topic.clone()).or_default().push(PacedCommit { commit, seen_at, pace });
            }
        }
        by_topic
    }
}
