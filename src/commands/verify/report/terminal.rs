//! `verify` for a terminal: each assertion's result, then the evidence and the fix.

use super::{View, sha256};
use crate::diagnose::{Cause, ReplicaReport, TopicReport};
use crate::input::expect::KeyEncoding;
use crate::model::{Action, Code, Finding, Severity};
use crate::observe::LeftOut;
use crate::output::style::{self, BAD, BOLD, DIM, GOOD, WARN, paint};
use crate::output::{check, findings};
use crate::verify::absent::{Erasure, ListedKey};
use crate::verify::{Absent, Assertion, AssertionResult, Outcome, TopicResult};
use crate::{keys, text};

const INDENT: usize = 11;
/// Of each cause, unless the report is verbose.
const KEYS_SHOWN: usize = 3;

impl View<'_> {
    pub fn terminal(&self) -> String {
        let topics = self.report.topics.iter().zip(&self.report.check.topics);
        let parts: Vec<_> = topics.map(|(topic, diagnosed)| self.topic(topic, diagnosed)).collect();
        self.left_out() + &parts.join("\n") + &findings::not_checked(&self.report.check.not_checked)
    }

    /// The topics and patterns that no result below speaks for. Partitions are in their topic's headline.
    fn left_out(&self) -> String {
        let name = |left_out: &LeftOut| match left_out {
            LeftOut::Partitions { .. } => None,
            LeftOut::Topic { topic, reason } => Some(format!("{topic} ({})", reason.describe())),
            LeftOut::Pattern(pattern) => Some(format!("--include {pattern} (matches no topic)")),
        };
        match self.report.left_out.iter().filter_map(name).collect::<Vec<_>>() {
            none if none.is_empty() => String::new(),
            names => {
                let names = style::paragraph(9, &format!("Left out: {}", names.join(", ")));
                format!("{}  {}\n", paint(WARN.bold(), "PARTIAL"), names.trim_start())
            }
        }
    }

    fn topic(&self, topic: &TopicResult, diagnosed: &TopicReport) -> String {
        let beside = &diagnosed.findings[topic.findings().count()..];
        let reaches_fail_on =
            |finding: &Finding| self.style.fail_on.is_some_and(|least| finding.severity >= least);
        let headline = match topic.outcome() {
            Outcome::Unknown => Outcome::Unknown,
            Outcome::Passed if !diagnosed.findings.iter().any(reaches_fail_on) => Outcome::Passed,
            _ => Outcome::Failed,
        };
        let mut out = format!("{}  {}", badge(headline, true), paint(BOLD, &text::printable(&topic.topic)));
        for left_out in &self.report.left_out {
            if let LeftOut::Partitions { topic: name, partitions } = left_out
                && *name == topic.topic
            {
                out += &paint(WARN, &format!(", without {}", style::partitions(partitions.clone())));
            }
        }
        out += "\n";
        out += &style::paragraph(9, &self.what_was_read(topic, diagnosed));
        out += &check::terminal::unread(diagnosed);
        let is_cause = |finding: &&Finding| Cause::is_named_by(finding);
        let mut causes_shown = false;
        for verdict in &topic.verdicts {
            out += &format!("\n  {}  {}\n", badge(verdict.outcome(), false), paint(BOLD, &title(verdict)));
            out += &style::paragraph(INDENT, &verdict.summary);
            out += &match (verdict.assertion, self.assertions.absent.as_ref().zip(topic.erasure.as_ref())) {
                (Assertion::Compacted, _) if verdict.findings.iter().any(is_not_compacted) => {
                    causes_shown = true;
                    findings::render(beside.iter().filter(is_cause), false)
                }
                (Assertion::Absent, Some((absent, erasure))) => {
                    let bare = verdict
                        .findings
                        .iter()
                        .map(|finding| Finding { keys: Vec::new(), ..finding.clone() });
                    self.listed_keys(diagnosed, absent, erasure)
                        + &findings::render(&Vec::from_iter(bare), false)
                }
                _ => findings::render(&verdict.findings, false),
            };
        }
        if let Some(gave_up) = &topic.gave_up {
            out += &format!("\n  {}  {}\n", paint(WARN.bold(), "stopped"), paint(BOLD, "--nudge"));
            out += &style::paragraph(INDENT, &gave_up.why);
            let is_new = |action: &Action| {
                !diagnosed.findings.iter().flat_map(|f| &f.fix).any(|f| f.action.as_ref() == Some(action))
            };
            if gave_up.fix.iter().filter_map(|step| step.action.as_ref()).any(is_new) {
                out += &findings::fixes(&gave_up.fix);
            }
        }
        let is_worth_showing = |finding: &&Finding| {
            (self.style.verbose || finding.severity >= Severity::Warning)
                && !(causes_shown && is_cause(finding))
        };
        match findings::render(beside.iter().filter(is_worth_showing), false) {
            none if none.is_empty() => out,
            others if self.style.fail_on.is_some() => {
                format!("{out}\n{}\n{others}", paint(DIM, "Also found"))
            }
            others => {
                format!("{out}\n{}\n{others}", paint(DIM, "Also found; these fail only with --fail-on"))
            }
        }
    }

    fn what_was_read(&self, topic: &TopicResult, diagnosed: &TopicReport) -> String {
        let (partitions, replicas) = (diagnosed.primaries().count() as u64, diagnosed.replicas.len() as u64);
        let mut read = format!(
            "Read {} in {}",
            text::count(diagnosed.counts.records, "record"),
            text::count(partitions, "partition")
        );
        if replicas > partitions {
            read += &format!(", on {}", text::count(replicas, "replica"));
        }
        match self.report.check.checked_at - self.report.started_at {
            took @ 1_000.. => read += &format!(", after {}.", text::span(took)),
            _ => read += ".",
        }
        if topic.markers > 0 {
            read += &format!(
                " --nudge wrote {}, and no record.",
                text::count(topic.markers, "transaction marker")
            );
            read.extend(topic.risks.0.iter().map(|risk| format!(" {risk}")));
        }
        read
    }

    fn listed_keys(&self, diagnosed: &TopicReport, absent: &Absent, erasure: &Erasure) -> String {
        let not_gone = erasure.keys.iter().filter(|key| !absent.passes(key.places[0].reason.status()));
        let (mut out, mut folded) = (String::new(), false);
        for group in Erasure::by_cause(not_gone) {
            let reason = &group[0].places[0].reason;
            let heading = format!(
                "{} {}: {}",
                text::number(group.len() as u64),
                reason.status().into_str(),
                reason.code()
            );
            out += &format!("\n{:INDENT$}{}\n", "", paint(BOLD, &heading));
            let shown = if self.style.verbose { group.len() } else { KEYS_SHOWN.min(group.len()) };
            for key in &group[..shown] {
                out += &style::labelled(INDENT, "-", 2, &self.listed_key(diagnosed, absent, key));
            }
            folded |= shown < group.len();
        }
        if folded {
            out += &format!("\n{}", style::paragraph(INDENT, "--verbose and --format json give every key."));
        }
        out
    }

    fn listed_key(&self, diagnosed: &TopicReport, absent: &Absent, listed: &ListedKey) -> String {
        let (topic, bytes, place) = (&diagnosed.name, absent.list.key(listed.number), &listed.places[0]);
        let key = match self.style.key_encoding {
            _ if self.style.hash_keys => {
                format!("line {}, sha256 {}", absent.list.line(listed.number), &sha256(bytes)[..12])
            }
            KeyEncoding::Text => keys::display(topic, bytes),
            encoding => encoding
                .encode(bytes)
                .map_or_else(|| keys::display(topic, bytes), |key| style::shorten(&key, 120)),
        };
        let is_this = |read: &ReplicaReport| {
            (read.replica.partition, read.replica.broker) == (place.partition, place.broker)
        };
        let broker = if !diagnosed.primaries().any(is_this) {
            format!(", broker {}", place.broker)
        } else {
            String::new()
        };
        format!(
            "{key} (partition {}, offset {}{broker}): {}",
            place.partition,
            place.offset,
            place.reason.describe()
        )
    }
}

fn is_not_compacted(finding: &Finding) -> bool {
    finding.is(Code::NotCompacted)
}

fn title(verdict: &AssertionResult) -> String {
    let code = verdict.findings.iter().find(|finding| is_not_compacted(finding));
    format!(
        "--{}{}",
        verdict.assertion.into_str(),
        code.map(|finding| format!(": {}", finding.rule.code.into_str())).unwrap_or_default()
    )
}

fn badge(outcome: Outcome, capitals: bool) -> String {
    let colour = match outcome {
        Outcome::Passed => GOOD,
        Outcome::Unknown | Outcome::Pending => WARN,
        Outcome::Failed => BAD,
    };
    let name = if capitals { outcome.into_str().to_uppercase() } else { outcome.into_str().to_owned() };
    paint(colour.bold(), &format!("{name:7}"))
}
