//! Times on the page. The HTML gives a time of day, which stays true however long the page is open, and the script
//! turns it into an age that it keeps counting.

use askama::Template;
use askama::filters::HtmlSafe;

use super::terms::Term;
use crate::agent::{Freshness, ScanState};
use crate::{Millis, text};

#[derive(Template)]
#[template(ext = "html", source = r#"<time data-at="{{ at }}" title="{{ instant }}">{{ short }}</time>"#)]
pub(super) struct Moment {
    at: Millis,
    instant: String,
    short: String,
}

/// How old some figures are.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% if let Some(moment) = as_of %}{{ moment }} {% endif %}{% if let Some(term) = caveat %}{{ term }}{% endif %}"
)]
pub(super) struct Age {
    pub state: &'static str,
    as_of: Option<Moment>,
    caveat: Option<Term>,
}

impl HtmlSafe for Moment {}
impl HtmlSafe for Age {}

impl Moment {
    pub fn new(at: Millis, now: Millis) -> Self {
        let (instant, today) = (text::instant(at), text::instant(now));
        let short = match instant.split_once('T') {
            Some((day, time)) if today.starts_with(day) => format!("at {} UTC", time.trim_end_matches('Z')),
            Some((day, time)) => format!("on {day} at {} UTC", &time[..5]),
            None => format!("at {instant}"),
        };
        Self { at, instant, short }
    }
}

impl Age {
    pub fn new(Freshness { state, as_of }: Freshness, now: Millis) -> Self {
        Self {
            state: state.into_str(),
            as_of: as_of.map(|at| Moment::new(at, now)),
            caveat: (state != ScanState::Current).then_some(Term::Scan(state)),
        }
    }
}
