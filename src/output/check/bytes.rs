//! One topic's bytes, writes, tombstones and largest keys, for a terminal.

use crate::diagnose::cleaner::TombstoneState;
use crate::diagnose::{ByteKind, ShownTopKey, Space, TopicReport};
use crate::model::Retention;
use crate::output::style;
use crate::text;

pub(super) fn name(kind: ByteKind) -> &'static str {
    match kind {
        ByteKind::Markers => "transaction markers",
        ByteKind::EmptyBatches => "empty batches",
        other => other.into_str(),
    }
}

/// `189 MiB (99%)`
pub(super) fn reclaimable(space: &Space) -> String {
    let about = if space.is_estimate { "about " } else { "" };
    format!("{about}{} ({})", text::size(space.reclaimable), text::percent(space.share(space.reclaimable)))
}

/// A sentence or two on each thing that is known.
pub(super) fn sentences(report: &TopicReport) -> Vec<String> {
    let rate = report.rate().map(|rate| {
        format!("It gets {} ({} a second).", rate.describe(), text::size(rate.bytes.round() as u64))
    });
    let owner = report.owner.map(|owner| format!("It belongs to {}.", owner.describe()));
    let about = Vec::from_iter(owner.into_iter().chain(rate)).join(" ");
    let size = report.space().filter(|space| space.total() > 0).map(|space| size(&space));
    [size, tombstone_lag(report), Some(about).filter(|about| !about.is_empty())]
        .into_iter()
        .flatten()
        .collect()
}

fn size(space: &Space) -> String {
    let kinds = space.by_kind.into_iter().filter(|(_, bytes)| *bytes > 0);
    let kinds: Vec<_> = kinds.map(|(kind, bytes)| format!("{} {}", text::size(bytes), name(kind))).collect();
    let segments = space.segments.map(|count| format!(" in {}", text::count(count, "segment")));
    let estimate = if space.is_estimate { " (estimated, since batches are compressed)" } else { "" };
    let frees =
        (space.reclaimable > 0).then(|| format!(" A pass over all of it would free {}.", reclaimable(space)));
    format!(
        "{}{}: {}{estimate}.{}",
        text::size(space.total()),
        segments.unwrap_or_default(),
        kinds.join(", "),
        frees.unwrap_or_default()
    )
}

fn tombstone_lag(report: &TopicReport) -> Option<String> {
    let states = report.tombstones();
    let retention = match report.config.delete_retention {
        _ if report.counts.tombstones == 0 => return None,
        Retention::For(span) => format!("delete.retention.ms ({})", text::span(span)),
        Retention::Forever => {
            return Some("Tombstones stay for good: delete.retention.ms has no limit.".into());
        }
        Retention::Unknown => "delete.retention.ms".to_owned(),
    };
    Some(match report.tombstone_lag() {
        Some(lag) if states[TombstoneState::Expired] > 0 => {
            format!(
                "Tombstone lag: the most overdue tombstone has outlived {retention} by {}.",
                text::span(lag)
            )
        }
        Some(_) if states[TombstoneState::Retained] == 0 => {
            format!(
                "Tombstone lag: none, since {retention} starts only with the first pass over a tombstone."
            )
        }
        Some(_) => format!("Tombstone lag: none, since no tombstone has outlived {retention}."),
        None => format!("Tombstone lag against {retention} is not known: no delete horizon is shown."),
    })
}

/// Only where some key stands out, or everything is asked for.
pub(super) fn top_keys(report: &TopicReport, verbose: bool) -> String {
    let (counts, total) = (report.counts, report.space().map_or(0, |space| space.total()));
    let keys = (counts.live_keys + counts.tombstones).max(1);
    let stands_out = |top: &ShownTopKey| {
        let is_heavy = top.figures.bytes >= (1 << 20).max(total / 20);
        is_heavy || top.figures.versions >= 10 * (counts.records / keys).clamp(1, 10)
    };
    if report.top_keys.is_empty() || total == 0 || !(verbose || report.top_keys.iter().any(stands_out)) {
        return String::new();
    }
    let row = |ShownTopKey { sample, figures }: &ShownTopKey| {
        let key =
            sample.as_ref().map_or("(not shown)".into(), |key| style::shorten(&key.shown(&report.name), 60));
        vec![key, figures.partition.to_string(), text::number(figures.versions), text::size(figures.bytes)]
    };
    let shown = report.top_keys.iter().filter(|top| verbose || stands_out(top));
    format!("\n{}", style::table(2, &["top keys", ">partition", ">versions", ">size"], shown.map(row)))
}
