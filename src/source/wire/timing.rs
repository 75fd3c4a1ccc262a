//! The timing test, which tells a closed segment from the active one.
//!
//! Asked to wait for more bytes than it has, Kafka waits only if every offset lies in an active segment.
//! An early answer is proof, since a timer never fires early. A late one may only mean a busy machine, so it
//! counts when a second test waits too while a control, which does not ask to wait, comes back promptly.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::sleep;

use super::Session;
use super::fetch::chunks;
use crate::Offset;
use crate::kafka::client::Target;
use crate::model::*;
use crate::source::*;

/// Each wait is tried when the control was too slow for the one before.
const WAITS: [Duration; 3] =
    [Duration::from_millis(300), Duration::from_millis(1000), Duration::from_secs(3)];
const TESTS_AT_ONCE: usize = 6;

struct Timed {
    took: Duration,
    /// The high watermark of each position, or `None` where the broker gave an error.
    watermarks: Vec<Option<Offset>>,
}

enum FetchTiming {
    Waited(Timed),
    Early(Timed),
}

impl Session {
    /// The offsets are all on one broker.
    pub(super) async fn closed_segments(&self, offsets: Vec<(Replica, Offset)>) -> Vec<Option<SegmentTest>> {
        let mut tests = vec![None; offsets.len()];
        if !matches!(self.cluster.dialect, Dialect::Kafka { .. }) {
            return tests;
        }
        let offsets = &offsets;
        let mut untested = rounds(offsets);
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < TESTS_AT_ONCE
                && let Some(places) = untested.pop()
            {
                running.push(async move {
                    let positions = places.iter().map(|place| offsets[*place].clone()).collect();
                    (self.test(positions).await, places)
                });
            }
            let Some((outcome, places)) = running.next().await else { return tests };
            let (closed, timed) = match outcome {
                Some(FetchTiming::Early(timed)) => (true, timed),
                Some(FetchTiming::Waited(timed)) => (false, timed),
                None => continue,
            };
            let answered =
                places.iter().zip(timed.watermarks).filter_map(|(place, mark)| Some((*place, mark?)));
            let (sound, watermarks): (Vec<_>, Vec<_>) = answered.unzip();
            if sound.len() < places.len() {
                // An error also ends the wait, so the others are tested again without it.
                untested.extend(Some(sound).filter(|sound| !sound.is_empty()));
            } else if closed && sound.len() > 1 {
                untested.extend(sound.chunks(sound.len().div_ceil(2)).map(<[_]>::to_vec));
            } else {
                for (place, high_watermark) in sound.into_iter().zip(watermarks) {
                    tests[place] = Some(SegmentTest { closed, high_watermark });
                }
            }
        }
    }

    async fn test(&self, positions: Vec<(Replica, Offset)>) -> Option<FetchTiming> {
        let fetch = Fetch {
            isolation: Isolation::Uncommitted,
            positions,
            partition_bytes: 1,
            total_bytes: usize::MAX,
        };
        for wait in WAITS {
            let early = |timed: &Timed| timed.took < wait * 9 / 10;
            let mut first = std::pin::pin!(self.time(&fetch, wait));
            // Most closed segments answer before the second test is worth sending.
            let answered = tokio::select! {
                timed = &mut first => Some(timed),
                () = sleep(wait / 4) => None,
            };
            let answered = match answered {
                Some(Some(timed)) if early(&timed) => return Some(FetchTiming::Early(timed)),
                answered => answered,
            };
            let first = async {
                match answered {
                    Some(timed) => timed,
                    None => first.await,
                }
            };
            match tokio::join!(first, self.time(&fetch, wait), self.time(&fetch, Duration::ZERO)) {
                (Some(timed), ..) | (_, Some(timed), _) if early(&timed) => {
                    return Some(FetchTiming::Early(timed));
                }
                (Some(_), Some(timed), Some(control)) if control.took < wait / 2 => {
                    return Some(FetchTiming::Waited(timed));
                }
                // A broker that answers none of the three is not merely busy.
                (None, None, None) => break,
                _ => {}
            }
        }
        None
    }

    /// `None` where the time says nothing.
    async fn time(&self, fetch: &Fetch, wait: Duration) -> Option<Timed> {
        let broker = fetch.positions.first()?.0.broker;
        let cap = self.configured_cap(broker).await.unwrap_or(usize::MAX);
        let (request, ceiling) = self.fetch_request(fetch);
        let request = request.with_min_bytes(i32::MAX).with_max_wait_ms(wait.as_millis().try_into().ok()?);
        let reply = self.client.call_once(Target::Broker(broker), &request, ceiling, wait).await.ok()?;
        if reply.answer.throttle_time_ms > 0 {
            return None;
        }
        let chunks = chunks(reply.answer, reply.version, &fetch.positions).ok()?;
        // A broker does not wait for more than its own cap, which one large batch can fill.
        let bytes: usize = chunks.iter().flatten().map(|chunk| chunk.bytes.len()).sum();
        let watermarks =
            chunks.iter().map(|chunk| Some(chunk.as_ref().ok()?.bounds.high_watermark)).collect();
        (bytes + chunks.len() < cap).then_some(Timed { took: reply.took, watermarks })
    }
}

/// Splits the places of `offsets` into as few lists as keep each partition from appearing twice in one.
fn rounds(offsets: &[(Replica, Offset)]) -> Vec<Vec<usize>> {
    let mut rounds: Vec<(HashSet<_>, Vec<usize>)> = Vec::new();
    for (place, (replica, _)) in offsets.iter().enumerate() {
        let key = (&replica.topic, replica.partition);
        match rounds.iter_mut().find(|(named, _)| !named.contains(&key)) {
            Some((named, places)) => {
                named.insert(key);
                places.push(place);
            }
            None => rounds.push((HashSet::from([key]), vec![place])),
        }
    }
    rounds.into_iter().map(|(_, places)| places).collect()
}
