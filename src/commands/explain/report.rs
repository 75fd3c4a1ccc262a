//! The report of `explain`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::Explanation;
use crate::diagnose::assertions::{KeyStatus, Reason};
use crate::diagnose::{Diagnosis, TopicReport};
use crate::keys::{self, Relation, ValueKind};
use crate::model::{Clears, KeyRecord, Replica, TxnState};
use crate::output::check::terminal;
use crate::output::json::{self, BytesField, List, Object};
use crate::output::style::{self, BAD, BOLD, GOOD, NOTE, WARN, paint};
use crate::output::{Report, check, findings};
use crate::text;

const RECORDS_SHOWN: usize = 20;
const NEAR_MISSES_SHOWN: usize = 5;
const DIFFERING_BYTES_SHOWN: usize = 16;
const LABEL: usize = 9;

impl Report for Explanation {
    const COMMAND: &'static str = "explain";

    fn terminal(&self) -> String {
        render(self)
    }

    fn json(&self) -> impl Serialize {
        let outcome = json!({
            "status": self.status.into_str(),
            "cause": self.places.first().map(|place| place.reason.code()),
            "message": headline(self),
            "clears": self.remedy.as_ref().map(|remedy| remedy.clears.into_str()),
            "fix": json::fix(self.remedy.as_ref().map_or(&[], |remedy| &remedy.fix)),
        });
        let list = |name, is_near_miss| {
            let records =
                self.records.iter().filter(move |(_, record)| record.is_near_miss() == is_near_miss);
            List(name, records.map(record_json))
        };
        let records = list("records", false)
            .plus(list("near_misses", true))
            .plus(json!({"unlisted_records": self.unlisted}));
        check::json::diagnosis(&self.check)
            .plus(BytesField("key", Some(&self.key)))
            .plus(outcome)
            .plus(records)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.check)
    }
}

fn render(explanation: &Explanation) -> String {
    let topic = &explanation.check.topics[0];
    let badge = badge(explanation.status, explanation.check.findings().next().is_some());
    let key = paint(BOLD, &keys::display(&topic.name, &explanation.key));
    let mut out = format!("{badge}  {key} in {}\n", text::printable(&topic.name));
    out += &style::paragraph(LABEL, &headline(explanation));
    out += &records(explanation, topic);
    out += &other_keys(explanation);
    out += &terminal::unread(topic);
    out += &findings::render(&topic.findings);
    out += "\n";
    if let Some(remedy) = explanation.remedy.as_ref().filter(|_| needs_own_fix(explanation)) {
        out += &findings::fixes(&remedy.fix);
    }
    out += &style::labelled(2, "read", LABEL, &coverage(topic));
    out + &findings::closing(&explanation.check)
}

pub(super) fn badge(status: KeyStatus, is_a_problem: bool) -> String {
    let colour = match status {
        KeyStatus::Absent => GOOD,
        KeyStatus::TombstoneOnly | KeyStatus::Live if !is_a_problem => NOTE,
        KeyStatus::Live => BAD,
        _ => WARN,
    };
    style::badge(colour, &status.into_str().to_uppercase())
}

fn headline(explanation: &Explanation) -> String {
    let cause = explanation.places.first().map(|place| (&place.reason, place.reason.describe()));
    let outlook = match explanation.remedy.as_ref().map(|remedy| remedy.clears) {
        Some(Clears::ByItself) => " That ends by itself.",
        Some(Clears::NeedsWrite | Clears::NeedsAction) => " Waiting alone will not end that.",
        _ => "",
    };
    match (explanation.status, cause) {
        (KeyStatus::Live, Some((Reason::NotDeleted, _))) => {
            "It has a current value, and no delete of it is readable.".to_owned()
        }
        (KeyStatus::Live | KeyStatus::Pending, Some((Reason::Mentioned { .. }, cause))) => {
            format!("It is still readable: {cause}.{outlook}")
        }
        (KeyStatus::Live, Some((_, cause))) => format!("It still has a current value: {cause}.{outlook}"),
        (KeyStatus::Pending, Some((_, cause))) => {
            format!("It has no current value, but one is still readable: {cause}.{outlook}")
        }
        (KeyStatus::TombstoneOnly, Some((_, cause))) => {
            format!("No value is readable, only its delete: {cause}.")
        }
        (KeyStatus::Unknown, Some((Reason::Lookalike(_), cause))) => {
            format!("These very bytes have no value, but {cause}.")
        }
        (KeyStatus::Unknown, Some((Reason::PartOfKey { .. } | Reason::Undecoded(_), cause))) => {
            format!("No key was found that is surely its own, but {cause}.")
        }
        (KeyStatus::Absent, _) if !explanation.records.is_empty() => {
            "No key is its own. Those below only have a part in common with it, in a topic that keeps such \
             ids as whole keys."
                .to_owned()
        }
        (KeyStatus::Absent, _) => {
            "No key holds it, or is like it. If you expected one, check --key-encoding.".to_owned()
        }
        _ => "No value was found, but not everything could be read.".to_owned(),
    }
}

/// Findings bring their own fixes, and a key that nobody deleted needs none.
fn needs_own_fix(explanation: &Explanation) -> bool {
    explanation.check.findings().next().is_none()
        && explanation.places.iter().any(|place| place.reason != Reason::NotDeleted)
}

fn records(explanation: &Explanation, topic: &TopicReport) -> String {
    let by_broker = topic.replicas.iter().any(|read| !read.is_primary);
    let row = |(replica, record): &(Replica, KeyRecord)| {
        let place = if by_broker {
            format!("{}@{}", replica.partition, replica.broker)
        } else {
            replica.partition.to_string()
        };
        let written = if record.timestamp < 0 { "?".to_owned() } else { text::instant(record.timestamp) };
        let mut state = state(record).to_owned();
        if let Some(horizon) = record.horizon {
            state += &format!(", horizon {}", text::relative(horizon, explanation.check.checked_at));
        }
        state += match record.relation {
            Relation::Same | Relation::Holds => "",
            Relation::InValue => ", in the value",
            Relation::InHeader => ", in a header",
            _ => ", near miss",
        };
        vec![place, record.offset.to_string(), written, content(record), state]
    };
    // The last records of each replica say the most.
    let replicas: Vec<_> = explanation.records.chunk_by(|a, b| a.0 == b.0).collect();
    let each = (RECORDS_SHOWN / replicas.len().max(1)).max(2);
    let rows: Vec<_> =
        replicas.iter().flat_map(|of_one| &of_one[of_one.len().saturating_sub(each)..]).map(row).collect();
    if rows.is_empty() {
        return String::new();
    }
    let more = style::more(explanation.records.len() + explanation.unlisted as usize, rows.len());
    let headings =
        [if by_broker { ">part@broker" } else { ">partition" }, ">offset", "timestamp", "record", "state"];
    format!("\n{}{more}", style::table(2, &headings, rows))
}

fn content(record: &KeyRecord) -> String {
    match (record.kind, &record.value) {
        (ValueKind::Tombstone, _) => "tombstone".to_owned(),
        (ValueKind::Empty, _) => "empty value".to_owned(),
        (ValueKind::NullText, _) => "the text null".to_owned(),
        (ValueKind::Ordinary, Some(value)) => style::shorten(&keys::display_value(value), 30),
        (ValueKind::Ordinary, None) => {
            format!("value, {}", text::size(record.value_bytes.unwrap_or(0) as u64))
        }
    }
}

fn state(record: &KeyRecord) -> &'static str {
    match record.txn_state {
        TxnState::Aborted => "aborted",
        TxnState::Undecided => "undecided",
        TxnState::Committed if record.is_superseded => "superseded",
        TxnState::Committed => "latest",
    }
}

/// The keys in the topic that are not the very bytes that were given.
fn other_keys(explanation: &Explanation) -> String {
    let others = explanation
        .records
        .iter()
        .filter(|(_, record)| record.relation != Relation::Same && !record.key.bytes.is_empty());
    let others: BTreeMap<_, _> =
        others.map(|(_, record)| ((record.relation, &record.key.bytes), &record.key.shown.text)).collect();
    let one = |((relation, bytes), shown): (&(Relation, &Vec<u8>), &&String)| match relation {
        Relation::Lookalike(difference) => {
            let line =
                format!("{shown} differs in {difference}: {}.", differing_bytes(&explanation.key, bytes));
            style::labelled(2, "near", LABEL, &line)
        }
        Relation::PartOfKey | Relation::PartOfLine => style::labelled(2, "near", LABEL, shown),
        _ => style::labelled(2, "key", LABEL, shown),
    };
    match others.iter().take(NEAR_MISSES_SHOWN).map(one).collect::<String>() {
        none if none.is_empty() => none,
        lines => format!("\n{lines}{}", style::more(others.len(), NEAR_MISSES_SHOWN)),
    }
}

/// Describes where two keys differ, by the bytes that remain once their common start and end are taken off.
fn differing_bytes(ours: &[u8], theirs: &[u8]) -> String {
    let start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let (ours, theirs) = (&ours[start..], &theirs[start..]);
    let end = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(a, b)| a == b).count();
    let [ours, theirs] = [ours, theirs].map(|bytes| match &bytes[..bytes.len() - end] {
        [] => "nothing".to_owned(),
        long if long.len() > DIFFERING_BYTES_SHOWN => {
            format!("0x{}...", text::hex(&long[..DIFFERING_BYTES_SHOWN]))
        }
        short => format!("0x{}", text::hex(short)),
    });
    format!("from byte {start} it has {theirs} in place of {ours}")
}

fn coverage(topic: &TopicReport) -> String {
    let followers = topic.replicas.iter().filter(|read| !read.is_primary).count() as u64;
    format!(
        "{} in {}{}, {}",
        text::count(topic.counts.records, "record"),
        text::count(topic.primaries().count() as u64, "partition"),
        if followers == 0 { String::new() } else { format!(", and {}", text::count(followers, "follower")) },
        if topic.complete { "from the log start to the high watermark" } else { "which is not all" },
    )
}

fn record_json((replica, record): &(Replica, KeyRecord)) -> impl Serialize {
    let fields = json!({
        "partition": replica.partition,
        "broker": replica.broker,
        "offset": record.offset,
        "timestamp": json::timestamp(record.timestamp),
        "state": state(record),
        "tombstone": record.kind == ValueKind::Tombstone,
        "value_bytes": record.value_bytes,
        "horizon": json::time(record.horizon),
    });
    let value = record.value.as_deref().map(|value| BytesField("value", Some(value)));
    let difference = match record.relation {
        Relation::Lookalike(difference) => Some(difference.to_string()),
        relation => relation.is_part().then(|| "its other parts".to_owned()),
    };
    let key = (record.relation != Relation::Same).then(|| {
        let difference = difference.map(|difference| json!({"difference": difference}));
        BytesField("key", Some(&record.key.bytes))
            .plus(json!({"decoded": record.key.shown.text}))
            .plus(difference)
    });
    fields.plus(value).plus(key)
}
