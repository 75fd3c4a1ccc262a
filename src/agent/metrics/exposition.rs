//! Prometheus's text format, written a family at a time.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::{Millis, text};

/// The crate's model of a sample is several times its text, so a large family is encoded in pieces.
const SAMPLES_A_PIECE: usize = 1_024;

#[derive(Default)]
pub(super) struct Exposition {
    pub text: String,
}

/// It is written out when dropped. A family with no sample is left out.
pub(super) struct Family<'a> {
    text: &'a mut String,
    model: MetricFamily,
    has_header: bool,
}

impl Exposition {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn family(&mut self, name: &str, help: &str) -> Family<'_> {
        let mut model = MetricFamily::default();
        model.set_name(format!("cleanpoint_{name}"));
        model.set_help(help.to_owned());
        model.set_field_type(if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE });
        Family { text: &mut self.text, model, has_header: false }
    }
}

impl Family<'_> {
    /// What is not known has no sample, and an empty label is none.
    pub fn add(&mut self, labels: &[(&str, &str)], value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let pair = |(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value(text::printable(value).into_owned());
            pair
        };
        let mut sample =
            Metric::from_label(labels.iter().filter(|(_, value)| !value.is_empty()).map(pair).collect());
        let (mut gauge, mut counter) = (Gauge::default(), Counter::default());
        gauge.set_value(value);
        counter.set_value(value);
        sample.set_gauge(gauge);
        sample.set_counter(counter);
        self.model.mut_metric().push(sample);
        if self.model.get_metric().len() == SAMPLES_A_PIECE {
            self.flush();
        }
    }

    fn flush(&mut self) {
        // The encoder refuses nothing but a family without samples.
        if let Ok(piece) = TextEncoder.encode_to_string(std::slice::from_ref(&self.model)) {
            let header_lines = if std::mem::replace(&mut self.has_header, true) { 2 } else { 0 };
            self.text.extend(piece.splitn(header_lines + 1, '\n').last());
        }
        self.model.mut_metric().clear();
    }
}

impl Drop for Family<'_> {
    fn drop(&mut self) {
        self.flush();
    }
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
        exposition.family("x", "Help.").add(&[("group", "a\x1b[2J\r\"é")], 1.0);
        assert_eq!(exposition.text.lines().last(), Some(r#"cleanpoint_x{group="a\\u{1b}[2J\\r\"é"} 1"#));
    }
}
