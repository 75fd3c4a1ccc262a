//! Takes one replica from its log start to its high watermark, past open transactions and damage.
//!
//! Below the last stable offset, each response lists the aborted transactions. Beyond it the broker lists none. So with
//! a transaction open at 100 and the high watermark at 150, the cursor reads up to 100, then looks through 100 to 150
//! for commit and abort markers, and then reads 100 to 150 again, now knowing what became of each batch.

use super::ScanError;
use super::chase::Chase;
use super::spot_checks::{self, Silence};
use super::transactions::{AbortedList, Markers};
use super::walk::{Step, Walk};
use crate::Offset;
use crate::kafka::batch::{Batch, BatchError};
use crate::model::{Bounds, Damage, Dialect, GapProof, Replica, TxnState};
use crate::source::{Chunk, Isolation, Source, SourceError};

/// With the driver's pause between them, at least twenty seconds: two of Kafka's quota windows.
const MOST_STALLS: u32 = 160;
/// Each damaged stretch costs a search, and a log with more is beyond help.
const MOST_DAMAGE: u32 = 100;

#[derive(Debug)]
pub(super) enum Event<'a> {
    Boundary,
    Batch(Batch<'a>, TxnState),
    /// The offsets from the last batch up to `end` hold nothing.
    Gap {
        end: Offset,
        proof: GapProof,
    },
    Damage(Damage),
}

#[derive(Debug)]
enum Phase {
    /// Below the last stable offset.
    Stable,
    /// A second walk goes ahead to collect the markers.
    Scouting {
        scout: Walk,
        markers: Markers,
    },
    Unstable {
        markers: Markers,
        from: Offset,
    },
}

pub(super) struct Cursor {
    replica: Replica,
    walk: Walk,
    phase: Phase,
    /// The high watermark is the target.
    bounds: Bounds,
    /// `None` for a read that ends at its first target, whatever the cleaner removes.
    chase: Option<Chase>,
    responses: u32,
    damaged: u32,
    /// Everything before this was read earlier than a response that showed a gap.
    read_before_gap: Option<Offset>,
}

impl Cursor {
    pub fn new(source: &dyn Source, replica: &Replica, bounds: Bounds) -> Self {
        Self {
            replica: replica.clone(),
            walk: Walk::new(bounds.log_start, source.cluster().dialect == Dialect::Redpanda),
            phase: Phase::Stable,
            bounds,
            chase: Some(Chase::new(bounds.log_start, bounds.high_watermark)),
            responses: 0,
            damaged: 0,
            read_before_gap: None,
        }
    }

    /// Where an earlier cursor has ended. [`Self::resume`] must follow.
    pub fn at(replica: &Replica, walk: Walk, bounds: Bounds) -> Self {
        let (replica, phase) = (replica.clone(), Phase::Stable);
        Self { replica, walk, phase, bounds, chase: None, responses: 0, damaged: 0, read_before_gap: None }
    }

    pub fn into_walk(self) -> Walk {
        self.walk
    }

    pub fn with_fixed_end(self) -> Self {
        Self { chase: None, ..self }
    }

    /// For a cursor that has not moved yet, when the log start has.
    pub fn start_again(&mut self, source: &dyn Source, bounds: Bounds) {
        *self = match self.chase {
            Some(_) => Self::new(source, &self.replica, bounds),
            None => {
                let high_watermark = self.bounds.high_watermark.max(bounds.log_start);
                Self::new(source, &self.replica, Bounds { high_watermark, ..bounds }).with_fixed_end()
            }
        };
    }

    /// Moves the target to a later high watermark. Fails once records were counted as undecided, since their
    /// transaction may have ended since.
    pub fn extend_to(&mut self, bounds: Bounds) -> Result<(), ScanError> {
        if self.has_counted_undecided() {
            return Err(ScanError::TransactionEnded);
        }
        self.phase = Phase::Stable;
        self.bounds.high_watermark = self.bounds.high_watermark.max(bounds.high_watermark);
        Ok(())
    }

    /// For a cursor that is done, and has counted nothing as undecided.
    pub fn resume(&mut self, bounds: Bounds) {
        self.phase = Phase::Stable;
        self.chase = Some(Chase::new(self.walk.position, bounds.high_watermark));
        self.bounds = bounds;
        self.read_before_gap = None;
        // The pause counts as a response, since the cleaner may have run in it.
        self.responses += 1;
    }

    pub fn has_counted_undecided(&self) -> bool {
        matches!(self.phase, Phase::Unstable { from, .. } if self.walk.position > from)
    }

    pub fn position(&self) -> Offset {
        self.walk.position
    }

    pub fn is_done(&self) -> bool {
        self.walk.position >= self.bounds.high_watermark
    }

    /// The bounds of what was read.
    pub fn bounds(&self) -> Bounds {
        let high_watermark = self.bounds.high_watermark.max(self.walk.position);
        Bounds { high_watermark, last_stable: self.bounds.last_stable.min(high_watermark), ..self.bounds }
    }

    /// One response shows one moment. Between two, the cleaner may have swapped segments.
    pub fn saw_one_moment(&self) -> bool {
        self.responses <= 1
    }

    pub fn read_before_gap(&self) -> Option<Offset> {
        self.read_before_gap
    }

    /// The walk that the next fetch serves.
    pub fn lead(&self) -> &Walk {
        match &self.phase {
            Phase::Scouting { scout, .. } => scout,
            _ => &self.walk,
        }
    }

    pub fn isolation(&self) -> Isolation {
        if matches!(self.phase, Phase::Stable) { Isolation::Committed } else { Isolation::Uncommitted }
    }

    pub fn advance<'a>(
        &mut self,
        source: &dyn Source,
        chunk: &'a Chunk,
    ) -> Result<Vec<Event<'a>>, ScanError> {
        let before = self.walk.position;
        self.bounds.last_stable = chunk.bounds.last_stable;
        // The transaction has ended, so the broker's own list serves again, and the cleaner may remove markers.
        let is_stable = matches!(self.phase, Phase::Stable);
        if !is_stable && !self.has_counted_undecided() && chunk.bounds.last_stable > before {
            self.phase = Phase::Stable;
            return Ok(Vec::new());
        }
        let limit = if is_stable { chunk.bounds.last_stable } else { self.bounds.high_watermark };
        let walk = match &mut self.phase {
            Phase::Scouting { scout, .. } => scout,
            _ => &mut self.walk,
        };
        let mut steps = Vec::new();
        let mut walked = walk.advance(chunk, limit, &mut steps);
        if chunk.bytes.is_empty() && chunk.first && walk.position < limit {
            match spot_checks::explain_silence(source, &self.replica, walk.position..limit)? {
                Silence::Gap(proof) => {
                    walk.skip_to(limit);
                    steps.push(Step::Gap { end: limit, proof });
                    walked = Ok(true);
                }
                Silence::Unexplained => {}
            }
        }
        let mut events = self.judge(chunk, steps);
        self.responses += u32::from(self.walk.position > before);
        // Steps before damage may have held a gap, too.
        if walked != Ok(false) {
            self.after_gap(chunk, before)?;
        }
        let (position, target) = (self.walk.position, self.bounds.high_watermark);
        if position > before && self.chase.as_mut().is_some_and(|chase| chase.is_lost(position, target)) {
            return Err(ScanError::Outrun);
        }
        match walked {
            Err(error) => events.extend(self.skip_damage(source, Some(error))?),
            Ok(_) if self.lead().stalls > MOST_STALLS => {
                return Err(SourceError::Unanswered(self.lead().position).into());
            }
            Ok(_) => self.change_phase(),
        }
        Ok(events)
    }

    /// Goes on after the damage at the current position. The scout leaves reporting it to the main walk.
    pub fn skip_damage(
        &mut self,
        source: &dyn Source,
        error: Option<BatchError>,
    ) -> Result<Option<Event<'static>>, ScanError> {
        let (offset, end) = (self.lead().position, self.bounds.high_watermark);
        let mut damage = None;
        if offset < end {
            self.damaged += 1;
            let resumed_at = match self.damaged {
                ..=MOST_DAMAGE => spot_checks::first_readable(source, &self.replica, offset, end)?,
                _ => end,
            };
            match &mut self.phase {
                Phase::Scouting { scout, .. } => scout.skip_to(resumed_at),
                _ => {
                    self.walk.skip_to(resumed_at);
                    damage = Some(Event::Damage(Damage { offset, resumed_at, error }));
                }
            }
        }
        self.change_phase();
        Ok(damage)
    }

    fn judge<'a>(&mut self, chunk: &Chunk, steps: Vec<Step<'a>>) -> Vec<Event<'a>> {
        let mut aborted = AbortedList::new(&chunk.aborted);
        let event = |step| match (step, &mut self.phase) {
            (Step::New(batch), Phase::Scouting { markers, .. }) => {
                markers.note(&batch);
                None
            }
            (_, Phase::Scouting { .. }) => None,
            (Step::Boundary, _) => Some(Event::Boundary),
            (Step::Gap { end, proof }, _) => Some(Event::Gap { end, proof }),
            (Step::New(batch), Phase::Stable) => Some(Event::Batch(batch, aborted.txn_state(&batch))),
            (Step::New(batch), Phase::Unstable { markers, .. }) => {
                Some(Event::Batch(batch, markers.txn_state(&batch)))
            }
            // It may be the marker that ends a listed transaction.
            (Step::Repeat(batch), _) => {
                aborted.txn_state(&batch);
                None
            }
        };
        steps.into_iter().filter_map(event).collect()
    }

    fn after_gap(&mut self, chunk: &Chunk, before: Offset) -> Result<(), ScanError> {
        match self.phase {
            _ if self.chase.is_none() => {}
            // What replaced the missing record may lie beyond the target, and stopping there would lose its key.
            // It lies below the last stable offset, since the cleaner looks no further.
            Phase::Stable => {
                self.bounds.high_watermark = self.bounds.high_watermark.max(chunk.bounds.last_stable);
            }
            // The transaction has ended and the cleaner has run, so the scouted markers are out of date.
            Phase::Unstable { from, .. }
                if chunk.bounds.last_stable > from
                    && chunk.bounds.high_watermark > self.bounds.high_watermark =>
            {
                return Err(ScanError::TransactionEnded);
            }
            _ => {}
        }
        if before > self.bounds.log_start {
            self.read_before_gap = Some(before);
        }
        Ok(())
    }

    fn change_phase(&mut self) {
        let position = self.walk.position;
        match &mut self.phase {
            Phase::Stable if position >= self.bounds.last_stable => {
                self.phase =
                    Phase::Scouting { scout: Walk::new(position, false), markers: Markers::default() };
            }
            Phase::Scouting { scout, markers } if scout.position >= self.bounds.high_watermark => {
                self.phase = Phase::Unstable { markers: std::mem::take(markers), from: position };
            }
            _ => {}
        }
    }
}
