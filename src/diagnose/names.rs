//! What a topic's name says of its use.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

/// Connect's topics are named by its operator. These are the forms that its docs, images and MirrorMaker use.
static CONNECT: LazyLock<Regex> = LazyLock::new(|| {
    let connect = r"(^|[-_.])connect([-_.]cluster)?[-_.](configs?|offsets?|status(es)?)$";
    Regex::new(&format!(r"{connect}|^mm2-(configs|offsets|status)\..+\.internal$")).expect("a fixed pattern")
});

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
