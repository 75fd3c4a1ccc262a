//! Gives each topic its decoder, with the registry and a way to sample its records.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{CheckOptions, leaders};
use crate::keys::ShownKey;
use crate::keys::decode::{Decoder, Sample, Undecodable};
use crate::model::{NotChecked, SelectedTopic, TopicFacts};
use crate::scan;
use crate::source::Source;

/// The first batch of this many partitions is a topic's sample.
const SAMPLED_PARTITIONS: usize = 4;

pub(crate) struct Decoders<'a>(HashMap<String, Arc<Decoder<'a>>>);

impl<'a> Decoders<'a> {
    pub fn new(source: &'a dyn Source, subjects: &[SelectedTopic], options: &CheckOptions) -> Self {
        let decoder = |subject: &SelectedTopic| {
            let leaders = leaders(std::slice::from_ref(subject));
            let sample: Sample<'a> = Box::new(move |visit| {
                let bounds = leaders.iter().zip(source.bounds(&leaders));
                let bounds = bounds.filter_map(|(leader, bounds)| Some((leader, bounds.ok()?)));
                for (leader, bounds) in
                    bounds.filter(|(_, at)| at.log_start < at.high_watermark).take(SAMPLED_PARTITIONS)
                {
                    scan::first_records(source, leader, bounds, visit);
                }
            });
            (
                subject.topic.name.clone(),
                Arc::new(Decoder::new(&subject.topic.name, options.registry.clone(), sample)),
            )
        };
        Self(subjects.iter().map(decoder).collect())
    }

    /// For one of the topics that it was made for.
    pub fn of(&self, topic: &str) -> Arc<Decoder<'a>> {
        Arc::clone(&self.0[topic])
    }
}

/// Decodes the keys that findings may show, since the rules cannot ask a registry.
pub(super) fn show_samples(decoder: &Decoder<'_>, topic: &mut TopicFacts, is_deep: bool) {
    let shown = |keys: &mut dyn Iterator<Item = &Vec<u8>>| -> BTreeMap<_, _> {
        let others = keys.filter(|key| !decoder.is_plain_key(key, &[]));
        others.map(|key| (key.clone(), ShownKey::of(decoder, key, &[]))).collect()
    };
    for facts in &mut topic.replicas {
        let replaced = facts.replacements().flat_map(|replacements| &replacements.keys);
        let samples = Vec::from_iter(replaced.chain(&facts.null_text_keys).chain(&facts.empty_value_keys));
        let top_keys = facts.space.top_keys.iter().filter_map(|top| top.key.as_ref());
        facts.shown_keys = shown(&mut samples.into_iter().map(|sample| &sample.key).chain(top_keys));
    }
    let conflicts = [&topic.keys.split, &topic.keys.lookalike]
        .into_iter()
        .flat_map(|kind| [&kind.missed, &kind.other, &kind.remembered]);
    let examples = conflicts.chain(topic.keys.diverged.values()).flat_map(|sample| &sample.examples);
    topic.keys.shown_keys = shown(&mut examples.flatten().map(|record| &record.key));
    let matters = |why: &&Undecodable| matches!(why, Undecodable::Registry(..)) || is_deep;
    if let Some(why) = decoder.first_failure().filter(matters) {
        let what = if is_deep { "look-alikes of some keys" } else { "what some keys hold" };
        let reason = format!("they {why}. {}", why.next_step().unwrap_or("They are compared as bytes."));
        topic.not_checked.push(NotChecked::new(what, reason).of(topic.name()));
    }
}
