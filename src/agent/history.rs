//! The recent figures of each topic, for the page's trends. Prometheus keeps the long history.

use std::collections::{HashMap, VecDeque};

use uuid::Uuid;

use super::{Status, TopicStatus};
use crate::diagnose::ByteKind;
use crate::{Millis, text};

/// A trend reaches back this many intervals, and has at most one sample for each.
const STEPS: u32 = 120;

#[derive(Debug, Default)]
pub(crate) struct History {
    topics: HashMap<String, Trend>,
}

#[derive(Debug, Default)]
pub(crate) struct Trend {
    topic_id: Option<Uuid>,
    verified_passes: u64,
    /// Oldest first. A stretch in which nothing changed keeps only its two ends.
    pub samples: VecDeque<Sample>,
}

/// The types are narrow because 5,000 busy topics have 600,000 samples.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    /// Since 1970.
    second: u32,
    /// Of any replica, since the sample before.
    pub passes: u32,
    /// By [`Figure`]. NaN stands for a figure that was not known.
    figures: [f32; 3],
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Figure {
    ReclaimableBytes,
    SupersededBytes,
    TombstoneLagMillis,
}

impl History {
    pub fn record(&mut self, status: &Status) {
        let is_watched =
            |name: &String| status.topics.binary_search_by(|topic| topic.report.name.cmp(name)).is_ok();
        self.topics.retain(|name, _| is_watched(name));
        let step = status.config.interval.as_secs().clamp(1, 86_400) as u32;
        for topic in &status.topics {
            let trend = self.topics.entry(topic.report.name.clone()).or_default();
            // A topic that was created again under its old name has no past.
            if topic.report.id.is_some() && topic.report.id != trend.topic_id {
                *trend = Trend { topic_id: topic.report.id, ..Trend::default() };
            }
            // The passes that were counted before the first sample have no place in time.
            let counted =
                if trend.samples.is_empty() { topic.verified_passes } else { trend.verified_passes };
            let passes = topic.verified_passes.saturating_sub(counted) as u32;
            trend.verified_passes = topic.verified_passes;
            trend.add(
                Sample { second: (status.at / 1_000) as u32, passes, figures: figures(status, topic) },
                step,
            );
        }
    }

    pub fn of(&self, topic: &str) -> &Trend {
        static EMPTY: Trend = Trend { topic_id: None, verified_passes: 0, samples: VecDeque::new() };
        self.topics.get(topic).unwrap_or(&EMPTY)
    }

    /// How far back a trend reaches.
    pub fn window(status: &Status) -> Millis {
        text::millis(status.config.interval).clamp(1_000, 86_400_000) * Millis::from(STEPS)
    }
}

/// Figures that could not be renewed leave a gap, since a flat line would claim that nothing changed.
fn figures(status: &Status, topic: &TopicStatus) -> [f32; 3] {
    if !status.is_up() || !topic.has_all_figures() || !topic.freshness().state.is_complete() {
        return [f32::NAN; 3];
    }
    let space = topic.report.space();
    let figures = [
        space.map(|space| space.reclaimable as f32),
        space.map(|space| space.by_kind[ByteKind::Superseded] as f32),
        topic.report.tombstone_lag().map(|lag| lag as f32),
    ];
    figures.map(|figure| figure.unwrap_or(f32::NAN))
}

impl Trend {
    /// The last known value less the first.
    pub fn change(&self, figure: Figure) -> Option<f64> {
        let mut known = self.samples.iter().filter_map(|sample| sample.get(figure));
        let first = known.next()?;
        Some(known.next_back()? - first)
    }

    fn add(&mut self, mut sample: Sample, step: u32) {
        // The same step replaces its sample. So does an earlier one, after the clock was set back.
        while let Some(last) = self.samples.pop_back_if(|last| last.second / step >= sample.second / step) {
            sample.passes += last.passes;
        }
        let is_repeated = |other: &Sample| {
            other.passes == 0 && other.figures.map(f32::to_bits) == sample.figures.map(f32::to_bits)
        };
        if self.samples.len() >= 2 && self.samples.iter().rev().take(2).all(is_repeated) {
            self.samples.pop_back();
        }
        self.samples.push_back(sample);
        // One sample from before the window stays, so that the line starts at the window's edge.
        let start = sample.second.saturating_sub(STEPS * step);
        while self.samples.get(1).is_some_and(|second| second.second <= start) {
            self.samples.pop_front();
        }
    }
}

impl Sample {
    pub fn at(&self) -> Millis {
        Millis::from(self.second) * 1_000
    }

    pub fn get(&self, figure: Figure) -> Option<f64> {
        Some(f64::from(self.figures[figure as usize])).filter(|value| !value.is_nan())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes the second, the passes and the value of each sample. A step is ten seconds.
    fn trend(samples: impl IntoIterator<Item = (u32, u32, f32)>) -> Trend {
        let mut trend = Trend::default();
        for (second, passes, value) in samples {
            trend.add(Sample { second, passes, figures: [value; 3] }, 10);
        }
        trend
    }

    fn kept(trend: &Trend) -> Vec<(u32, u32, f32)> {
        trend.samples.iter().map(|sample| (sample.second, sample.passes, sample.figures[0])).collect()
    }

    #[test]
    fn a_busy_topic_keeps_its_window_in_under_three_kilobytes() {
        let trend = trend((0..10_000).map(|second| (second, 0, second as f32)));
        assert_eq!(trend.change(Figure::ReclaimableBytes), Some(1_200.0));
        assert!(trend.samples.capacity() * size_of::<Sample>() < 3_000);
    }

    #[test]
    fn an_idle_topic_keeps_two_samples() {
        assert_eq!(kept(&trend((0..1_000).map(|step| (step * 10, 0, 7.0)))), [(0, 0, 7.0), (9_990, 0, 7.0)]);
    }

    #[test]
    fn a_pass_outlives_later_samples_of_its_step_and_a_clock_that_goes_back() {
        let samples = [(0, 0, 5.0), (10, 1, 1.0), (11, 0, 2.0), (20, 1, 3.0), (15, 0, 4.0)];
        assert_eq!(kept(&trend(samples)), [(0, 0, 5.0), (15, 2, 4.0)]);
    }
}
