//! A figure over time, as SVG paths in a box of 1000 by 100 that the style stretches.

use std::fmt::Write;

use super::moment::Moment;
use crate::agent::Status;
use crate::agent::history::{Figure, History, Sample, Trend};
use crate::{Millis, text};

const WIDTH: f64 = 1_000.0;
const HEIGHT: f64 = 100.0;

pub(super) struct Chart {
    pub title: &'static str,
    pub line: String,
    pub area: String,
    /// An upright line for each sample that follows a pass.
    pub pass_marks: String,
    pub passes: u64,
    /// The value at the top of the box. The bottom is zero.
    pub peak: String,
    pub latest: String,
    pub from: Moment,
    pub to: Moment,
    /// The line in words.
    pub description: String,
}

impl Chart {
    /// `None` until the figure has been known at two times.
    pub fn new(status: &Status, trend: &Trend, figure: Figure, now: Millis) -> Option<Self> {
        let change = trend.change(figure)?;
        let samples: Vec<_> = trend.samples.iter().copied().collect();
        let end = samples.last()?.at();
        let start = samples.first()?.at().max(end - History::window(status));
        let values = || samples.iter().filter_map(|sample| sample.get(figure));
        let peak = values().fold(0.0, f64::max);
        let x =
            |sample: &Sample| ((sample.at() - start).max(0) as f64 / (end - start) as f64 * WIDTH).round();
        let y = |value: f64| (HEIGHT - HEIGHT * value / peak.max(1.0)).round();

        let (mut line, mut area) = (String::new(), String::new());
        for known in samples.split(|sample| sample.get(figure).is_none()) {
            let (Some(first), Some(last)) = (known.first(), known.last()) else { continue };
            let points =
                known.iter().filter_map(|sample| Some(format!("{} {}", x(sample), y(sample.get(figure)?))));
            let points = points.collect::<Vec<_>>().join("L");
            let _ = write!(line, "M{points}h0");
            let _ = write!(area, "M{} {HEIGHT}L{points}L{} {HEIGHT}Z", x(first), x(last));
        }
        let after_passes = || samples.iter().filter(|sample| sample.passes > 0 && sample.at() >= start);

        let (title, shown): (_, fn(f64) -> String) = match figure {
            Figure::ReclaimableBytes => ("Reclaimable bytes", |bytes| text::size(bytes as u64)),
            Figure::SupersededBytes => ("Superseded bytes", |bytes| text::size(bytes as u64)),
            Figure::TombstoneLagMillis => ("Tombstone lag", |lag| text::span(lag as Millis)),
        };
        let direction = match change {
            0.0 => "no change".to_owned(),
            ..0.0 => format!("down {}", shown(-change)),
            _ => format!("up {}", shown(change)),
        };
        Some(Self {
            title,
            line,
            area,
            pass_marks: after_passes().map(|sample| format!("M{} 0V{HEIGHT}", x(sample))).collect(),
            passes: after_passes().map(|sample| u64::from(sample.passes)).sum(),
            peak: shown(peak),
            latest: samples.last()?.get(figure).map_or_else(|| "not known".to_owned(), shown),
            from: Moment::new(start, now),
            to: Moment::new(end, now),
            description: format!(
                "{title}: {direction} in {}, at most {}",
                text::span(end - start),
                shown(peak)
            ),
        })
    }
}
