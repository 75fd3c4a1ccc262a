//! What a schema says that a value stands for, and whether a cell of a table's dump says the same.
//!
//! Debezium writes the date 1990-05-17 as 7441, and only `io.debezium.time.Date` in the schema tells that from a count.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;

use super::Data;
use crate::keys::canonical_json;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const DAY: i64 = 86_400 * 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logical {
    /// A count of units of this many nanoseconds since 1970. A date counts days.
    SinceEpoch(i64),
    /// The same since midnight.
    SinceMidnight(i64),
    /// ISO 8601 text.
    Instant,
    Float,
    Double,
}

impl Logical {
    /// By its name in a Connect schema, or its `logicalType` in Avro.
    pub(super) fn named(name: &str) -> Option<Self> {
        let own = ["io.debezium.time.", "org.apache.kafka.connect.data."]
            .iter()
            .find_map(|at| name.strip_prefix(at));
        Some(match own.unwrap_or_else(|| name.trim_start_matches("local-")) {
            "Date" | "date" => Self::SinceEpoch(DAY),
            "Timestamp" | "timestamp-millis" => Self::SinceEpoch(1_000_000),
            "MicroTimestamp" | "timestamp-micros" => Self::SinceEpoch(1_000),
            "NanoTimestamp" | "timestamp-nanos" => Self::SinceEpoch(1),
            "Time" | "time-millis" => Self::SinceMidnight(1_000_000),
            "MicroTime" | "time-micros" => Self::SinceMidnight(1_000),
            "NanoTime" => Self::SinceMidnight(1),
            "ZonedTimestamp" | "IsoTimestamp" => Self::Instant,
            "float" => Self::Float,
            "double" => Self::Double,
            _ => return None,
        })
    }

    /// `None` where either does not fit the type.
    fn equals(self, value: &str, cell: &str) -> Option<bool> {
        Some(match self {
            Self::SinceEpoch(unit) => span(value, unit)? == since_epoch(cell)?,
            Self::SinceMidnight(unit) => {
                span(value, unit)?
                    == cell.parse::<civil::Time>().ok()?.duration_since(civil::Time::midnight())
            }
            Self::Instant => since_epoch(value)? == since_epoch(cell)?,
            Self::Float => value.parse::<f32>().ok()? == cell.parse::<f32>().ok()?,
            Self::Double => value.parse::<f64>().ok()? == cell.parse::<f64>().ok()?,
        })
    }

    fn print(self, value: &str) -> Option<String> {
        let at = |unit| EPOCH.checked_add(span(value, unit)?).ok();
        match self {
            Self::SinceEpoch(DAY) => Some(at(DAY)?.date().to_string()),
            Self::SinceEpoch(unit) => at(unit).map(|at| format!("{} {}", at.date(), at.time())),
            Self::SinceMidnight(unit) => Some(at(unit)?.time().to_string()),
            Self::Instant | Self::Float | Self::Double => None,
        }
    }
}

fn span(count: &str, unit: i64) -> Option<SignedDuration> {
    let nanos = i128::from(count.parse::<i64>().ok()?) * i128::from(unit);
    Some(SignedDuration::new((nanos / 1_000_000_000).try_into().ok()?, (nanos % 1_000_000_000) as i32))
}

/// A time with no offset counts as UTC, as it does for Debezium.
fn since_epoch(text: &str) -> Option<SignedDuration> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(civil.duration_since(EPOCH) - SignedDuration::from_secs(offset.into()))
}

impl Data {
    /// Whether it is what a database prints as this text, or as NULL.
    pub fn equals_cell(&self, cell: Option<&str>) -> bool {
        let Some(cell) = cell else { return *self == Self::Null };
        let is_same_bytes = || from_hex(cell).is_some_and(|bytes| Self::of_bytes(&bytes) == *self);
        match self {
            Self::Null => false,
            Self::Bool(true) => ["t", "true", "1"].iter().any(|word| cell.eq_ignore_ascii_case(word)),
            Self::Bool(false) => ["f", "false", "0"].iter().any(|word| cell.eq_ignore_ascii_case(word)),
            Self::Number(digits) => digits == cell || is_same_json(digits, cell),
            Self::Text(text) => text == cell || is_same_bytes(),
            Self::Bytes(_) => is_same_bytes(),
            Self::Typed(logical, value) => {
                value.equals_cell(Some(cell))
                    || value.text().and_then(|text| logical.equals(text, cell)) == Some(true)
            }
            Self::List(items) if let Some(cells) = array_cells(cell) => {
                items.len() == cells.len()
                    && items.iter().zip(cells).all(|(item, cell)| item.equals_cell(cell.as_deref()))
            }
            Self::List(_) | Self::Record(_) => self.equals_json(cell),
        }
    }

    /// False for a cell that is no number, date or time where this is one.
    pub fn has_form_of(&self, cell: &str) -> bool {
        match self {
            Self::Number(_) => cell.parse::<f64>().is_ok(),
            Self::Typed(logical, value) => {
                value.text().is_none_or(|text| logical.equals(text, cell).is_some())
            }
            _ => true,
        }
    }

    pub fn equals_json(&self, json: &str) -> bool {
        is_same_json(&self.to_string(), json)
    }

    /// As a database would print it.
    pub fn to_cell(&self) -> String {
        match self {
            Self::Typed(logical, value) => {
                value.text().and_then(|text| logical.print(text)).unwrap_or_else(|| value.to_cell())
            }
            Self::Text(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// Leaves each value as it was written.
    pub(super) fn forget_types(&mut self) {
        match self {
            Self::Typed(_, value) => *self = std::mem::replace(value, Self::Null),
            Self::List(items) => items.iter_mut().for_each(Self::forget_types),
            Self::Record(fields) => fields.iter_mut().for_each(|(_, value)| value.forget_types()),
            _ => {}
        }
    }
}

fn is_same_json(a: &str, b: &str) -> bool {
    let canonical = |json: &str| {
        let mut form = Vec::new();
        canonical_json::write(json.as_bytes(), &mut form).ok().map(|()| form)
    };
    canonical(a).is_some_and(|a| Some(a) == canonical(b))
}

/// PostgreSQL's `\x00ff`.
fn from_hex(cell: &str) -> Option<Vec<u8>> {
    let (pairs, []) = cell.strip_prefix(r"\x")?.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|[high, low]| Some((digit(*high)? << 4 | digit(*low)?) as u8)).collect()
}

/// PostgreSQL's `{a,"b c",NULL}`, of one dimension.
fn array_cells(cell: &str) -> Option<Vec<Option<String>>> {
    let inner = cell.strip_prefix('{')?.strip_suffix('}')?;
    let (mut cells, mut text, mut is_open, mut was_quoted) = (Vec::new(), String::new(), false, false);
    let mut chars = inner.chars().chain((!inner.is_empty()).then_some(','));
    while let Some(c) = chars.next() {
        match c {
            '\\' => text.push(chars.next()?),
            '"' => (is_open, was_quoted) = (!is_open, true),
            ',' if !is_open => {
                cells.push(Some(std::mem::take(&mut text)).filter(|text| was_quoted || text != "NULL"));
                was_quoted = false;
            }
            c => text.push(c),
        }
    }
    (!is_open).then_some(cells)
}

#[cfg(test)]
mod tests {
    use super::super::AvroSchema;
    use super::*;

    #[test]
    fn a_cell_equals_its_value_and_not_the_nearest_other() {
        let typed = |name, value| Data::Typed(Logical::named(name).unwrap(), Box::new(Data::number(value)));
        let text = |text: &str| Data::Text(text.to_owned());
        let instant = Data::Typed(Logical::Instant, Box::new(text("2024-07-01T12:00:00.500000Z")));
        for (value, same, other) in [
            (typed("io.debezium.time.Date", "-1"), "1969-12-31", "1970-01-01"),
            (typed("time-millis", "1500"), "00:00:01.5", "00:00:01.501"),
            (typed("timestamp-micros", "-500000"), "1969-12-31 23:59:59.5", "1969-12-31 23:59:59.500001"),
            (typed("local-timestamp-nanos", "1"), "1970-01-01T00:00:00.000000001", "1970-01-01"),
            (instant, "2024-07-01 17:30:00.5+05:30", "2024-07-01 12:00:00.5+02"),
            (typed("float", "0.10000000149011612"), "0.1", "0.1000001"),
            (Data::number("12.30"), "12.3", "12.31"),
            (Data::number("9007199254740993"), "9007199254740993", "9007199254740992"),
            (text("7"), "7", "007"),
            (Data::Bool(false), "f", "t"),
            (Data::Bytes(vec![0, 255]), r"\x00ff", r"\x00fe"),
            (Data::List(vec![text("NULL"), Data::Null]), r#"{"NULL",NULL}"#, "{NULL,NULL}"),
        ] {
            assert_eq!(
                [Some(same), Some(other), None].map(|cell| value.equals_cell(cell)),
                [true, false, false],
                "{same}"
            );
        }
        assert_eq!([None, Some("")].map(|cell| Data::Null.equals_cell(cell)), [true, false]);
    }

    #[test]
    fn avro_has_logical_types_of_its_own_and_those_of_connect() {
        let schema = r#"{"type": "record", "name": "Row", "fields": [
            {"name": "born", "type": ["null", {"type": "int", "logicalType": "date"}]},
            {"name": "seen", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
            {"name": "ratio", "type": {"type": "record", "name": "VariableScaleDecimal", "namespace": "io.debezium.data",
                "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}}]}"#;
        let mut row = AvroSchema::parse([schema]).unwrap().read(b"\x02\x04\x06\x06\x02\x7d").unwrap();
        let cells = ["born", "seen", "ratio"].map(|name| row.field(name).unwrap().to_cell());
        assert_eq!(cells, ["1970-01-03", "1970-01-01 00:00:00.000003", "0.125"]);
        row.forget_types();
        assert_eq!(row.field("born"), Some(&Data::number(2)));
    }
}
