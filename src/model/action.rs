//! The steps of a fix, as data. `output::shell` writes an action as a command.

use super::{BrokerId, Dialect, Origin};
use crate::{Millis, Offset};

/// One step of a fix.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fix {
    pub why: String,
    /// `None` for advice, which no command carries out.
    pub action: Option<Action>,
    /// What the step removes for good.
    pub destroys: Option<String>,
    /// What a changed setting costs for as long as it stays.
    pub cost: Option<String>,
    /// For a changed setting whose present state is known. It is on the topic of the action.
    pub undo: Option<Operation>,
}

/// An operation on one topic of the cluster that was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Action {
    pub origin: Origin,
    pub dialect: Dialect,
    pub topic: String,
    pub operation: Operation,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Operation {
    SetTopicConfig {
        name: &'static str,
        value: String,
    },
    /// The brokers' default then applies.
    RemoveTopicConfig {
        name: &'static str,
    },
    SetBrokerConfig {
        broker: BrokerId,
        name: &'static str,
        value: String,
    },
    WriteTombstone {
        key: Vec<u8>,
        partition: i32,
    },
    Nudge {
        force: bool,
    },
    /// `cleanpoint compact`
    Compact,
    /// For each partition, the offset that becomes its log start.
    DeleteRecords {
        before: Vec<(i32, Offset)>,
    },
    AbortTransaction {
        partition: i32,
        start_offset: Offset,
    },
    DescribeProducers {
        partition: i32,
    },
    FindHangingTransactions {
        partition: i32,
        /// The tool looks only at transactions that have been silent for this long.
        silent_minutes: i64,
    },
    CheckReplicas {
        partition: i32,
    },
    /// A check that prints the keys which the agent hides.
    CheckKeys,
    CheckDataDir {
        dir: String,
        partition: i32,
    },
    Verify {
        wait: Millis,
    },
}

/// A delete to be written to the partition that holds the key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tombstone {
    pub partition: i32,
    pub key: Vec<u8>,
    /// Those of the key's record that name its schema.
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Fix {
    pub fn advice(why: impl Into<String>) -> Self {
        Self { why: why.into(), action: None, destroys: None, cost: None, undo: None }
    }

    pub fn new(why: impl Into<String>, action: Action) -> Self {
        Self { action: Some(action), ..Self::advice(why) }
    }

    pub fn destroying(self, what: impl Into<String>) -> Self {
        Self { destroys: Some(what.into()), ..self }
    }

    pub fn operation(&self) -> Option<&Operation> {
        self.action.as_ref().map(|action| &action.operation)
    }

    /// Whether its command would show a record's key. All hiding of keys goes by this.
    pub fn holds_key(&self) -> bool {
        self.action
            .as_ref()
            .is_some_and(|action| matches!(action.operation, Operation::WriteTombstone { .. }))
    }
}

/// The bytes that end the key and the record in kcat's input. `None` for a key that no command can write: kcat takes
/// an empty key for a null one, and splits its input wherever a delimiter occurs.
pub(crate) fn kcat_delimiters(key: &[u8]) -> Option<(u8, u8)> {
    let unused = |delimiters: &[u8]| delimiters.iter().copied().find(|delimiter| !key.contains(delimiter));
    unused(b"|#~^").zip(unused(b";!@&")).filter(|_| (1..=512).contains(&key.len()))
}
