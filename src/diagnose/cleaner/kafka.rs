//! Which segments Kafka's cleaner may take, and whether it will choose the log at all.
//!
//! It may take the closed segments from its point up to the first that holds an open transaction or is
//! younger than the minimum lag. It chooses the log when those are more than the ratio of its bytes, or when
//! a closed dirty segment is older than the maximum lag. Every answer has to hold for each possible point.
//!
//! Take four closed segments of one size, and a point at the base of segment 2 or 3. The dirty ratio is 0.5 or 0.25.
//! Under a threshold of 0.2 a pass is due, under 0.6 it is not, and under 0.4 the cause is undetermined.

use super::point::{Point, PointRange, map_may_fill};
use super::{Doubt, Log, LogView, Obstacle, Waited, Zone};
use crate::Millis;
use crate::model::{Retention, Segment};

/// Clocks that are merely a little apart are no finding.
pub(super) const CLOCK_SKEW: Millis = 60_000;

/// The log as the cleaner finds it at one time.
struct Moment {
    /// Segments from here on are active or behind an open transaction.
    stable: usize,
    /// For each segment, the first one from there on that is within the minimum lag.
    next_young: Vec<usize>,
    /// For each segment, whether it or a later closed one is past the maximum lag.
    any_overdue: Vec<bool>,
}

struct Cleaner<'a> {
    log: &'a Log<'a>,
    segments: &'a [Segment],
    closed: usize,
    points: PointRange,
    /// The bytes before each segment.
    bytes_before: Vec<u64>,
    may_stop_short: bool,
}

pub(super) fn view(log: &Log<'_>) -> LogView {
    let cleaner = Cleaner::new(log);
    let moments = cleaner.moments(cleaner.closed, cleaner.stable());
    let ratios_at = |point| moments.each_ref().map(|now| cleaner.ratios(now, point));
    let ratios = cleaner.points.candidates().flat_map(ratios_at).flatten();
    let (least, most) = ratios.fold((1.0, 0.0), |(least, most), ratio| (ratio.min(least), ratio.max(most)));
    LogView {
        cleaner_point: Some(cleaner.points.offsets.clone()),
        dirty_ratio: log.topic.min_lag.map(|_| least..=most),
        may_stop_short: cleaner.may_stop_short,
        segments: cleaner.judge(&moments),
    }
}

/// Whether the cleaner would take the active segment if it rolled now. `None` where that cannot be told.
pub(crate) fn pass_follows_roll(log: &Log<'_>) -> Option<bool> {
    let cleaner = Cleaner::new(log);
    let all = cleaner.segments.len();
    let stable = if cleaner.has_open_transaction() { cleaner.stable() } else { all };
    let [young, old] = cleaner.moments(all, stable);
    log.topic.dirty_ratio.and(log.topic.min_lag)?;
    match (cleaner.reach(&young).0, cleaner.reach(&old).1) {
        (least, _) if least == all => Some(true),
        (_, most) if most < all => Some(false),
        _ => None,
    }
}

impl<'a> Cleaner<'a> {
    fn new(log: &'a Log<'a>) -> Self {
        let segments = &log.facts.segments[..];
        let was_cleaned = segments.last().is_some_and(|last| last.rewritten);
        let last_is_closed = log.facts.ends_in_gap() || log.facts.last_is_closed.unwrap_or(was_cleaned);
        let closed = segments.len().saturating_sub(usize::from(!last_is_closed));
        let mut bytes_before = vec![0];
        for segment in segments {
            bytes_before.push(bytes_before[bytes_before.len() - 1] + segment.bytes);
        }
        // A maximum lag forces the next pass too, unless the last one left an untimed batch in front.
        let forced =
            log.topic.max_lag.limit().is_some() && !segments.iter().any(|segment| segment.has_untimed);
        let may_stop_short = map_may_fill(log) && log.topic.dirty_ratio != Some(0.0) && !forced;
        Self { log, segments, closed, points: PointRange::new(log, closed), bytes_before, may_stop_short }
    }

    fn has_open_transaction(&self) -> bool {
        self.log.facts.bounds.last_stable < self.log.facts.bounds.high_watermark
    }

    fn stable(&self) -> usize {
        match self.has_open_transaction() {
            true => self.log.facts.segment_of(self.log.facts.bounds.last_stable).min(self.closed),
            false => self.closed,
        }
    }

    /// Now, with the segments that have no timestamps as young as they can be, and as old.
    fn moments(&self, closed: usize, stable: usize) -> [Moment; 2] {
        [self.log.facts.read_at, Millis::MIN]
            .map(|file_time| self.moment_with(self.log.now, closed, stable, file_time))
    }

    fn moment(&self, time: Millis, closed: usize, stable: usize) -> Moment {
        self.moment_with(time, closed, stable, self.log.facts.read_at)
    }

    /// Where a segment has no timestamps the broker goes by its file's time, which no client sees.
    fn moment_with(&self, time: Millis, closed: usize, stable: usize, file_time: Millis) -> Moment {
        let count = self.segments.len();
        let (mut next_young, mut any_overdue) = (vec![count; count + 1], vec![false; count + 1]);
        for (i, segment) in self.segments[..closed].iter().enumerate().rev() {
            let is_young = self.of_age_at(segment, file_time).is_some_and(|of_age| of_age > time);
            next_young[i] = if is_young { i } else { next_young[i + 1] };
            any_overdue[i] =
                any_overdue[i + 1] || self.forced_at(segment).is_some_and(|forced| forced < time);
        }
        Moment { stable, next_young, any_overdue }
    }

    /// The log a grace ago, given the time by which each segment had been opened.
    fn moment_before_grace(&self, opened_by: impl Fn(usize) -> Option<Millis>) -> Moment {
        let then = self.log.now.saturating_sub(self.log.grace);
        let opened = |i: &usize| *i < self.segments.len() && opened_by(*i).is_some_and(|time| time <= then);
        let closed = (1..=self.closed).rev().find(opened).unwrap_or(0);
        let blocked =
            self.segments.iter().position(|segment| segment.held_until.is_some_and(|until| until > then));
        self.moment(then, closed, closed.min(self.stable()).min(blocked.unwrap_or(closed)))
    }

    fn of_age_at(&self, segment: &Segment, file_time: Millis) -> Option<Millis> {
        let lag = self.log.topic.min_lag.filter(|lag| *lag > 0)?;
        let newest = if segment.max_timestamp < 0 { file_time } else { segment.max_timestamp };
        Some(newest.saturating_add(lag))
    }

    fn forced_at(&self, segment: &Segment) -> Option<Millis> {
        let lag = self.log.topic.max_lag.limit().filter(|_| segment.first_timestamp > 0)?;
        Some(segment.first_timestamp.saturating_add(lag))
    }

    fn end(&self, moment: &Moment, point: Point) -> usize {
        moment.next_young[point.segment].min(moment.stable).max(point.segment)
    }

    /// The least and the greatest ratio at a point.
    fn ratios(&self, moment: &Moment, point: Point) -> [f64; 2] {
        let end = self.end(moment, point);
        let dirty = self.bytes_before[end] - self.bytes_before[point.segment];
        let clean = self.bytes_before[point.segment + usize::from(point.inside)];
        let ratio = if dirty == 0 { 0.0 } else { dirty as f64 / (clean + dirty) as f64 };
        // A log start inside the first segment makes that count on both sides, with its unseen bytes.
        match (point.segment, end) {
            _ if self.log.facts.bounds.log_start == 0 => [ratio; 2],
            (0, 1) => [0.5, ratio],
            (0, 2..) => [0.5_f64.next_up(), ratio],
            _ => [ratio; 2],
        }
    }

    /// How many segments the next pass takes, at least and at most. It is 0 when no pass comes.
    fn reach(&self, moment: &Moment) -> (usize, usize) {
        let threshold = self.log.topic.dirty_ratio.unwrap_or(1.0);
        let reaches = self.points.candidates().flat_map(|point| {
            let end = self.end(moment, point);
            let forced = moment.any_overdue[point.segment] && end > point.segment;
            self.ratios(moment, point).map(move |ratio| if forced || ratio > threshold { end } else { 0 })
        });
        reaches.fold((usize::MAX, 0), |(least, most), end| (least.min(end), most.max(end)))
    }

    fn judge(&self, [now, oldest]: &[Moment; 2]) -> Vec<(Zone, Obstacle)> {
        let (lowest, highest) = (self.points.lowest().segment, self.points.highest().segment);
        let (surely_taken, maybe_taken) = (self.reach(now).0, self.reach(oldest).1);
        let waited = self.waited();
        let ratio_hold = Obstacle::Ratio {
            forced_at: self.segments[lowest..self.closed].iter().filter_map(|s| self.forced_at(s)).min(),
            may_rise: now.next_young[lowest].min(now.stable) < self.closed,
        };
        let topic = self.log.topic;
        let settings_known =
            topic.dirty_ratio.and(topic.min_lag).is_some() && topic.max_lag != Retention::Unknown;

        // Both run over the segments so far: those that may be dirty, and those that surely are.
        let (mut newest, mut of_age) = (Millis::MIN, None);
        let judge = |(i, segment): (usize, &Segment)| {
            if let Some(time) = self.of_age_at(segment, Millis::MIN).filter(|_| i >= lowest) {
                newest = newest.max(segment.max_timestamp);
                of_age = of_age.max(Some(time).filter(|time| i >= highest && *time > self.log.now));
            }
            let then_cleaned = self.cleaned_once_free(i);
            let hold = match of_age {
                _ if self.lies_ahead(newest) => Obstacle::FutureLag { timestamp: newest, until: of_age },
                _ if i >= self.closed => self.active(segment),
                _ if i >= now.stable => Obstacle::Transaction { then_cleaned },
                _ if self.log.facts.cleaned_meanwhile => Obstacle::Undetermined(Doubt::CleanedMeanwhile),
                Some(until) => Obstacle::MinLag { until, then_cleaned },
                None if !settings_known => Obstacle::Undetermined(Doubt::Settings),
                None if i < surely_taken => Obstacle::Nothing(Waited {
                    if_unchanged: i < waited[0],
                    by_producers: i < waited[1],
                    by_broker: i < waited[2],
                }),
                None if i < maybe_taken => Obstacle::Undetermined(Doubt::CleanerPoint),
                None => ratio_hold,
            };
            let zone = match i {
                _ if i >= self.closed => Zone::Active,
                _ if i < lowest => Zone::Cleaned,
                _ if i >= now.stable || of_age.is_some() => Zone::HeldBack,
                _ if i < highest => Zone::Unsure,
                _ => Zone::Dirty,
            };
            (zone, hold)
        };
        self.segments.iter().enumerate().map(judge).collect()
    }

    /// How many segments a pass would surely have taken a grace ago, for each field of [`Waited`].
    fn waited(&self) -> [usize; 3] {
        let then = self.log.now.saturating_sub(self.log.grace);
        // A segment closes when the next one opens. A late first record proves nothing of earlier ones, so
        // claims only ever move forward.
        let mut claimed = Vec::new();
        for (i, segment) in self.segments.iter().enumerate() {
            let before = i.checked_sub(1).map(|i| (claimed[i], self.segments[i].last_broker_time));
            let (claim, broker) = before.unwrap_or((None, None));
            claimed.push(Some(segment.first_timestamp).filter(|time| *time > 0).max(claim).max(broker));
        }
        [
            self.moment(then, self.closed, self.stable()),
            self.moment_before_grace(|i| claimed[i].filter(|_| self.segments[i].first_timestamp > 0)),
            self.moment_before_grace(|i| self.segments[i].first_broker_time),
        ]
        .map(|moment| self.reach(&moment).0)
    }

    fn lies_ahead(&self, timestamp: Millis) -> bool {
        timestamp > self.log.now.saturating_add(CLOCK_SKEW)
    }

    fn active(&self, segment: &Segment) -> Obstacle {
        if self.lies_ahead(segment.first_timestamp) {
            return Obstacle::FutureStart { timestamp: segment.first_timestamp };
        }
        // Without a first timestamp the broker counts from when it opened the segment, or last started. No
        // client sees either, but a marker inside shows that the segment was open by then. Going by the last
        // marker keeps nudges a roll time apart where a restart has set the count back.
        let opened_by = match segment.first_timestamp {
            ..0 => segment.first_broker_time.and(segment.last_broker_time),
            first => Some(first),
        };
        let rolls_at = opened_by.zip(self.log.topic.roll_after.limit());
        Obstacle::Active {
            rolls_at: rolls_at.map(|(opened, age)| opened.saturating_add(age)),
            then_cleaned: false,
        }
    }

    /// Whether a pass comes for a segment even if all before it is clean by then, and nothing follows.
    fn cleaned_once_free(&self, i: usize) -> bool {
        let share = self.segments[i].bytes as f64 / self.bytes_before[i + 1] as f64;
        let by_ratio = self.log.topic.dirty_ratio.is_some_and(|ratio| share > ratio);
        (by_ratio || self.forced_at(&self.segments[i]).is_some()) && !self.may_stop_short
    }
}
