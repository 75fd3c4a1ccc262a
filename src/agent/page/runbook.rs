//! `/runbook`: docs/alerts.md as HTML, so that an alert's link works without anyone publishing the docs.

use std::sync::LazyLock;

use askama::Template;
use pulldown_cmark::{Event, Options, Parser, Tag, html};

pub(crate) static RUNBOOK: LazyLock<String> =
    LazyLock::new(|| Runbook { body: to_html(include_str!("../../../docs/alerts.md")) }.to_string());

#[derive(Template)]
#[template(path = "runbook.html")]
struct Runbook {
    body: String,
}

/// Each heading gets the anchor that GitHub gives it, so the same fragments work in both places.
fn to_html(markdown: &str) -> String {
    let mut events: Vec<_> = Parser::new_ext(markdown, Options::ENABLE_TABLES).collect();
    for at in 1..events.len() {
        if let [Event::Start(Tag::Heading { id, .. }), Event::Text(title)] = &mut events[at - 1..=at] {
            let anchor = title.to_lowercase().replace(' ', "-");
            *id = Some(anchor.replace(|c: char| !c.is_alphanumeric() && c != '-', "").into());
        }
    }
    let mut body = String::new();
    html::push_html(&mut body, events.into_iter());
    body
}
