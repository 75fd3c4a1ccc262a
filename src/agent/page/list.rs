//! The table of topics: filtered, sorted and cut into pages here, so that a browser never holds more than one page.

use std::cmp::Reverse;

use strum::VariantArray;

use super::chart::Chart;
use super::moment::Age;
use super::query::{Query, Sort};
use super::terms::Term;
use super::{Context, shown};
use crate::agent::TopicStatus;
use crate::agent::history::Figure;
use crate::diagnose::{TopicReport, Verdict};
use crate::output::check::Order;
use crate::text;

const ROWS_A_PAGE: usize = 50;
const MOST_SUGGESTIONS: usize = 5;
/// The Jaro-Winkler similarity from which a name may be the one that was meant.
const SIMILAR: f64 = 0.8;

pub(super) struct List {
    pub rows: Vec<Row>,
    pub extent: String,
    pub previous: Option<String>,
    pub next: Option<String>,
    pub verdicts: Vec<Choice>,
    pub sorts: Vec<Choice>,
    pub headings: Vec<Heading>,
}

pub(super) struct Row {
    pub name: String,
    pub link: String,
    pub verdict: &'static str,
    pub codes: Vec<Term>,
    pub size: String,
    pub reclaimable: String,
    pub trend: Option<Chart>,
    pub superseded: String,
    pub tombstones: String,
    pub age: Age,
}

/// An option of a `select`.
pub(super) struct Choice {
    pub value: &'static str,
    pub label: String,
    pub is_chosen: bool,
}

pub(super) struct Heading {
    pub label: &'static str,
    pub is_figure: bool,
    /// To the table sorted by this column.
    pub link: Option<String>,
    /// The value of `aria-sort`, for the column that the table is sorted by.
    pub direction: Option<&'static str>,
}

impl List {
    /// Also returns the topics of its rows.
    pub fn new<'a>(context: &Context<'a>) -> (Self, Vec<&'a TopicStatus>) {
        let Context { status, query, .. } = context;
        let filter = query.filter.to_lowercase();
        let mut topics: Vec<_> = status.topics.iter().map(|topic| &**topic).collect();
        topics.retain(|topic| filter.split_whitespace().all(|word| mentions(&topic.report, word)));
        let verdicts = verdict_choices(&topics, query);
        topics.retain(|topic| query.verdict.is_none_or(|verdict| verdict == topic.report.verdict()));
        let sort = query.sort.unwrap_or(match status.config.listing.sort {
            None => Sort::Problems,
            Some(Order::Waste) => Sort::Waste,
            Some(Order::Size) => Sort::Size,
            Some(Order::Name) => Sort::Name,
        });
        arrange(&mut topics, sort, context);

        let matches = topics.len();
        let last_page = matches.saturating_sub(1) / ROWS_A_PAGE;
        let page = query.page.min(last_page);
        let link_to = |page| Query { page, ..(*query).clone() }.link();
        let topics: Vec<_> = topics.into_iter().skip(page * ROWS_A_PAGE).take(ROWS_A_PAGE).collect();
        let choice = |other: &Sort| Choice {
            value: other.into_str(),
            label: format!("By {}", other.into_str()),
            is_chosen: *other == sort,
        };
        let list = Self {
            rows: topics.iter().map(|topic| row(topic, context)).collect(),
            extent: extent(page * ROWS_A_PAGE, topics.len(), matches, status.topics.len()),
            previous: page.checked_sub(1).map(link_to),
            next: (page < last_page).then(|| link_to(page + 1)),
            verdicts,
            sorts: Sort::VARIANTS.iter().map(choice).collect(),
            headings: headings(query, sort),
        };
        (list, topics)
    }
}

/// The names, with their links, that someone who asked for `typed` may have meant. The likeliest is first.
pub(super) fn suggestions(typed: &str, context: &Context<'_>) -> Vec<(String, String)> {
    // No topic's name is longer, and the comparison takes time in proportion to both lengths.
    let typed: String = typed.to_lowercase().chars().take(249).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&typed, &name).max(if name.contains(&typed) { SIMILAR } else { 0.0 })
    };
    let names = context.status.topics.iter().map(|topic| &topic.report.name);
    let mut alike: Vec<_> = names.map(|name| (likeness(name), name)).filter(|one| one.0 >= SIMILAR).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let linked = |(_, name): (f64, &String)| (shown(name), context.query.link_to_topic(name));
    alike.into_iter().take(MOST_SUGGESTIONS).map(linked).collect()
}

fn mentions(report: &TopicReport, word: &str) -> bool {
    report.name.to_lowercase().contains(word)
        || report.findings.iter().any(|finding| finding.code.into_str().contains(word))
}

fn verdict_choices(topics: &[&TopicStatus], query: &Query) -> Vec<Choice> {
    let choice = |verdict: &Verdict| {
        let count = topics.iter().filter(|topic| topic.report.verdict() == *verdict).count();
        Choice {
            value: verdict.into_str(),
            label: format!("{} ({})", verdict.into_str(), text::number(count as u64)),
            is_chosen: query.verdict == Some(*verdict),
        }
    };
    Verdict::VARIANTS.iter().rev().map(choice).collect()
}

fn arrange(topics: &mut [&TopicStatus], sort: Sort, context: &Context<'_>) {
    let order = match sort {
        Sort::Name => Order::Name,
        Sort::Size => Order::Size,
        _ => Order::Waste,
    };
    topics.sort_by_cached_key(|topic| {
        let report = &topic.report;
        let severity = || report.findings.iter().map(|finding| finding.severity).max();
        let urgency = (sort == Sort::Problems).then(|| (report.verdict(), severity()));
        let figure = match sort {
            Sort::Growth => {
                context.history.of(&report.name).change(Figure::ReclaimableBytes).unwrap_or(0.0) as i64
            }
            Sort::Superseded => report.counts.superseded as i64,
            Sort::Tombstones => report.counts.tombstones as i64,
            _ => 0,
        };
        (Reverse((urgency, figure)), order.key(report))
    });
}

fn extent(skipped: usize, listed: usize, matches: usize, all: usize) -> String {
    let [first, last, matching] = [skipped + 1, skipped + listed, matches].map(|n| text::number(n as u64));
    let topics = text::count(all as u64, "topic");
    let whole = if matches == all { topics } else { format!("{matching} matching, of {topics}") };
    if listed == matches { whole } else { format!("{first} to {last} of {whole}") }
}

fn headings(query: &Query, sorted_by: Sort) -> Vec<Heading> {
    let heading = |label, is_figure, sort: Option<Sort>| Heading {
        label,
        is_figure,
        link: sort.map(|_| Query { sort, page: 0, ..query.clone() }.link()),
        direction: (sort == Some(sorted_by)).then_some(if sorted_by == Sort::Name {
            "ascending"
        } else {
            "descending"
        }),
    };
    vec![
        heading("Verdict", false, Some(Sort::Problems)),
        heading("Topic", false, Some(Sort::Name)),
        heading("Findings", false, None),
        heading("Size", true, Some(Sort::Size)),
        heading("Reclaimable", true, Some(Sort::Waste)),
        heading("Its trend", false, Some(Sort::Growth)),
        heading("Superseded", true, Some(Sort::Superseded)),
        heading("Tombstones", true, Some(Sort::Tombstones)),
        heading("As of", true, None),
    ]
}

fn row(topic: &TopicStatus, context: &Context<'_>) -> Row {
    let report = &topic.report;
    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code.into_str()));
    let mut codes = Vec::new();
    for finding in findings {
        if !codes.contains(&finding.code) {
            codes.push(finding.code);
        }
    }
    let known =
        |figure: Option<String>| figure.filter(|_| topic.has_all_figures()).unwrap_or_else(|| "?".into());
    let space = report.space();
    Row {
        name: shown(&report.name),
        link: context.query.link_to_topic(&report.name),
        verdict: report.verdict().into_str(),
        codes: codes.into_iter().map(Term::Code).collect(),
        size: known(space.map(|space| text::size(space.total()))),
        reclaimable: known(space.map(|space| text::size(space.reclaimable))),
        trend: context.chart(topic, Figure::ReclaimableBytes),
        superseded: known(Some(text::number(report.counts.superseded))),
        tombstones: known(Some(text::number(report.counts.tombstones))),
        age: Age::new(topic.freshness(), context.now),
    }
}
