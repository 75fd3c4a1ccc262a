//! Turns the client's errors and the broker's codes into the terms that a scan acts on.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::ApiKey;

use crate::kafka::client::ClientError;
use crate::model::Replica;
use crate::source::{SourceError, SourceResult};

impl From<ClientError> for SourceError {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Denied { what, acl } => Self::Denied { what, acl },
            ClientError::Unsupported(api) => Self::Unsupported(format!("the {api:?} request")),
            error => Self::failed(error.kind(), error),
        }
    }
}

/// A leader that has left the cluster has a successor to be looked up. A follower has none.
pub(super) fn unanswered(error: ClientError, replica: &Replica) -> SourceError {
    match error {
        ClientError::BrokerGone(_) if replica.is_leader => SourceError::Moved,
        error => error.into(),
    }
}

/// Judges the code that came with one partition's answer.
pub(super) fn check_partition(api: ApiKey, code: i16, replica: &Replica) -> SourceResult<()> {
    let Some(error) = ResponseError::try_from_code(code) else { return Ok(()) };
    Err(match error {
        TopicAuthorizationFailed => SourceError::denied_on_topic("Read", &replica.topic),
        OffsetOutOfRange => SourceError::OutOfRange,
        CorruptMessage => SourceError::Damaged,
        // A broker says the same of a deleted topic and of a partition that it no longer holds.
        UnknownTopicOrPartition | UnknownTopicId | InconsistentTopicId => SourceError::Moved,
        NotLeaderOrFollower | LeaderNotAvailable | ReplicaNotAvailable | OffsetNotAvailable => {
            SourceError::Moved
        }
        FencedLeaderEpoch | UnknownLeaderEpoch => SourceError::Moved,
        _ => rejected(api, code),
    })
}

pub(super) fn rejected(api: ApiKey, code: i16) -> SourceError {
    ClientError::Rejected { api, code }.into()
}

pub(super) fn omitted(api: ApiKey) -> SourceError {
    ClientError::Omitted(api).into()
}
