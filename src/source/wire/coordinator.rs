//! What the transaction coordinators know of a transaction that is open in a partition.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use kafka_protocol::messages::describe_transactions_response::TransactionState;
use kafka_protocol::messages::{
    ApiKey, DescribeTransactionsRequest, ListTransactionsRequest, TransactionalId,
};

use super::Session;
use super::errors::{omitted, rejected};
use crate::Offset;
use crate::kafka::client::Target;
use crate::kafka::internal::TRANSACTIONS_TOPIC;
use crate::model::*;
use crate::source::*;

const AUTHORIZER: &str = "authorizer.class.name";

impl Session {
    pub(super) async fn transaction_status(
        &self,
        leader: &Replica,
        producer_id: i64,
        first_offset: Offset,
    ) -> SourceResult<TransactionStatus> {
        let asked = self.client.broker_ids().into_iter().map(|broker| self.state_at(broker, producer_id));
        let (brokers, states): (BTreeSet<_>, Vec<_>) = try_join_all(asked).await?.into_iter().unzip();
        let states: Vec<_> = states.into_iter().flatten().collect();
        if let Some(state) = states.iter().find(|state| writes_to(state, leader)) {
            return Ok(TransactionStatus::Running {
                started_at: Some(state.transaction_start_time_ms).filter(|time| *time >= 0),
                timeout: state.transaction_timeout_ms.into(),
            });
        }
        // A coordinator forgets a partition only after its marker is written, so the leader is asked last.
        let is_it = |p: &Producer| p.id == producer_id && p.open_since == Some(first_offset);
        if !self.producers(leader).await?.iter().any(is_it) {
            return Ok(TransactionStatus::Ended);
        }
        if states.is_empty() {
            self.check_nothing_is_hidden(&brokers).await?;
        }
        Ok(TransactionStatus::Abandoned)
    }

    async fn state_at(
        &self,
        broker: BrokerId,
        producer_id: i64,
    ) -> SourceResult<(BrokerId, Option<TransactionState>)> {
        let request = ListTransactionsRequest::default().with_producer_id_filters(vec![producer_id.into()]);
        let answer = self.client.call(Target::Broker(broker), &request).await?;
        if answer.error_code != 0 {
            return Err(rejected(ApiKey::ListTransactions, answer.error_code));
        }
        let listed = answer.transaction_states.into_iter().find(|state| state.producer_id.0 == producer_id);
        match listed {
            Some(listed) => {
                Ok((broker, Some(self.describe_transaction(broker, listed.transactional_id).await?)))
            }
            None => Ok((broker, None)),
        }
    }

    async fn describe_transaction(
        &self,
        broker: BrokerId,
        id: TransactionalId,
    ) -> SourceResult<TransactionState> {
        let request = DescribeTransactionsRequest::default().with_transactional_ids(vec![id]);
        let mut answer = self.client.call(Target::Broker(broker), &request).await?;
        let state = answer.transaction_states.pop().ok_or_else(|| omitted(ApiKey::DescribeTransactions))?;
        match state.error_code {
            0 => Ok(state),
            code => Err(rejected(ApiKey::DescribeTransactions, code)),
        }
    }

    /// A producer is also missing from the lists while its coordinator is down, and where the login lacks
    /// Describe on its transactional id. Neither gives an error.
    async fn check_nothing_is_hidden(&self, answered: &BTreeSet<BrokerId>) -> SourceResult<()> {
        for broker in answered {
            let settings = self.broker_settings(*broker, Some(AUTHORIZER)).await?;
            if settings.get(AUTHORIZER).is_none_or(|class| !class.is_empty()) {
                let (what, acl) = ("to list the transaction".into(), "Describe on transactional ids".into());
                return Err(SourceError::Denied { what, acl });
            }
        }
        let has_answered = |partition: &Partition| partition.leader.is_some_and(|id| answered.contains(&id));
        match self.describe(&[TRANSACTIONS_TOPIC.to_owned()]).await.pop() {
            Some(Ok(topic)) if topic.partitions.iter().all(has_answered) => Ok(()),
            // No broker has ever been a coordinator.
            Some(Err(SourceError::UnknownTopic(_))) => Ok(()),
            _ => Err(SourceError::Moved),
        }
    }
}

/// A coordinator lists the partitions of the current transaction that still lack their marker.
fn writes_to(state: &TransactionState, replica: &Replica) -> bool {
    let mut topics = state.topics.iter().filter(|topic| topic.topic.as_str() == &*replica.topic);
    topics.any(|topic| topic.partitions.contains(&replica.partition))
}
