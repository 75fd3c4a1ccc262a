//! Pure functions from a snapshot of facts to findings. No I/O, and no clock. Nothing else makes or changes a finding.
//!
//! `causes` says what keeps each superseded record readable, `assertions` judges what `verify` asks, `logs` reads
//! the brokers' own account, and `checks` holds the other rules about a topic.

mod advice;
pub(crate) mod assertions;
mod builder;
mod case;
mod causes;
mod checks;
pub(crate) mod cleaner;
pub(crate) mod consumers;
pub(crate) mod cure;
mod groups;
mod ignore;
mod key;
mod logs;
pub(crate) mod mirror;
mod names;
pub(crate) mod nudge;
mod privacy;
mod rate;
mod registry;
mod space;
mod summary;
#[cfg(test)]
mod tests;

use self::assertions::{AssertionResult, IfUnmatched};
pub(crate) use self::case::{Context, ReplicaCase, TopicCase};
pub(crate) use self::causes::Cause;
#[cfg(test)]
pub(crate) use self::causes::why_unseen;
pub(crate) use self::ignore::Ignore;
pub(crate) use self::logs::diagnose_logs;
pub(crate) use self::names::{Owner, Role};
pub(crate) use self::privacy::Keys;
pub(crate) use self::rate::Rate;
pub(crate) use self::space::{ByteKind, ShownTopKey, Space};
pub(crate) use self::summary::*;
use crate::model::{
    AssertionFacts, Dialect, Finding, GroupFacts, KeyHistory, LeftOut, NotChecked, PacedCommit, TopicFacts,
};

/// All that one run has observed.
pub(crate) struct Snapshot<'a> {
    pub context: Context<'a>,
    pub topics: Vec<TopicSnapshot<'a>>,
    /// Beside what each topic's facts leave open.
    pub not_checked: Vec<NotChecked>,
    /// Where the result must not seem to cover more than it does.
    pub left_out: &'a [LeftOut],
}

/// A topic's facts, and whatever else a command has observed of it. Each part brings its own rules into play.
#[derive(Clone, Copy)]
pub(crate) struct TopicSnapshot<'a> {
    pub facts: &'a TopicFacts,
    pub commits: &'a [PacedCommit],
    /// For `__consumer_offsets`.
    pub groups: Option<&'a GroupFacts>,
    pub assertions: Option<&'a AssertionFacts<'a>>,
    /// From the agent's last read of the whole topic, since it keeps no keys to judge them again.
    pub earlier_results: &'a [AssertionResult],
    /// Narrows the findings to one key, of which each replica has a history.
    pub key: Option<&'a [KeyHistory]>,
}

impl<'a> From<&'a TopicFacts> for TopicSnapshot<'a> {
    fn from(facts: &'a TopicFacts) -> Self {
        Self { facts, commits: &[], groups: None, assertions: None, earlier_results: &[], key: None }
    }
}

pub(crate) fn diagnose(Snapshot { context, topics, mut not_checked, left_out }: Snapshot<'_>) -> Diagnosis {
    let unmatched = IfUnmatched::of_each(&topics);
    let mut topics: Vec<_> =
        topics.into_iter().zip(unmatched).map(|(one, then)| report(&context, one, then)).collect();
    // A diagnosis keeps its findings by topic, so those about the whole run go with the first.
    if let Some(first) = topics.first_mut() {
        for warning in left_out.iter().filter_map(assertions::left_out::warning) {
            let list = if context.ignores(&warning) { &mut first.ignored } else { &mut first.findings };
            list.push(warning);
        }
    }
    not_checked.extend(topics.iter().flat_map(|topic| topic.not_checked.iter().cloned()));
    not_checked.sort();
    not_checked.dedup();
    Diagnosis {
        cluster_id: context.cluster.id.clone(),
        dialect: topics.first().map_or(Dialect::of(context.cluster, None), |topic| topic.dialect),
        checked_at: context.now,
        topics,
        not_checked,
    }
}

/// [`diagnose`] for a caller that follows each topic on its own, and so wants no finding about a run as a whole.
pub(crate) fn topic<'a>(context: &Context<'_>, snapshot: impl Into<TopicSnapshot<'a>>) -> TopicReport {
    report(context, snapshot.into(), IfUnmatched::SayNothing)
}

fn report(context: &Context<'_>, snapshot: TopicSnapshot<'_>, unmatched: IfUnmatched) -> TopicReport {
    let topic = TopicCase::new(context, snapshot.facts);
    let replicas = topic.replicas();
    let mut report = TopicReport::without_findings(&topic, &replicas);
    report.assertions.results = snapshot.earlier_results.to_vec();
    if let Some(facts) = snapshot.assertions {
        assertions::judge(facts, &topic, &replicas, unmatched, &mut report);
    }
    if topic.facts.keys.skipped_lookalikes && report.assertions.erasure.is_none() {
        report.not_checked.push(NotChecked::new("look-alike keys", "--deep compares them"));
    }
    let mut found = causes::findings(&topic, &replicas);
    if snapshot.assertions.is_some_and(|facts| facts.absent.is_some() && facts.compacted.is_none()) {
        causes::policy_not_compact::drop_advice_to_compact(&mut found);
    }
    found.extend(checks::findings(&topic, &replicas, &report));
    found.extend(logs::joined::findings(&topic, &replicas));
    found.extend(consumers::findings(&topic, snapshot.commits, &mut report));
    found.extend(snapshot.groups.iter().flat_map(|facts| groups::findings(facts, context.now)));
    report.findings = match snapshot.key {
        Some(histories) => key::findings(&topic, histories, &report.assertions, found),
        None => report.assertions.before(found),
    };
    let of_assertions = report.assertions.results.iter_mut().flat_map(|result| &mut result.findings);
    let mut all: Vec<_> = report.findings.iter_mut().chain(of_assertions).collect();
    advice::agree(&topic, &mut all);
    for finding in all {
        context.keys.apply(finding);
        for sample in finding.keys.iter_mut().filter(|sample| sample.decoded.is_none()) {
            sample.decoded = topic
                .facts
                .shown(sample.partition.or(finding.partition), &sample.key)
                .map(|shown| shown.text.clone());
        }
    }
    // An assertion that does not hold cannot be accepted. The assertions' findings come first, but for one key's.
    let results = report.assertions.results.iter().filter(|_| snapshot.key.is_none());
    let mut may_be_accepted = results.flat_map(|result| result.findings.iter().map(|_| result.has_passed()));
    let is_ignored =
        |finding: &mut Finding| may_be_accepted.next().unwrap_or(true) && context.ignores(finding);
    report.ignored = report.findings.extract_if(.., is_ignored).collect();
    for result in report.assertions.results.iter_mut().filter(|result| result.has_passed()) {
        result.findings.retain(|finding| !context.ignores(finding));
    }
    report
}
