//! What the agent is asked to do, however that was given.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;

use super::Shard;
use crate::Millis;
use crate::input::cleaner_log::Zone;
use crate::input::expect::AssertionFiles;
use crate::nudge::NudgeOptions;
use crate::observe::{CheckOptions, Selection};
use crate::output::check::Listing;

pub(crate) const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9746);
/// Without a limit, a busy topic would be read as fast as its broker can serve it, for ever.
pub(crate) const DEFAULT_RATE: u64 = 10 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub listen: SocketAddr,
    pub interval: Duration,
    pub selection: Selection,
    /// Its memory and its rate hold for the agent as a whole.
    pub check: CheckOptions,
    /// `--replicas leader` was given, which holds for topics with an absent list too.
    pub leaders_only: bool,
    pub topics: BTreeMap<String, TopicOptions>,
    /// Options for the topics whose names match a pattern. Each setting comes from the topic's own table, or else from
    /// the first matching pattern that has it.
    pub patterns: Vec<(Regex, TopicOptions)>,
    pub state_dir: Option<PathBuf>,
    pub shard: Shard,
    pub series: Series,
    pub show_keys: bool,
    /// The order of the page's topics, and how many get their details.
    pub listing: Listing,
    pub cleaner_logs: Vec<PathBuf>,
    pub log_zone: Zone,
}

/// How finely metrics are labelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Series {
    Partition,
    Topic,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TopicOptions {
    pub max_stale: Option<Millis>,
    pub expectation: Option<AssertionFiles>,
    pub nudge: Option<NudgeOptions>,
    /// `nudge = false` was written, which overrides a pattern.
    pub forbids_nudge: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: DEFAULT_LISTEN,
            interval: Duration::from_secs(60),
            selection: Selection::default(),
            check: CheckOptions::default(),
            leaders_only: false,
            topics: BTreeMap::new(),
            patterns: Vec::new(),
            state_dir: None,
            shard: Shard::WHOLE,
            series: Series::Partition,
            show_keys: false,
            listing: Listing::default(),
            cleaner_logs: Vec::new(),
            log_zone: Zone::local(),
        }
    }
}

impl Config {
    pub fn check_of(&self, topic: &str) -> CheckOptions {
        let (max_stale, all_replicas) = (self.max_stale(topic), self.reads_all_replicas(topic));
        CheckOptions { max_stale, all_replicas, ..self.check.clone() }
    }

    /// A key is not gone while a follower holds it, so an absent list changes the default, as it does for `verify`.
    pub fn reads_all_replicas(&self, topic: &str) -> bool {
        let has_absent_list = self.expectation(topic).is_some_and(|own| own.absent.is_some());
        self.check.all_replicas || (has_absent_list && !self.leaders_only)
    }

    pub fn expectation(&self, topic: &str) -> Option<&AssertionFiles> {
        self.tables(topic).find_map(|own| own.expectation.as_ref())
    }

    pub fn nudge(&self, topic: &str) -> Option<&NudgeOptions> {
        self.tables(topic).find(|own| own.nudge.is_some() || own.forbids_nudge)?.nudge.as_ref()
    }

    pub fn max_stale(&self, topic: &str) -> Option<Millis> {
        self.tables(topic).find_map(|own| own.max_stale).or(self.check.max_stale)
    }

    fn tables<'a>(&'a self, topic: &str) -> impl Iterator<Item = &'a TopicOptions> {
        let matching = self.patterns.iter().filter(move |(pattern, _)| pattern.is_match(topic));
        self.topics.get(topic).into_iter().chain(matching.map(|(_, own)| own))
    }
}
