//! Waits for assertions to pass. A topic is read again only when a cheap question shows that it has changed.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::Outcome;
use super::reading::{TopicRead, Verifier};
use super::verdict::GaveUp;
use crate::diagnose::TopicCase;
use crate::diagnose::nudge::{self as planner, Need, Plan, Risks};
use crate::model::{ReplicaFacts, SelectedTopic};
use crate::nudge::{self, NudgeOptions};
use crate::observe::{self, Movement};
use crate::{Millis, Result, scan, text};

const POLL: Millis = 200;
/// Where nothing can be polled, reads grow further apart up to this.
const LONGEST_PAUSE: Millis = 30_000;

/// Without a wait. What looks stuck is watched as `check` would, so that both give the same cause.
pub(super) fn once<'a>(verifier: &Verifier<'a>, subjects: Vec<SelectedTopic>) -> Vec<TopicRead<'a>> {
    let mut readings = verifier.read(subjects);
    let mut blocked: Vec<_> =
        readings.iter_mut().filter(|reading| !reading.awaited.removals.is_empty()).collect();
    let mut watched: Vec<_> = blocked.iter().map(|reading| reading.facts.clone()).collect();
    observe::watch(verifier.source, &mut watched, &verifier.options);
    for (reading, watched) in
        blocked.iter_mut().zip(watched).filter(|(reading, watched)| reading.facts != *watched)
    {
        let is_same_read =
            |(a, b): (&ReplicaFacts, &ReplicaFacts)| (a.read_at, a.witness()) == (b.read_at, b.witness());
        if reading.facts.replicas.iter().zip(&watched.replicas).all(is_same_read) {
            reading.facts = watched;
            verifier.judge(reading);
        } else {
            verifier.read_again(reading);
        }
    }
    readings
}

pub(super) fn until<'a>(
    verifier: &Verifier<'a>,
    subjects: Vec<SelectedTopic>,
    deadline: Millis,
    nudging: Option<&NudgeOptions>,
) -> Result<Vec<TopicRead<'a>>> {
    let (source, progress) = (verifier.source, &verifier.options.scan.progress);
    let started = source.now();
    let readings = verifier.read(subjects);
    let took = source.now() - started;
    let mut waiters: Vec<_> = readings.into_iter().map(|reading| Waiter::new(reading, took)).collect();
    for waiter in &mut waiters {
        waiter.after_read(verifier, deadline, nudging)?;
    }
    while waiters.iter().any(Waiter::is_waiting) && !progress.is_cancelled() {
        let left = deadline - source.now();
        progress.set_activity(format!(
            "waiting for the assertions to pass, {} left",
            text::span(left.max(1_000))
        ));
        source.sleep(Duration::from_millis(left.clamp(0, POLL) as u64));
        if source.now() >= deadline {
            waiters
                .iter_mut()
                .filter(|waiter| waiter.is_waiting())
                .for_each(|waiter| waiter.last_look(verifier));
            break;
        }
        for waiter in
            waiters.iter_mut().filter(|waiter| waiter.is_waiting() && waiter.is_worth_reading(verifier))
        {
            let started = source.now();
            verifier.read_again(&mut waiter.reading);
            waiter.took = source.now() - started;
            waiter.after_read(verifier, deadline, nudging)?;
        }
    }
    progress.set_activity(String::new());
    Ok(waiters.into_iter().map(Waiter::finish).collect())
}

struct Waiter<'a> {
    reading: TopicRead<'a>,
    /// How long the last read took, and when it ended.
    took: Millis,
    read_at: Millis,
    /// When to read again although no poll asks for it, and the pause before that.
    wake_at: Option<Millis>,
    pause: Millis,
    markers: u64,
    risks: Risks,
    gave_up: Option<GaveUp>,
}

impl<'a> Waiter<'a> {
    fn new(reading: TopicRead<'a>, took: Millis) -> Self {
        Self {
            reading,
            took,
            read_at: 0,
            wake_at: None,
            pause: POLL,
            markers: 0,
            risks: Risks::default(),
            gave_up: None,
        }
    }

    fn is_waiting(&self) -> bool {
        let awaited = &self.reading.awaited;
        let can_change = awaited.write || awaited.unseen || !awaited.removals.is_empty();
        can_change && self.gave_up.is_none() && self.reading.verdict.outcome() != Outcome::Passed
    }

    fn after_read(
        &mut self,
        verifier: &Verifier<'a>,
        deadline: Millis,
        nudging: Option<&NudgeOptions>,
    ) -> Result<()> {
        (self.read_at, self.wake_at) = (verifier.source.now(), None);
        let mut is_blind = self.reading.awaited.unseen;
        if let Some(options) = nudging.filter(|_| self.is_waiting() && self.read_at < deadline) {
            is_blind |= self.nudge(verifier, deadline, options)?;
        }
        if is_blind {
            let soon = self.read_at + self.pause.max(2 * self.took);
            self.wake_at = Some(self.wake_at.map_or(soon, |at| at.min(soon)));
            // A quarter of the time that is left keeps room for the steps that follow.
            self.pause = (self.pause * 2).min(LONGEST_PAUSE).min((deadline - self.read_at) / 4).max(POLL);
        }
        Ok(())
    }

    /// Writes the markers that are due. Gives whether only another read can show what the next step is.
    fn nudge(&mut self, verifier: &Verifier<'a>, deadline: Millis, options: &NudgeOptions) -> Result<bool> {
        let TopicRead { facts, awaited, .. } = &self.reading;
        let context = verifier.options.context(verifier.source);
        let topic = TopicCase::new(&context, facts);
        let (mut due, mut is_blind) = (BTreeSet::new(), false);
        let mut risks = self.risks.clone();
        for removal in &awaited.removals {
            let case = topic.replica(&facts.replicas[removal.replica]);
            let partition = case.facts.replica.partition;
            let late = |at: Millis| {
                format!("before {}, {} after --wait ends", text::instant(at), text::span(at - deadline))
            };
            let (why, fix) = match planner::plan(&case, removal.need, options.force) {
                Plan::Roll { at, .. } if at <= context.now => {
                    due.insert(partition);
                    risks.merge(Risks::of(&case));
                    is_blind |= removal.is_tombstone;
                    continue;
                }
                Plan::Roll { at, .. } if at < deadline => {
                    self.wake_at = self.wake_at.max(Some(at));
                    continue;
                }
                Plan::Wait { not_before, .. } if not_before.is_none_or(|at| at < deadline) => {
                    // What holds the cleaner now may give way to something that a nudge can end.
                    is_blind |= removal.is_tombstone || !case.facts.open_transactions.is_empty();
                    continue;
                }
                Plan::Roll { at, .. } | Plan::Guarded { at, .. }
                    if removal.need > Need::PassAfter(deadline) =>
                {
                    (
                        format!("delete.retention.ms keeps a tombstone, so no nudge can help {}.", late(at)),
                        Vec::new(),
                    )
                }
                Plan::Roll { at, sooner } => (format!("A nudge cannot help {}.", late(at)), sooner),
                Plan::Wait { why, not_before, sooner } => {
                    (format!("{why} That does not end {}.", late(not_before.unwrap_or(deadline))), sooner)
                }
                Plan::Futile { why, fix } => (why, fix),
                Plan::Guarded { risks, .. } => (risks.refusal("--force"), Vec::new()),
            };
            self.gave_up = Some(GaveUp { why: format!("Partition {partition}: {why}"), fix });
            return Ok(false);
        }
        let rolled = nudge::write(verifier.source, facts, &Vec::from_iter(due), options)?;
        self.markers += rolled.len() as u64;
        self.risks = risks;
        Ok(is_blind || rolled.iter().any(|rolled| *rolled != Some(true)))
    }

    fn is_worth_reading(&self, verifier: &Verifier<'a>) -> bool {
        let now = verifier.source.now();
        // Reading takes no more than half of the time, however busy the topic is.
        if now < self.read_at + self.took {
            return false;
        }
        self.wake_at.is_some_and(|at| at <= now) || {
            let there = self.witnesses_there(verifier);
            // After a move, a witness is worth nothing.
            there.contains(&None)
                || (!there.is_empty() && !there.contains(&Some(true)))
                || (self.reading.awaited.write && self.was_written(verifier))
        }
    }

    /// Asks about one witness of each replica: the last that must go.
    fn witnesses_there(&self, verifier: &Verifier<'a>) -> Vec<Option<bool>> {
        let TopicRead { facts, awaited, .. } = &self.reading;
        let mut removals = awaited.removals.clone();
        removals.sort_by_key(|removal| (removal.replica, Reverse(removal.need)));
        removals.dedup_by_key(|removal| removal.replica);
        let witnesses: Vec<_> =
            removals.iter().map(|r| (facts.replicas[r.replica].replica.clone(), r.witness)).collect();
        scan::still_there(verifier.source, &witnesses).into_iter().map(Result::ok).collect()
    }

    fn was_written(&self, verifier: &Verifier<'a>) -> bool {
        let read = &self.reading.facts.replicas;
        let replicas: Vec<_> = read.iter().map(|facts| facts.replica.clone()).collect();
        let mut bounds = verifier.source.bounds(&replicas).into_iter().zip(read);
        bounds.any(|(now, read)| !now.is_ok_and(|now| now == read.bounds))
    }

    /// Brings the report up to date. The wait was a watch too, and may show a cleaner to be stalled.
    fn last_look(&mut self, verifier: &Verifier<'a>) {
        let before = self.reading.facts.replicas.clone();
        let movements = observe::movement(verifier.source, &before.iter().collect::<Vec<_>>());
        if self.wake_at.is_some()
            || movements.iter().any(|movement| *movement != Movement::None)
            || self.witnesses_there(verifier).iter().any(|there| *there != Some(true))
            || self.was_written(verifier)
        {
            verifier.read_again(&mut self.reading);
        }
        for (now, before) in self.reading.facts.replicas.iter_mut().zip(before) {
            // One more offset is the marker that followed the last read.
            let is_idle =
                now.bounds.high_watermark <= before.bounds.high_watermark + i64::from(self.markers > 0);
            let state = |facts: &ReplicaFacts| {
                (facts.replica.clone(), facts.witness(), facts.open_transactions.clone())
            };
            if is_idle && state(now) == state(&before) {
                let watched = Some(verifier.source.now() - self.read_at);
                (now.watched_for, now.seen_open_for) = (watched, watched);
            }
        }
        if self.reading.has_keys() {
            verifier.judge(&mut self.reading);
        }
    }

    fn finish(mut self) -> TopicRead<'a> {
        (self.reading.verdict.markers, self.reading.verdict.gave_up) = (self.markers, self.gave_up);
        self.reading.verdict.risks = self.risks;
        self.reading
    }
}
