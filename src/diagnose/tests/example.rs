//! What the example beside each rule is written in: a topic on the reference log, and what a rule finds there.

use std::time::Duration;

use crate::commands::verify::{VerifyOptions, verify};
use crate::diagnose::{self, diagnose_logs};
use crate::input::cleaner_log;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::input::expect::{Assertions, Expect};
use crate::keys::KeyList;
pub(in crate::diagnose) use crate::model::Severity::{Error, Info, Warning};
use crate::model::{Absent, Code, Finding, Severity, TopicFacts};
use crate::observe::{CheckOptions, Selection, observe, select, watch};
pub(in crate::diagnose) use crate::reference::NewRecord;
use crate::reference::{Broker, Config, Log};
use crate::source::reference::ReferenceSource;

pub(in crate::diagnose) const MINUTE: i64 = 60_000;
pub(in crate::diagnose) const HOUR: i64 = 60 * MINUTE;
/// Every write starts a new segment.
pub(in crate::diagnose) const ROLL_ALWAYS: (&str, &str) = ("internal.segment.bytes", "100");
/// Every closed segment is due for a pass.
pub(in crate::diagnose) const ANY_RATIO: (&str, &str) = ("min.cleanable.dirty.ratio", "0");

/// The severity and the count of a rule's only finding.
type Found = Option<(Severity, u64)>;

/// The compacted topic `t`, with two partitions on two brokers. Its cleaner runs only when a test says so.
pub(in crate::diagnose) struct Example {
    pub source: ReferenceSource,
    pub options: CheckOptions,
    pub selection: Selection,
}

impl Example {
    /// Takes settings of the topic and of the brokers.
    pub fn topic(settings: &[(&str, &str)]) -> Self {
        let source = ReferenceSource::new(Config::new(Broker::Kafka4_3).with_all(settings).unwrap());
        source.world().create_topic("t", 2, 2, &[]).unwrap();
        let options = CheckOptions { deep: true, ..CheckOptions::default() };
        Self { source, options, selection: Selection::of("t") }
    }

    /// `a=1 b` writes a value for `a` and a tombstone for `b`, to partition 0.
    pub fn write(&self, writes: &str) {
        self.write_to(0, writes);
    }

    pub fn write_to(&self, partition: i32, writes: &str) {
        for (key, value) in parse(writes) {
            let record = value.map_or_else(|| NewRecord::tombstone(key), |value| NewRecord::new(key, value));
            self.source.world().write("t", partition, |log| log.append([record])).unwrap();
        }
    }

    /// Acts on the leader of partition 0.
    pub fn log<T>(&self, act: impl FnOnce(&mut Log) -> crate::Result<T>) {
        self.source.world().write("t", 0, act).unwrap();
    }

    pub fn clean(&self) {
        self.source.world().write("t", 0, Log::clean).expect("a pass is due");
    }

    pub fn set(&self, name: &str, value: &str) {
        self.source.world().set("t", name, value).unwrap();
    }

    pub fn now(&self) -> i64 {
        self.source.world().now()
    }

    pub fn wait(&self, millis: i64) {
        self.source.world().advance(Duration::from_millis(millis as u64));
    }

    /// What `check` finds.
    pub fn finds(&self, code: Code) -> Found {
        self.finds_if(code, |_| ())
    }

    /// For a fact that the reference log cannot produce.
    pub fn finds_if(&self, code: Code, change: impl FnOnce(&mut TopicFacts)) -> Found {
        let Self { source, options, selection } = self;
        let subjects = select(source, selection, &options.assume).unwrap().subjects;
        let mut facts = [observe(source, subjects, options, |_| ()).remove(0).facts];
        change(&mut facts[0]);
        watch(source, &mut facts, options);
        only(code, &diagnose::topic(&options.context(source), &facts[0]).findings)
    }

    /// What `verify` finds.
    pub fn verify_finds(&self, assertions: &Assertions, code: Code) -> Found {
        let options = VerifyOptions { check: self.options.clone(), ..VerifyOptions::default() };
        only(code, verify(&self.source, &self.selection, assertions, &options).unwrap().check.findings())
    }
}

fn parse(writes: &str) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    writes.split_whitespace().map(|write| match write.split_once('=') {
        Some((key, value)) => (key.as_bytes(), Some(value.as_bytes())),
        None => (write.as_bytes(), None),
    })
}

pub(in crate::diagnose) fn only<'a>(code: Code, findings: impl IntoIterator<Item = &'a Finding>) -> Found {
    let found: Vec<_> = findings.into_iter().filter(|finding| finding.code == code).collect();
    assert!(found.len() <= 1, "{found:#?}");
    found.first().map(|finding| (finding.severity, finding.count))
}

/// What `logs` finds in these lines of a broker's log.
pub(in crate::diagnose) fn log_finds(lines: &[&str], code: Code) -> Found {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    only(code, &diagnose_logs(&cleaner_log::tests::summary(&text).brokers))
}

pub(in crate::diagnose) fn compacted() -> Assertions {
    Assertions { compacted: Some(Default::default()), ..Assertions::default() }
}

pub(in crate::diagnose) fn expect(writes: &str) -> Assertions {
    let state = ExpectedState::of("writes", parse(writes), ValueRules::default()).unwrap();
    Assertions { expect: Some(Expect { state, subset: false }), ..Assertions::default() }
}

pub(in crate::diagnose) fn absent(key: &str) -> Assertions {
    let list = KeyList::of("keys", [key.as_bytes()]).unwrap();
    Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() }
}
