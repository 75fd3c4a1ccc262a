//! The report of `check`.

mod bytes;
mod cluster;
pub(crate) mod json;
pub(crate) mod strips;
pub(crate) mod terminal;

use std::cmp::Reverse;

use serde::Serialize;

use super::Report;
use crate::diagnose::{Diagnosis, TopicReport};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Order {
    /// Most reclaimable bytes first
    Waste,
    /// Largest first
    Size,
    Name,
}

impl Order {
    pub fn key(self, topic: &TopicReport) -> impl Ord + use<> {
        let (space, counts) = (topic.space().unwrap_or_default(), topic.counts);
        // A reader that sees no bytes still has the counts.
        let figures = match self {
            Self::Waste => (space.reclaimable, counts.superseded, space.total()),
            Self::Size => (space.total(), counts.records, 0),
            Self::Name => (0, 0, 0),
        };
        (Reverse(figures), topic.name.clone())
    }
}

/// Which of many topics are listed, and in what order.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Listing {
    /// How to order the topics [default: problems, then waste]
    #[arg(long, value_enum, value_name = "BY")]
    pub sort: Option<Order>,
    /// How many topics to list [default: 10]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

pub(crate) struct CheckReport {
    pub check: Diagnosis,
    /// Fold nothing.
    pub verbose: bool,
    pub listing: Listing,
}

impl CheckReport {
    pub fn new(mut check: Diagnosis, verbose: bool, listing: Listing) -> Self {
        listing.sort.inspect(|order| check.topics.sort_by_cached_key(|topic| order.key(topic)));
        Self { check, verbose, listing }
    }
}

impl Report for CheckReport {
    const COMMAND: &'static str = "check";

    fn terminal(&self) -> String {
        terminal::render(&self.check, self.verbose, self.listing)
    }

    fn json(&self) -> impl Serialize {
        json::diagnosis(&self.check)
    }

    fn diagnosis(&self) -> Option<&Diagnosis> {
        Some(&self.check)
    }
}
