//! What a rule is handed: the facts, their settings parsed, and the cleaner's view of each replica.

use super::causes::FailsAPass;
use super::cleaner::{Log, LogView};
use super::{Ignore, Owner, Rate, Role};
use crate::Millis;
use crate::diagnose::Keys;
use crate::diagnose::logs::joined;

use crate::model::cleaner_log::BrokerLogs;
use crate::model::{
    BrokerConfig, Cluster, Code, Dialect, Finding, Fix, KeyAt, KeySample, Origin, ReplicaFacts, Severity,
    TopicConfig, TopicFacts, Visibility,
};

/// Three of Kafka's default pauses between rounds of the cleaner.
const LONGEST_WATCH: Millis = 45_000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Context<'a> {
    pub cluster: &'a Cluster,
    pub now: Millis,
    /// How long an eligible partition may wait for the cleaner.
    pub grace: Millis,
    /// How long a replaced or deleted value may stay.
    pub max_stale: Option<Millis>,
    pub broker_logs: Option<&'a BrokerLogs>,
    /// The logs are read as they grow, so what they say is news. A file that is handed in may be of any age.
    pub follows_logs: bool,
    pub keys: Keys,
    pub ignored: &'a [Ignore],
}

pub(crate) struct TopicCase<'a> {
    pub context: &'a Context<'a>,
    pub facts: &'a TopicFacts,
    pub dialect: Dialect,
    pub config: TopicConfig,
    /// Whether the policy is stated, or else a pass has left its trace in the log.
    pub shows_policy: bool,
    pub role: Option<Role>,
    pub owner: Option<Owner>,
    /// Whether some partition is being written to steadily.
    pub is_busy: bool,
}

pub(crate) struct ReplicaCase<'a> {
    pub topic: &'a TopicCase<'a>,
    pub facts: &'a ReplicaFacts,
    pub broker: BrokerConfig,
    pub view: LogView,
    pub(super) fails_a_pass: FailsAPass,
    /// Whether it speaks for its partition.
    pub is_primary: bool,
}

impl Context<'_> {
    /// How long a suspicion must be watched before it is reported.
    pub fn watch(&self) -> Millis {
        self.grace.min(LONGEST_WATCH)
    }

    /// As of the read, or of the time at which the agent last saw that nothing had been written since.
    fn rate(&self, facts: &ReplicaFacts) -> Option<Rate> {
        Rate::present(facts, facts.confirmed_at.unwrap_or(facts.read_at)).filter(|_| self.is_live())
    }

    /// A directory may be a copy, in which nothing ever moves.
    pub fn is_live(&self) -> bool {
        !matches!(self.cluster.origin, Origin::Directory(_))
    }
}

impl<'a> TopicCase<'a> {
    pub fn new(context: &'a Context<'a>, facts: &'a TopicFacts) -> Self {
        let dialect = Dialect::of(context.cluster, Some(&facts.subject.settings));
        let config = TopicConfig::new(dialect, &facts.subject.settings);
        let gaps_are_traces =
            matches!(dialect, Dialect::Kafka { .. }) && context.cluster.visibility == Visibility::Batches;
        let mut segments = facts.replicas.iter().flat_map(|replica| &replica.segments);
        let shows_policy = config.policy.is_some()
            || (gaps_are_traces && segments.any(|segment| segment.rewritten || segment.gap_before));
        let is_busy = facts.primaries().any(|read| context.rate(read).is_some());
        let (role, owner) = (Role::of(facts.name()), Owner::of(facts));
        Self { context, facts, dialect, config, shows_policy, role, owner, is_busy }
    }

    pub fn replica(&'a self, facts: &'a ReplicaFacts) -> ReplicaCase<'a> {
        let broker = self.facts.brokers.get(&facts.replica.broker);
        let broker = broker.map(|broker| BrokerConfig::new(&broker.settings)).unwrap_or_default();
        let view = self.log(facts, &broker).view();
        let is_primary = self.facts.is_primary(facts);
        let case =
            ReplicaCase { topic: self, facts, broker, view, fails_a_pass: FailsAPass::default(), is_primary };
        ReplicaCase { fails_a_pass: FailsAPass::of(&case), ..case }
    }

    pub fn replicas(&'a self) -> Vec<ReplicaCase<'a>> {
        self.facts.replicas.iter().map(|facts| self.replica(facts)).collect()
    }

    fn log(&'a self, facts: &'a ReplicaFacts, broker: &'a BrokerConfig) -> Log<'a> {
        Log {
            dialect: self.dialect,
            visibility: self.context.cluster.visibility,
            facts,
            topic: &self.config,
            broker,
            cleaned_to: joined::cleaned_to(self, facts),
            now: facts.confirmed_at.unwrap_or(self.context.now),
            grace: self.context.grace,
        }
    }

    pub(super) fn finding(&self, code: Code, severity: Severity, count: u64, message: String) -> Finding {
        Finding::new(code, severity, count, message).at(self.facts.name(), None)
    }

    /// For a cluster whose own distribution may lack kafka-transactions.sh.
    pub fn transactions_tool(&self) -> Option<Fix> {
        let advice = "Take kafka-transactions.sh from Kafka 3.0 or later: older releases lack it.";
        (self.dialect == Dialect::OLD_KAFKA).then(|| Fix::advice(advice))
    }

    /// For a finding that is a fault only on a compacted topic. With an unknown policy it is a note.
    pub(super) fn if_compacted(&self, finding: Finding) -> Finding {
        if self.shows_policy {
            return finding;
        }
        let message = format!("Whether this topic is compacted is not known. If it is: {}", finding.message);
        Finding { severity: Severity::Info, message, fix: vec![self.supply(&["cleanup.policy"])], ..finding }
    }

    /// How to make these settings known.
    pub(super) fn supply(&self, names: &[&str]) -> Fix {
        let flags: Vec<_> = names.iter().map(|name| format!("--assume-config {name}=VALUE")).collect();
        let flags = flags.join(" ");
        Fix::advice(match self.context.is_live() {
            true if self.facts.subject.lacks_all_settings() => {
                format!("Grant DescribeConfigs on the topic, or give {flags}.")
            }
            true => format!("The broker leaves that out of the topic's settings. Give {flags}."),
            false => format!("A data directory does not hold the broker's defaults. Give {flags}."),
        })
    }

    /// A topic that was found only by its name, and is not compacted, may well be meant that way.
    pub fn is_meant_to_compact(&self) -> bool {
        let must = matches!(self.role, Some(Role::KafkaInternal | Role::Schemas));
        let is_named = !self.facts.subject.discovered && !self.expires_by_design();
        must || is_named || self.config.compacts() != Some(false)
    }

    /// Kafka Streams gives retention to its window and join stores, and purges its other topics itself. Only a
    /// changelog whose keys are seen to have no window may have `delete` by mistake.
    pub fn expires_by_design(&self) -> bool {
        let mut first_records = self.facts.replicas.iter().filter_map(|facts| facts.first_record);
        self.owner == Some(Owner::Streams)
            && (self.role != Some(Role::StreamsChangelog) || first_records.all(|first| first.has_window))
    }
}

impl ReplicaCase<'_> {
    pub fn log(&self) -> Log<'_> {
        self.topic.log(self.facts, &self.broker)
    }

    pub fn now(&self) -> Millis {
        self.facts.confirmed_at.unwrap_or(self.topic.context.now)
    }

    /// `None` unless it is being written to steadily.
    pub fn rate(&self) -> Option<Rate> {
        self.topic.context.rate(self.facts)
    }

    /// Whether its witness was seen to stay for this long.
    pub fn stayed_for(&self, span: Millis) -> bool {
        self.facts.watched_for.is_some_and(|watched| watched >= span)
    }

    pub(super) fn finding(&self, code: Code, severity: Severity, count: u64, message: String) -> Finding {
        Finding {
            partition: Some(self.facts.replica.partition),
            broker: (!self.is_primary).then_some(self.facts.replica.broker),
            ..self.topic.finding(code, severity, count, message)
        }
    }

    pub fn sample(&self, at: &KeyAt) -> KeySample {
        KeySample {
            partition: Some(self.facts.replica.partition),
            offset: Some(at.offset),
            ..KeySample::new(&at.key)
        }
    }
}
