//! The report of `offsets`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use super::OffsetsReport;
use crate::diagnose::Diagnosis;
use crate::model::{Group, Retention};
use crate::output::check::terminal;
use crate::output::json::{List, Object};
use crate::output::style::{self};
use crate::output::{Report, check, findings, json};
use crate::{Millis, Offset, text};

const ROWS: usize = 20;

impl Report for OffsetsReport {
    const COMMAND: &'static str = "offsets";

    fn terminal(&self) -> String {
        render(self, self.verbose)
    }

    fn json(&self) -> impl Serialize {
        let groups = List("groups", self.groups.iter().map(|group| group_json(self, group)));
        let undecoded =
            self.undecoded.iter().map(|(kind, records)| json!({"type": kind, "records": records}));
        check::json::diagnosis(&self.check).plus(groups).plus(List("undecoded", undecoded))
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.check)
    }
}

fn render(report: &OffsetsReport, verbose: bool) -> String {
    let most = if verbose { usize::MAX } else { ROWS };
    let mut out = String::new();
    for topic in &report.check.topics {
        out += &terminal::heading(topic);
        let retention = report.groups.iter().find_map(|group| group.retention).map(|retention| {
            format!(
                " An idle group's commits expire after {}, whatever its topics keep.",
                text::span(retention)
            )
        });
        let summary = format!(
            "{} in {}, of which {} are superseded.{}",
            text::count(report.groups.len() as u64, "group"),
            text::count(topic.counts.records, "record"),
            text::number(topic.counts.superseded),
            retention.unwrap_or_default(),
        );
        out += &style::paragraph(9, &summary);
        out += &terminal::unread(topic);
        out += &findings::render(&topic.findings);
    }
    let tables =
        [groups(report, most), commits(report, verbose), resets(report, most), undecoded(&report.undecoded)];
    out.extend(tables.into_iter().flatten().map(|table| format!("\n{table}")));
    out + &findings::closing(&report.check)
}

fn groups(report: &OffsetsReport, most: usize) -> Option<String> {
    let row = |group: &Group| {
        let topics = BTreeSet::from_iter(group.commits.topics());
        let keeps =
            topics.iter().map(|topic| report.targets.get(*topic).map_or(Retention::Unknown, |t| t.retention));
        let longest = keeps.max_by_key(|keeps| (*keeps == Retention::Forever, keeps.limit()));
        let expiry = match group.first_expiry() {
            _ if group.commits.is_empty() => "-".to_owned(),
            Some(expiry) => text::relative(expiry, report.check.checked_at),
            None if group.members() > 0 => "not while in use".to_owned(),
            None => "?".to_owned(),
        };
        vec![
            style::shorten(&group.name, 24),
            group.partition.to_string(),
            text::number(group.records),
            text::size(group.bytes),
            group.members().to_string(),
            text::number(group.commits.len() as u64),
            expiry,
            longest.map_or_else(|| "-".to_owned(), stays),
        ]
    };
    let headings =
        ["group", ">part", ">records", ">size", ">members", ">commits", "commits expire", "data stays"];
    let table = style::table(2, &headings, report.groups.iter().take(most).map(row));
    (!report.groups.is_empty()).then(|| table + &style::more(report.groups.len(), most))
}

fn stays(retention: Retention) -> String {
    match retention {
        Retention::For(limit) => text::span(limit),
        Retention::Forever => "for good".to_owned(),
        Retention::Unknown => "?".to_owned(),
    }
}

fn commits(report: &OffsetsReport, verbose: bool) -> Option<String> {
    let mut rows = Vec::new();
    for group in report.groups.iter().filter(|_| verbose) {
        rows.extend(group.commits.iter().map(|((topic, partition), commit)| {
            vec![
                style::shorten(&group.name, 22),
                topic.to_string(),
                partition.to_string(),
                commit.offset.to_string(),
                log_start(report, topic, *partition)
                    .map_or_else(|| "?".to_owned(), |start| start.to_string()),
                text::relative(commit.committed_at, report.check.checked_at),
            ]
        }));
    }
    (!rows.is_empty()).then(|| {
        style::table(2, &["commits of", "topic", ">part", ">offset", ">log start", "committed"], rows)
    })
}

fn resets(report: &OffsetsReport, most: usize) -> Option<String> {
    let mut by_topic = BTreeMap::<_, (Millis, Vec<i32>)>::new();
    for group in &report.groups {
        for ((topic, partition), time) in group.resets.iter() {
            let (latest, partitions) = by_topic.entry((&group.name, topic)).or_default();
            *latest = (*latest).max(*time);
            partitions.push(*partition);
        }
    }
    let mut resets = Vec::from_iter(by_topic);
    resets.sort_by_key(|(_, (latest, _))| std::cmp::Reverse(*latest));
    let rows = resets.iter().take(most).map(|((group, topic), (latest, partitions))| {
        let when = text::relative(*latest, report.check.checked_at);
        let partitions = style::shorten(&style::ranges(partitions), 20);
        vec![style::shorten(group, 28), topic.to_string(), partitions, when]
    });
    let table = style::table(2, &["reset by a tombstone", "topic", "partitions", "when"], rows);
    (!resets.is_empty()).then(|| table + &style::more(resets.len(), most))
}

fn undecoded(by_type: &BTreeMap<Option<i16>, u64>) -> Option<String> {
    let name = |kind: &Option<i16>| kind.map_or("none".to_owned(), |kind| kind.to_string());
    let types: Vec<_> = by_type.keys().take(ROWS).map(name).collect();
    let records = text::count(by_type.values().sum(), "record");
    (!types.is_empty())
        .then(|| style::paragraph(2, &format!("Not decoded: {records}, of type {}.", types.join(", "))))
}

fn log_start(report: &OffsetsReport, topic: &str, partition: i32) -> Option<Offset> {
    report.targets.get(topic)?.log_starts.get(&partition).copied()
}

fn group_json<'a>(report: &'a OffsetsReport, group: &'a Group) -> impl Serialize {
    let commits = group.commits.iter().map(|((topic, partition), commit)| {
        let retention = report.targets.get(topic).map_or(Retention::Unknown, |target| target.retention);
        json!({
            "topic": topic,
            "partition": partition,
            "offset": commit.offset,
            "committed_at": json::timestamp(commit.committed_at),
            "expires_at": json::time(group.expiry(commit)),
            "log_start": log_start(report, topic, *partition),
            // No limit is -1, as in Kafka's settings.
            "topic_retention_ms": if retention == Retention::Forever { Some(-1) } else { retention.limit() },
        })
    });
    let resets = group.resets.iter().map(|(place, at)| (place, json::timestamp(*at)));
    let resets =
        resets.map(|((topic, partition), at)| json!({"topic": topic, "partition": partition, "at": at}));
    let figures = json!({
        "group": group.name,
        "partition": group.partition,
        "records": group.records,
        "bytes": group.bytes,
        "members": group.members(),
        "offsets_retention_ms": group.retention,
        "expires_at": json::time(group.first_expiry()),
    });
    figures.plus(List("commits", commits)).plus(List("resets", resets))
}
