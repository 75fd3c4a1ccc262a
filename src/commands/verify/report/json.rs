//! The JSON of `verify`: that of `check`, and the assertions. Add fields, never change one.

use serde::Serialize;
use serde_json::{Value, json};

use super::{View, sha256};
use crate::commands::verify::Nudges;
use crate::diagnose::TopicReport;
use crate::diagnose::assertions::{Assertion, AssertionResult, Erasure, Holding, KeyPlace, ListedKey};
use crate::model::{Absent, Diff, LeftOut};
use crate::output::check;
use crate::output::json::{self, BytesField, List, Object};

pub(crate) fn fields(view: View<'_>) -> impl Serialize {
    let (report, topics) = (view.report, view.report.check.topics.iter());
    let unread = report.unread_topics.iter().map(|(topic, error)| json!({"topic": topic, "error": error}));
    let run = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "started_at": json::time(report.started_at),
        "result": report.outcome().into_str(),
        "left_out": Value::from_iter(report.left_out.iter().map(left_out)),
        "unread_topics": Value::from_iter(unread),
    });
    let nudged = topics
        .clone()
        .zip(&report.nudges)
        .filter(|(_, nudges)| nudges.markers > 0 || nudges.gave_up.is_some());
    let results = topics
        .flat_map(move |topic| topic.assertions.results.iter().map(move |one| assertion(view, topic, one)));
    let lists = List("assertions", results).plus(List("nudges", nudged.map(nudge)));
    check::json::with_other_findings(&report.check, report.complaints().is_empty(), &[]).plus(run).plus(lists)
}

fn assertion<'a>(
    view: View<'a>,
    topic: &'a TopicReport,
    result: &AssertionResult,
) -> impl Serialize + use<'a> {
    let expect = view.assertions.expect.as_ref().filter(|_| result.assertion == Assertion::Expect);
    let expect = expect.map(
        |expect| json!({"file": expect.state.name, "counts": topic.assertions.diff.as_ref().map(counts)}),
    );
    let absent = view.assertions.absent.as_ref().filter(|_| result.assertion == Assertion::Absent);
    let absent =
        absent.zip(topic.assertions.erasure.as_ref()).map(|(absent, found)| erasure(view, absent, found));
    let outcome = json!({
        "name": result.assertion.into_str(),
        "result": result.outcome().into_str(),
        "topic": topic.name,
        "message": result.summary,
    });
    outcome.plus(expect).plus(absent)
}

fn erasure<'a>(view: View<'a>, absent: &'a Absent, erasure: &'a Erasure) -> impl Serialize {
    let key = move |listed: &ListedKey| {
        let (bytes, is_hashed) = (absent.list.key(listed.number), view.style.hash_keys);
        let state = json!({
            "line": absent.list.line(listed.number),
            "status": listed.status.into_str(),
            "cause": listed.places[0].reason.code(),
            "places": Value::from_iter(listed.places.iter().map(|one| place(one, !is_hashed))),
        });
        let hashed = is_hashed.then(|| json!({"key_sha256": sha256(bytes)}));
        (!is_hashed).then_some(BytesField("key", Some(bytes))).plus(hashed).plus(state)
    };
    let list = json!({
        "file": absent.list.name,
        "file_sha256": absent.list.sha256,
        "listed_keys": absent.list.len(),
        "require_absent": absent.require_absent,
        "counts": Value::from_iter(erasure.counts.iter().map(|(status, count)| (status.into_str(), *count))),
        "holdings": Value::from_iter(erasure.holdings.iter().map(holding)),
    });
    list.plus(List("keys", erasure.keys.iter().map(key)))
}

/// `partitions` is `null` for a whole topic.
fn left_out(left_out: &LeftOut) -> Value {
    let (reason, topic, partitions, pattern) = match left_out {
        LeftOut::Partitions { topic, partitions } => {
            ("other-partitions", Some(topic), Some(partitions), None)
        }
        LeftOut::Topic { topic, reason } => (reason.into_str(), Some(topic), None, None),
        LeftOut::Pattern(pattern) => ("no-match", None, None, Some(pattern)),
    };
    json!({"reason": reason, "topic": topic, "partitions": partitions, "pattern": pattern})
}

fn counts(Diff { matched, missing, unexpected, wrong, split, .. }: &Diff) -> Value {
    let [missing, split, unexpected, wrong] = [missing, split, unexpected, wrong].map(|kind| kind.count);
    json!({"matched": matched, "missing": missing, "split": split, "unexpected": unexpected, "wrong": wrong})
}

/// With `shows_key`, it has the record's key as a report shows it.
pub(crate) fn place(place: &KeyPlace, shows_key: bool) -> Value {
    let KeyPlace { partition, broker, offset, reason, key } = place;
    json!({
        "partition": partition,
        "broker": broker,
        "offset": offset,
        "status": reason.status().into_str(),
        "cause": reason.code(),
        "message": reason.describe(),
        "form": place.form(),
        "found_key": key.as_ref().map(|key| &key.shown.text).filter(|shown| shows_key && !shown.is_empty()),
    })
}

fn holding(holding: &Holding) -> Value {
    let Holding { ids, place, removed_by } = holding;
    let (status, cause) = (place.reason.status().into_str(), place.reason.code());
    json!({"status": status, "cause": cause, "ids": ids, "form": place.form(), "removed_by": removed_by})
}

fn nudge((topic, Nudges { markers, risks, gave_up, fix }): (&TopicReport, &Nudges)) -> Value {
    let risks = Value::from_iter(risks.0.iter().map(ToString::to_string));
    json!({"topic": topic.name, "markers": markers, "risks": risks, "gave_up": gave_up, "fix": json::fix(fix)})
}
