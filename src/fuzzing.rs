//! What the targets in fuzz/ call. Each parser may refuse its input, but must not panic, hang or bloat.

use std::io::Cursor;

use kafka_protocol::messages::*;

use crate::kafka::batch::{self, BatchSpec, Inflater};
use crate::kafka::client::{self, Api};
pub use crate::keys::fuzz::key;
use crate::source::directory::segment;

/// Reads batches, and checks that records which parse survive being written and read again.
pub fn batches(bytes: &[u8]) {
    let (mut inflater, mut second) = (Inflater::default(), Inflater::default());
    for batch in batch::batches(bytes) {
        // A fuzzer cannot find checksums, so the records are read whatever the verdict.
        let _ = (batch.verify(), batch.marker(&mut inflater), batch.delete_horizon());
        let Ok(Ok(records)) = batch.records(&mut inflater).map(Iterator::collect::<Result<Vec<_>, _>>) else {
            continue;
        };
        assert!(records.is_sorted_by(|a, b| a.offset < b.offset));
        assert!(records.iter().all(|record| record.offset <= batch.last_offset));
        if !batch.is_legacy() {
            let written = batch::encode(&BatchSpec::new(batch.base_offset, batch.last_offset), &records);
            let again = batch::batches(&written).next().expect("a whole batch");
            assert_eq!(again.records(&mut second).and_then(Iterator::collect), Ok(records));
        }
    }
}

/// Surveys a segment file, as a closed one and as the active one.
pub fn segment(bytes: &[u8]) {
    for next_base in [Some(1_000), None] {
        let survey = segment::survey(Cursor::new(bytes), 0, next_base).expect("no read beyond the end");
        assert!(survey.stretches.is_sorted_by(|a, b| a.offsets.end <= b.offsets.start));
        assert!(survey.landmarks.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
        for stretch in &survey.stretches {
            assert!(!stretch.offsets.is_empty());
            let Some(run) = &stretch.bytes else { continue };
            assert!(
                run.end <= bytes.len() as u64
                    && survey.landmarks.contains(&(stretch.offsets.start, run.start))
            );
        }
    }
}

/// Reads a client's properties file.
pub fn properties(bytes: &[u8]) {
    client::parse_properties(bytes);
}

/// Decodes a broker's response. The first two bytes pick the request and its version.
pub fn response(bytes: &[u8]) {
    fn decode<A: Api>(version: u8, frame: &[u8]) {
        if let Some(version) = A::SPOKEN.cycle().nth(usize::from(version % 16)) {
            client::decode::<A>(frame.to_vec().into(), version);
        }
    }
    let decoders = [
        decode::<ApiVersionsRequest>,
        decode::<SaslHandshakeRequest>,
        decode::<SaslAuthenticateRequest>,
        decode::<MetadataRequest>,
        decode::<FetchRequest>,
        decode::<ListOffsetsRequest>,
        decode::<DescribeConfigsRequest>,
        decode::<DescribeProducersRequest>,
        decode::<DescribeLogDirsRequest>,
        decode::<ListGroupsRequest>,
        decode::<OffsetFetchRequest>,
        decode::<FindCoordinatorRequest>,
        decode::<AddPartitionsToTxnRequest>,
        decode::<DescribeTransactionsRequest>,
    ];
    if let [api, version, frame @ ..] = bytes {
        decoders[usize::from(*api) % decoders.len()](*version, frame);
    }
}
