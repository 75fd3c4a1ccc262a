//! What a rule is handed: the facts, their settings parsed, and the cleaner's view of each replica.

use super::Role;
use super::causes::FailsAPass;
use super::cleaner::{Log, LogView};
use crate::Millis;
use crate::diagnose::Keys;
use crate::diagnose::logs::joined;
use crate::keys::decode::Layers;
use crate::model::cleaner_log::BrokerLogs;
use crate::model::{
    Action, BrokerConfig, Cluster, Code, Dialect, Finding, Fix, KeyAt, KeySample, Operation, Origin,
    ReplicaFacts, Severity, TopicConfig, TopicFacts, Visibility, kcat_delimiters,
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
}

pub(crate) struct TopicCase<'a> {
    pub context: &'a Context<'a>,
    pub facts: &'a TopicFacts,
    pub dialect: Dialect,
    pub config: TopicConfig,
    /// Whether the policy is stated, or else a pass has left its trace in the log.
    pub shows_policy: bool,
    pub role: Option<Role>,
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
        Self { context, facts, dialect, config, shows_policy, role: Role::of(facts.name()) }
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

    pub fn fix(&self, why: impl Into<String>, operation: Operation) -> Fix {
        let (origin, topic) = (self.context.cluster.origin.clone(), self.facts.name().to_owned());
        Fix::new(why, Action { origin, dialect: self.dialect, topic, operation })
    }

    pub fn set(&self, why: impl Into<String>, name: &'static str, value: impl ToString) -> Fix {
        self.fix(why, Operation::SetTopicConfig { name, value: value.to_string() })
    }

    /// A step that writes a tombstone. For a key that no command can write, it is advice.
    pub fn delete_key(&self, why: &str, key: &[u8], partition: i32) -> Fix {
        let layers = self.facts.shown(Some(partition), key).map(|shown| shown.layers);
        self.delete_key_in(why, key, layers.unwrap_or_default(), partition)
    }

    pub(super) fn delete_key_in(&self, why: &str, key: &[u8], layers: Layers, partition: i32) -> Fix {
        if layers.has_schema_header {
            return Fix::advice(format!(
                "{why} Use the producer's own serializer: consumers need the schema's header on it."
            ));
        }
        let operation = Operation::WriteTombstone { key: key.to_vec(), partition };
        let why_command = format!("{why} The command does it for one key.");
        if kcat_delimiters(key).is_some() { self.fix(why_command, operation) } else { Fix::advice(why) }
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
        must || !self.facts.subject.discovered || self.config.compacts() != Some(false)
    }
}

impl ReplicaCase<'_> {
    pub fn log(&self) -> Log<'_> {
        self.topic.log(self.facts, &self.broker)
    }

    pub fn now(&self) -> Millis {
        self.facts.confirmed_at.unwrap_or(self.topic.context.now)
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
