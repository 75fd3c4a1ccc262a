//! Why a source could not answer, in the terms that a scan acts on.

use std::sync::Arc;

use crate::{Error, ErrorKind, Offset};

pub(crate) type SourceResult<T> = Result<T, SourceError>;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum SourceError {
    #[error("topic {0} does not exist")]
    UnknownTopic(String),
    #[error("the cluster refused {what}; grant this login the ACL {acl}")]
    Denied { what: String, acl: String },
    #[error("this source does not offer {0}")]
    Unsupported(String),
    /// The leader, its epoch or the topic id is no longer the pinned one. Describe the topic and start again.
    #[error("the partition moved, lost its leader or was recreated; try again once the cluster has settled")]
    Moved,
    #[error("the log was truncated or trimmed while it was read; try again")]
    OutOfRange,
    #[error(
        "the broker returns nothing at offset {0}, below its high watermark, and nothing proves that the log is \
         empty there; with tiered storage, raise remote.log.manager.fetch.max.bytes.per.second or \
         remote.fetch.max.wait.ms, and otherwise look at the broker's log"
    )]
    Unanswered(Offset),
    /// Later offsets may still be readable.
    #[error("the broker cannot read its log at this offset; look for a corrupt segment in its log")]
    Damaged,
    /// Anything that retries did not cure. The message names the cause and the next step.
    #[error("{cause}")]
    Failed { kind: ErrorKind, cause: Arc<dyn std::error::Error + Send + Sync> },
}

impl SourceError {
    pub fn unsupported(what: &str) -> Self {
        Self::Unsupported(what.to_owned())
    }

    pub fn denied_on_topic(operation: &str, topic: &str) -> Self {
        let what = match operation {
            "DescribeConfigs" => format!("to show the settings of {topic}"),
            _ => format!("access to {topic}"),
        };
        Self::Denied { what, acl: format!("{operation} on topic {topic}") }
    }

    pub fn denied_on_cluster(operation: &str, what: &str) -> Self {
        Self::Denied { what: format!("to show {what}"), acl: format!("{operation} on the cluster") }
    }

    pub fn failed(kind: ErrorKind, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed { kind, cause: Arc::new(cause) }
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        let kind = match &error {
            SourceError::UnknownTopic(_) => ErrorKind::NotFound,
            SourceError::Denied { .. } => ErrorKind::Denied,
            SourceError::Unsupported(_) => ErrorKind::Refused,
            SourceError::Moved
            | SourceError::OutOfRange
            | SourceError::Unanswered(_)
            | SourceError::Damaged => ErrorKind::Connection,
            SourceError::Failed { kind, .. } => *kind,
        };
        Self::new(kind, error)
    }
}
