//! The reads, comparisons and nudges that one thread carries out while the rounds go on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Config;
use super::comparing::{Compared, Comparing};
use super::nudging::{Nudge, Nudged};
use super::tracked::Place;
use super::turns::Turns;
use crate::Millis;
use crate::model::{KeyFacts, SelectedTopic, TopicFacts};
use crate::observe::CheckOptions;
use crate::observe::assertions::following::FollowedAssertions;
use crate::observe::following::{self, FollowedRead, ReplicaRead};
use crate::scan::ScanError;
use crate::source::{Metered, Source};

/// Each has a thread, so that slow work keeps no quick work waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadQueue {
    /// What has been written since the last read. It goes first under the rate limit.
    Tails,
    /// Other reads that end within an interval, many at a time.
    Short,
    /// The rest, one at a time.
    Long,
    /// Comparisons of what is remembered, which fetch only sample keys.
    Comparisons,
}

/// How long the last read of its kind took, and whether it came to its end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LastRead {
    pub took: Millis,
    pub is_unfinished: bool,
}

/// Some work on one topic.
pub(super) struct Task {
    pub subject: SelectedTopic,
    pub work: Work,
    /// How long it may take, if others wait.
    pub allowed: Millis,
}

pub(super) enum Work {
    Read { places: Vec<Place>, reads: Vec<ReplicaRead>, assertions: Option<Arc<FollowedAssertions>> },
    Compare(Box<Comparing>),
}

pub(super) struct ReadPlan {
    pub queue: ReadQueue,
    pub config: Arc<Config>,
    pub tasks: Vec<Task>,
    pub others_wait: Arc<AtomicBool>,
    pub nudges: Vec<Nudge>,
}

pub(super) struct PlanResults {
    pub queue: ReadQueue,
    pub done: Vec<(SelectedTopic, Done)>,
    pub turns: Arc<Turns>,
    pub nudged: Vec<Nudged>,
}

pub(super) enum Done {
    Read(Vec<(Place, ReplicaRead, Result<FollowedRead, ScanError>)>),
    Compared(Box<Compared>),
}

impl ReadQueue {
    pub const ALL: [Self; 4] = [Self::Tails, Self::Short, Self::Long, Self::Comparisons];
}

impl ReadPlan {
    pub fn run(self, source: &Metered) -> PlanResults {
        let Self { queue, config, tasks, others_wait, nudges } = self;
        let wanted = nudges.into_iter().take_while(|_| !config.check.budget.progress.is_cancelled());
        let nudged = wanted.map(|nudge| nudge.run(source)).collect();
        let allowed = tasks.iter().map(|task| (task.subject.topic.name.clone(), task.allowed));
        let turns = Arc::new(Turns::new(allowed, others_wait, source.now()));
        let source = &match queue {
            ReadQueue::Tails => source.preferred().behind(turns.clone()),
            ReadQueue::Short | ReadQueue::Long => source.behind(turns.clone()),
            ReadQueue::Comparisons => source.preferred(),
        };
        // Each queue has an equal share of the memory. Any queue may use the whole rate, and the source holds the
        // queues' sum to that rate.
        let budget = config.check.budget.split(ReadQueue::ALL.len());

        // The topics that have no assertions share their requests.
        let (mut shared, mut waiting, mut done) = (Vec::new(), Vec::new(), Vec::new());
        for Task { subject, work, .. } in tasks {
            let options = CheckOptions { budget: budget.clone(), ..config.check_of(&subject.topic.name) };
            match work {
                Work::Read { places, reads, assertions: None } => {
                    shared.extend(reads);
                    waiting.push((subject, places));
                }
                Work::Read { places, reads, assertions: Some(assertions) } => {
                    let results = assertions.read(source, &reads, &budget);
                    done.push((subject, Done::read(places, &mut reads.into_iter().zip(results))));
                }
                Work::Compare(comparing) => {
                    done.push((subject, Done::Compared(Box::new(comparing.run(source, &config, &options)))));
                }
            }
        }
        let results = following::read(source, &shared, &budget, &());
        let mut results = shared.into_iter().zip(results);
        done.extend(waiting.into_iter().map(|(subject, places)| (subject, Done::read(places, &mut results))));
        if config.show_keys {
            done.iter_mut().for_each(|(subject, done)| done.show_samples(source, subject, &config.check));
        }
        PlanResults { queue, done, turns, nudged }
    }
}

impl Done {
    fn read(
        places: Vec<Place>,
        results: &mut impl Iterator<Item = (ReplicaRead, Result<FollowedRead, ScanError>)>,
    ) -> Self {
        Self::Read(
            places.into_iter().zip(results).map(|(place, (read, result))| (place, read, result)).collect(),
        )
    }

    fn show_samples(&mut self, source: &dyn Source, subject: &SelectedTopic, options: &CheckOptions) {
        let (mut replicas, mut no_keys) = (Vec::new(), KeyFacts::default());
        let keys = match self {
            Self::Read(reads) => {
                replicas.extend(reads.iter_mut().flat_map(|(.., result)| result).map(|read| &mut read.facts));
                &mut no_keys
            }
            Self::Compared(compared) => compared.keys.as_mut().unwrap_or(&mut no_keys),
        };
        let mut topic = TopicFacts {
            subject: subject.clone(),
            brokers: Default::default(),
            replicas: replicas.iter().map(|facts| (**facts).clone()).collect(),
            unread: Vec::new(),
            keys: std::mem::take(keys),
            not_checked: Vec::new(),
        };
        following::show_samples(source, &mut topic, options);
        *keys = topic.keys;
        replicas
            .into_iter()
            .zip(topic.replicas)
            .for_each(|(facts, shown)| facts.shown_keys = shown.shown_keys);
    }
}
