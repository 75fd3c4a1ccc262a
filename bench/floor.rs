//! Reads batch headers only, to know where to fetch next.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{Buf, BytesMut};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse, RequestHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable};

use crate::Result;

const VERSION: i16 = 11;
const RESPONSE_BYTES: i32 = 4 << 20;
const CONNECTIONS: i32 = 4;

#[derive(clap::Args)]
pub struct Floor {
    bootstrap: String,
    topic: String,
    partitions: i32,
}

impl Floor {
    pub fn run(&self) -> Result {
        let bytes: Result<u64> = std::thread::scope(|scope| {
            let readers: Vec<_> =
                (0..CONNECTIONS).map(|first| scope.spawn(move || self.read_share(first))).collect();
            readers.into_iter().map(|reader| reader.join().expect("a reader does not panic")).sum()
        });
        println!("{} bytes", bytes?);
        Ok(())
    }

    fn read_share(&self, first: i32) -> Result<u64> {
        let (mut socket, mut buffer, mut bytes) = (TcpStream::connect(&self.bootstrap)?, BytesMut::new(), 0);
        socket.set_nodelay(true)?;
        for partition in (first..self.partitions).step_by(CONNECTIONS as usize) {
            let (mut offset, mut end) = (0, 1);
            while offset < end {
                socket.write_all(&self.request(partition, offset)?)?;
                let mut size = [0; 4];
                socket.read_exact(&mut size)?;
                buffer.resize(u32::from_be_bytes(size) as usize, 0);
                socket.read_exact(&mut buffer)?;
                let response = buffer.freeze();
                let data = FetchResponse::decode(&mut response.slice(4..), VERSION)?
                    .responses
                    .remove(0)
                    .partitions
                    .remove(0);
                if data.error_code != 0 {
                    return Err(format!("fetch failed with error {}", data.error_code).into());
                }
                (offset, end) = (next_offset(&data.records.unwrap_or_default(), offset), data.high_watermark);
                bytes += response.len() as u64;
                buffer = response.into();
            }
        }
        Ok(bytes)
    }

    fn request(&self, partition: i32, offset: i64) -> Result<Vec<u8>> {
        let partition = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
        let topic = FetchTopic::default()
            .with_topic(TopicName(self.topic.clone().into()))
            .with_partitions(vec![partition.with_partition_max_bytes(RESPONSE_BYTES)]);
        let mut frame = Vec::new();
        let header = RequestHeader::default().with_request_api_key(ApiKey::Fetch as i16);
        header.with_request_api_version(VERSION).encode(&mut frame, 1)?;
        FetchRequest::default()
            .with_max_bytes(RESPONSE_BYTES)
            .with_topics(vec![topic])
            .encode(&mut frame, VERSION)?;
        Ok([&(frame.len() as u32).to_be_bytes(), &frame[..]].concat())
    }
}

/// The offset after the last whole batch.
fn next_offset(mut batches: &[u8], mut next: i64) -> i64 {
    while let Some(mut header) = batches.get(..27) {
        let (base, length) = (header.get_i64(), header.get_u32() as usize);
        let Some(rest) = batches.get(12 + length..) else { break };
        header.advance(11);
        (next, batches) = (base + i64::from(header.get_i32()) + 1, rest);
    }
    next
}
