//! A batch of reads, which runs beside the rounds.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Config;
use crate::Millis;
use crate::diagnose::{Subject, TopicFacts};
use crate::run::check::{self, CheckOptions};
use crate::scan::ScanOptions;
use crate::source::Source;

/// A topic that takes hours to read must not keep the others waiting, so it has a lane of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// Topics that can be read within an interval, many at a time.
    Short,
    Long,
}

pub(super) struct Task {
    /// With the partitions to read.
    pub subject: Subject,
    /// Whether those are all, so that keys can be compared across them.
    pub is_whole: bool,
    pub cost: u64,
    /// `None` comes first: it has never been tried.
    pub waiting_since: Option<Millis>,
}

pub(super) struct Order {
    pub config: Arc<Config>,
    pub tasks: Vec<Task>,
}

pub(super) struct Read {
    pub facts: TopicFacts,
    pub is_whole: bool,
}

impl Lane {
    pub const ALL: [Self; 2] = [Self::Short, Self::Long];
}

impl Order {
    pub fn run(self, source: &dyn Source) -> Vec<Read> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for task in self.tasks {
            let max_stale = self.config.max_stale(&task.subject.topic.name);
            alike.entry((task.is_whole, max_stale)).or_default().push(task.subject);
        }
        let mut reads = Vec::new();
        for ((is_whole, max_stale), subjects) in alike {
            let options = CheckOptions { compare_keys: is_whole, max_stale, ..lane_options(&self.config) };
            let observed = check::observe(source, subjects, &options, |_| ());
            reads.extend(observed.into_iter().map(|observed| Read { facts: observed.facts, is_whole }));
        }
        reads
    }
}

/// Each lane has half of the memory. The source holds both to the rate.
fn lane_options(config: &Config) -> CheckOptions {
    let whole = &config.check.scan;
    let scan = ScanOptions {
        threads: (whole.threads / Lane::ALL.len()).max(1),
        key_memory: whole.key_memory / Lane::ALL.len(),
        bytes_per_second: None,
        ..whole.clone()
    };
    CheckOptions { scan, ..config.check.clone() }
}
