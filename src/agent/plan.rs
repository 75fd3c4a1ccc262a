//! The reads and nudges that one thread carries out while the rounds go on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::nudging::{Nudge, Nudged};
use super::turns::Turns;
use super::{Comparison, Config};
use crate::Millis;
use crate::model::{SelectedTopic, TopicFacts};
use crate::observe::{self, CheckOptions};
use crate::source::{Metered, Source};

/// A topic that takes hours to read must not keep the others waiting, so it is read from a queue of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadQueue {
    /// Topics that can be read within an interval, many at a time.
    Short,
    /// The others, one at a time.
    Long,
}

pub(super) struct PlannedRead {
    /// With the partitions to read.
    pub subject: SelectedTopic,
    /// Whether those are all, so that keys can be compared across them.
    pub is_whole: bool,
    pub cost: u64,
    /// `None` comes first: it has never been tried.
    pub waiting_since: Option<Millis>,
}

pub(super) struct ReadPlan {
    pub config: Arc<Config>,
    pub tasks: Vec<PlannedRead>,
    /// How long each task may take, if others wait.
    pub allowed: Vec<Millis>,
    pub others_wait: Arc<AtomicBool>,
    pub nudges: Vec<Nudge>,
}

pub(super) struct PlanResults {
    pub reads: Vec<Read>,
    pub turns: Arc<Turns>,
    pub nudged: Vec<Nudged>,
}

pub(super) struct Read {
    pub facts: TopicFacts,
    pub is_whole: bool,
    /// With the topic's expectation, if it has one.
    pub comparison: Option<Result<Comparison, String>>,
}

impl ReadQueue {
    pub const ALL: [Self; 2] = [Self::Short, Self::Long];
}

impl ReadPlan {
    pub fn run(self, source: &Metered) -> PlanResults {
        let Self { config, tasks, allowed, others_wait, nudges } = self;
        let wanted = nudges.into_iter().take_while(|_| !config.check.budget.progress.is_cancelled());
        let nudged = wanted.map(|nudge| nudge.run(source)).collect();
        let names = tasks.iter().map(|task| task.subject.topic.name.clone());
        let turns = Arc::new(Turns::new(names.zip(allowed), others_wait, source.now()));
        let source = &source.behind(turns.clone());
        let (mut reads, mut alike) = (Vec::new(), BTreeMap::new());
        for PlannedRead { subject, is_whole, .. } in tasks {
            let options = read_options(&config, &subject.topic.name, is_whole);
            if let Some(expectation) = config.expectation(&subject.topic.name).filter(|_| is_whole) {
                let read = super::expectation::compare(expectation, source, subject, &options);
                reads.extend(read.map(|(facts, comparison)| Read {
                    facts,
                    is_whole,
                    comparison: Some(comparison),
                }));
            } else {
                let kind = (is_whole, options.all_replicas, options.max_stale);
                alike.entry(kind).or_insert((options, Vec::new())).1.push(subject);
            }
        }
        for ((is_whole, ..), (options, subjects)) in alike {
            let observed = observe::observe(source, subjects, &options, |_| ());
            reads.extend(observed.into_iter().map(|read| Read {
                facts: read.facts,
                is_whole,
                comparison: None,
            }));
        }
        PlanResults { reads, turns, nudged }
    }
}

/// Each queue has half of the memory. Either may use the whole rate, and the source holds their sum to it.
fn read_options(config: &Config, topic: &str, is_whole: bool) -> CheckOptions {
    let budget = config.check.budget.split(ReadQueue::ALL.len());
    CheckOptions { compare_keys: is_whole, budget, ..config.check_of(topic) }
}
