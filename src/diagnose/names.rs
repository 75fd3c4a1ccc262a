//! Which program a topic belongs to, as far as its name and its first record tell.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, TopicFacts};

/// Connect's topics are named by its operator. These are the forms that its docs, images and MirrorMaker use.
static CONNECT: LazyLock<Regex> = LazyLock::new(|| {
    let connect = r"(^|[-_.])connect([-_.]cluster)?[-_.](configs?|offsets?|status(es)?)$";
    Regex::new(&format!(r"{connect}|^mm2-(configs|offsets|status)\..+\.internal$")).expect("a fixed pattern")
});

static MIRROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^mm2-.+\.internal$|\.checkpoints\.internal$").expect("a fixed pattern"));
/// The topics of Kafka Streams that are no changelog.
static STREAMS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)-repartition$|-subscription-(registration|response)(-\d+)?-topic$")
        .expect("a fixed pattern")
});

/// The program whose topic it is. Advice goes through it, and nobody else should write there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub(crate) enum Owner {
    Streams,
    Connect,
    Debezium,
    Mirror,
    Registry,
    Kafka,
}

impl Owner {
    pub fn of(topic: &TopicFacts) -> Option<Self> {
        let is_change_stream = || {
            topic.replicas.iter().filter_map(|facts| facts.first_record).any(|first| first.is_debezium_event)
        };
        Some(match (topic.name(), Role::of(topic.name())) {
            (name, _) if topic.subject.is_mirrored || MIRROR.is_match(name) => Self::Mirror,
            ("__share_group_state", _) | (_, Some(Role::KafkaInternal)) => Self::Kafka,
            ("kafkasql-journal", _) | (_, Some(Role::Schemas)) => Self::Registry,
            (_, Some(Role::Connect)) => Self::Connect,
            (name, role) if role == Some(Role::StreamsChangelog) || STREAMS.is_match(name) => Self::Streams,
            _ => is_change_stream().then_some(Self::Debezium)?,
        })
    }

    /// Completes "It belongs to".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Streams => "a Kafka Streams application",
            Self::Connect => "Kafka Connect",
            Self::Debezium => "a Debezium connector",
            Self::Mirror => "MirrorMaker 2",
            Self::Registry => "a schema registry",
            Self::Kafka => "Kafka itself",
        }
    }

    /// Where a key has to be deleted, in place of a tombstone written to the topic.
    pub fn where_to_delete(self) -> &'static str {
        match self {
            Self::Streams => {
                "Delete the key in the input topic of the Kafka Streams application. A tombstone written here would \
                 leave it in the application's local store."
            }
            Self::Debezium => {
                "Delete the row in the table, and Debezium writes the tombstone. A row that stays in the table comes \
                 back with its next change or snapshot."
            }
            Self::Mirror => {
                "Delete the key in the source cluster's topic, and MirrorMaker 2 copies the tombstone."
            }
            Self::Connect => "Delete the connector or its offsets through Kafka Connect's REST API.",
            Self::Registry => "Delete the subject through the schema registry's own API.",
            Self::Kafka => {
                "Delete the group or its offsets with kafka-consumer-groups.sh. Only Kafka writes here."
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    KafkaInternal,
    Schemas,
    Connect,
    StreamsChangelog,
}

impl Role {
    /// `None` where the name does not say that the topic should be compacted.
    pub fn of(topic: &str) -> Option<Self> {
        match topic {
            OFFSETS_TOPIC | TRANSACTIONS_TOPIC => Some(Self::KafkaInternal),
            "_schemas" => Some(Self::Schemas),
            _ if topic.ends_with("-changelog") => Some(Self::StreamsChangelog),
            _ => CONNECT.is_match(topic).then_some(Self::Connect),
        }
    }
}
