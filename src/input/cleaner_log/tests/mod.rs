mod envelopes;
mod fatal;
mod joined;
mod messages;
mod mutations;
mod state;

use super::event::{Entry, Event};
use super::parse::Parser;
use super::summary::Owner;
use super::{Summary, Zone};
use crate::Millis;
use crate::diagnose::diagnose_logs;
use crate::model::Finding;
use crate::model::cleaner_log::{History, Pass, TopicPartition};

const SHAPES: &str = include_str!("../../../../tests/data/cleaner-logs/shapes.txt");

fn shape(number: u32) -> &'static str {
    let (_, rest) = SHAPES.split_once(&format!("=== {number}\n")).unwrap();
    rest.split("=== ").next().unwrap()
}

fn parsed(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>, zone: &Zone) -> Parser {
    let mut parser = Parser::new(zone);
    pieces.into_iter().for_each(|piece| parser.feed(piece.as_ref()));
    parser.finish();
    parser
}

fn utc() -> Zone {
    Zone::parse("UTC").unwrap()
}

fn events(text: &str) -> Vec<Event> {
    parsed([text], &utc()).map(|entry| entry.event).collect()
}

fn fold(entries: impl IntoIterator<Item = Entry>) -> Summary {
    let (mut summary, owner) = (Summary::default(), Owner { name: "file".into(), ..Owner::default() });
    entries.into_iter().for_each(|entry| summary.add(&owner, entry));
    summary
}

/// The summary of a log in which every line is understood.
#[track_caller]
pub(crate) fn summary(text: &str) -> Summary {
    let summary = fold(parsed([text], &utc()));
    assert_eq!(summary.lines.unparsed_samples, [""; 0]);
    summary
}

fn partition(name: &str) -> TopicPartition {
    TopicPartition::parse(name).unwrap()
}

#[track_caller]
fn history<'a>(summary: &'a Summary, name: &str) -> &'a History {
    summary.brokers.values().find_map(|broker| broker.partitions.get(&partition(name))).unwrap()
}

#[track_caller]
fn only_pass(text: &str) -> Pass {
    let passes = summary(text).passes;
    assert_eq!(passes.len(), 1);
    passes[0].clone()
}

/// Each finding as `code topic-partition`.
fn codes(summary: &Summary) -> Vec<String> {
    let place = |finding: &Finding| Some(format!(" {}-{}", finding.topic.as_ref()?, finding.partition?));
    diagnose_logs(&summary.brokers)
        .iter()
        .map(|f| f.code.into_str().to_owned() + &place(f).unwrap_or_default())
        .collect()
}

/// A time on the day of the samples, in UTC.
fn at(time: &str) -> Option<Millis> {
    Some(format!("2025-02-12T{time}Z").parse::<jiff::Timestamp>().unwrap().as_millisecond())
}
