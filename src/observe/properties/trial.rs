//! One check of one history, with what was true meanwhile.

use std::fmt::Write;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::history::{HOUR, History, pick, span};
use super::truth::{Superseded, Truth};
use crate::Offset;
use crate::diagnose::{self, ReplicaReport, TopicReport};
use crate::model::{Finding, TopicFacts};
use crate::observe::{CheckOptions, Selection, observe, select, watch};
use crate::reference::Log;
use crate::scan::Budget;
use crate::source::reference::ReferenceSource;

const TOPIC: &str = "topic";

pub struct Trial {
    /// Its log is as the check left it.
    pub history: History,
    /// Each state in which the log was read, oldest first.
    pub states: Vec<Log>,
    /// Whether the cleaner or a writer acted between two reads of the scan.
    pub raced: bool,
    pub report: TopicReport,
    /// The last state before the facts were taken.
    pub seen: Log,
    pub truth: Truth,
    /// What `explain` says of each superseded record in it.
    pub explained: Vec<(Superseded, Rc<Finding>)>,
}

impl Trial {
    /// `fault` changes the facts before the rules see them.
    pub fn new(mut history: History, fault: fn(&mut TopicFacts)) -> Self {
        let random = &mut history.random;
        let source = ReferenceSource::of(TOPIC, history.log.clone());
        // No client can tell where a segment ends once a single batch fills the broker's cap.
        let largest = history.writer.largest_batch();
        source.world().fetch_max_bytes = pick(random, &[55 << 20, 55 << 20, 4 * largest, largest + 1]);
        let raced = !history.stalled && random.u32(..5) == 0;
        let states = Arc::new(Mutex::new((vec![history.log.clone()], history.written.clone())));
        let (shared, writer, mut random) = (states.clone(), history.writer.clone(), random.fork());
        let (mut races_left, writes) = (if raced { random.u32(1..4) } else { 0 }, random.u32(..3) > 0);
        source.before_each_read(move |world| {
            let (states, written) = &mut *shared.lock().unwrap();
            let races = races_left > 0 && random.u32(..3) == 0;
            if races {
                races_left -= 1;
                world.advance(span(pick(&mut random, &[0, 2 * HOUR])));
                world.write(TOPIC, 0, |log| {
                    written.advance(span(log.now() - written.now()));
                    for _ in (0..random.u32(..4)).filter(|_| writes) {
                        writer.write(&mut random, [log, written]);
                        // A read may end at this write, and then shows the log as it was here.
                        states.push(log.clone());
                    }
                    while log.clean().is_some() {}
                });
            }
            let (log, last) = (world.log(TOPIC, 0), &states[states.len() - 1]);
            if races
                || (log.size(), log.cleaner_point(), log.segments().len())
                    != (last.size(), last.cleaner_point(), last.segments().len())
            {
                states.push(log.clone());
            }
        });

        let threads = if history.log.high_watermark() % 4 == 0 { 3 } else { 1 };
        let budget = Budget { threads, offsets_a_thread: 1, ..Budget::default() };
        let options = CheckOptions {
            grace: history.grace,
            max_stale: history.max_stale,
            budget,
            ..CheckOptions::default()
        };
        let subjects = select(&source, &Selection::of(TOPIC), &options.assume).unwrap().subjects;
        let mut facts = [observe(&source, subjects, &options, |_| ()).remove(0).facts];
        fault(&mut facts[0]);

        watch(&source, &mut facts, &options);
        let [facts] = facts;
        let context = options.context(&source);
        let report = diagnose::topic(&context, &facts);

        let (mut states, written) = states.lock().unwrap().clone();
        (history.log, history.written) = (source.world().log(TOPIC, 0).clone(), written);
        states.push(history.log.clone());
        let read_at = facts.replicas.first().map(|replica| replica.read_at);
        let mut seen = states.iter().rfind(|log| Some(log.now()) <= read_at).unwrap_or(&states[0]).clone();
        seen.advance(span(context.now - seen.now()));
        let truth = Truth::of(&seen, Offset::MAX, Offset::MAX);
        let mut explained: Vec<(Superseded, Rc<Finding>)> = Vec::new();
        if let Some(replica) = facts.replicas.first().filter(|_| !raced) {
            for old in &truth.superseded {
                let same = explained
                    .last()
                    .filter(|(last, _)| replica.segment_of(last.by) == replica.segment_of(old.by));
                let finding = same.map(|(_, finding)| finding.clone()).or_else(|| {
                    diagnose::why_unseen(&diagnose::TopicCase::new(&context, &facts).replica(replica), old.by)
                        .map(Rc::new)
                });
                explained.extend(finding.map(|finding| (*old, finding)));
            }
        }
        Self { history, states, raced, report, seen, truth, explained }
    }

    pub fn replica(&self) -> Option<&ReplicaReport> {
        self.report.replicas.first()
    }

    pub fn has(&self, code: &str) -> bool {
        self.report.findings.iter().any(|finding| finding.code.into_str() == code)
    }

    /// What the tally counts.
    pub fn traits(&self) -> Vec<&'static str> {
        let causes = self.replica().into_iter().flat_map(|replica| replica.superseded_by_cause.keys());
        let (filled, superseded) = (self.history.map_filled, self.report.counts.superseded > 0);
        let traits = [
            (true, "histories"),
            (self.raced, "raced"),
            (!self.report.complete, "incomplete"),
            (self.history.stalled, "stalled"),
            (filled, "map filled"),
            (superseded && filled, "superseded, map filled"),
            (superseded && !filled, "superseded, map never filled"),
            (self.has("undetermined") && filled, "undetermined, map filled"),
            (self.has("undetermined") && !filled, "undetermined, map never filled"),
        ];
        traits
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, name)| name)
            .chain(causes.map(|cause| cause.into_str()))
            .collect()
    }

    pub fn describe(&self) -> String {
        let (history, log) = (&self.history, &self.seen);
        let defaults = crate::reference::Config::new(log.config().broker());
        let changed = log.config().names().filter(|name| log.config().get(name) != defaults.get(name));
        let settings: Vec<_> =
            changed.map(|name| format!("{name}={}", log.config().get(name).unwrap())).collect();
        let mut out = format!("{:?} {}\n", log.config().broker(), settings.join(" "));
        let (stalled, raced, grace) = (history.stalled, self.raced, history.grace);
        writeln!(out, "{:?} stalled={stalled} raced={raced} grace={grace}", history.writer.clock).unwrap();
        for state in self.states.iter().filter(|_| raced).chain([log]) {
            let (point, ratio, stable) =
                (state.cleaner_point(), state.dirty_ratio(), state.last_stable_offset());
            writeln!(
                out,
                "point {point}, ratio {ratio:.3}, stable to {stable} of {}",
                state.high_watermark()
            )
            .unwrap();
            for segment in state.segments() {
                write!(out, "  {} ({} B):", segment.base_offset(), segment.size()).unwrap();
                for batch in segment.batches() {
                    let keys = batch.records.iter().filter(|_| !batch.content.is_control()).map(|record| {
                        let key = record.key().unwrap_or_default().escape_ascii();
                        format!(" {}{key}", if record.value().is_none() { "-" } else { "" })
                    });
                    let (age, stamp) = (
                        (log.now() - batch.max_timestamp) / 1_000,
                        if batch.horizon.is_some() { "*" } else { "" },
                    );
                    let kind = &format!("{:?}", batch.content)[..1];
                    write!(
                        out,
                        " [{kind}{stamp} {}-{} {age}s{}]",
                        batch.base,
                        batch.last,
                        keys.collect::<String>()
                    )
                    .unwrap();
                }
                out.push('\n');
            }
        }
        if let Some(replica) = self.replica() {
            writeln!(out, "reported point {:?}, ratio {:?}", replica.cleaner_point, replica.dirty_ratio)
                .unwrap();
        }
        for finding in &self.report.findings {
            let wait = finding.not_before.map(|time| (time - log.now()) / 1_000);
            writeln!(
                out,
                "{} {:?} in {wait:?}s: {}",
                finding.code.into_str(),
                finding.clears,
                finding.message
            )
            .unwrap();
        }
        out
    }
}
