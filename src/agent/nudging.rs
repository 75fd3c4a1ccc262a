//! Nudges for the topics that ask for them, planned from the facts at hand.

use tracing::{info, warn};

use super::journal::one_line;
use crate::diagnose::nudge::Plan;
use crate::diagnose::{Context, TopicFacts};
use crate::run::nudge::{self, Action, NudgeOptions};
use crate::source::Source;
use crate::{Result, text};

#[derive(Debug, Clone, Default)]
pub(crate) struct Nudging {
    pub markers: u64,
    pub failures: u64,
    /// Why the last nudge that was due did not happen.
    pub problem: Option<String>,
}

pub(super) struct Nudge {
    pub facts: TopicFacts,
    partitions: Vec<i32>,
    options: NudgeOptions,
}

pub(super) struct Nudged {
    pub topic: String,
    pub partitions: Vec<i32>,
    pub written: Result<()>,
}

impl Nudging {
    /// `facts` holds only replicas that were unchanged in this round.
    pub(super) fn plan(
        &mut self,
        source: &dyn Source,
        context: &Context<'_>,
        facts: TopicFacts,
        options: &NudgeOptions,
    ) -> Option<Nudge> {
        let dry_run = NudgeOptions { dry_run: true, ..options.clone() };
        let plans = nudge::nudge_topic(source, context, &facts, &dry_run).ok()?;
        let is_due =
            |action: &Action| matches!(action, Action::Planned(Plan::Roll { at, .. }) if *at <= context.now);
        let due = plans.partitions.iter().filter(|(_, action)| is_due(action));
        let partitions: Vec<_> = due.map(|(partition, _)| *partition).collect();
        if partitions.is_empty() {
            let refusal =
                plans.refusal().map(|guard| format!("{}. force = true nudges all the same.", guard.risk()));
            self.note(facts.name(), refusal);
            return None;
        }
        Some(Nudge { facts, partitions, options: options.clone() })
    }

    pub(super) fn record(&mut self, Nudged { topic, partitions, written }: &Nudged) {
        match written {
            Ok(()) => {
                self.markers += partitions.len() as u64;
                info!(topic, "nudged {}", text::count(partitions.len() as u64, "partition"));
            }
            Err(_) => self.failures += 1,
        }
        self.note(topic, written.as_ref().err().map(ToString::to_string));
    }

    fn note(&mut self, topic: &str, problem: Option<String>) {
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.problem) {
            warn!(topic, "not nudged: {}", one_line(problem));
        }
        self.problem = problem;
    }
}

impl Nudge {
    pub fn run(self, source: &dyn Source) -> Nudged {
        let written = nudge::write(source, &self.facts, &self.partitions, &self.options).map(drop);
        Nudged { topic: self.facts.name().to_owned(), partitions: self.partitions, written }
    }
}
