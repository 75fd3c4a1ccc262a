//! A strip for each partition that pictures its log, oldest on the left, in proportion to its bytes.

use std::cmp::Reverse;

use anstyle::Style;

use crate::diagnose::cleaner::Zone;
use crate::diagnose::{ReplicaReport, TopicReport};
use crate::output::style::{self, BAD, DIM, GOOD, NOTE, WARN, paint};
use crate::text;

const CELLS: usize = 30;
const MOST_ROWS: usize = 12;
const ZONES: [(Zone, char, Style, &str); 5] = [
    (Zone::Cleaned, '█', GOOD, "cleaned"),
    (Zone::Unsure, '▓', DIM, "cleaned or dirty"),
    (Zone::Dirty, '▒', WARN, "dirty"),
    (Zone::HeldBack, '▚', BAD, "held back"),
    (Zone::Active, '░', NOTE, "active"),
];

pub(crate) fn render(report: &TopicReport, verbose: bool) -> String {
    let is_healthy = |read: &&ReplicaReport| read.counts.superseded == 0 && read.complete;
    let folds = !verbose && report.replicas.len() > MOST_ROWS;
    let (healthy, mut shown): (Vec<_>, Vec<_>) =
        report.replicas.iter().partition(|read| folds && is_healthy(read));
    shown.sort_by_key(|read| Reverse(read.counts.superseded));
    let others = shown.split_off(if folds { shown.len().min(MOST_ROWS) } else { shown.len() });
    shown.sort_by_key(|read| (read.replica.partition, !read.is_primary));

    let mut out = if report.replicas.is_empty() { String::new() } else { "\n".to_owned() };
    if !shown.is_empty() {
        let by_broker = report.replicas.iter().any(|read| !read.is_primary);
        let place = if by_broker { ">part@broker" } else { ">partition" };
        let headings = [place, "log", ">size", ">records", ">superseded", ">dirty ratio"];
        out += &colour(&style::table(2, &headings, shown.iter().map(|read| row(read, by_broker))));
    }
    for (folded, what) in [(others, "fewer superseded records"), (healthy, "nothing superseded")] {
        if !folded.is_empty() {
            let partitions = style::partitions(folded.iter().map(|read| read.replica.partition).collect());
            let records = text::count(folded.iter().map(|read| read.counts.records).sum(), "record");
            out += &style::paragraph(2, &format!("{partitions}: {records}, {what}"));
        }
    }
    out
}

/// Names the zones that these replicas have.
pub(crate) fn legend<'a>(replicas: impl Iterator<Item = &'a ReplicaReport> + Clone) -> String {
    let is_used = |zone| replicas.clone().flat_map(|read| &read.zones).any(|(other, _)| *other == zone);
    let used = ZONES.iter().filter(|(zone, ..)| is_used(*zone));
    let entries: Vec<_> = used.map(|(_, glyph, _, name)| format!("{glyph} {}", paint(DIM, name))).collect();
    if entries.is_empty() { String::new() } else { format!("\n  {}\n", colour(&entries.join("   "))) }
}

/// Size, records, superseded records and dirty ratio.
pub(crate) fn figures(read: &ReplicaReport) -> [String; 4] {
    let size = read.bytes.map_or_else(|| "?".to_owned(), text::size);
    [size, text::number(read.counts.records), text::number(read.counts.superseded), ratio(read)]
}

fn ratio(read: &ReplicaReport) -> String {
    match read.dirty_ratio.as_ref().map(|range| [range.start(), range.end()].map(|r| format!("{r:.2}"))) {
        Some([least, most]) if least != most => format!("{least}-{most}"),
        Some([ratio, _]) => ratio,
        None => "?".to_owned(),
    }
}

fn row(read: &ReplicaReport, by_broker: bool) -> Vec<String> {
    let broker = if by_broker { format!("@{}", read.replica.broker) } else { String::new() };
    [format!("{}{broker}", read.replica.partition), strip(&read.zones)]
        .into_iter()
        .chain(figures(read))
        .collect()
}

/// Every zone gets a cell however small it is, and the rest go by size.
fn strip(zones: &[(Zone, u64)]) -> String {
    let total: u64 = zones.iter().map(|(_, bytes)| bytes).sum();
    if total == 0 {
        return format!("{:CELLS$}", "empty");
    }
    let spare = CELLS.saturating_sub(zones.len()) as f64;
    let (mut strip, mut bytes_so_far) = (Vec::new(), 0);
    for (i, (zone, bytes)) in zones.iter().enumerate() {
        bytes_so_far += bytes;
        let end = i + 1 + (spare * bytes_so_far as f64 / total as f64).round() as usize;
        strip
            .resize(end, ZONES.iter().find(|(known, ..)| known == zone).map_or(' ', |(_, glyph, ..)| *glyph));
    }
    strip.into_iter().take(CELLS).collect()
}

/// Comes after the layout, which counts columns.
fn colour(plain: &str) -> String {
    let chars: Vec<_> = plain.chars().collect();
    let run = |run: &[char]| match ZONES.iter().find(|(_, glyph, ..)| *glyph == run[0]) {
        Some((_, _, colour, _)) => paint(*colour, &String::from_iter(run)),
        None => String::from_iter(run),
    };
    chars.chunk_by(|a, b| a == b).map(run).collect()
}
