//! Why a probe could not run.

use crate::{Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum ProbeError {
    #[error("probe writes to a cluster, so it takes --bootstrap-server and not --data-dir")]
    Directory,
    #[error("cannot listen for Ctrl-C: {0}")]
    Signals(std::io::Error),
    #[error("interrupted")]
    Interrupted,
    #[error(
        "the cluster refused to {action} the scratch topic {topic}\nGrant this login the ACL {acl} on it. A probe \
         needs Create, Write, Read, DescribeConfigs and Delete on topics that start with its --topic-prefix."
    )]
    Denied { action: &'static str, acl: &'static str, topic: String },
    #[error(
        "the cluster refused the scratch topic's settings ({code}): {settings}\nChange one with -c KEY=VALUE, or \
         leave it to the cluster with -c KEY="
    )]
    Settings { code: String, settings: String },
    #[error(
        "cannot {action} the scratch topic {topic}: {cause}\nCheck that the cluster is healthy, and try again."
    )]
    Client { action: &'static str, topic: String, cause: String },
    #[error(
        "the cluster gave the scratch topic {0}, so no roll can be forced in time\nAsk for a smaller segment.ms \
         or segment.bytes with -c, or raise --wait."
    )]
    CannotRoll(String),
    #[error("{0}\nThe topic is still there: delete it by hand.")]
    LeftBehind(Box<ProbeError>),
    #[error("{first}\nAlso, {deleting}")]
    Both { first: Error, deleting: Box<ProbeError> },
}

impl From<ProbeError> for Error {
    fn from(error: ProbeError) -> Self {
        let kind = match &error {
            ProbeError::Directory => ErrorKind::Input,
            ProbeError::Denied { .. } => ErrorKind::Denied,
            ProbeError::Client { .. } | ProbeError::LeftBehind(_) => ErrorKind::Connection,
            ProbeError::Both { first, .. } => first.kind(),
            ProbeError::Signals(_)
            | ProbeError::Interrupted
            | ProbeError::Settings { .. }
            | ProbeError::CannotRoll(_) => ErrorKind::Refused,
        };
        Self::new(kind, error)
    }
}
