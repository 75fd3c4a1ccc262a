//! Changes settings so that they can always be put back: each original is on disk and on screen before it goes.

use std::collections::BTreeMap;
use std::fs::File;

use super::record::{Changed, Place, Record};
use super::{Event, Run};
use crate::diagnose::cure::{Stage, TopicPlan, is_temporary};
use crate::model::{Fix, Operation, Origin, TopicFacts, TopicSettings};
use crate::source::{SourceError, SourceResult};
use crate::{Millis, Result, nudge};

const LOCK_POLL: Millis = 200;
/// How long a broker may go on showing a value that was put back.
const STALE_ANSWERS: Millis = 3_000;

#[derive(Debug, thiserror::Error)]
enum ChangeError {
    #[error(
        "another cleanpoint is changing the settings of {0}, and --wait has ended\nRun again once it is done."
    )]
    Locked(String),
    #[error(
        "{name} of {topic} has the temporary value of a run elsewhere, whose record is not in --state-dir\nWait for \
         that run. If it was killed, run the undo that it printed. `cleanpoint compact --restore --force` \
         removes the value, so that the brokers' default applies."
    )]
    Elsewhere { topic: String, name: String },
    #[error(
        "the settings of {topic} are not back as they were: {cause}\nOnce that is mended, run `cleanpoint compact \
         --restore` for the topic, or the undo above."
    )]
    NotRestored { topic: String, cause: SourceError },
}

crate::error::always_of_kind!(ChangeError, Refused);

/// A topic whose lock this run has.
struct Held {
    place: Place,
    _lock: File,
    record: Option<Record>,
}

pub(crate) struct Changes<'a> {
    run: Run<'a>,
    held: BTreeMap<String, Held>,
    /// The names and original values of the settings that have been put back.
    pub restored: Vec<(String, Option<String>)>,
    /// Pairs of a topic's name and a warning about that topic.
    pub warnings: Vec<(String, String)>,
}

impl<'a> Changes<'a> {
    /// Runs `work`, and then puts back every setting that it changed, even if `work` gave an error. A failure to put a
    /// setting back replaces the result of `work`. Also gives the warnings.
    pub fn around<T>(
        run: Run<'a>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> (Result<T>, Vec<(String, String)>) {
        let mut changes = Self { run, held: BTreeMap::new(), restored: Vec::new(), warnings: Vec::new() };
        let outcome = work(&mut changes);
        let topics: Vec<_> = changes.held.keys().cloned().collect();
        let restored = Vec::from_iter(topics.iter().map(|topic| changes.put_back(topic)));
        (restored.into_iter().collect::<Result<Vec<_>>>().and(outcome), changes.warnings)
    }

    fn place(run: Run<'_>, topic: &str) -> Place {
        let cluster = run.source.cluster();
        let address = if let Origin::Brokers { bootstrap, .. } = &cluster.origin { bootstrap } else { "" };
        Place::new(&run.options.state_dir, cluster.id.as_deref().unwrap_or(address), topic)
    }

    /// Puts back what a killed run left. Where that run is in fact still at work, it waits for it.
    pub fn recover(&mut self, topic: &str) -> Result<()> {
        if Self::place(self.run, topic).has_record() {
            self.hold(topic)?;
            self.held.remove(topic);
        }
        Ok(())
    }

    /// Takes the topic's lock, and puts back any settings that a killed run left. Callers lock topics in the order of
    /// their names, so two runs cannot deadlock.
    pub fn hold(&mut self, topic: &str) -> Result<()> {
        if self.held.contains_key(topic) {
            return Ok(());
        }
        let (place, mut has_said) = (Self::place(self.run, topic), false);
        let lock = loop {
            match place.try_lock()? {
                Some(lock) => break lock,
                None if self.run.is_out_of_time() => return Err(ChangeError::Locked(topic.to_owned()).into()),
                None if !std::mem::replace(&mut has_said, true) => {
                    self.run.say(format!("{topic}: waiting for another cleanpoint that is compacting it"));
                }
                None => self.run.sleep(LOCK_POLL)?,
            }
        };
        let record = place.read()?;
        self.held.insert(topic.to_owned(), Held { place, _lock: lock, record });
        self.put_back(topic)
    }

    /// Removes the temporary values of which there is no record.
    pub fn remove_unrecorded(&mut self, topic: &str, force: bool) -> Result<()> {
        self.hold(topic)?;
        let present = self.settled(topic)?;
        let names =
            present.values.iter().filter(|(name, value)| is_temporary(name, value)).map(|(name, _)| name);
        let removals: Vec<_> = names.map(|name| (name.clone(), None)).collect();
        match removals.first() {
            None => Ok(()),
            Some((name, _)) if !force => {
                Err(ChangeError::Elsewhere { topic: topic.into(), name: name.clone() }.into())
            }
            Some(_) => {
                self.run.source.admin()?.alter_topic(topic, &removals, false)?;
                self.run.say(format!("{topic}: removed the temporary settings"));
                Ok(())
            }
        }
    }

    /// Makes the changes of one stage. Before the first, it records and prints the originals of all stages.
    pub fn apply(&mut self, facts: &TopicFacts, plan: &TopicPlan, stage: Stage) -> Result<()> {
        let (topic, settings) = (facts.name(), plan.settings(stage));
        if settings.is_empty() {
            return Ok(());
        }
        self.prepare(facts, plan)?;
        self.run.go_on()?;
        let present = self.present(topic)?;
        let record = self.held.get(topic).and_then(|held| held.record.as_ref());
        let recorded = |name: &str| record?.settings.iter().find(|changed| changed.name == name);
        let (ours, theirs): (Vec<_>, Vec<_>) = settings
            .into_iter()
            .partition(|(name, _)| recorded(name).is_some_and(|one| !one.is_overtaken(&present)));
        theirs
            .iter()
            .for_each(|(name, _)| self.run.say(format!("{topic}: someone else has just changed {name}")));
        let ours: Vec<_> = ours.into_iter().map(|(name, value)| (name.to_owned(), Some(value))).collect();
        if !ours.is_empty()
            && !ours
                .iter()
                .all(|(name, _)| present.values.get(name).is_some_and(|now| is_temporary(name, now)))
        {
            self.run.source.admin()?.alter_topic(topic, &ours, false)?;
            let names = Vec::from_iter(ours.iter().map(|(name, _)| name.as_str())).join(" and ");
            self.run.say(format!("{topic}: lowered {names}"));
        }
        Ok(())
    }

    /// Records and prints the originals of the settings that the plan changes, unless that is done.
    pub fn prepare(&mut self, facts: &TopicFacts, plan: &TopicPlan) -> Result<()> {
        let topic = facts.name();
        let steps =
            plan.steps.iter().filter(|(stage, _)| matches!(stage, Stage::SetToRoll | Stage::SetToClean));
        let named = steps.filter_map(|(_, step)| match step.operation()? {
            Operation::SetTopicConfig { name, .. } => Some((*name, step)),
            _ => None,
        });
        let mut named: Vec<_> = named.collect();
        if !named.is_empty() {
            self.hold(topic)?;
        }
        let earlier = self.held.get(topic).and_then(|held| held.record.clone());
        named.retain(|(name, _)| {
            !earlier.iter().flat_map(|record| &record.settings).any(|one| one.name == *name)
        });
        if named.is_empty() {
            return Ok(());
        }
        let id = nudge::describe(self.run.source, facts)?.id.map(|id| id.to_string());
        let present = if earlier.is_some() { self.present(topic)? } else { self.settled(topic)? };
        let (mut record, mut steps) = (earlier.unwrap_or_else(|| Record::new(topic, id)), Vec::new());
        for (name, step) in named {
            let original = own_value(&present, name);
            if original.as_ref().is_some_and(|value| is_temporary(name, value)) {
                return Err(ChangeError::Elsewhere { topic: topic.to_owned(), name: name.to_owned() }.into());
            }
            let undo = original.clone().map(|value| Operation::SetTopicConfig { name, value });
            let undo = Some(undo.unwrap_or(Operation::RemoveTopicConfig { name }));
            steps.push(Fix { undo, ..step.clone() });
            record.settings.push(Changed { name: name.to_owned(), original });
        }
        if let Some(held) = self.held.get_mut(topic) {
            held.place.write(&record)?;
            held.record = Some(record);
        }
        (self.run.tell)(Event::Changing(&steps));
        Ok(())
    }

    /// Puts `settings` back before the run ends. They stay in the record, since putting them back again does no harm.
    pub(super) fn put_back_early(&mut self, topic: &str, settings: &[(&str, String)]) -> Result<()> {
        let Some(mut record) = self.held.get(topic).and_then(|held| held.record.clone()) else {
            return Ok(());
        };
        record.settings.retain(|changed| settings.iter().any(|(name, _)| *name == changed.name));
        self.write_originals(&record)
            .map(drop)
            .map_err(|cause| ChangeError::NotRestored { topic: topic.into(), cause }.into())
    }

    fn put_back(&mut self, topic: &str) -> Result<()> {
        let Some(record) = self.held.get(topic).and_then(|held| held.record.clone()) else { return Ok(()) };
        let overtaken = self.write_originals(&record);
        let overtaken =
            overtaken.map_err(|cause| ChangeError::NotRestored { topic: topic.to_owned(), cause })?;
        for name in overtaken {
            let warning = format!("Someone else changed {name} meanwhile, so it is left as they set it.");
            self.warnings.push((topic.to_owned(), warning));
        }
        if let Some(held) = self.held.get_mut(topic) {
            held.place.remove()?;
            held.record = None;
        }
        // Whoever looks next must not be shown a temporary value by a broker that lags.
        _ = self.settled(topic);
        self.run.say(format!("{topic}: put the settings back"));
        Ok(())
    }

    /// Writes the recorded originals to the topic, unless the topic was deleted or recreated. A setting that someone
    /// else has changed meanwhile is left alone. Gives the names of those settings.
    fn write_originals(&mut self, record: &Record) -> SourceResult<Vec<String>> {
        let (source, topic) = (self.run.source, &record.topic);
        let id = match source.describe(std::slice::from_ref(topic)).swap_remove(0) {
            Err(SourceError::UnknownTopic(_)) => return Ok(Vec::new()),
            described => described?.id.map(|id| id.to_string()),
        };
        if id != record.topic_id {
            return Ok(Vec::new());
        }
        let present = self.present(topic)?;
        // A setting that looks unchanged is written too: the broker that answered may not have heard of our change.
        let (theirs, ours): (Vec<_>, Vec<_>) =
            record.settings.iter().partition(|one| one.is_overtaken(&present));
        let originals: Vec<_> =
            ours.into_iter().map(|one| (one.name.clone(), one.original.clone())).collect();
        if !originals.is_empty() {
            source.admin()?.alter_topic(topic, &originals, false)?;
        }
        self.restored.extend(originals);
        Ok(theirs.into_iter().map(|one| one.name.clone()).collect())
    }

    fn present(&self, topic: &str) -> SourceResult<TopicSettings> {
        self.run.source.topic_settings(&[topic.to_owned()]).swap_remove(0)
    }

    /// The present settings, after a short wait for any temporary value to go.
    fn settled(&self, topic: &str) -> SourceResult<TopicSettings> {
        let (source, end) = (self.run.source, self.run.source.now() + STALE_ANSWERS);
        loop {
            let present = self.present(topic)?;
            if source.now() >= end || !present.values.iter().any(|(name, value)| is_temporary(name, value)) {
                return Ok(present);
            }
            source.sleep(std::time::Duration::from_millis(50));
        }
    }
}

impl Changed {
    /// Whether someone else has changed the setting: it has neither its original value nor a temporary one.
    fn is_overtaken(&self, present: &TopicSettings) -> bool {
        let now = own_value(present, &self.name);
        now != self.original && !now.is_some_and(|value| is_temporary(&self.name, &value))
    }
}

/// `None` where the brokers' default applies.
fn own_value(settings: &TopicSettings, name: &str) -> Option<String> {
    settings
        .values
        .get(name)
        .filter(|_| settings.overrides.as_ref().is_none_or(|own| own.contains(name)))
        .cloned()
}
