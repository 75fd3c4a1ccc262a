//! Takes one replica from its log start to its high watermark, past open transactions and damage.

use super::Setback;
use super::facts::Damage;
use super::transactions::{AbortedList, Markers, Standing};
use super::walk::{Step, Walk};
use crate::Offset;
use crate::batch::{Batch, BatchError};
use crate::source::{Bounds, Chunk, Isolation};

/// With the driver's pause between them, about five seconds.
const MOST_STALLS: u32 = 40;

#[derive(Debug)]
pub(super) enum Event<'a> {
    Boundary,
    Batch(Batch<'a>, Standing),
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

#[derive(Debug)]
pub(super) struct Cursor {
    walk: Walk,
    phase: Phase,
    /// The high watermark is the target.
    bounds: Bounds,
    responses: u32,
    /// Everything before this was read earlier than a response that showed a gap.
    read_before_gap: Option<Offset>,
}

impl Cursor {
    pub fn new(bounds: Bounds) -> Self {
        let walk = Walk::new(bounds.log_start);
        Self { walk, phase: Phase::Stable, bounds, responses: 0, read_before_gap: None }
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

    /// Takes a response. `resume` finds the first readable offset after damage.
    pub fn advance<'a>(
        &mut self,
        chunk: &'a Chunk,
        resume: impl FnOnce(Offset, Offset) -> Result<Offset, Setback>,
    ) -> Result<Vec<Event<'a>>, Setback> {
        let (before, target) = (self.walk.position, self.bounds.high_watermark);
        let mut steps = Vec::new();
        let walked = match &mut self.phase {
            Phase::Stable => self.walk.advance(chunk, chunk.bounds.last_stable, &mut steps),
            Phase::Scouting { scout, .. } => scout.advance(chunk, target, &mut steps),
            Phase::Unstable { .. } => self.walk.advance(chunk, target, &mut steps),
        };
        let mut events = self.judge(chunk, steps);
        self.bounds.last_stable = chunk.bounds.last_stable;
        self.responses += u32::from(self.walk.position > before);
        // Steps before damage may have held a gap, too.
        if walked != Ok(false) {
            self.after_gap(chunk, before)?;
        }
        match walked {
            Err(error) => events.extend(self.skip_damage(Some(error), resume)?),
            Ok(_) if self.lead().stalls > MOST_STALLS => return Err(Setback::Starved(self.lead().position)),
            Ok(_) => self.change_phase(),
        }
        Ok(events)
    }

    /// Goes on after the damage at the current position. The scout leaves reporting it to the main walk.
    pub fn skip_damage(
        &mut self,
        error: Option<BatchError>,
        resume: impl FnOnce(Offset, Offset) -> Result<Offset, Setback>,
    ) -> Result<Option<Event<'static>>, Setback> {
        let (walk, is_main) = match &mut self.phase {
            Phase::Scouting { scout, .. } => (scout, false),
            _ => (&mut self.walk, true),
        };
        let offset = walk.position;
        let damage = if offset < self.bounds.high_watermark {
            walk.skip_to(resume(offset, self.bounds.high_watermark)?);
            is_main.then_some(Event::Damage(Damage { offset, resumed_at: walk.position, error }))
        } else {
            None
        };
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
            (Step::New(batch), Phase::Stable) => Some(Event::Batch(batch, aborted.standing(&batch))),
            (Step::New(batch), Phase::Unstable { markers, .. }) => {
                Some(Event::Batch(batch, markers.standing(&batch)))
            }
            // It may be the marker that ends a listed transaction.
            (Step::Repeat(batch), _) => {
                aborted.standing(&batch);
                None
            }
        };
        steps.into_iter().filter_map(event).collect()
    }

    fn after_gap(&mut self, chunk: &Chunk, before: Offset) -> Result<(), Setback> {
        match self.phase {
            // What replaced the missing record may lie beyond the target. Stopping there would lose its key.
            Phase::Stable => {
                self.bounds.high_watermark = self.bounds.high_watermark.max(chunk.bounds.high_watermark);
            }
            // The transaction has ended and the cleaner has run, so the scouted markers are out of date.
            Phase::Unstable { from, .. }
                if chunk.bounds.last_stable > from
                    && chunk.bounds.high_watermark > self.bounds.high_watermark =>
            {
                return Err(Setback::Swapped);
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
                self.phase = Phase::Scouting { scout: Walk::new(position), markers: Markers::default() };
            }
            Phase::Scouting { scout, markers } if scout.position >= self.bounds.high_watermark => {
                self.phase = Phase::Unstable { markers: std::mem::take(markers), from: position };
            }
            _ => {}
        }
    }
}
