//! Changes a topic's settings, and asks beforehand what this login may do.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{ApiKey, IncrementalAlterConfigsRequest, MetadataRequest};

use super::Session;
use super::admin::TOPIC_RESOURCE;
use super::errors::omitted;
use crate::ErrorKind;
use crate::kafka::client::{self, Target, field};
use crate::source::{SourceError, SourceResult};

const SET: i8 = 0;
const DELETE: i8 = 1;
/// The bit of the ACL operation Write among a topic's authorized operations.
const MAY_WRITE: i32 = 1 << 4;
/// Older versions of Metadata do not give those operations.
const WITH_OPERATIONS: i16 = 8;

#[derive(Debug, thiserror::Error)]
#[error("the cluster refuses to change the settings of {topic}: {reason}")]
struct Refused {
    topic: String,
    reason: String,
}

impl Session {
    pub(super) async fn alter_topic(
        &self,
        topic: &str,
        settings: &[(String, Option<String>)],
        dry_run: bool,
    ) -> SourceResult<()> {
        let change = |(name, value): &(String, Option<String>)| {
            AlterableConfig::default()
                .with_name(field(name))
                .with_config_operation(if value.is_some() { SET } else { DELETE })
                .with_value(value.as_deref().map(field))
        };
        let resource = AlterConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(field(topic))
            .with_configs(settings.iter().map(change).collect());
        let request = IncrementalAlterConfigsRequest::default()
            .with_resources(vec![resource])
            .with_validate_only(dry_run);
        let answer = self.client.call(Target::Any, &request).await?;
        let result = answer.responses.first().ok_or_else(|| omitted(ApiKey::IncrementalAlterConfigs))?;
        match ResponseError::try_from_code(result.error_code) {
            None => Ok(()),
            Some(TopicAuthorizationFailed) => Err(SourceError::Denied {
                what: format!("to change the settings of {topic}"),
                acl: format!("AlterConfigs on topic {topic}"),
            }),
            Some(UnknownTopicOrPartition) => Err(SourceError::UnknownTopic(topic.to_owned())),
            Some(error) => {
                let reason =
                    result.error_message.as_ref().map_or_else(|| error.to_string(), ToString::to_string);
                Err(SourceError::failed(ErrorKind::Refused, Refused { topic: topic.to_owned(), reason }))
            }
        }
    }

    pub(super) async fn check_may_write(
        &self,
        topic: &str,
        transactional_id: Option<&str>,
    ) -> SourceResult<()> {
        if self.versions.newest(ApiKey::Metadata) >= Some(WITH_OPERATIONS) {
            let request = MetadataRequest::default()
                .with_topics(Some(vec![MetadataRequestTopic::default().with_name(Some(field(topic)))]))
                .with_allow_auto_topic_creation(false)
                .with_include_topic_authorized_operations(true);
            let answer = self.client.metadata(&request).await?;
            // A broker that does not say gives a negative number, or none at all.
            let operations = answer.topics.first().map_or(0, |topic| topic.topic_authorized_operations);
            if operations > 0 && operations & MAY_WRITE == 0 {
                return Err(SourceError::denied_on_topic("Write", topic));
            }
        }
        match transactional_id {
            Some(id) => Ok(client::try_id(&self.client, id).await?),
            None => Ok(()),
        }
    }
}
