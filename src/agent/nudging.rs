//! Nudges for the topics that ask for them, planned from the facts at hand.

use tracing::{info, warn};

use crate::diagnose::Context;
use crate::model::TopicFacts;
use crate::nudge::{self, NudgeOptions};
use crate::source::Source;
use crate::text::one_line;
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
    pub partitions: Vec<i32>,
    risks: Option<String>,
    /// Why other partitions that are due get no marker.
    refusal: Option<String>,
    options: NudgeOptions,
}

pub(super) struct Nudged {
    pub nudge: Nudge,
    pub written: Result<()>,
}

impl Nudging {
    /// `facts` holds only replicas that were unchanged in this round.
    pub(super) fn plan(
        &mut self,
        context: &Context<'_>,
        facts: TopicFacts,
        options: &NudgeOptions,
    ) -> Option<Nudge> {
        let plans = nudge::plan(context, &facts, options.force);
        let partitions = plans.due();
        let refusal = plans.refusal().map(|risks| risks.refusal("force = true"));
        if partitions.is_empty() {
            self.note(facts.name(), refusal);
            return None;
        }
        let risks = plans.risks.values().next().map(ToString::to_string);
        Some(Nudge { facts, partitions, risks, refusal, options: options.clone() })
    }

    pub(super) fn record(&mut self, Nudged { nudge, written }: &Nudged) {
        let Nudge { facts, partitions, risks, refusal, .. } = nudge;
        let topic = facts.name();
        match written {
            Ok(()) => {
                self.markers += partitions.len() as u64;
                info!(topic, "nudged {}", text::count(partitions.len() as u64, "partition"));
                if let Some(risks) = risks {
                    warn!(topic, "nudged at a risk: {risks}");
                }
            }
            Err(_) => self.failures += 1,
        }
        self.note(topic, written.as_ref().err().map(ToString::to_string).or_else(|| refusal.clone()));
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
        Nudged { nudge: self, written }
    }
}
