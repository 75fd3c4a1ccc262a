//! librdkafka's errors, in the terms that a scan acts on.

use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{self, *};

use crate::source::SourceError;
use crate::{ErrorKind, Offset};

#[derive(Debug, thiserror::Error)]
pub(super) enum ReaderError {
    #[error(
        "the librdkafka reader cannot read a follower\nUse --replicas leader, or a login that --reader wire has."
    )]
    Follower,
    #[error(
        "a transaction that is open at offset {0} hides the rest from the librdkafka reader\n\
         End the transaction, wait longer with --timeout, or use a login that --reader wire has."
    )]
    OpenTransaction(Offset),
    #[error("the login failed: {0}\nCheck the sasl.* and ssl.* settings.")]
    Login(String),
    #[error(
        "librdkafka reports: {0}\nCheck the brokers and their advertised addresses, or allow more time with --timeout."
    )]
    Other(String),
}

/// `complaint` is the last reason that a connection failed for, which explains a timeout.
pub(super) fn translate(
    error: &KafkaError,
    topic: Option<&str>,
    complaint: Option<(RDKafkaErrorCode, String)>,
) -> SourceError {
    match (error.rdkafka_error_code(), topic, complaint) {
        (Some(TopicAuthorizationFailed), Some(topic), _) => SourceError::denied_on_topic("Read", topic),
        (Some(UnknownTopicOrPartition | UnknownTopic | InvalidTopic), Some(topic), _) => {
            SourceError::UnknownTopic(topic.to_owned())
        }
        (Some(UnknownPartition | NotLeaderForPartition | LeaderNotAvailable | UnknownTopicId), ..) => {
            SourceError::Moved
        }
        (Some(FencedLeaderEpoch | UnknownLeaderEpoch | OffsetNotAvailable), ..) => SourceError::Moved,
        (Some(OffsetOutOfRange | AutoOffsetReset | LogTruncation), ..) => SourceError::OutOfRange,
        (Some(BadMessage | BadCompression | InvalidMessage | NotImplemented), ..) => SourceError::Damaged,
        (_, _, Some((Authentication | SSL, reason))) => {
            SourceError::failed(ErrorKind::Denied, ReaderError::Login(reason))
        }
        (_, _, complaint) => {
            let reason = complaint.map_or_else(|| error.to_string(), |(_, reason)| reason);
            SourceError::failed(ErrorKind::Connection, ReaderError::Other(reason))
        }
    }
}

/// To a read in progress, a topic that has gone is one more move.
pub(super) fn moved_if_unknown(error: SourceError) -> SourceError {
    if matches!(error, SourceError::UnknownTopic(_)) { SourceError::Moved } else { error }
}
