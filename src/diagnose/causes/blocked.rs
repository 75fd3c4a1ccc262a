//! The superseded records of one replica that share a cause, and the words and fixes that causes share.

use super::*;
use crate::model::{Replacements, Segment, Storage};

pub(in crate::diagnose) const HISTORY: &str =
    "the topic's superseded records, even for consumers that have yet to read them";

const SAMPLE_KEYS: usize = 5;
const HOUR: Millis = 3_600_000;
/// A second, a minute, an hour, a day.
const ROUND_LAGS: [Millis; 4] = [1_000, 60_000, 3_600_000, 86_400_000];

pub(super) struct BlockedRecords<'a> {
    pub case: &'a ReplicaCase<'a>,
    /// Those with the replacing records, in order.
    pub segments: &'a [usize],
    pub count: u64,
}

impl BlockedRecords<'_> {
    /// The first segment is the first to go.
    pub fn hold(&self) -> Option<Obstacle> {
        Some(self.case.view.segments[*self.segments.first()?].1)
    }

    pub fn holds(&self) -> impl Iterator<Item = Obstacle> {
        self.segments.iter().map(|i| self.case.view.segments[*i].1)
    }

    pub fn first_segment(&self) -> Option<&Segment> {
        Some(&self.case.facts.segments[*self.segments.first()?])
    }

    fn replacements(&self) -> impl Iterator<Item = &Replacements> {
        self.segments.iter().filter_map(|i| self.case.facts.segments[*i].replacements.as_ref())
    }

    /// `because` completes "N superseded records stay readable:".
    pub fn finding(&self, code: Code, severity: Severity, because: &str) -> Finding {
        let count = self.count;
        let message = match count {
            0 => because[..1].to_uppercase() + &because[1..],
            1 => format!("1 superseded record stays readable: {because}"),
            _ => format!("{} superseded records stay readable: {because}", text::number(count)),
        };
        let mut keys: Vec<crate::model::KeySample> = Vec::new();
        for at in self.replacements().flat_map(|replacements| &replacements.keys) {
            if keys.len() < SAMPLE_KEYS && keys.iter().all(|sample| sample.key != at.key) {
                keys.push(self.case.sample(at));
            }
        }
        self.case.finding(code, severity, count, message).with_keys(keys)
    }

    /// For what is so by design.
    pub fn note(&self, code: Code, because: &str) -> Finding {
        self.finding(code, Severity::Info, because)
    }

    /// For what ends by itself, after which the ratio may hold the records next.
    pub fn clears_once_free(&self) -> Clears {
        let is_cleaned = |hold| {
            matches!(
                hold,
                Obstacle::Transaction { then_cleaned: true } | Obstacle::MinLag { then_cleaned: true, .. }
            )
        };
        if self.holds().all(is_cleaned) { Clears::ByItself } else { Clears::Unknown }
    }

    pub fn set(&self, why: impl Into<String>, name: &'static str, value: impl ToString) -> Fix {
        let step = self.case.topic.set(why, name, value);
        if step.action.is_some() { step.destroying(self.lost_to_a_pass()) } else { step }
    }

    pub fn drop_ratio(&self) -> Fix {
        self.set("Have the cleaner pass whenever anything is dirty.", "min.cleanable.dirty.ratio", 0)
    }

    pub fn roll_redpanda_sooner(&self) -> Fix {
        match self.case.topic.config.storage {
            Storage::OwnCompactor => {
                Fix::advice("Wait. In object storage a compactor of its own works on this topic.")
            }
            _ => self.set("Close segments as soon as Redpanda allows.", "segment.ms", 600_000),
        }
    }

    pub fn lost_to_a_pass(&self) -> String {
        match self.case.facts.counts.null_keys {
            0 => HISTORY.to_owned(),
            count => format!("{} without a key, and {HISTORY}", text::count(count, "record")),
        }
    }

    /// The longest round maximum lag that the first segment has reached. A busy topic would roll and be rewritten
    /// that often for good, so it gets no less than an hour, or half of `--max-stale`.
    pub fn reached_lag(&self) -> Option<Millis> {
        let age = self.case.now().saturating_sub(self.first_segment()?.first_timestamp);
        let lag = ROUND_LAGS.into_iter().rfind(|lag| *lag < age).unwrap_or(ROUND_LAGS[0]);
        let topic = self.case.topic;
        let lasting = topic.context.max_stale.map_or(HOUR, |limit| (limit / 2).clamp(ROUND_LAGS[0], HOUR));
        let lag = if topic.is_busy { lag.max(lasting) } else { lag };
        Some(lag.max(topic.config.min_lag.unwrap_or(0)))
    }

    /// Sets [`Self::reached_lag`], if that lowers the present maximum lag.
    pub fn lower_max_lag(&self, purpose: &str) -> Option<Fix> {
        let (config, lag) = (&self.case.topic.config, self.reached_lag()?);
        let afterwards =
            if lag < HOUR { " If the cost below is too high, undo it after the pass." } else { "" };
        let why = format!("Lower max.compaction.lag.ms, {purpose}.{afterwards}");
        let lowers = config.max_lag.limit().is_none_or(|present| lag < present);
        lowers.then(|| self.set(why, "max.compaction.lag.ms", lag))
    }

    /// `0.12`, or `0.12 to 0.4`
    pub fn ratio(&self) -> String {
        let short = |ratio: &f64| match (ratio * 100.0).round() / 100.0 {
            0.0 if *ratio > 0.0 => format!("{ratio:.0e}").parse().unwrap_or(*ratio).to_string(),
            rounded => rounded.to_string(),
        };
        match self.case.view.dirty_ratio.as_ref().map(|range| (short(range.start()), short(range.end()))) {
            Some((least, most)) if least != most => format!("{least} to {most}"),
            Some((ratio, _)) => ratio,
            None => "unknown".to_owned(),
        }
    }
}
