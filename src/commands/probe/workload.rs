//! What the probe writes, and what the reference log keeps of it.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::kafka::batch;
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::{Offset, Result};

const KEYS: u32 = 60;
const ROUNDS: usize = 20;
const RECORDS_PER_ROUND: usize = 15;
pub(super) const HEADER: &str = "round";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
    /// The value of its one header.
    pub header: Option<Vec<u8>>,
}

impl Entry {
    pub fn new(key: impl Into<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self { key: key.into(), value, header: None }
    }

    pub fn for_reference(&self) -> NewRecord {
        let record = match &self.value {
            Some(value) => NewRecord::new(&self.key, value),
            None => NewRecord::tombstone(&self.key),
        };
        self.header.iter().fold(record, |record, value| record.header(HEADER, value))
    }

    pub fn encoded_headers(&self) -> Vec<u8> {
        batch::encode_headers(self.header.iter().map(|value| (HEADER.as_bytes(), Some(&value[..]))))
    }
}

#[derive(Debug, Clone)]
pub(super) struct Round {
    pub entries: Vec<Entry>,
    /// For a transaction, whether it commits.
    pub commits: Option<bool>,
}

/// The last round makes sure of each case, whatever the seed. `marker_keys` allows the keys of markers.
pub(super) fn rounds(seed: u64, transactions: bool, marker_keys: bool) -> Vec<Round> {
    let mut random = Rng::with_seed(seed);
    let round = |round: usize| Round {
        entries: (0..RECORDS_PER_ROUND).map(|_| entry(&mut random, round, marker_keys)).collect(),
        commits: (transactions && round % 4 == 2).then_some(round % 8 == 6),
    };
    let value = |text: &str| Some(text.as_bytes().to_vec());
    let certain =
        [("deleted", value("old")), ("deleted", None), ("empty", value("old")), ("empty", value(""))];
    let last = Round { entries: certain.map(|(key, value)| Entry::new(key, value)).into(), commits: None };
    (0..ROUNDS).map(round).chain([last]).collect()
}

fn entry(random: &mut Rng, round: usize, marker_keys: bool) -> Entry {
    let number = random.u32(if marker_keys { 0 } else { 2 }..KEYS);
    // Keys that are not text, and 0 and 1 among them, which are also the keys of markers.
    let key = if number < 4 { number.to_be_bytes().to_vec() } else { format!("key-{number}").into_bytes() };
    let value = match random.u32(..10) {
        0 | 1 => None,
        2 => Some(Vec::new()),
        _ => Some(noise(random.usize(1..40), random)),
    };
    Entry { key, value, header: (random.u32(..3) == 0).then(|| round.to_string().into_bytes()) }
}

/// Bytes that no codec shrinks.
pub(super) fn noise(length: usize, random: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; length];
    random.fill(&mut bytes);
    bytes
}

/// Whether the reference log still has each record: after its first pass, and once its tombstones have gone.
pub(super) fn survivors(rounds: &[Round]) -> Result<Vec<[bool; 2]>> {
    const MONTH: Duration = Duration::from_secs(30 * 86_400);
    let mut log = Log::new(Config::new(Broker::Kafka4_3).with("min.cleanable.dirty.ratio", 0)?);
    let mut offsets: Vec<Offset> = Vec::new();
    for round in rounds {
        let records = round.entries.iter().map(Entry::for_reference);
        let base = if round.commits.is_some() {
            log.append_transactional(1, records)?
        } else {
            log.append(records)?
        };
        offsets.extend(base..log.high_watermark());
        round.commits.map(|commit| if commit { log.commit(1) } else { log.abort(1) }).transpose()?;
    }
    let mut after_a_pass = || -> Result<BTreeSet<Offset>> {
        log.advance(MONTH);
        log.nudge()?;
        log.clean();
        Ok(log.records_uncommitted().map(|record| record.offset()).collect())
    };
    let kept = [after_a_pass()?, after_a_pass()?];
    Ok(offsets.iter().map(|offset| kept.each_ref().map(|kept| kept.contains(offset))).collect())
}
