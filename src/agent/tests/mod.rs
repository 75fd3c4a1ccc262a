//! The watchlist on the reference log, with reads run in turn and time on the virtual clock.

mod agreement;
mod cost;
mod faults;
mod histories;
mod losses;
mod settings;
mod state;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::plan::ReadQueue;
use super::watchlist::Watchlist;
use super::{Config, Status, TopicOptions, metrics};
use crate::reference::{self, Broker, NewRecord};
use crate::source::reference::{ReferenceSource, World};

const MINUTE: Duration = Duration::from_secs(60);
/// Each write after a second rolls the segment, and any dirty one is cleaned.
const FAST: [(&str, &str); 3] =
    [("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "600000")];

struct Rig {
    source: Arc<ReferenceSource>,
    list: Watchlist,
}

impl Rig {
    fn new(change: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        config.check.budget.threads = 1;
        change(&mut config);
        Self::on(Arc::new(ReferenceSource::new(reference::Config::new(Broker::Kafka4_3))), config)
    }

    fn on(source: Arc<ReferenceSource>, config: Config) -> Self {
        let mut list = Watchlist::new(config).unwrap();
        list.connect(source.clone());
        Self { source, list }
    }

    fn with_topic(topic: &str, own: TopicOptions) -> Self {
        Self::new(|config| drop(config.topics.insert(topic.to_owned(), own)))
    }

    /// Ends the agent between two steps, as a kill would, and starts another with the same settings.
    fn restart(&mut self) {
        let config = (*std::mem::take(&mut self.list).config).clone();
        *self = Self::on(self.source.clone(), config);
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.source.world()
    }

    fn create(&self, topic: &str, partitions: usize, settings: &[(&str, &str)]) {
        self.world().create_topic(topic, partitions, 1, settings).unwrap();
    }

    /// One batch. The value `-` is a tombstone.
    fn write(&self, topic: &str, partition: i32, records: &[(&str, &str)]) {
        let record = |(key, value): &(&str, &str)| match *value {
            "-" => NewRecord::tombstone(*key),
            value => NewRecord::new(*key, value),
        };
        self.world().write(topic, partition, |log| log.append(records.iter().map(record))).unwrap();
    }

    /// Closes the active segment of a fast topic.
    fn roll(&self, topic: &str, partition: i32) {
        self.world().advance(Duration::from_secs(2));
        let key = format!("tick-{partition}-{}", self.world().now());
        self.write(topic, partition, &[(&key, "tick")]);
    }

    fn round(&mut self) {
        self.list.round();
        while let Some(plan) = ReadQueue::ALL.into_iter().find_map(|queue| self.list.plan(queue)) {
            let done = plan.run(self.list.source().unwrap());
            self.list.take_results(done);
        }
    }

    /// A minute apart, with the cleaner running.
    fn rounds(&mut self, count: usize) {
        for _ in 0..count {
            self.world().run_for(MINUTE);
            self.round();
        }
    }

    fn status(&self) -> Status {
        self.list.status()
    }

    /// The sum of the series that have this name and whose labels hold this text, if there is any.
    fn metric(&self, name: &str, labels: &str) -> Option<f64> {
        let text = metrics::render(&self.status());
        let samples = text.lines().filter_map(|line| line.strip_prefix("cleanpoint_")?.strip_prefix(name));
        let samples = samples.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels));
        samples.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|a, b| a + b)
    }

    fn codes(&self, topic: &str) -> Vec<&'static str> {
        let status = self.status();
        let topic = status.topics.iter().find(|other| other.report.name == topic).unwrap();
        topic.report.findings.iter().map(|finding| finding.code.into_str()).collect()
    }
}
