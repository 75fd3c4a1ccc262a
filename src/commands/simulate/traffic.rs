//! The traffic of a live topic, measured from its log.

use crate::diagnose::Rate;
use crate::model::{NotChecked, ReplicaFacts};
use crate::observe::{CheckOptions, Selection, observe, select};
use crate::source::Source;

/// `None` is what the log does not show.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Measured {
    pub rate: Option<f64>,
    pub keys: Option<u64>,
    pub record_bytes: Option<u64>,
    pub tombstone_bytes: Option<u64>,
    pub deletes: Option<f64>,
}

/// A simulation needs only the settings, so a topic that cannot be read is no error.
pub(crate) fn measure(
    source: &dyn Source,
    topic: &str,
    options: &CheckOptions,
) -> Result<Measured, NotChecked> {
    let unread =
        |why: &str| NotChecked::new("the topic's traffic", format!("{why}; the defaults are assumed"));
    let selected =
        select(source, &Selection::of(topic), &options.assume).map_err(|error| unread(&error.to_string()))?;
    let options = CheckOptions { compare_keys: false, ..options.clone() };
    let facts =
        observe(source, selected.subjects, &options, |_| ()).pop().ok_or_else(|| unread("it is gone"))?.facts;
    if let Some(first) = facts.unread.first() {
        return Err(unread(&first.reason));
    }
    let sum = |figure: fn(&ReplicaFacts) -> u64| facts.primaries().map(figure).sum::<u64>();
    let mean = |bytes: u64, count: u64| bytes.checked_div(count).map(|mean| mean.max(1));
    let tombstone_bytes = sum(|facts| facts.tombstones.iter().map(|group| group.bytes).sum());
    let tombstones = sum(|facts| facts.counts.tombstones);
    let rate = Rate::sum(facts.primaries().filter_map(Rate::average));
    let partitions = facts.subject.partitions.len() as u64;
    Ok(Measured {
        rate: rate.map(|rate| round(rate.records).max(1e-6)),
        keys: Some(sum(|facts| facts.counts.live_keys))
            .filter(|keys| *keys > 0)
            .map(|keys| keys.max(partitions)),
        record_bytes: mean(
            sum(ReplicaFacts::bytes).saturating_sub(tombstone_bytes),
            sum(|facts| facts.counts.records) - tombstones,
        ),
        tombstone_bytes: mean(tombstone_bytes, tombstones),
        deletes: rate.map(|rate| round(rate.tombstones / rate.records).min(0.5)),
    })
}

/// To three digits, which is more than a rate from a log can claim.
fn round(figure: f64) -> f64 {
    format!("{figure:.2e}").parse().unwrap_or(figure)
}
