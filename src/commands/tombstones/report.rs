//! The report of `tombstones`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{AgeBar, OldTombstone, TombstonesReport, TopicTombstones};
use crate::collect::tombstones::Tombstone;
use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::consumers::Reader;
use crate::diagnose::{Diagnosis, TopicReport};
use crate::model::{Code, Retention, Severity};
use crate::output::check::terminal;
use crate::output::json::{self, BytesField, List, Object};
use crate::output::style::{self};
use crate::output::{Report, check, findings};
use crate::{Millis, text};

const BAR_CELLS: u64 = 30;
const READERS_SHOWN: usize = 20;

impl Report for TombstonesReport {
    const COMMAND: &'static str = "tombstones";

    fn terminal(&self) -> String {
        let one = |(topic, detail)| topic_in_full(topic, detail, self.check.checked_at);
        let topics: Vec<_> = self.check.topics.iter().zip(&self.topics).map(one).collect();
        topics.join("\n") + &findings::closing(&self.check)
    }

    fn json(&self) -> impl Serialize {
        let topics = self.check.topics.iter().map(|topic| &topic.name).zip(&self.topics);
        let ages =
            topics.clone().flat_map(|(name, detail)| detail.ages.iter().map(move |bar| age_json(name, bar)));
        let oldest =
            topics.flat_map(|(name, detail)| detail.oldest.iter().map(move |old| old_json(name, old)));
        let groups = self.check.topics.iter().flat_map(readers_behind).map(group_json);
        let lists = List("ages", ages).plus(List("oldest", oldest)).plus(List("groups", groups));
        check::json::diagnosis(&self.check).plus(lists)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.check)
    }
}

fn readers_behind(topic: &TopicReport) -> impl Iterator<Item = &Reader> + Clone {
    topic.readers.iter().filter(|reader| reader.ahead > 0)
}

fn topic_in_full(topic: &TopicReport, detail: &TopicTombstones, now: Millis) -> String {
    let retention = match topic.config.delete_retention {
        Retention::For(limit) => {
            format!("Each stays for at least {} after the first pass that keeps it.", text::span(limit))
        }
        Retention::Forever => "They are kept for good.".to_owned(),
        Retention::Unknown => "How long they stay is not known.".to_owned(),
    };
    let mut out = terminal::heading(topic);
    if !topic.replicas.is_empty() {
        let count = text::count(topic.counts.tombstones, "tombstone");
        out += &style::paragraph(9, &format!("{count}. {retention}"));
    }
    out += &terminal::unread(topic);
    let relevant = topic.findings.iter().filter(|f| {
        f.severity > Severity::Info || f.code == Code::FakeTombstone || f.code == Code::TombstonesNeverExpire
    });
    out += &findings::render(relevant);
    if topic.counts.tombstones == 0 {
        return out;
    }
    let mut tables = vec![states(topic, now), histogram(&detail.ages)];
    tables.extend((!detail.oldest.is_empty()).then(|| oldest(&detail.oldest, now)));
    tables.extend(readers_behind(topic).next().map(|_| readers(topic, now)));
    out + "\n" + &tables.join("\n")
}

fn states(topic: &TopicReport, now: Millis) -> String {
    let lag = topic.primaries().filter_map(|read| read.tombstone_lag).max().unwrap_or(0);
    let row = |(state, count): (TombstoneState, u64)| {
        let meaning = match state {
            TombstoneState::Unstamped => "no pass has kept them yet, so their time has not begun".to_owned(),
            TombstoneState::Retained => "stamped, and their horizon lies ahead".to_owned(),
            TombstoneState::Expired => {
                format!("up to {} past their horizon; only new writes bring a pass", text::span(lag))
            }
            TombstoneState::Unknown => "no horizon shows, so when they go cannot be told".to_owned(),
        };

        let oldest = topic.primaries().filter_map(|read| read.tombstones[state].oldest).min().unwrap_or(-1);
        (count > 0).then(|| vec![state.into_str().to_owned(), text::number(count), age(oldest, now), meaning])
    };
    style::table(2, &["state", ">count", ">oldest", ""], topic.tombstones().into_iter().filter_map(row))
}

fn histogram(bars: &[AgeBar]) -> String {
    let count = |bar: &AgeBar| bar.by_state.values().sum::<u64>();
    let tallest = bars.iter().map(count).max().unwrap_or(0).max(1);
    let row = |(i, bar): (usize, &AgeBar)| {
        let label =
            match (i.checked_sub(1).and_then(|i| bars[i].below).map(text::span), bar.below.map(text::span)) {
                (Some(from), Some(to)) => format!("{from} to {to}"),
                (Some(from), None) => format!("over {from}"),
                (None, to) => format!("under {}", to.unwrap_or_default()),
            };
        vec![label, text::number(count(bar)), "█".repeat((count(bar) * BAR_CELLS).div_ceil(tallest) as usize)]
    };
    style::table(2, &["age by timestamp", ">count", ""], bars.iter().enumerate().map(row))
}

fn oldest(oldest: &[OldTombstone], now: Millis) -> String {
    let row = |old: &OldTombstone| {
        let key = old.shown.as_ref().map(|shown| style::shorten(shown, 34));
        vec![
            key.unwrap_or_else(|| "(just gone)".to_owned()),
            old.partition.to_string(),
            old.tombstone.offset.to_string(),
            age(old.tombstone.timestamp, now),
            old.state.into_str().to_owned(),
            horizon(old.tombstone.horizon, now),
        ]
    };
    let headings = ["oldest keys", ">partition", ">offset", ">age", "state", "horizon"];
    style::table(2, &headings, oldest.iter().map(row))
}

fn readers(topic: &TopicReport, now: Millis) -> String {
    let mut sorted: Vec<_> = readers_behind(topic).collect();
    sorted.sort_by_key(|reader| std::cmp::Reverse((reader.at_risk, reader.ahead)));
    let row = |reader: &&Reader| {
        vec![
            style::shorten(&reader.commit.group, 32),
            reader.commit.partition.to_string(),
            reader.commit.offset.to_string(),
            text::number(reader.ahead),
            text::number(reader.at_risk),
            horizon(reader.first_horizon, now),
        ]
    };
    let headings = ["groups behind", ">partition", ">committed", ">ahead", ">at risk", "first horizon"];
    style::table(2, &headings, sorted.iter().take(READERS_SHOWN).map(row))
        + &style::more(sorted.len(), READERS_SHOWN)
}

fn age(timestamp: Millis, now: Millis) -> String {
    if timestamp < 0 { "?".to_owned() } else { text::span(now.saturating_sub(timestamp)) }
}

fn horizon(horizon: Option<Millis>, now: Millis) -> String {
    horizon.map_or_else(|| "-".to_owned(), |horizon| text::relative(horizon, now))
}

fn age_json(topic: &str, bar: &AgeBar) -> Value {
    let by_state = Value::from_iter(bar.by_state.iter().map(|(state, count)| (state.into_str(), *count)));
    json!({"topic": topic, "below_ms": bar.below, "tombstones_by_state": by_state})
}

fn old_json<'a>(topic: &str, old: &'a OldTombstone) -> impl Serialize + use<'a> {
    let Tombstone { offset, timestamp, horizon, .. } = old.tombstone;
    let place = json!({"topic": topic, "partition": old.partition, "offset": offset});
    let timestamp = json::timestamp(timestamp);
    let age = json!({"timestamp": timestamp, "state": old.state.into_str(), "horizon": json::time(horizon)});
    place.plus(BytesField("key", old.key.as_deref())).plus(age)
}

fn group_json(Reader { commit, ahead, at_risk, first_horizon }: &Reader) -> Value {
    json!({
        "group": commit.group,
        "topic": commit.topic,
        "partition": commit.partition,
        "committed": commit.offset,
        "active": commit.active,
        "tombstones_ahead": ahead,
        "tombstones_at_risk": at_risk,
        "first_horizon": json::time(*first_horizon),
    })
}
