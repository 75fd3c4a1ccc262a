//! How fast a replica is written to, going by its own timestamps and offsets.

use crate::model::{ReplicaFacts, Writes};
use crate::{Millis, text};

/// Writes in fewer different seconds than this are a burst, and say nothing of what comes next.
const FEWEST_SECONDS: u64 = 5;
/// Writers have stopped once the log has been quiet for this many of their usual pauses, and for [`SHORTEST_QUIET`].
const QUIET_PAUSES: Millis = 3;
const SHORTEST_QUIET: Millis = 5_000;

/// A second.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Rate {
    pub records: f64,
    pub tombstones: f64,
    pub bytes: f64,
}

impl Rate {
    /// Over the shortest span that shows steady writes. `None` where there are none, or they have stopped.
    pub fn present(facts: &ReplicaFacts, now: Millis) -> Option<Self> {
        let writes = facts.writes.iter().find(|writes| writes.seconds >= FEWEST_SECONDS)?;
        is_going_on(writes, now).then(|| Self::until(writes, writes.last_at)).flatten()
    }

    /// Over the last day, or over the whole log where that day has too few writes. Quiet times count.
    pub fn average(facts: &ReplicaFacts) -> Option<Self> {
        let [.., day, all] = &facts.writes;
        let writes = if day.seconds >= FEWEST_SECONDS { day } else { all };
        let end = if is_going_on(writes, facts.read_at) { writes.last_at } else { facts.read_at };
        Self::until(writes, end).filter(|_| writes.seconds > 1)
    }

    fn until(writes: &Writes, end: Millis) -> Option<Self> {
        let (offsets, span) = (writes.to_offset - writes.from_offset, end - writes.first_at);
        let records = (offsets > 0 && span > 0).then(|| offsets as f64 * 1e3 / span as f64)?;
        let each = |amount: u64| records * amount as f64 / writes.records.max(1) as f64;
        Some(Self { records, tombstones: each(writes.tombstones), bytes: each(writes.bytes) })
    }

    /// `None` for none.
    pub fn sum(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.reduce(|a, b| Self {
            records: a.records + b.records,
            tombstones: a.tombstones + b.tombstones,
            bytes: a.bytes + b.bytes,
        })
    }

    /// `50 records a second`, or `4 records an hour`
    pub fn describe(self) -> String {
        let units = [(1.0, "a second"), (60.0, "a minute"), (3_600.0, "an hour"), (86_400.0, "a day")];
        let (seconds, unit) =
            units.into_iter().find(|(seconds, _)| self.records * seconds >= 1.0).unwrap_or(units[3]);
        format!("{} {unit}", text::count((self.records * seconds).round().max(1.0) as u64, "record"))
    }
}

fn is_going_on(writes: &Writes, now: Millis) -> bool {
    let pause = (writes.last_at - writes.first_at) / writes.seconds.max(1) as Millis;
    now - writes.last_at <= (QUIET_PAUSES * pause).max(SHORTEST_QUIET)
}
