//! The JSON of `verify`: that of `check`, and the assertions. Add fields, never change one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{View, sha256};
use crate::Offset;
use crate::collect::diff::Diff;
use crate::observe::LeftOut;
use crate::output::check::json::CheckJson;
use crate::output::json::{self, BytesField, FixJson};
use crate::verify::absent::{Erasure, KeyPlace, ListedKey};
use crate::verify::{Absent, Assertion, AssertionResult, TopicResult};

#[derive(Serialize)]
struct VerifyJson<'a> {
    #[serde(flatten)]
    check: CheckJson<'a>,
    version: &'static str,
    started_at: Option<String>,
    result: &'static str,
    left_out: Vec<LeftOutJson<'a>>,
    assertions: Vec<AssertionJson<'a>>,
    nudges: Vec<NudgeJson<'a>>,
}

#[derive(Default, Serialize)]
struct LeftOutJson<'a> {
    reason: &'static str,
    topic: Option<&'a str>,
    /// `null` for a whole topic.
    partitions: Option<&'a [i32]>,
    pattern: Option<&'a str>,
}

#[derive(Serialize)]
struct AssertionJson<'a> {
    name: &'static str,
    result: &'static str,
    topic: &'a str,
    message: &'a str,
    #[serde(flatten)]
    expect: Option<ExpectJson<'a>>,
    #[serde(flatten)]
    absent: Option<AbsentJson<'a>>,
}

#[derive(Serialize)]
struct ExpectJson<'a> {
    file: &'a str,
    /// `null` where the topic was not read in full.
    counts: Option<BTreeMap<&'static str, u64>>,
}

#[derive(Serialize)]
struct AbsentJson<'a> {
    file: &'a str,
    file_sha256: Option<&'a str>,
    listed_keys: usize,
    require_absent: bool,
    counts: BTreeMap<&'static str, u64>,
    keys: Vec<KeyJson<'a>>,
}

#[derive(Serialize)]
struct KeyJson<'a> {
    #[serde(flatten)]
    key: Option<BytesField<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_sha256: Option<String>,
    line: u64,
    status: &'static str,
    cause: &'static str,
    places: Vec<PlaceJson>,
}

#[derive(Serialize)]
struct PlaceJson {
    partition: i32,
    broker: i32,
    offset: Offset,
    status: &'static str,
    cause: &'static str,
    message: String,
}

#[derive(Serialize)]
struct NudgeJson<'a> {
    topic: &'a str,
    markers: u64,
    risks: Vec<String>,
    gave_up: Option<&'a str>,
    fix: Vec<FixJson<'a>>,
}

impl<'a> View<'a> {
    pub fn json(&self) -> String {
        let report = self.report;
        let verdicts = report.topics.iter().flat_map(|topic| topic.verdicts.iter().map(move |v| (topic, v)));
        let nudged = report.topics.iter().filter(|topic| topic.markers > 0 || topic.gave_up.is_some());
        let mut check = CheckJson::new("verify", &report.check);
        check.complete = report.is_complete();
        json::to_string(&VerifyJson {
            check,
            version: env!("CARGO_PKG_VERSION"),
            started_at: json::time(report.started_at),
            result: report.outcome().into_str(),
            left_out: report.left_out.iter().map(left_out).collect(),
            assertions: verdicts.map(|(topic, verdict)| self.assertion_json(topic, verdict)).collect(),
            nudges: nudged.map(nudge).collect(),
        })
    }

    fn assertion_json(&self, topic: &'a TopicResult, verdict: &'a AssertionResult) -> AssertionJson<'a> {
        let expect = self.assertions.expect.as_ref().filter(|_| verdict.assertion == Assertion::Expect);
        let absent = self.assertions.absent.as_ref().filter(|_| verdict.assertion == Assertion::Absent);
        AssertionJson {
            name: verdict.assertion.into_str(),
            result: verdict.outcome().into_str(),
            topic: &topic.topic,
            message: &verdict.summary,
            expect: expect.map(|expect| ExpectJson {
                file: &expect.state.name,
                counts: topic.diff.as_ref().map(counts),
            }),
            absent: absent
                .zip(topic.erasure.as_ref())
                .map(|(absent, erasure)| self.absent_json(absent, erasure)),
        }
    }

    fn absent_json(&self, absent: &'a Absent, erasure: &'a Erasure) -> AbsentJson<'a> {
        let key = |listed: &ListedKey| {
            let bytes = absent.list.key(listed.number);
            KeyJson {
                key: (!self.style.hash_keys).then_some(BytesField("key", Some(bytes))),
                key_sha256: self.style.hash_keys.then(|| sha256(bytes)),
                line: absent.list.line(listed.number),
                status: listed.status.into_str(),
                cause: listed.places[0].reason.code(),
                places: listed.places.iter().map(place).collect(),
            }
        };
        AbsentJson {
            file: &absent.list.name,
            file_sha256: absent.list.sha256.as_deref(),
            listed_keys: absent.list.len(),
            require_absent: absent.require_absent,
            counts: erasure.counts.iter().map(|(status, count)| (status.into_str(), *count)).collect(),
            keys: erasure.keys.iter().map(key).collect(),
        }
    }
}

fn left_out(left_out: &LeftOut) -> LeftOutJson<'_> {
    let blank = LeftOutJson::default();
    match left_out {
        LeftOut::Partitions { topic, partitions } => LeftOutJson {
            reason: "other-partitions",
            topic: Some(topic),
            partitions: Some(partitions),
            ..blank
        },
        LeftOut::Topic { topic, reason } => {
            LeftOutJson { reason: reason.into_str(), topic: Some(topic), ..blank }
        }
        LeftOut::Pattern(pattern) => LeftOutJson { reason: "no-match", pattern: Some(pattern), ..blank },
    }
}

fn counts(diff: &Diff) -> BTreeMap<&'static str, u64> {
    BTreeMap::from([
        ("matched", diff.matched),
        ("missing", diff.missing.count),
        ("unexpected", diff.unexpected.count),
        ("wrong", diff.wrong.count),
        ("split", diff.split.count),
    ])
}

fn place(place: &KeyPlace) -> PlaceJson {
    let KeyPlace { partition, broker, offset, ref reason } = *place;
    PlaceJson {
        partition,
        broker,
        offset,
        status: reason.status().into_str(),
        cause: reason.code(),
        message: reason.describe(),
    }
}

fn nudge(topic: &TopicResult) -> NudgeJson<'_> {
    NudgeJson {
        topic: &topic.topic,
        markers: topic.markers,
        risks: topic.risks.0.iter().map(ToString::to_string).collect(),
        gave_up: topic.gave_up.as_ref().map(|gave_up| &gave_up.why[..]),
        fix: topic.gave_up.iter().flat_map(|gave_up| &gave_up.fix).map(json::fix).collect(),
    }
}
