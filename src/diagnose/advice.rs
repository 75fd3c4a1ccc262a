//! The steps that change a topic: each with its cost and its undo, and one value for each setting.

use std::collections::BTreeMap;

use super::causes::HISTORY;
use super::{Owner, Role, TopicCase};
use crate::keys::decode::Layers;
use crate::model::{Action, Dialect, Finding, Fix, OFFSETS_TOPIC, Operation, kcat_delimiters};
use crate::{Millis, text};

pub(super) const MAX_LAG: &str = "max.compaction.lag.ms";
const DAY: Millis = 86_400_000;

impl TopicCase<'_> {
    pub fn fix(&self, why: impl Into<String>, operation: Operation) -> Fix {
        let (origin, topic) = (self.context.cluster.origin.clone(), self.facts.name().to_owned());
        Fix::new(why, Action { origin, dialect: self.dialect, topic, operation })
    }

    /// `why` must not name the value, which [`agree`] may change.
    pub fn set(&self, why: impl Into<String>, name: &'static str, value: impl ToString) -> Fix {
        if let Some(refusal) = self.refuses_settings() {
            return Fix::advice(refusal);
        }
        let value = value.to_string();
        let cost = self.cost(name, &value);
        Fix { cost, undo: self.undo_of(name), ..self.fix(why, Operation::SetTopicConfig { name, value }) }
    }

    pub(super) fn refuses_settings(&self) -> Option<&'static str> {
        let is_protected = self.facts.name() == OFFSETS_TOPIC || self.role == Some(Role::Schemas);
        (self.dialect == Dialect::Redpanda && is_protected).then_some(
            "Redpanda refuses to change this topic's settings while kafka_nodelete_topics lists it. The cluster's own \
             settings, such as log_segment_ms, apply to it.",
        )
    }

    pub(super) fn undo_of(&self, name: &'static str) -> Option<Operation> {
        let subject = &self.facts.subject;
        match (subject.overrides.as_ref().map(|own| own.contains(name)), subject.settings.get(name)) {
            (Some(false), _) => Some(Operation::RemoveTopicConfig { name }),
            // What a run of `compact` has set for a moment is nothing to go back to.
            (_, Some(present)) if super::cure::is_temporary(name, present) => None,
            (_, present) => Some(Operation::SetTopicConfig { name, value: present?.clone() }),
        }
    }

    fn cost(&self, name: &str, value: &str) -> Option<String> {
        let number = value.parse::<i64>().unwrap_or(0).max(1);
        let (span, size) = (text::span(number), text::size(number as u64));
        let kept =
            self.facts.primaries().map(|facts| facts.bytes().saturating_sub(facts.space.superseded)).sum();
        let rewrite = format!("A pass over every partition rewrites about {}.", text::size(kept));
        let is_raised = |present: Option<Millis>| present.is_some_and(|present| number > present);
        Some(match name {
            MAX_LAG | "segment.ms" if is_raised(self.config.roll_after.limit()) => {
                format!("A replaced value can then stay in the active segment for {span}.")
            }
            MAX_LAG => {
                let often =
                    (number < DAY).then(|| format!(", {} times a day", text::number((DAY / number) as u64)));
                let often = often.unwrap_or_default();
                format!(
                    "Under writes, each partition then rolls and is cleaned every {span}{often}. {rewrite}"
                )
            }
            "segment.ms" => format!("Under writes, each partition then starts a segment every {span}."),
            "segment.bytes" => {
                format!("A partition then rolls, and may be cleaned, after every {size}. {rewrite}")
            }
            "min.cleanable.dirty.ratio" => format!("Every closed segment then brings a pass. {rewrite}"),
            "min.compaction.lag.ms" => {
                "A consumer that is behind can then miss values that it would have seen.".into()
            }
            "cleanup.policy" => "Retention then no longer limits the topic's size.".into(),
            "delete.retention.ms" => format!("A consumer then has {span} to read the topic from its start."),
            _ => return None,
        })
    }

    /// The one-off beside a lasting remedy. Redpanda closes a segment after ten minutes at the soonest.
    pub(super) fn compact_now(&self) -> Option<Fix> {
        let why = "Compact it once, now. That changes settings for a moment, and puts them back.";
        matches!(self.dialect, Dialect::Kafka { .. })
            .then(|| self.fix(why, Operation::Compact).destroying(HISTORY))
    }

    /// A step that writes a tombstone, and so destroys `what`. It is advice in a topic that belongs to a program, and
    /// for a key that no command can write.
    pub fn delete_key(&self, why: &str, key: &[u8], partition: i32, what: &str) -> Fix {
        let layers = self.facts.shown(Some(partition), key).map(|shown| shown.layers);
        self.delete_key_in(why, key, layers.unwrap_or_default(), partition, what)
    }

    pub(super) fn delete_key_in(
        &self,
        why: &str,
        key: &[u8],
        layers: Layers,
        partition: i32,
        what: &str,
    ) -> Fix {
        let operation = Operation::WriteTombstone { key: key.to_vec(), partition };
        match self.owner {
            Some(owner) => Fix::advice(Owner::where_to_delete(owner)),
            None if layers.has_schema_header => Fix::advice(format!(
                "{why} Consumers need the schema's header on it, which `cleanpoint erase` and the producer's own \
                 serializer write."
            )),
            None if kcat_delimiters(key).is_none() => {
                Fix::advice(format!("{why} `cleanpoint erase` does that."))
            }
            None => {
                let why = format!("{why} The command does it for one key, and `cleanpoint erase` for many.");
                self.fix(why, operation).destroying(what)
            }
        }
    }
}

/// Gives all of a topic's findings one value for each setting. That of a lasting remedy wins, and else the lowest,
/// which serves every partition. A finding that wanted a shorter lag than it gets is mended by one compaction.
pub(super) fn agree(topic: &TopicCase<'_>, findings: &mut [&mut Finding]) {
    let setting = |step: &Fix| match step.operation()? {
        Operation::SetTopicConfig { name, value } => Some((*name, value.parse::<i64>().ok()?)),
        _ => None,
    };
    let mut chosen = BTreeMap::new();
    for finding in findings.iter() {
        for (name, value) in finding.fix.iter().filter_map(setting) {
            // Only the highest limit lets every record through.
            let rank = if name == "max.decompressed.message.bytes" { -value } else { value };
            let own = (!finding.code.is_about_bytes(), rank, value);
            chosen.entry(name).and_modify(|best| *best = own.min(*best)).or_insert(own);
        }
    }
    for finding in findings {
        let mut lost_its_lag = false;
        for step in &mut finding.fix {
            let Some((name, own)) = setting(step) else { continue };
            let (_, _, value) = chosen[name];
            if value != own {
                lost_its_lag |= value > own && matches!(name, MAX_LAG | "segment.ms");
                *step = Fix { destroys: step.destroys.take(), ..topic.set(step.why.clone(), name, value) };
            }
        }
        if lost_its_lag {
            finding.fix.retain(|step| {
                !matches!(step.operation(), Some(Operation::Nudge { .. } | Operation::Compact))
            });
            finding.fix.extend(topic.compact_now());
        }
    }
}
