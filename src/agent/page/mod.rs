//! The page at `/`: the topics worst first, or one of them in full. The templates escape all that they are given.
//!
//! The agent renders everything. The script in `browser` only fetches the same page again and patches the old one.

mod assets;
mod bar;
mod card;
mod chart;
mod findings;
mod list;
mod moment;
mod query;
mod runbook;
mod summary;
mod terms;
#[cfg(test)]
mod tests;
mod tombstones;

use std::collections::BTreeSet;

use askama::Template;

pub(crate) use self::assets::POLICY;
use self::card::Card;
use self::chart::Chart;
use self::findings::FindingView;
use self::list::List;
use self::moment::Moment;
use self::query::Query;
pub(crate) use self::runbook::RUNBOOK;
use self::summary::Tile;
use self::terms::Term;
use super::history::{Figure, History};
use super::{Status, TopicStatus};
use crate::Millis;
use crate::model::NotChecked;
use crate::output::findings::not_checked_lines;
// HTML escaping leaves characters that reorder a line or hide in it.
use crate::text::one_line as shown;

/// The overview has a card for this many of its first rows.
const MOST_CARDS: usize = 10;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
pub(crate) struct Page {
    query: Query,
    /// The topic that was asked for.
    topic: Option<String>,
    now: Millis,
    /// How often the script asks for newer figures.
    update_seconds: u64,
    /// How often a browser without scripts loads the page again, which is more disturbing.
    reload_seconds: u64,
    cluster: String,
    shard: Option<String>,
    verdict: &'static str,
    headline: String,
    /// Of the topic that was asked for, or else of all topics.
    oldest_figures: Option<Moment>,
    last_round: Option<Moment>,
    effort: String,
    outage: Option<String>,
    tiles: Vec<Tile>,
    findings: Vec<FindingView>,
    list: Option<List>,
    cards: Vec<Card>,
    /// Names and links, where the topic that was asked for is not watched.
    suggestions: Vec<(String, String)>,
    not_checked: Vec<String>,
    zones: [Term; 5],
    terms: Vec<Term>,
}

/// What every part of a page is made from.
struct Context<'a> {
    status: &'a Status,
    history: &'a History,
    query: &'a Query,
    now: Millis,
}

impl Page {
    pub fn with_history(status: &Status, history: &History, query: &str, now: Millis) -> Self {
        let query = Query::parse(query);
        let context = Context { status, history, query: &query, now };
        let topic = query.topic.as_deref();
        let is_asked_for = |name: &str| topic.is_none_or(|topic| topic == name);
        let asked_for =
            || status.topics.iter().map(|one| &**one).filter(|one| is_asked_for(&one.report.name));
        let (list, listed) = match topic {
            Some(_) => (None, asked_for().collect()),
            None => {
                let (list, listed) = List::new(&context);
                (Some(list), listed)
            }
        };
        let most_cards = status.config.listing.top.unwrap_or(MOST_CARDS).max(1);
        let all_findings = listed.iter().flat_map(|one| &one.report.findings).chain(&status.findings);
        let is_relevant = |entry: &&NotChecked| entry.topic.as_deref().is_none_or(is_asked_for);
        let not_checked = not_checked_lines(status.not_checked.iter().filter(is_relevant));
        let oldest = asked_for().flat_map(|one| one.partitions.values()).filter_map(|one| one.as_of).min();
        let missing = topic.filter(|_| listed.is_empty());
        let (verdict, headline) = summary::headline(status);
        let interval = status.config.interval.as_secs();
        Self {
            topic: topic.map(shown),
            now,
            update_seconds: interval.clamp(2, 10),
            reload_seconds: interval.clamp(5, 60),
            cluster: summary::cluster(status),
            shard: (status.config.shard.count > 1).then(|| status.config.shard.to_string()),
            verdict: verdict.into_str(),
            headline,
            oldest_figures: oldest.map(|at| Moment::new(at, now)),
            last_round: status.effort.last_round_at.map(|at| Moment::new(at, now)),
            effort: summary::effort(status),
            outage: status.outage.as_deref().map(shown),
            tiles: summary::tiles(status),
            findings: findings::views(&status.findings, true),
            list,
            cards: listed.iter().take(most_cards).map(|one| Card::new(one, &context)).collect(),
            suggestions: missing.map(|name| list::suggestions(name, &context)).unwrap_or_default(),
            not_checked: not_checked.iter().map(|line| shown(line)).collect(),
            zones: terms::ZONES.map(Term::Zone),
            terms: Term::all_with(all_findings.map(|finding| finding.code).collect::<BTreeSet<_>>()),
            query,
        }
    }

    /// A page without trends.
    #[cfg(test)]
    pub fn new(status: &Status, query: &str, now: Millis) -> Self {
        Self::with_history(status, &History::default(), query, now)
    }

    pub fn is_found(&self) -> bool {
        self.topic.is_none() || !self.cards.is_empty()
    }
}

impl Context<'_> {
    fn chart(&self, topic: &TopicStatus, figure: Figure) -> Option<Chart> {
        Chart::new(self.status, self.history.of(&topic.report.name), figure, self.now)
    }
}
