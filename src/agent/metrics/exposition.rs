//! Prometheus's text format, written a family at a time, so that only one family's metrics are in memory.

use prometheus::core::Collector;
use prometheus::proto::{self, MetricFamily, MetricType};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use crate::{Millis, text};

const SERIES_AT_ONCE: usize = 2_000;
const FIXED: &str = "names, labels and help texts are fixed, and valid";

#[derive(Default)]
pub(super) struct Exposition {
    pub text: String,
}

pub(super) struct Histogram {
    pub count: u64,
    pub sum: f64,
    /// Each upper bound, with the observations up to it.
    pub buckets: Vec<(f64, u64)>,
}

impl Exposition {
    /// A name that ends in `_total` is a counter's, and any other a gauge's. What is not known has no sample, and a
    /// family with no sample is left out. Samples with the same labels add up.
    pub fn family<const N: usize, V: Into<Option<f64>>>(
        &mut self,
        (name, help): (&str, &str),
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([impl AsRef<str>; N], V)>,
    ) {
        let options = Opts::new(name, help).namespace("cleanpoint");
        let known = samples.into_iter().filter_map(|(values, sample)| {
            Some((values.map(|value| text::printable(value.as_ref()).into_owned()), sample.into()?))
        });
        let mut known: Vec<_> = known.collect();
        known.sort_by(|a, b| b.0.cmp(&a.0));
        let mut whole: Option<MetricFamily> = None;
        // A vector takes over a kilobyte a series, so a family of 100,000 is gathered a part at a time.
        while let Some((last, _)) = known.get(known.len().saturating_sub(SERIES_AT_ONCE)) {
            let first = known.partition_point(|(values, _)| values > last);
            for mut part in gather(options.clone(), &labels, known.drain(first..)) {
                match &mut whole {
                    Some(whole) => whole.mut_metric().append(part.mut_metric()),
                    None => whole = Some(part),
                }
            }
            known.shrink_to_fit();
        }
        TextEncoder.encode_utf8(whole.as_slice(), &mut self.text).expect(FIXED);
    }

    /// The crate's own histograms take single observations, and these have been counted already.
    pub fn histogram<'a>(
        &mut self,
        (name, help): (&str, &str),
        label: &str,
        samples: impl Iterator<Item = (&'a str, Histogram)>,
    ) {
        let bucket = |(bound, count)| {
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let series = |(value, Histogram { count, sum, buckets })| {
            let (mut pair, mut histogram) = (proto::LabelPair::default(), proto::Histogram::default());
            pair.set_name(label.to_owned());
            pair.set_value(text::printable(value).into_owned());
            histogram.set_sample_count(count);
            histogram.set_sample_sum(sum);
            histogram.set_bucket(buckets.into_iter().map(bucket).collect());
            let mut series = proto::Metric::from_label(vec![pair]);
            series.set_histogram(histogram);
            series
        };
        let mut family = MetricFamily::default();
        family.set_name(format!("cleanpoint_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(MetricType::HISTOGRAM);
        family.set_metric(samples.map(series).collect());
        if !family.get_metric().is_empty() {
            TextEncoder.encode_utf8(&[family], &mut self.text).expect(FIXED);
        }
    }

    pub fn unlabelled(&mut self, name: &str, help: &str, sample: impl Into<Option<f64>>) {
        self.family((name, help), [], [([""; 0], sample)]);
    }
}

fn gather<const N: usize>(
    options: Opts,
    labels: &[&str],
    samples: impl Iterator<Item = ([String; N], f64)>,
) -> Vec<MetricFamily> {
    let vector: Box<dyn Collector> = if options.name.ends_with("_total") {
        let counters = CounterVec::new(options, labels).expect(FIXED);
        samples.for_each(|(values, sample)| counters.with_label_values(&values).inc_by(sample));
        Box::new(counters)
    } else {
        let gauges = GaugeVec::new(options, labels).expect(FIXED);
        samples.for_each(|(values, sample)| gauges.with_label_values(&values).add(sample));
        Box::new(gauges)
    };
    let registry = Registry::new();
    registry.register(vector).expect(FIXED);
    let mut families = registry.gather();
    // Scripts match `{topic="t",partition="0"}` as text. The crate would sort those labels, and print empty ones.
    for series in families.iter_mut().flat_map(|family| family.mut_metric()) {
        let mut pairs = series.take_label();
        pairs.retain(|pair| !pair.value().is_empty());
        pairs.sort_by_key(|pair| labels.iter().position(|label| *label == pair.name()));
        series.set_label(pairs);
    }
    families
}

pub(super) fn seconds(millis: impl Into<Option<Millis>>) -> Option<f64> {
    millis.into().map(|millis| millis as f64 / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_from_the_cluster_cannot_drive_a_terminal() {
        let mut exposition = Exposition::default();
        exposition.family(("x", "Help."), ["group"], [(["a\x1b[2J\r\"é"], 1.0)]);
        assert_eq!(exposition.text.lines().last(), Some(r#"cleanpoint_x{group="a\\u{1b}[2J\\r\"é"} 1"#));
    }

    #[test]
    fn a_large_family_has_each_series_once() {
        let mut exposition = Exposition::default();
        exposition.family(("x", "Help."), ["n"], (0..9_000).map(|i| ([(i % 3_000).to_string()], 1.0)));
        let lines: Vec<_> = exposition.text.lines().skip(2).collect();
        assert!(lines.len() == 3_000 && lines.iter().all(|line| line.ends_with("} 3")));
    }

    #[test]
    fn labels_keep_their_order_and_empty_ones_are_left_out() {
        let mut exposition = Exposition::default();
        exposition.family(("x", "Help."), ["topic", "partition", "code"], [(["t", "", "c"], 1.0)]);
        assert_eq!(exposition.text.lines().last(), Some(r#"cleanpoint_x{topic="t",code="c"} 1"#));
    }
}
