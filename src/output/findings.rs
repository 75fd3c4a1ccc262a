//! Findings and what was not checked, for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use super::style::{self, BOLD, DIM, paint};
use crate::diagnose::Diagnosis;
use crate::model::{Clears, Code, Finding, Fix, KeySample, NotChecked};
use crate::text;

const LABEL: usize = 9;
const MOST_OF_A_KIND: usize = 5;
pub(crate) const KEYS_SHOWN: usize = 5;

/// What is said of a finding depends on what the text around it says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Usual,
    WithTopic,
    WithoutKeys,
}

pub(crate) fn render<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    render_as(findings, Detail::Usual)
}

pub(crate) fn render_as<'a>(findings: impl IntoIterator<Item = &'a Finding>, detail: Detail) -> String {
    let mut printed = Vec::new();
    let of_kind = |entries: Vec<Vec<&'a Finding>>| {
        let shown = entries
            .iter()
            .take(MOST_OF_A_KIND)
            .map(|alike| format!("\n{}", one(alike, detail, &mut printed)));
        shown.collect::<String>() + &style::more(entries.len(), MOST_OF_A_KIND)
    };
    by_kind(findings).into_iter().map(of_kind).collect()
}

/// Worst first. Findings that differ only in their partition fold into one entry, behind the largest of them.
pub(crate) fn by_kind<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Vec<Vec<&'a Finding>>> {
    let mut sorted: Vec<_> = findings.into_iter().collect();
    let kind =
        |f: &'a Finding| (std::cmp::Reverse((f.severity, f.clears)), &f.topic, f.code.into_str(), f.broker);
    sorted.sort_by_key(|finding| (kind(finding), std::cmp::Reverse(finding.count), finding.partition));
    let entries = |same: &[&'a Finding]| {
        same.chunk_by(|a, b| a.partition.is_some() && b.partition.is_some()).map(<[_]>::to_vec).collect()
    };
    sorted.chunk_by(|a, b| kind(a) == kind(b)).map(entries).collect()
}

pub(crate) fn message(alike: &[&Finding]) -> String {
    match alike[0].partition {
        Some(partition) if alike.len() > 1 => {
            let total = alike.iter().map(|finding| finding.count).sum();
            let partitions = text::count(alike.len() as u64, "partition");
            let others = match alike[0].code.counted().filter(|_| total > 0) {
                Some(noun) => format!("This holds for {} in {partitions}.", text::count(total, noun)),
                None => format!("This holds for {partitions}."),
            };
            format!("{others} Partition {partition} is the worst. {}", alike[0].message)
        }
        _ => alike[0].message.clone(),
    }
}

/// `printed` has the findings above this one, whose commands need not be printed again.
fn one<'a>(alike: &[&'a Finding], detail: Detail, printed: &mut Vec<&'a Finding>) -> String {
    let finding = alike[0];
    let severity = style::badge(style::of_severity(finding.severity), finding.severity.into_str());
    let heading =
        format!("{}  {}", paint(BOLD, finding.code.into_str()), place(alike, detail == Detail::WithTopic));
    let mut out = format!("  {severity}  {}\n", heading.trim_end());
    out += &style::paragraph(2 + LABEL, &message(alike));
    out.extend((detail != Detail::WithoutKeys).then(|| samples(finding)));
    out += &style::labelled(2, "clears", LABEL, &clears(finding));
    let shorten = |step: &Fix| {
        let has_it = |above: &&&Finding| above.fix.iter().any(|other| other.action == step.action);
        let above = printed.iter().find(has_it).filter(|_| step.action.is_some());
        above.map_or(step.clone(), |above| {
            Fix::advice(format!("{} The command is under {} above.", step.why, above.code.into_str()))
        })
    };
    out += &fixes(&Vec::from_iter(finding.fix.iter().map(shorten)));
    printed.push(finding);
    out
}

pub(crate) fn fixes(steps: &[Fix]) -> String {
    let mut out = String::new();
    for (i, step) in steps.iter().enumerate() {
        let label = if steps.len() == 1 { "fix".to_owned() } else { format!("fix {}", i + 1) };
        out += &style::labelled(2, &label, LABEL, &step.why);
        if let Some(command) = &super::shell::command(step) {
            out += &style::command(4 + LABEL, command);
        }
        if let Some(destroys) = &step.destroys {
            out += &style::labelled(2, "destroys", LABEL, destroys);
        }
        out.extend(step.cost.iter().map(|cost| style::labelled(2, "cost", LABEL, cost)));
        if let Some(undo) = &super::shell::undo(step) {
            out += &style::labelled_command(2, "undo", LABEL, undo);
        }
    }
    out
}

pub(crate) fn place(alike: &[&Finding], name_topics: bool) -> String {
    let partitions = style::partitions(alike.iter().filter_map(|finding| finding.partition).collect());
    let parts = [
        alike[0].topic.as_deref().filter(|_| name_topics).map(|topic| text::printable(topic).into_owned()),
        Some(partitions).filter(|partitions| !partitions.is_empty()),
        alike[0].broker.map(|broker| format!("on broker {broker}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn samples(finding: &Finding) -> String {
    let topic = finding.topic.as_deref().unwrap_or_default();
    let shown = &finding.keys[..finding.keys.len().min(KEYS_SHOWN)];
    if shown.iter().any(|sample| sample.note.is_some()) {
        let line =
            |(i, sample)| style::labelled(2, if i == 0 { "keys" } else { "" }, LABEL, &noted(topic, sample));
        return shown.iter().enumerate().map(line).collect();
    }
    match shown.iter().map(|sample| sample.shown(topic)).collect::<Vec<_>>() {
        none if none.is_empty() => String::new(),
        keys => style::labelled(2, "keys", LABEL, &keys.join(", ")),
    }
}

pub(crate) fn noted(topic: &str, sample: &KeySample) -> String {
    let place = match (sample.partition, sample.offset) {
        (Some(partition), Some(offset)) => format!(" (partition {partition}, offset {offset})"),
        (Some(partition), None) => format!(" (partition {partition})"),
        (None, _) => String::new(),
    };
    let note = sample.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    format!("{}{place}{note}", sample.shown(topic))
}

pub(crate) fn clears(finding: &Finding) -> String {
    let when = finding.not_before.map(|time| format!(" Nothing goes before {}.", text::instant(time)));
    let how = match (finding.clears, finding.expected_in) {
        (_, Some(span)) => {
            return format!("In about {}, if the writes go on as they are.", text::rough_span(span));
        }
        (Clears::ByItself, _) => "By itself.",
        (Clears::NeedsWrite, _) => "Only after another write.",
        (Clears::NeedsAction, _) => return "Only after a change.".to_owned(),
        (Clears::Unknown, _) => "It is not known whether waiting is enough.",
    };
    format!("{how}{}", when.unwrap_or_default())
}

/// What a report on topics ends with: the findings that were ignored, and what was not checked.
pub(crate) fn closing(diagnosis: &Diagnosis) -> String {
    let mut topics = BTreeMap::<_, BTreeSet<_>>::new();
    for finding in diagnosis.ignored() {
        topics.entry(finding.code).or_default().extend(finding.topic.as_deref());
    }
    let line = |(code, topics): (Code, BTreeSet<&str>)| {
        let place = match topics.len() {
            ..=3 => Vec::from_iter(topics).join(", "),
            many => text::count(many as u64, "topic"),
        };
        style::labelled(2, "-", 2, &format!("{} in {place}", code.into_str()))
    };
    let ignored = match topics.into_iter().map(line).collect::<String>() {
        none if none.is_empty() => none,
        lines => format!("\n{}\n{lines}", paint(DIM, "Ignored, by --ignore")),
    };
    ignored + &not_checked(&diagnosis.not_checked)
}

pub(crate) fn not_checked(entries: &[NotChecked]) -> String {
    match not_checked_lines(entries).iter().map(|line| style::labelled(2, "-", 2, line)).collect::<String>() {
        none if none.is_empty() => none,
        lines => not_checked_heading() + &lines,
    }
}

pub(crate) fn not_checked_heading() -> String {
    format!("\n{}\n", paint(DIM, "Not checked"))
}

/// One for each thing and reason, however many topics share it.
pub(crate) fn not_checked_lines<'a>(entries: impl IntoIterator<Item = &'a NotChecked>) -> Vec<String> {
    let mut sorted: Vec<_> = entries.into_iter().collect();
    sorted.sort_by_key(|entry| (&entry.what, &entry.reason));
    let lines = sorted.chunk_by(|a, b| (&a.what, &a.reason) == (&b.what, &b.reason)).map(|alike| {
        let topics = match (&alike[0].topic, alike.len()) {
            (None, _) => String::new(),
            (Some(topic), 1) => format!(" of {topic}"),
            (Some(_), topics) => format!(" of {}", text::count(topics as u64, "topic")),
        };
        format!("{}{topics}: {}", alike[0].what, alike[0].reason.replace('\n', " "))
    });
    lines.collect()
}
