//! The requests that the client sends, the versions it speaks, and the layout of each answer.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message};

use super::shape::Field::{self, *};
use super::shape::fits;

pub(crate) trait Api: Message + Encodable + HeaderVersion + Send + Sync {
    type Answer: Decodable + HeaderVersion + Send;
    const KEY: ApiKey;
    const SPOKEN: RangeInclusive<i16>;
    const SHAPE: &'static [Field];

    /// How long the broker will ignore the connection, to hold it to a quota.
    fn throttle_ms(answer: &Self::Answer) -> i32;
}

macro_rules! apis {
    ($($key:ident: $request:ty => $answer:ty, $spoken:expr, $($throttle:ident,)? [$($shape:tt)*];)*) => {$(
        impl Api for $request {
            type Answer = $answer;
            const KEY: ApiKey = ApiKey::$key;
            const SPOKEN: RangeInclusive<i16> = $spoken;
            const SHAPE: &'static [Field] = &[$($shape)*];

            fn throttle_ms(_answer: &$answer) -> i32 {
                0 $(+ _answer.$throttle)?
            }
        }
    )*};
}

apis! {
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse, 0..=0, [Fixed(2), List(&[Fixed(6)])];
    SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse, 1..=1, [Fixed(2), List(&[Text])];
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse, 0..=1, [];
    // Before version 4, asking about a topic may create it.
    Metadata: MetadataRequest => MetadataResponse, 4..=12, throttle_time_ms, [
        Fixed(4), List(&[Fixed(4), Text, Fixed(4), Text]), Text, Fixed(4),
        List(&[
            Fixed(2), Text, Since(10, &Fixed(16)), Fixed(1),
            List(&[Fixed(10), Since(7, &Fixed(4)), Numbers, Numbers, Since(5, &Numbers)]),
            Since(8, &Fixed(4)),
        ]),
    ];
    Fetch: FetchRequest => FetchResponse, 4..=13, throttle_time_ms, [
        Fixed(4), Since(7, &Fixed(6)),
        List(&[
            Until(12, &Text), Since(13, &Fixed(16)),
            TaggedList(
                &[Fixed(22), Since(5, &Fixed(8)), List(&[Fixed(16)]), Since(11, &Fixed(4)), Blob],
                &[12, 8, 12],
            ),
        ]),
    ];
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse, 2..=8, throttle_time_ms, [
        Fixed(4), List(&[Text, List(&[Fixed(22), Since(4, &Fixed(4))])]),
    ];
    DescribeConfigs: DescribeConfigsRequest => DescribeConfigsResponse, 1..=2, throttle_time_ms, [
        Fixed(4),
        List(&[Fixed(2), Text, Fixed(1), Text, List(&[Text, Text, Fixed(3), List(&[Text, Text, Fixed(1)])])]),
    ];
    IncrementalAlterConfigs: IncrementalAlterConfigsRequest => IncrementalAlterConfigsResponse, 0..=0, throttle_time_ms, [
        Fixed(4), List(&[Fixed(2), Text, Fixed(1), Text]),
    ];
    DescribeProducers: DescribeProducersRequest => DescribeProducersResponse, 0..=0, throttle_time_ms, [
        Fixed(4), List(&[Text, List(&[Fixed(6), Text, List(&[Fixed(36)])])]),
    ];
    ListTransactions: ListTransactionsRequest => ListTransactionsResponse, 0..=0, throttle_time_ms, [
        Fixed(6), Texts, List(&[Text, Fixed(8), Text]),
    ];
    DescribeLogDirs: DescribeLogDirsRequest => DescribeLogDirsResponse, 1..=4, throttle_time_ms, [
        Fixed(4), Since(3, &Fixed(2)),
        List(&[Fixed(2), Text, List(&[Text, List(&[Fixed(21)])]), Since(4, &Fixed(16))]),
    ];
    ListGroups: ListGroupsRequest => ListGroupsResponse, 1..=4, throttle_time_ms, [
        Fixed(6), List(&[Text, Text, Since(4, &Text)]),
    ];
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse, 3..=5, throttle_time_ms, [
        Fixed(4), List(&[Text, List(&[Fixed(12), Since(5, &Fixed(4)), Text, Fixed(2)])]),
    ];
    DescribeTransactions: DescribeTransactionsRequest => DescribeTransactionsResponse, 0..=0, throttle_time_ms, [
        Fixed(4), List(&[Fixed(2), Text, Text, Fixed(22), List(&[Text, Numbers])]),
    ];
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse, 1..=2, throttle_time_ms, [];
    InitProducerId: InitProducerIdRequest => InitProducerIdResponse, 0..=1, throttle_time_ms, [];
    AddPartitionsToTxn: AddPartitionsToTxnRequest => AddPartitionsToTxnResponse, 0..=1, throttle_time_ms, [
        Fixed(4), List(&[Text, List(&[Fixed(6)])]),
    ];
    AddOffsetsToTxn: AddOffsetsToTxnRequest => AddOffsetsToTxnResponse, 0..=1, throttle_time_ms, [];
    EndTxn: EndTxnRequest => EndTxnResponse, 0..=1, throttle_time_ms, [];
}

/// Decodes a response frame into its correlation id and answer. Byte fields share the frame's memory.
pub(crate) fn decode<A: Api>(mut frame: Bytes, version: i16) -> Option<(i32, A::Answer)> {
    let header_version = A::Answer::header_version(version);
    let header = ResponseHeader::decode(&mut frame, header_version).ok()?;
    fits(&frame, A::SHAPE, version, header_version >= 1).then_some(())?;
    Some((header.correlation_id, A::Answer::decode(&mut frame, version).ok()?))
}

/// The versions that one broker offers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Versions(HashMap<i16, RangeInclusive<i16>>);

impl Versions {
    pub fn newest(&self, key: ApiKey) -> Option<i16> {
        self.0.get(&(key as i16)).map(|offered| *offered.end())
    }

    /// The newest version that both sides speak, up to `ceiling`.
    pub(super) fn agree<A: Api>(&self, ceiling: i16) -> Option<i16> {
        let offered = self.0.get(&(A::KEY as i16))?;
        let version = ceiling.min(*offered.end()).min(*A::SPOKEN.end());
        (offered.contains(&version) && A::SPOKEN.contains(&version)).then_some(version)
    }
}

impl FromIterator<(i16, RangeInclusive<i16>)> for Versions {
    fn from_iter<I: IntoIterator<Item = (i16, RangeInclusive<i16>)>>(offers: I) -> Self {
        Self(offers.into_iter().collect())
    }
}
