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
    AbortTransaction {
        partition: i32,
        start_offset: Offset,
    },
    DescribeProducers {
        partition: i32,
    },
    FindHangingTransactions {
        partition: i32,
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

impl Fix {
    pub fn advice(why: impl Into<String>) -> Self {
        Self { why: why.into(), action: None, destroys: None }
    }

    pub fn new(why: impl Into<String>, action: Action) -> Self {
        Self { action: Some(action), ..Self::advice(why) }
    }

    pub fn destroying(self, what: impl Into<String>) -> Self {
        Self { destroys: Some(what.into()), ..self }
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
