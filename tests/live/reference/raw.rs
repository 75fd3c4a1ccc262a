//! Requests sent by hand, so that a test decides every batch, timestamp and marker.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions};

use crate::support::PATIENCE;

pub type Settings = Vec<(&'static str, String)>;

pub struct Raw(TcpStream);

impl Raw {
    pub fn connect(address: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    /// Returns the broker's message if it refuses.
    pub fn create_topic(&mut self, topic: &str, settings: &Settings) -> Result<(), String> {
        let setting = |(name, value): &(&str, String)| {
            CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)))
        };
        let topic = CreatableTopic::default()
            .with_name(text(topic).into())
            .with_num_partitions(1)
            .with_replication_factor(1)
            .with_configs(settings.iter().map(setting).collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(60_000);
        let answer = self.call::<_, CreateTopicsResponse>(ApiKey::CreateTopics, 4, &request).topics.remove(0);
        if answer.error_code == 0 {
            Ok(())
        } else {
            Err(answer.error_message.unwrap_or_default().to_string())
        }
    }

    /// The change takes effect some time after this returns.
    pub fn alter(&mut self, topic: &str, name: &str, value: &str) {
        let setting = AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)));
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(text(topic))
            .with_configs(vec![setting]);
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        let answer: IncrementalAlterConfigsResponse = self.call(ApiKey::IncrementalAlterConfigs, 0, &request);
        assert_eq!(answer.responses[0].error_code, 0, "{answer:?}");
    }

    /// Writes one batch, and returns the error code.
    pub fn produce(&mut self, topic: &str, records: &[Record]) -> i16 {
        let mut batch = BytesMut::new();
        let options = RecordEncodeOptions { version: 2, compression: Compression::None };
        RecordBatchEncoder::encode(&mut batch, records, &options).unwrap();
        let partition = PartitionProduceData::default().with_records(Some(batch.freeze()));
        let topic =
            TopicProduceData::default().with_name(text(topic).into()).with_partition_data(vec![partition]);
        let request = ProduceRequest::default()
            .with_transactional_id(records[0].transactional.then(|| text("conformance").into()))
            .with_acks(-1)
            .with_timeout_ms(60_000)
            .with_topic_data(vec![topic]);
        let answer: ProduceResponse = self.call(ApiKey::Produce, 7, &request);
        answer.responses[0].partition_responses[0].error_code
    }

    /// What a transaction coordinator sends. Unlike EndTxn, it returns once the marker is in the log.
    pub fn write_marker(&mut self, topic: &str, producer: i64, epoch: i16, commit: bool) {
        let topic =
            WritableTxnMarkerTopic::default().with_name(text(topic).into()).with_partition_indexes(vec![0]);
        let marker = WritableTxnMarker::default()
            .with_producer_id(producer.into())
            .with_producer_epoch(epoch)
            .with_transaction_result(commit)
            .with_topics(vec![topic]);
        let request = WriteTxnMarkersRequest::default().with_markers(vec![marker]);
        let answer: WriteTxnMarkersResponse = self.call(ApiKey::WriteTxnMarkers, 1, &request);
        assert_eq!(answer.markers[0].topics[0].partitions[0].error_code, 0, "{answer:?}");
    }

    /// Lets everyone do all but one operation to the topics under a prefix, or else to the cluster.
    pub fn deny(&mut self, prefix: Option<&str>, operation: i8) {
        const PREFIXED_TOPIC: (i8, i8) = (4, 2);
        const LITERAL_CLUSTER: (i8, i8) = (3, 4);
        const ALLOW_ALL: (i8, i8) = (3, 2);
        const DENY: i8 = 2;
        let (pattern, resource) = if prefix.is_some() { PREFIXED_TOPIC } else { LITERAL_CLUSTER };
        let acl = |(permission, operation)| {
            AclCreation::default()
                .with_resource_type(resource)
                .with_resource_name(text(prefix.unwrap_or("kafka-cluster")))
                .with_resource_pattern_type(pattern)
                .with_principal(text("User:*"))
                .with_host(text("*"))
                .with_operation(operation)
                .with_permission_type(permission)
        };
        let request =
            CreateAclsRequest::default().with_creations([ALLOW_ALL, (DENY, operation)].map(acl).into());
        let answer: CreateAclsResponse = self.call(ApiKey::CreateAcls, 1, &request);
        assert!(answer.results.iter().all(|result| result.error_code == 0), "{answer:?}");
    }

    fn call<R, A>(&mut self, api: ApiKey, version: i16, request: &R) -> A
    where
        R: Encodable + HeaderVersion,
        A: Decodable + HeaderVersion,
    {
        let header =
            RequestHeader::default().with_request_api_key(api as i16).with_request_api_version(version);
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(version)).unwrap();
        request.encode(&mut frame, version).unwrap();
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        self.0.write_all(&frame).unwrap();

        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut answer).unwrap();
        let mut answer = Bytes::from(answer);
        ResponseHeader::decode(&mut answer, A::header_version(version)).unwrap();
        A::decode(&mut answer, version).unwrap()
    }
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}
