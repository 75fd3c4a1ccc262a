//! A bar of stretches in proportion to their sizes. It is SVG because the policy allows no `style` attribute.

use askama::Template;
use askama::filters::HtmlSafe;

/// In percent of the bar. Each stretch gets this much first, so that the smallest shows on a phone.
const LEAST_WIDTH: f64 = 2.0;

#[derive(Template)]
#[template(path = "bar.html", whitespace = "suppress")]
pub(super) struct Bar {
    stretches: Vec<Stretch>,
}

pub(super) struct Part {
    /// The CSS class.
    pub kind: &'static str,
    pub size: u64,
    pub label: String,
}

struct Stretch {
    part: Part,
    start: f64,
    width: f64,
}

impl HtmlSafe for Bar {}

impl Bar {
    pub fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        let parts: Vec<_> = parts.into_iter().filter(|part| part.size > 0).collect();
        let total: f64 = parts.iter().map(|part| part.size as f64).sum();
        let spare = (100.0 - LEAST_WIDTH * parts.len() as f64).max(0.0);
        let mut end = 0.0;
        let stretch = |part: Part| {
            let (start, width) = (end, LEAST_WIDTH + spare * part.size as f64 / total);
            end += width;
            Stretch { part, start, width }
        };
        Self { stretches: parts.into_iter().map(stretch).collect() }
    }
}
