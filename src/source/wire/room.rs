//! Works out how many bytes each chunk could have held, which tells a segment's end from a cap.
//!
//! A broker has caps of its own: `fetch.max.bytes`, which not every login may read, and the bytes that a
//! quota allows in one window, which nobody reports. A cap that cuts a batch in two gives itself away.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Session;
use crate::model::BrokerId;
use crate::source::{Chunk, Fetch, SourceResult};

const FETCH_MAX_BYTES: &str = "fetch.max.bytes";

#[derive(Default)]
pub(super) struct Caps(Mutex<HashMap<BrokerId, Arc<BrokerCaps>>>);

#[derive(Default)]
struct BrokerCaps {
    configured: OnceCell<Option<usize>>,
    /// The size of the last response that was cut below every known cap.
    seen: Mutex<Option<usize>>,
}

impl Session {
    pub(super) async fn configured_cap(&self, broker: BrokerId) -> Option<usize> {
        let ask = || async {
            self.broker_settings(broker, Some(FETCH_MAX_BYTES)).await.ok()?.get(FETCH_MAX_BYTES)?.parse().ok()
        };
        *self.caps.of(broker).configured.get_or_init(ask).await
    }
}

impl Caps {
    fn of(&self, broker: BrokerId) -> Arc<BrokerCaps> {
        self.0.lock().entry(broker).or_default().clone()
    }

    /// Fills in `room` and `first`.
    pub fn measure(
        &self,
        broker: BrokerId,
        configured: Option<usize>,
        fetch: &Fetch,
        chunks: &mut [SourceResult<Chunk>],
    ) {
        share_out(fetch.total_bytes.min(configured.unwrap_or(usize::MAX)), fetch.partition_bytes, chunks);
        // A cap on the whole response can only have cut the last chunk that holds anything.
        let Some(last) = chunks.iter().flatten().rfind(|chunk| !chunk.bytes.is_empty()) else { return };
        if last.bytes.len() >= last.room {
            return;
        }
        let total = chunks.iter().flatten().map(|chunk| chunk.bytes.len()).sum();
        let cut = ends_inside_a_batch(&last.bytes);
        let caps = self.of(broker);
        let mut seen = caps.seen.lock();
        if cut || *seen == Some(total) {
            *seen = Some(total);
            share_out(total, fetch.partition_bytes, chunks);
        }
    }
}

fn share_out(budget: usize, partition_bytes: usize, chunks: &mut [SourceResult<Chunk>]) {
    let mut used = 0;
    for chunk in chunks.iter_mut().flatten() {
        chunk.room = partition_bytes.min(budget.saturating_sub(used));
        chunk.first = used == 0;
        used += chunk.bytes.len();
    }
}

/// A length that no batch can have is damage, not a cut. So is a first batch that is not whole.
fn ends_inside_a_batch(bytes: &[u8]) -> bool {
    const SMALLEST_BODY: usize = 14;
    let mut rest = bytes;
    while let Some((prefix, body)) = rest.split_first_chunk::<12>() {
        let length = i32::from_be_bytes([prefix[8], prefix[9], prefix[10], prefix[11]]);
        let Some(length) = usize::try_from(length).ok().filter(|length| *length >= SMALLEST_BODY) else {
            return false;
        };
        let Some(after) = body.get(length..) else { break };
        rest = after;
    }
    !rest.is_empty() && rest.len() < bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Isolation;

    /// Measures chunks of these sizes, cut from a log of 100-byte batches.
    fn rooms(caps: &Caps, configured: Option<usize>, sizes: &[usize]) -> Vec<(usize, bool)> {
        let mut batch = [0; 100];
        batch[11] = 88;
        let chunk =
            |size: &usize| Chunk { bytes: batch.repeat(20)[..*size].to_vec().into(), ..Chunk::default() };
        let mut chunks: Vec<_> = sizes.iter().map(chunk).map(Ok).collect();
        let fetch = Fetch {
            isolation: Isolation::Committed,
            positions: Vec::new(),
            partition_bytes: 1000,
            total_bytes: 1500,
        };
        caps.measure(1, configured, &fetch, &mut chunks);
        chunks.iter().flatten().map(|chunk| (chunk.room, chunk.first)).collect()
    }

    #[test]
    fn earlier_partitions_use_up_the_room() {
        let caps = Caps::default();
        assert_eq!(
            rooms(&caps, None, &[0, 800, 700, 0]),
            [(1000, true), (1000, true), (700, false), (0, false)]
        );
        assert_eq!(rooms(&caps, Some(600), &[200, 400]), [(600, true), (400, false)]);
    }

    #[test]
    fn a_hidden_cap_is_recognised_again_when_it_falls_between_batches() {
        let caps = Caps::default();
        assert_eq!(rooms(&caps, None, &[500]), [(1000, true)]);
        assert_eq!(rooms(&caps, None, &[130, 370, 0]), [(500, true), (370, false), (0, false)]);
        assert_eq!(rooms(&caps, None, &[500]), [(500, true)]);
        assert_eq!(rooms(&caps, None, &[400]), [(1000, true)]);
    }
}
