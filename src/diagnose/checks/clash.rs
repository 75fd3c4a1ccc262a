//! What `key-split` and `lookalike-key` share.

use crate::diagnose::{Clashes, Role, Sample, Sighting, TopicCase};
use crate::finding::{Finding, Fix, KeySample, Rule, Severity};
use crate::keys;

/// `describe` gives the message and the lasting fix, for keys whose delete missed or for the others.
pub(super) fn findings(
    topic: &TopicCase<'_>,
    rule: &'static Rule,
    clashes: &Clashes,
    describe: impl Fn(&Sample, bool) -> (String, Fix),
) -> Vec<Finding> {
    let finding = |(sample, missed): (&Sample, bool)| {
        let severity = match topic.role {
            Some(Role::StreamsChangelog) => Severity::Info,
            _ if missed => Severity::Error,
            _ => Severity::Warning,
        };
        let (message, lasting) = describe(sample, missed);
        let keys = sample.examples.iter().filter_map(|seen| key_sample(topic, seen)).collect();
        let delete =
            sample.examples.first().and_then(|seen| stale(seen)).map(|stale| delete(topic, stale, missed));
        topic
            .finding(rule, severity, sample.keys, message)
            .with_keys(keys)
            .with_fix(delete)
            .with_fix([lasting])
    };
    let kinds = [(&clashes.missed, true), (&clashes.other, false)];
    kinds
        .into_iter()
        .filter(|(sample, _)| sample.keys > 0 && topic.is_meant_to_compact())
        .map(finding)
        .collect()
}

fn stale(seen: &[Sighting]) -> Option<&Sighting> {
    seen.iter().find(|at| at.live)
}

fn key_sample(topic: &TopicCase<'_>, seen: &[Sighting]) -> Option<KeySample> {
    let stale = stale(seen)?;
    let other = |at: &Sighting| {
        let form =
            (at.key != stale.key).then(|| format!(" as {}", keys::display(topic.facts.name(), &at.key)));
        let what = if at.live { "written" } else { "deleted" };
        format!("{what}{} in partition {} at {}", form.unwrap_or_default(), at.partition, at.offset)
    };
    let others: Vec<_> = seen.iter().filter(|at| *at != stale).map(other).collect();
    let note = Some(format!("live, and {}", others.join(", ")));
    Some(KeySample {
        key: stale.key.clone(),
        partition: Some(stale.partition),
        offset: Some(stale.offset),
        note,
    })
}

fn delete(topic: &TopicCase<'_>, stale: &Sighting, missed: bool) -> Fix {
    let why = match missed {
        true => "Write a tombstone for the exact key bytes to the partition that holds each value.",
        false => "Write a tombstone where each stale value lies, then write the current value again.",
    };
    match topic.commands.delete_key(&stale.key, stale.partition) {
        Some(command) => Fix::command(format!("{why} This does the first."), command),
        None => Fix::advice(why),
    }
    .destroying("that value")
}
