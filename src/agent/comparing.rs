//! What takes a whole topic to see: keys in two partitions or replicas, and its expected state or absent list.
//!
//! These comparisons normally use the remembered key indexes. The topic is read again for them where that cannot work:
//! look-alike keys need the keys' bytes, and an expectation or an index may not fit.

use std::sync::Arc;

use super::Config;
use super::expectation::{self, Comparison};
use crate::Millis;
use crate::model::{KeyFacts, NotChecked, TopicFacts};
use crate::observe::assertions::following::FollowedAssertions;
use crate::observe::following::{self, MissedDeletes};
use crate::observe::{self, CheckOptions};
use crate::scan::Checkpoint;
use crate::source::Source;

pub(super) struct Comparing {
    /// With the keys' facts of the last comparison.
    pub facts: TopicFacts,
    /// One for each of the facts' replicas.
    pub checkpoints: Vec<Option<Arc<Checkpoint>>>,
    pub missed: MissedDeletes,
    pub assertions: Option<Arc<FollowedAssertions>>,
    pub reads_again: bool,
}

#[derive(Default)]
pub(super) struct Compared {
    /// `None` where they could not be compared.
    pub keys: Option<KeyFacts>,
    pub missed: MissedDeletes,
    pub comparison: Option<Result<Comparison, String>>,
    pub not_checked: Vec<NotChecked>,
    pub has_damaged_index: bool,
    pub replicas_read: u64,
    pub took: Millis,
}

impl Comparing {
    pub fn run(self, source: &dyn Source, config: &Config, options: &CheckOptions) -> Compared {
        let began = source.now();
        let mut compared = if self.reads_again {
            self.read_again(source, config, options)
        } else {
            self.merge(source, options)
        };
        let Self { facts, checkpoints, mut missed, .. } = self;
        if let Some(keys) = &mut compared.keys {
            let primaries =
                facts.replicas.iter().zip(&checkpoints).filter(|(read, _)| facts.is_primary(read));
            let primaries: Vec<_> =
                primaries.map(|(read, checkpoint)| (&read.replica, checkpoint.as_deref())).collect();
            following::recall_missed_deletes(source, &primaries, &mut missed, keys, &facts.keys);
        }
        Compared { missed, took: source.now() - began, ..compared }
    }

    fn merge(&self, source: &dyn Source, options: &CheckOptions) -> Compared {
        let checkpoints: Vec<_> = self.checkpoints.iter().flatten().collect();
        let indexes: Vec<_> = checkpoints.iter().map(|checkpoint| &***checkpoint).collect();
        let keys = following::compare_keys(source, &indexes, &self.facts.keys).ok();
        let mut compared = Compared { has_damaged_index: keys.is_none(), keys, ..Compared::default() };
        let judged = self.assertions.as_ref().and_then(|assertions| {
            assertions.judge(self.facts.clone(), &checkpoints, |assertions, read| {
                expectation::judge(assertions, &read, &options.context(source), &mut compared.not_checked)
            })
        });
        Compared { comparison: judged, ..compared }
    }

    fn read_again(&self, source: &dyn Source, config: &Config, options: &CheckOptions) -> Compared {
        let subject = self.facts.subject.clone();
        let read = match config.expectation(self.facts.name()) {
            Some(files) => expectation::read(files, source, subject, options)
                .map(|(facts, result)| (facts, Some(result))),
            None => {
                observe::observe(source, vec![subject], options, |_| ()).pop().map(|read| (read.facts, None))
            }
        };
        let Some((TopicFacts { keys, unread, not_checked, replicas, .. }, comparison)) = read else {
            return Compared::default();
        };
        let (keys, replicas_read) = (unread.is_empty().then_some(keys), replicas.len() as u64);
        Compared { keys, comparison, not_checked, replicas_read, ..Compared::default() }
    }
}
