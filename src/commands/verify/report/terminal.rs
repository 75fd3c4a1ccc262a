//! `verify` for a terminal: each assertion's result, then the evidence and the fix.

use super::{View, sha256, summary};
use crate::commands::verify::{Nudges, Outcome};
use crate::diagnose::assertions::KeyPlace;
use crate::diagnose::assertions::{Assertion, Erasure, ListedKey};
use crate::diagnose::{Cause, TopicReport};
use crate::input::expect::KeyEncoding;
use crate::model::{Absent, Action, Code, Dialect, Finding, Fix, LeftOut, Operation, Severity};
use crate::output::findings::Detail;
use crate::output::style::{self, BAD, BOLD, DIM, GOOD, WARN, paint};
use crate::output::{check, findings};
use crate::{keys, text};

const INDENT: usize = 11;
/// How many keys are listed for each cause, unless the report is verbose.
const KEYS_SHOWN: usize = 3;

impl View<'_> {
    /// The topics and patterns that no result below speaks for. Partitions are in their topic's headline.
    pub(super) fn left_out(&self) -> String {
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

    pub(super) fn summary(&self, absent: &Absent) -> String {
        let fails = |finding: &&Finding| finding.reaches(self.style.fail_on);
        let failing = || {
            self.report.check.findings().filter(fails).filter(|finding| finding.code != Code::StillReadable)
        };
        let headline = match self.report.outcome() {
            Outcome::Passed if failing().next().is_none() => Outcome::Passed,
            Outcome::Unknown => Outcome::Unknown,
            _ => Outcome::Failed,
        };
        let ids = format!("{} from {}", text::count(absent.list.len() as u64, "id"), absent.list.name);
        let mut out = format!("{}  {}\n", badge(headline, true), paint(BOLD, "all topics"));
        out += &style::paragraph(9, &summary::headline(self.report, absent, &ids));
        out += &summary::rows(self.report, absent, !self.style.hash_keys);
        // A topic that passed may have no row above, so the findings that cast doubt on its result are shown here.
        let is_doubt = |finding: &&Finding| matches!(finding.code, Code::NoKeyMatched | Code::PartOfKey);
        let passed =
            self.report.check.topics.iter().filter(|topic| topic.assertions.outcome() == Outcome::Passed);
        let others =
            passed.flat_map(|topic| &topic.findings).filter(|finding| is_doubt(finding) || fails(finding));
        out + &findings::render_as(others, Detail::WithTopic)
    }

    pub(super) fn topic(&self, topic: &TopicReport, nudges: &Nudges) -> String {
        let beside = topic.findings_beside_assertions();

        let headline = match topic.assertions.outcome() {
            Outcome::Unknown => Outcome::Unknown,
            Outcome::Passed if !topic.findings.iter().any(|finding| finding.reaches(self.style.fail_on)) => {
                Outcome::Passed
            }
            _ => Outcome::Failed,
        };
        let mut out = format!("{}  {}", badge(headline, true), paint(BOLD, &text::printable(&topic.name)));
        for left_out in &self.report.left_out {
            if let LeftOut::Partitions { topic: name, partitions } = left_out
                && *name == topic.name
            {
                out += &paint(WARN, &format!(", without {}", style::partitions(partitions.clone())));
            }
        }
        out += "\n";
        out += &style::paragraph(9, &self.what_was_read(topic, nudges));
        out += &check::terminal::unread(topic);
        let is_cause = |finding: &&Finding| Cause::is_named_by(finding);
        let erased = self.assertions.absent.as_ref().zip(topic.assertions.erasure.as_ref());
        let mut causes_shown = false;
        for result in &topic.assertions.results {
            let is_not_compacted = result.findings.iter().any(|finding| finding.code == Code::NotCompacted);
            let code = if is_not_compacted { ": not-compacted" } else { "" };
            let title = format!("--{}{code}", result.assertion.into_str());
            out += &format!("\n  {}  {}\n", badge(result.outcome(), false), paint(BOLD, &title));
            out += &style::paragraph(INDENT, &result.summary);
            out += &match (result.assertion, erased) {
                (Assertion::Compacted, _) if is_not_compacted => {
                    causes_shown = true;
                    findings::render(beside.iter().filter(is_cause)) + &shortcut(topic, beside)
                }
                (Assertion::Absent, Some((absent, erasure))) => {
                    self.listed_keys(topic, absent, erasure)
                        + &findings::render_as(&result.findings, Detail::WithoutKeys)
                }
                _ => findings::render(&result.findings),
            };
        }
        if let Some(gave_up) = &nudges.gave_up {
            out += &format!("\n  {}  {}\n", paint(WARN.bold(), "stopped"), paint(BOLD, "--nudge"));
            out += &style::paragraph(INDENT, gave_up);
            let is_new = |action: &Action| {
                !topic.findings.iter().flat_map(|f| &f.fix).any(|f| f.action.as_ref() == Some(action))
            };
            if nudges.fix.iter().filter_map(|step| step.action.as_ref()).any(is_new) {
                out += &findings::fixes(&nudges.fix);
            }
        }
        let is_worth_showing = |finding: &&Finding| {
            (self.style.verbose || finding.severity >= Severity::Warning)
                && !(causes_shown && is_cause(finding))
        };
        let others = findings::render(beside.iter().filter(is_worth_showing));
        let only_with_flag =
            if self.style.fail_on.is_some() { "" } else { "; these fail only with --fail-on" };
        let heading = paint(DIM, &format!("Also found{only_with_flag}"));
        if others.is_empty() { out } else { format!("{out}\n{heading}\n{others}") }
    }

    fn what_was_read(&self, topic: &TopicReport, nudges: &Nudges) -> String {
        let (partitions, replicas) = (topic.primaries().count() as u64, topic.replicas.len() as u64);
        let mut read = format!(
            "Read {} in {}",
            text::count(topic.counts.records, "record"),
            text::count(partitions, "partition")
        );
        if replicas > partitions {
            read += &format!(", on {}", text::count(replicas, "replica"));
        }
        match self.report.check.checked_at - self.report.started_at {
            took @ 1_000.. => read += &format!(", after {}.", text::span(took)),
            _ => read += ".",
        }
        if nudges.markers > 0 {
            read += &format!(
                " --nudge wrote {}, and no record.",
                text::count(nudges.markers, "transaction marker")
            );
            read.extend(nudges.risks.0.iter().map(|risk| format!(" {risk}")));
        }
        read
    }

    fn listed_keys(&self, topic: &TopicReport, absent: &Absent, erasure: &Erasure) -> String {
        let not_gone = erasure.keys.iter().filter(|key| !absent.passes(key.places[0].reason.status()));
        let (mut out, mut folded) = (String::new(), false);
        for group in Erasure::by_cause(not_gone) {
            let reason = &group[0].places[0].reason;
            let heading = format!(
                "{} {}: {}",
                text::number(
                    erasure
                        .holdings
                        .iter()
                        .find(|one| one.place == group[0].places[0])
                        .map_or(group.len() as u64, |one| one.ids)
                ),
                reason.status().into_str(),
                reason.code()
            );
            out += &format!("\n{:INDENT$}{}\n", "", paint(BOLD, &heading));
            let shown = if self.style.verbose { group.len() } else { KEYS_SHOWN.min(group.len()) };
            for key in &group[..shown] {
                out += &style::labelled(INDENT, "-", 2, &self.listed_key(topic, absent, key));
            }
            folded |= shown < group.len();
        }
        if folded {
            out += &format!("\n{}", style::paragraph(INDENT, "--verbose and --format json give every key."));
        }
        out
    }

    fn listed_key(&self, topic: &TopicReport, absent: &Absent, listed: &ListedKey) -> String {
        let (name, bytes) = (&topic.name, absent.list.key(listed.number));
        let KeyPlace { partition, broker, offset, ref reason, key: ref found } = listed.places[0];
        let key = match self.style.key_encoding {
            _ if self.style.hash_keys => {
                format!("line {}, sha256 {}", absent.list.line(listed.number), &sha256(bytes)[..12])
            }
            KeyEncoding::Text => keys::display(name, bytes),
            encoding => encoding
                .encode(bytes)
                .map_or_else(|| keys::display(name, bytes), |key| style::shorten(&key, 120)),
        };
        let is_leader = topic.primaries().any(|read| read.replica.is(partition, broker));
        let broker = if is_leader { String::new() } else { format!(", broker {broker}") };
        let found = found
            .as_ref()
            .filter(|found| found.bytes != bytes && !found.bytes.is_empty() && !self.style.hash_keys);
        let found = found.map(|found| format!(", key {}", found.shown.text)).unwrap_or_default();
        format!("{key} (partition {partition}, offset {offset}{broker}{found}): {}", reason.describe())
    }
}

fn badge(outcome: Outcome, capitals: bool) -> String {
    let colour = match outcome {
        Outcome::Passed => GOOD,
        Outcome::Unknown | Outcome::Pending => WARN,
        Outcome::Failed => BAD,
    };
    let name = if capitals { outcome.into_str().to_uppercase() } else { outcome.into_str().to_owned() };
    style::badge(colour, &name)
}

/// Suggests `cleanpoint compact` where the fix would otherwise take a setting, a nudge, a wait and an undo.
fn shortcut(topic: &TopicReport, findings: &[Finding]) -> String {
    let steps = || findings.iter().flat_map(|finding| &finding.fix).filter_map(Fix::operation);
    let takes_steps = steps().any(|step| matches!(step, Operation::Nudge { force: false }))
        && steps().any(|step| matches!(step, Operation::SetTopicConfig { .. }));
    let words =
        "Before verify, `cleanpoint compact -t TOPIC --execute` does all that, and puts the settings back.";
    match takes_steps && matches!(topic.dialect, Dialect::Kafka { .. }) {
        true => style::labelled(2, "or", 9, words),
        false => String::new(),
    }
}
