//! `--expect` against a table: the columns that differ, and the two records with which Debezium loses or keeps data.

use crate::diagnose::TopicCase;
use crate::keys::display_value;
use crate::model::{
    Clears, Code, DifferingField, FieldDifference, Finding, KeySample, Mismatch, Mismatches, RowFacts, Rule,
    Severity,
};
use crate::text;

pub(crate) static DELETED_ROW_READABLE: Rule = Rule {
    summary: "A deleted row is still readable: no tombstone followed its delete event",
    severity: "error",
    what: "Under --keys-only or --value-path, a key that should be gone has a Debezium delete event as its latest \
           record: op is d, or __deleted is true.",
    why: "To Kafka the event is a value, so compaction keeps it for good, with the key and whatever it holds of the \
          old row.",
    fix: "Set tombstones.on.delete=true on the connector, and check that no transformation drops tombstones. Then \
          write a tombstone for each of these keys.",
};

pub(crate) static UNAVAILABLE_VALUE: Rule = Rule {
    summary: "A latest value holds Debezium's placeholder in place of a large column",
    severity: "error where that column is compared; otherwise warning",
    what: "Under --keys-only or --value-path, a key's latest value holds __debezium_unavailable_value. PostgreSQL \
           leaves a large column out of its log when an update does not change it.",
    why: "Only an earlier record has the real value, and compaction removes that one.",
    fix: "Set REPLICA IDENTITY FULL on the table, or use Debezium's post processor that selects such columns again. \
          Then take a new snapshot of these rows.",
};

/// For a key that is live in the topic and not in the table.
pub(super) const NEVER_DELETED: &str = "Debezium writes no delete for a TRUNCATE, or for a row that was deleted while \
    its replication slot was lost, and a new snapshot removes nothing. If the dump is recent and whole, write a \
    tombstone for each of these keys.";

const NAMES_SHOWN: usize = 20;
const FIELDS_SHOWN: usize = 5;

pub(super) fn findings(rows: &RowFacts, topic: &TopicCase<'_>) -> Vec<Finding> {
    let finding = |code: Code, severity, kind: &Mismatches, state: &str| {
        let count = Some(kind.count).filter(|count| *count > 0)?;
        let message = format!("The latest record of {} {state}.", text::count(count, "key"));
        let keys = kind.sample.iter().filter_map(place).collect();
        Some(topic.finding(code, severity, count, message).with_keys(keys).advising(code.rule().fix))
    };
    let is_compared = rows
        .unavailable_fields
        .iter()
        .any(|name| rows.fields.keys().any(|own| own.eq_ignore_ascii_case(name)));
    let severity = if is_compared { Severity::Error } else { Severity::Warning };
    let fields =
        Vec::from_iter(rows.unavailable_fields.iter().take(NAMES_SHOWN).map(String::as_str)).join(", ");
    let placeholder =
        format!("has __debezium_unavailable_value in {fields}. Compaction removes the real value");
    let deleted = "is a delete event that no tombstone followed, so the deleted row stays readable";
    let undecoded = rows.first_undecoded.as_ref().map(|(partition, one)| {
        let (count, what) = (text::count(rows.undecoded, "row"), one.describe());
        let message = format!(
            "{count} cannot be compared: {what}. One is at offset {} of partition {partition}.",
            one.offset
        );
        let finding = topic.finding(Code::UndecodedKeys, Severity::Warning, rows.undecoded, message);
        finding.clears(Clears::Unknown).advising(one.why.next_step().unwrap_or("--keys-only needs no value."))
    });
    let all = [
        finding(Code::DeletedRowReadable, Severity::Error, &rows.delete_events, deleted),
        finding(Code::UnavailableValue, severity, &rows.unavailable, &placeholder),
        undecoded,
    ];
    all.into_iter().flatten().collect()
}

fn place(mismatch: &Mismatch) -> Option<KeySample> {
    let (partition, offset) = mismatch.places.first().map(|place| (place.partition, place.offset)).unzip();
    let note = Some(mismatch.line.map_or("not in the file".to_owned(), |line| format!("line {line}")));
    Some(KeySample { key: mismatch.key.clone()?, decoded: mismatch.decoded.clone(), partition, offset, note })
}

/// Completes "the rows differ in", with the field that differs most often first.
pub(super) fn differing_fields(rows: &RowFacts) -> String {
    let mut fields = Vec::from_iter(&rows.fields);
    fields.sort_by_key(|(_, field)| std::cmp::Reverse(field.rows));
    let one = |(name, field): &(&String, &DifferingField)| match field.rows {
        all if all == rows.compared && all > 1 => format!("{name} (every row)"),
        _ if always_differs(rows, field) => format!("{name} (every non-NULL row)"),
        some => format!("{name} ({})", text::count(some, "row")),
    };
    let more = fields.len().checked_sub(NAMES_SHOWN + 1).map(|rest| format!("{} more", rest + 1));
    Vec::from_iter(fields.iter().take(NAMES_SHOWN).map(one).chain(more)).join(", ")
}

fn always_differs(rows: &RowFacts, field: &DifferingField) -> bool {
    field.rows > 1
        && (field.rows == rows.compared
            || (field.rows_with_value > 1 && field.rows_with_value + field.null_rows == rows.compared))
}

pub(super) fn advice(rows: &RowFacts, wrong: &Mismatches) -> Vec<String> {
    let always = rows
        .fields
        .iter()
        .filter(|(name, field)| always_differs(rows, field) && !rows.unavailable_fields.contains(*name));
    let flags = Vec::from_iter(
        always.take(NAMES_SHOWN).map(|(name, _)| format!("--ignore-field {}", text::shell_word(name))),
    );
    let in_form = (!flags.is_empty()).then(|| {
        format!(
            "A column that differs in every row is most likely written in another form. Without a schema, as under \
             schemas.enable=false, decimals, dates and times cannot be read. To compare the rest, give {}.",
            flags.join(" ")
        )
    });
    let differences = || wrong.sample.iter().flat_map(|one| &one.fields);
    let marker = differences().filter(|one| one.found.is_none()).find_map(|one| {
        [r"\N", "NULL", "null"].into_iter().find(|marker| one.expected.as_deref() == Some(marker))
    });
    let marker = marker.map(|marker| {
        format!("If {marker} in the file stands for NULL, give --null-marker {}.", text::shell_word(marker))
    });
    let is_empty_or_null = |one: &FieldDifference| {
        [&one.expected, &one.found].iter().all(|side| side.as_deref().unwrap_or("").is_empty())
    };
    let empty = differences().any(is_empty_or_null).then(|| {
        "An empty cell is NULL, and a pair of quotes is an empty text, as PostgreSQL writes them. A spreadsheet loses \
         that difference, so compare the dump as the database wrote it."
            .to_owned()
    });
    let reformatted = differences().find(|one| one.has_other_form).map(|one| {
        format!(
            "The file's {} cannot be read as its field. Numbers must be written as -1234.5, and dates and times as \
             2024-03-01 12:00:00, which a spreadsheet changes. A date or time also needs a schema in the topic.",
            one.name
        )
    });
    [reformatted, in_form, marker, empty].into_iter().flatten().collect()
}

/// Completes "line 7 differs in".
pub(super) fn note(fields: &[FieldDifference], shows_values: bool) -> String {
    let show = |value: &Option<String>| {
        value.as_ref().map_or("NULL".to_owned(), |text| display_value(text.as_bytes()))
    };
    let one = |field: &FieldDifference| match shows_values {
        true => format!("{} (expects {}, found {})", field.name, show(&field.expected), show(&field.found)),
        false => field.name.clone(),
    };
    let more = fields.len().checked_sub(FIELDS_SHOWN + 1).map(|rest| format!("{} more", rest + 1));
    Vec::from_iter(fields.iter().take(FIELDS_SHOWN).map(one).chain(more)).join(", ")
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::input::expect::file::{Compared, FileOptions, Input};
    use crate::input::expect::state::{ExpectedState, ValueRules};
    use crate::input::expect::{Assertions, Expect};
    use crate::model::Code;

    fn table(csv: &'static str) -> Assertions {
        let compared = Compared { value_path: Some("after".into()), ..Compared::default() };
        let options = FileOptions { key_column: Some("id".into()), compared, ..FileOptions::default() };
        let state = ExpectedState::read(Input::new("t.csv", csv.as_bytes()), &options, ValueRules::default());
        Assertions { expect: Some(Expect { state: state.unwrap(), subset: false }), ..Assertions::default() }
    }

    #[test]
    fn a_delete_event_needs_its_tombstone() {
        let (topic, dump) = (Example::topic(&[]), table("id,name\n1,alice\n"));
        topic.write(r#"1={"after":{"name":"alice"}} 2={"op":"d","before":{"name":"bob"},"after":null}"#);
        assert_eq!(topic.verify_finds(&dump, Code::DeletedRowReadable), Some((Error, 1)));
        topic.write("2");
        assert_eq!(topic.verify_finds(&dump, Code::DeletedRowReadable), None);
    }

    #[test]
    fn a_placeholder_matters_while_it_is_the_latest_value() {
        let topic = Example::topic(&[]);
        topic.write(r#"1={"after":{"name":"alice","photo":"__debezium_unavailable_value"}}"#);
        assert_eq!(topic.verify_finds(&table("id,photo\n1,x\n"), Code::UnavailableValue), Some((Error, 1)));
        assert_eq!(
            topic.verify_finds(&table("id,name\n1,alice\n"), Code::UnavailableValue),
            Some((Warning, 1))
        );
        topic.write(r#"1={"after":{"name":"alice","photo":"x"}}"#);
        assert_eq!(topic.verify_finds(&table("id,photo\n1,x\n"), Code::UnavailableValue), None);
    }
}
