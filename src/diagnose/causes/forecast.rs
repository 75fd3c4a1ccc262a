//! About when Kafka's next pass comes, if the writes go on as they are.
//!
//! A pass needs a closed segment, and then enough dirty bytes or `max.compaction.lag.ms`. Take 100 MiB of cleaned log, a
//! ratio of 0.5, and 30 MiB in an active segment that rolls at 64 MiB, under 1 MiB a minute. It rolls in 34 minutes, the
//! dirty bytes pass 100 MiB in 70, and so the pass follows the next roll after that, in 98.

use super::*;

const USUAL_BACKOFF: f64 = 15_000.0;

/// `None` where nobody is writing, or no pass would come.
pub(super) fn clears_in(blocked: &BlockedRecords<'_>) -> Option<Millis> {
    let (case, config) = (blocked.case, &blocked.case.topic.config);
    let bytes_a_milli = case.rate()?.bytes / 1e3;
    let (active, now) = (case.facts.segments.last()?, case.now());
    let until = |since: Millis, span: Option<Millis>| {
        span.map_or(f64::INFINITY, |span| since.saturating_add(span).saturating_sub(now).max(0) as f64)
    };
    let to_write = |bytes: f64| bytes.max(0.0) / bytes_a_milli;
    let segment_bytes = config.segment_bytes? as f64;
    let first_roll = until(active.first_timestamp, config.roll_after.limit())
        .min(to_write(segment_bytes - active.bytes as f64));
    let between_rolls = until(now, config.roll_after.limit()).min(to_write(segment_bytes)).max(1.0);

    // Counting the bytes that are in doubt as clean gives the later time.
    let zones = case.facts.segments.iter().zip(&case.view.segments);
    let is_clean = |zone| matches!(zone, Zone::Cleaned | Zone::Unsure);
    let clean = zones.filter(|(_, (zone, _))| is_clean(*zone)).map(|(segment, _)| segment.bytes).sum::<u64>();
    let (ratio, dirty) = (config.dirty_ratio?, (case.facts.bytes() - clean) as f64);
    let by_ratio = match ratio < 1.0 {
        true => {
            let dirty_enough = to_write(clean as f64 * ratio / (1.0 - ratio) - dirty);
            first_roll + ((dirty_enough - first_roll).max(0.0) / between_rolls).ceil() * between_rolls
        }
        false => f64::INFINITY,
    };
    let closes = if matches!(blocked.hold()?, Obstacle::Active { .. }) { first_roll } else { 0.0 };
    let forced = until(blocked.first_segment()?.first_timestamp, config.max_lag.limit()).max(closes);
    let backoff = case.broker.backoff.map_or(USUAL_BACKOFF, |backoff| backoff as f64);
    let total = by_ratio.min(forced) + config.min_lag? as f64 + backoff;
    (total.is_finite() && matches!(case.topic.dialect, Dialect::Kafka { .. })).then_some(total as Millis)
}

/// What brings the pass forward: a lasting lag where that is any sooner, and one compaction.
pub(super) fn sooner(blocked: &BlockedRecords<'_>, expected_in: Option<Millis>) -> Vec<Fix> {
    let helps = blocked.reached_lag() < expected_in;
    let lag = blocked.lower_max_lag("if replaced values should always go sooner").filter(|_| helps);
    lag.into_iter().chain(blocked.case.topic.compact_now()).collect()
}
