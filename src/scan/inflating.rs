//! Decompresses on a second thread while the first counts, for when there are fewer partitions than cores.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use parking_lot::Mutex;

use super::cursor::Event;
use crate::kafka::batch::{Batch, Inflater};

/// The unit of work. It inflates to about what a core's cache holds.
const RUN_BYTES: usize = 128 << 10;
/// Whatever a run holds beyond this is left for the counting thread to inflate, one batch at a time.
const MOST_INFLATED: usize = 4 << 20;
/// How many runs each thread may have waiting.
const AHEAD: usize = 2;

#[derive(Default)]
pub(super) struct Inflating {
    own: Inflater,
    helpers: Inflater,
    spare: Mutex<Vec<Inflated>>,
}

/// The records of a run's first batches, back to back.
#[derive(Default)]
struct Inflated {
    bytes: Vec<u8>,
    /// For each event, where it has any.
    bodies: Vec<Option<Range<usize>>>,
}

impl Inflating {
    /// Calls `take` for each event in order, with its batch's records if those are inflated already.
    pub fn each(
        &mut self,
        events: &[Event<'_>],
        has_spare_core: bool,
        mut take: impl FnMut(&Event<'_>, Option<&[u8]>, &mut Inflater),
    ) {
        let (own, helpers, spare) = (&mut self.own, &mut self.helpers, &self.spare);
        let runs = if has_spare_core { runs(events) } else { Vec::new() };
        if runs.len() < 2 {
            return events.iter().for_each(|event| take(event, None, own));
        }
        let spare = || spare.lock();
        let unclaimed = AtomicUsize::new(0);
        let inflate_next = |inflater: &mut Inflater| {
            let at = unclaimed.fetch_add(1, Relaxed);
            let (run, mut inflated) = (runs.get(at)?, spare().pop().unwrap_or_default());
            inflated.fill(run, inflater);
            Some((at, inflated))
        };
        std::thread::scope(|scope| {
            let (sender, from_helper) = mpsc::sync_channel(AHEAD - 1);
            scope.spawn(move || {
                std::iter::from_fn(|| inflate_next(helpers)).try_for_each(|run| sender.send(run).ok())
            });
            let mut ready = HashMap::new();
            for (at, run) in runs.iter().enumerate() {
                // Rather than wait for the helper, this thread inflates a later run.
                while !ready.contains_key(&at) {
                    let meanwhile = || (ready.len() < AHEAD).then(|| inflate_next(own))?;
                    let next =
                        from_helper.try_recv().ok().or_else(meanwhile).or_else(|| from_helper.recv().ok());
                    ready.extend([next.unwrap_or((at, Inflated::default()))]);
                }
                let inflated = ready.remove(&at).unwrap_or_default();
                for (i, event) in run.iter().enumerate() {
                    let body = inflated.bodies.get(i).cloned().flatten();
                    take(event, body.map(|body| &inflated.bytes[body]), own);
                }
                spare().push(inflated);
            }
        });
    }
}

impl Inflated {
    /// A batch that does not inflate is left out, so the counting thread meets the error in its place.
    fn fill(&mut self, run: &[Event<'_>], inflater: &mut Inflater) {
        self.bytes.clear();
        self.bodies.clear();
        for event in run {
            let (start, body) =
                (self.bytes.len(), compressed(event).and_then(|batch| batch.body(inflater).ok()));
            if body.is_some_and(|body| start + body.len() > MOST_INFLATED) {
                return;
            }
            self.bytes.extend_from_slice(body.unwrap_or_default());
            self.bodies.push(body.map(|_| start..self.bytes.len()));
        }
    }
}

fn compressed<'a>(event: &'a Event<'_>) -> Option<&'a Batch<'a>> {
    match event {
        Event::Batch(batch, _) if batch.is_compressed() && !batch.is_legacy() => Some(batch),
        _ => None,
    }
}

fn runs<'e, 'a>(events: &'e [Event<'a>]) -> Vec<&'e [Event<'a>]> {
    let mut bytes = 0;
    let ends_run = |event: &Event<'_>| {
        bytes = if bytes >= RUN_BYTES { 0 } else { bytes }
            + compressed(event).map_or(0, |batch| batch.bytes.len());
        bytes >= RUN_BYTES
    };
    events.split_inclusive(ends_run).collect()
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::kafka::batch::{self, BatchSpec, Codec, Record};
    use crate::model::TxnState;

    #[test]
    fn a_second_thread_changes_no_record_and_no_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut log = Vec::new();
        for offset in 0..120 {
            let noise = std::iter::repeat_with(|| random.u8(..)).take(20_000).collect();
            let value: Vec<u8> = if offset == 50 { vec![0; MOST_INFLATED + 1] } else { noise };
            let codec = Codec::VARIANTS[offset as usize % 4 + usize::from(offset == 50)];
            let record = Record { offset, value: Some(&value), ..Record::default() };
            log.extend(batch::encode(&BatchSpec { codec, ..BatchSpec::new(offset, offset) }, &[record]));
        }
        let mut events: Vec<_> =
            batch::batches(&log).map(|batch| Event::Batch(batch, TxnState::Committed)).collect();
        events.insert(7, Event::Boundary);
        let read = |has_spare_core| {
            let (mut bodies, mut inflated_ahead) = (Vec::new(), 0);
            Inflating::default().each(&events, has_spare_core, |event, body, inflater| {
                inflated_ahead += usize::from(body.is_some());
                bodies.push(match event {
                    Event::Batch(batch, _) => body.unwrap_or_else(|| batch.body(inflater).unwrap()).to_vec(),
                    _ => Vec::new(),
                });
            });
            (bodies, inflated_ahead)
        };
        let ((alone, 0), (helped, 70..90)) = (read(false), read(true)) else {
            panic!("the helper's share is off")
        };
        assert!(alone == helped && alone.len() == 121);
    }
}
