//! `logs` for a terminal: the verdict, the findings, then a row for each partition.

use crate::input::cleaner_log::{Summary, Zone};
use crate::model::cleaner_log::{BrokerLog, History, Pass, TopicPartition};
use crate::model::{Finding, Severity};
use crate::output::findings;
use crate::output::findings::Detail;
use crate::output::style::{self, BOLD, DIM, GOOD, paint};
use crate::{Millis, text};

/// Rows for each broker, without `--verbose`.
const ROWS: usize = 40;
const UNKNOWN: &str = "-";

type Row<'a> = (&'a BrokerLog, &'a TopicPartition, &'a History);

pub(crate) fn render(summary: &Summary, found: &[Finding], zone: &Zone, every_row: bool) -> String {
    let rows: Vec<_> = summary.partitions().collect();
    let mut out = verdict(summary, found, rows.len(), zone) + &findings::render_as(found, Detail::WithTopic);
    for rows in rows.chunk_by(|a, b| a.0.name == b.0.name) {
        if summary.brokers.len() > 1 {
            out += &format!("\n{}", paint(BOLD, &text::printable(&broker_name(rows[0].0))));
        }
        out += &format!("\n{}", partitions(rows, every_row));
    }
    out + &findings::not_checked(&summary.not_checked())
}

fn verdict(summary: &Summary, found: &[Finding], partitions: usize, zone: &Zone) -> String {
    let tally = |severity: Severity| {
        let count = found.iter().filter(|finding| finding.severity == severity).count() as u64;
        (count > 0)
            .then(|| paint(style::of_severity(severity).bold(), &text::count(count, severity.into_str())))
    };
    let problems: Vec<_> = [Severity::Error, Severity::Warning].into_iter().filter_map(tally).collect();
    let problems = match problems.join(", ") {
        some if !some.is_empty() => some,
        _ if !summary.is_complete() => paint(style::WARN.bold(), "Not all of the log could be read"),
        _ if summary.other_failures().next().is_some() => {
            paint(style::WARN.bold(), "A broker failed, outside its cleaner")
        }
        _ => paint(GOOD.bold(), "No problem logged"),
    };
    let passes = text::count(summary.completed_passes, "pass");
    let period = match summary.lines.first.zip(summary.lines.last) {
        Some((first, last)) => format!(
            "from {} to {}, taking times with no zone as {}",
            text::instant(first),
            text::instant(last),
            zone.name()
        ),
        None => "with no times".to_owned(),
    };
    format!(
        "{problems}. The cleaner completed {passes} and worked on {}.\n{}",
        text::count(partitions as u64, "partition"),
        style::paragraph(0, &format!("Its lines run {period}."))
    )
}

fn broker_name(broker: &BrokerLog) -> String {
    match broker.id {
        Some(id) if broker.name == id.to_string() => format!("broker {id}"),
        Some(id) => format!("broker {id} ({})", broker.name),
        None => broker.name.clone(),
    }
}

fn partitions(rows: &[Row<'_>], every_row: bool) -> String {
    let mut shown = rows.to_vec();
    if !every_row && shown.len() > ROWS {
        shown.sort_by_cached_key(|row| (notes(*row).is_empty(), std::cmp::Reverse(row.2.bytes_removed)));
        shown.truncate(ROWS);
        shown.sort_by_key(|row| row.1);
    }
    let headings = ["partition", "last pass (UTC)", ">passes", ">removed", ">records", ">time", ">buffer"];
    let mut out = style::table(2, &headings, shown.iter().map(|row| cells(*row)));
    if shown.len() < rows.len() {
        let rest =
            format!("and {} more, which --verbose lists", text::number((rows.len() - shown.len()) as u64));
        out += &format!("  {}\n", paint(DIM, &rest));
    }
    let noted = shown.iter().map(|row| (row.1, notes(*row))).filter(|(_, notes)| !notes.is_empty());
    let noted: String =
        noted.map(|(at, notes)| style::labelled(2, "-", 2, &format!("{at}: {}", notes.join("; ")))).collect();
    if noted.is_empty() { out } else { format!("{out}\n{noted}") }
}

fn cells((_, partition, history): Row<'_>) -> Vec<String> {
    let last = history.last_pass.as_deref();
    let cells = [
        Some(partition.to_string()),
        last.and_then(|pass| pass.finished).map(clock_time),
        Some(text::number(history.passes)),
        history.bytes_removed.map(|bytes| signed(bytes, text::size)),
        history.messages_removed.map(|messages| signed(messages, text::number)),
        last.and_then(|pass| pass.figures.seconds).map(|_| duration(history.seconds)),
        history.peak_buffer_percent.map(|percent| format!("{percent:.1}%")),
    ];
    cells.into_iter().map(|cell| cell.unwrap_or_else(|| UNKNOWN.to_owned())).collect()
}

fn notes((broker, partition, history): Row<'_>) -> Vec<String> {
    let counted =
        |count, noun, what: &str| (count > 0).then(|| format!("{} {what}", text::count(count, noun)));
    let unfinished =
        |ending: &str| counted(history.unfinished_passes, "pass", &format!("never finished ({ending})"));
    let held = history.cleanable.as_ref().filter(|range| range.first_uncleanable < range.active_base);
    let notes = [
        history.last_unfinished.and_then(|ending| unfinished(ending.into_str())),
        broker.is_cleaning(partition).then(|| "a pass is under way where the log ends".to_owned()),
        counted(history.repeats, "pass", "in a row started where the one before did"),
        counted(history.cleared_marks, "uncleanable mark", "since cleared"),
        counted(history.retention_deleted_segments, "segment", "deleted by retention"),
        held.map(|range| {
            format!("a transaction or the minimum lag held the cleaner at {}", range.first_uncleanable)
        }),
        history.is_deleted.then(|| "since deleted from this broker".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}

/// One line of `--follow`.
pub(crate) fn pass_line(pass: &Pass, name_broker: bool) -> String {
    let figures = &pass.figures;
    let parts = [
        pass.finished.map(|time| paint(DIM, &clock_time(time))),
        name_broker.then(|| text::printable(&pass.broker).into_owned()),
        Some(paint(BOLD, &pass.partition.to_string())),
        figures.dirty_end.map(|end| format!("clean to offset {end}")),
        pass.messages_removed().map(|messages| format!("records removed {}", signed(messages, text::number))),
        pass.bytes_removed().map(|bytes| format!("freed {}", signed(bytes, text::size))),
        figures.seconds.map(duration),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("  ") + "\n"
}

/// What `--follow` prints for a finding that has come or gone.
pub(crate) fn finding_line(finding: &Finding, cleared: bool) -> String {
    if !cleared {
        return findings::render_as([finding], Detail::WithTopic) + "\n";
    }
    let place =
        finding.topic.iter().zip(finding.partition).map(|(topic, number)| format!("  {topic}-{number}"));
    format!("{}  {}{}\n", paint(GOOD.bold(), "cleared"), finding.code.into_str(), place.collect::<String>())
}

fn clock_time(time: Millis) -> String {
    text::instant(time).replace('T', " ").replace('Z', "")
}

fn signed(amount: i64, show: fn(u64) -> String) -> String {
    format!("{}{}", if amount < 0 { "-" } else { "" }, show(amount.unsigned_abs()))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.05 => "<0.1s".to_owned(),
        ..60.0 => format!("{seconds:.1}s"),
        _ => text::span((seconds * 1000.0) as Millis),
    }
}
