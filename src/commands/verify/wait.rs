//! Waits for assertions to pass. A topic is read again only when its monitors show that it has changed.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Nudges;
use crate::diagnose::TopicCase;
use crate::diagnose::assertions::{AssertionReport, Outcome};
use crate::diagnose::nudge::{self as planner, Need, Plan, Risks};

use crate::nudge::{self, NudgeOptions};
use crate::observe::assertions::{TopicRead, Verifier};
use crate::observe::{self, Change, Monitor, Outlook, TopicMonitor};
use crate::{Millis, Result, diagnose, text};

const POLL: Millis = 200;
/// A spot check or a sample key costs a whole batch, of up to a megabyte. Where batches are large, polls are rarer.
const POLLED_BYTES_A_SECOND: u64 = 512 << 10;
const SLOWEST_POLL: Millis = 5_000;
/// Where no look can show what is awaited, the pause between reads doubles up to this.
const LONGEST_PAUSE: Millis = 30_000;

/// Finishes a `verify` that has no wait. Replicas that look stuck are watched as `check` watches them, so that both
/// commands give the same cause.
pub(super) fn once<'a>(verifier: &Verifier<'a>, mut reads: Vec<TopicRead<'a>>) -> Vec<TopicRead<'a>> {
    let awaited = reads.iter_mut().map(|read| (assess(verifier, read).awaited.removals, read));
    let blocked: Vec<_> = awaited.filter(|(removals, _)| !removals.is_empty()).collect();
    let topics: Vec<_> = blocked.iter().map(|(_, read)| &read.facts).collect();
    let monitors = observe::watch_suspects(verifier.source, &topics, verifier.options, |_| true);
    for ((removals, read), mut monitor) in blocked.into_iter().zip(monitors) {
        if !monitor.moved().is_empty() {
            verifier.read_again(read, &removals);
            monitor.read(&read.facts);
        }
        monitor.annotate(&mut read.facts);
    }
    reads
}

fn assess(verifier: &Verifier<'_>, read: &TopicRead<'_>) -> AssertionReport {
    diagnose::topic(&verifier.options.context(verifier.source), read.snapshot()).assertions
}

/// Waits until every topic has passed or cannot pass by waiting, or until `deadline`. `took` is how long the first
/// reads took.
pub(super) fn until<'a>(
    verifier: &Verifier<'a>,
    reads: Vec<TopicRead<'a>>,
    took: Millis,
    deadline: Millis,
    nudging: Option<&NudgeOptions>,
) -> Result<Vec<(TopicRead<'a>, Nudges)>> {
    let (source, progress) = (verifier.source, &verifier.options.budget.progress);

    let waiter = |read| Waiter {
        verifier,
        deadline,
        nudging,
        read,
        judged: AssertionReport::default(),
        monitor: TopicMonitor::default(),
        took,
        read_at: 0,
        wake_at: None,
        pause: POLL,
        nudges: Nudges::default(),
    };
    let mut waiters: Vec<_> = reads.into_iter().map(waiter).collect();
    waiters.iter_mut().try_for_each(Waiter::after_read)?;
    let mut fetched = progress.metered_bytes.load(Relaxed);
    while waiters.iter().any(Waiter::is_waiting) && !progress.is_cancelled() {
        let left = deadline - source.now();
        let span = text::span(left.max(1_000));
        progress.set_activity(format!("waiting for the assertions to pass, {span} left"));
        let before = std::mem::replace(&mut fetched, progress.metered_bytes.load(Relaxed));
        let pause = ((fetched - before) * 1_000 / POLLED_BYTES_A_SECOND) as Millis;
        source.sleep(Duration::from_millis(left.clamp(0, pause.clamp(POLL, SLOWEST_POLL)) as u64));
        let waiting = waiters.iter_mut().filter(|waiter| waiter.is_waiting());
        if source.now() >= deadline {
            waiting.for_each(Waiter::last_look);
            break;
        }
        for waiter in waiting {
            if waiter.is_worth_reading() {
                waiter.read_again();
                waiter.after_read()?;
            }
        }
    }
    progress.set_activity(String::new());
    Ok(waiters.into_iter().map(|waiter| (waiter.read, waiter.nudges)).collect())
}

struct Waiter<'a, 'v> {
    verifier: &'v Verifier<'a>,
    deadline: Millis,
    nudging: Option<&'v NudgeOptions>,
    read: TopicRead<'a>,
    judged: AssertionReport,
    monitor: TopicMonitor,
    /// How long the last read took, and when it ended.
    took: Millis,
    read_at: Millis,
    /// When to read again although no look asks for it, and the pause before that.
    wake_at: Option<Millis>,
    pause: Millis,
    nudges: Nudges,
}

impl Waiter<'_, '_> {
    fn is_waiting(&self) -> bool {
        let awaited = &self.judged.awaited;
        let can_change = awaited.write || awaited.unseen || !awaited.removals.is_empty();
        can_change && self.nudges.gave_up.is_none() && self.judged.outcome() != Outcome::Passed
    }

    fn read_again(&mut self) {
        let started = self.verifier.source.now();
        self.verifier.read_again(&mut self.read, &self.judged.awaited.removals);
        self.took = self.verifier.source.now() - started;
    }

    fn after_read(&mut self) -> Result<()> {
        let Self { verifier, deadline, nudging, .. } = *self;
        self.read_at = verifier.source.now();
        self.wake_at = None;
        self.judged = assess(verifier, &self.read);
        self.monitor.read(&self.read.facts);
        self.monitor.diagnose(&verifier.options.context(verifier.source), &self.read.facts);
        self.follow_removals();
        let mut needs_timed_read = self.judged.awaited.unseen;
        if let Some(options) = nudging.filter(|_| self.is_waiting() && self.read_at < deadline) {
            needs_timed_read |= self.nudge(options)?;
        }
        if needs_timed_read {
            let soon = self.read_at + self.pause.max(2 * self.took);
            self.wake_at = Some(self.wake_at.map_or(soon, |at| at.min(soon)));
            // A quarter of the time that is left keeps room for the steps that follow.
            self.pause = (self.pause * 2).min(LONGEST_PAUSE).min((deadline - self.read_at) / 4).max(POLL);
        }
        Ok(())
    }

    /// Writes the markers that are due. Gives whether only another read can show what the next step is.
    fn nudge(&mut self, options: &NudgeOptions) -> Result<bool> {
        let Self { verifier, deadline, .. } = *self;
        let (facts, awaited) = (&self.read.facts, &self.judged.awaited);
        let context = verifier.options.context(verifier.source);
        let topic = TopicCase::new(&context, facts);
        let (mut due, mut needs_timed_read) = (BTreeSet::new(), false);
        let mut risks = self.nudges.risks.clone();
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
                    needs_timed_read |= removal.is_tombstone;
                    continue;
                }
                Plan::Roll { at, .. } if at < deadline => {
                    self.wake_at = self.wake_at.max(Some(at));
                    continue;
                }
                Plan::Wait { not_before, .. } if not_before.is_none_or(|at| at < deadline) => {
                    // What holds the cleaner now may give way to something that a nudge can end.
                    needs_timed_read |= removal.is_tombstone || !case.facts.open_transactions.is_empty();
                    continue;
                }
                Plan::Roll { at, .. } | Plan::Guarded { at, .. }
                    if removal.need > Need::PassAfter(deadline) =>
                {
                    let why =
                        format!("delete.retention.ms keeps a tombstone, so no nudge can help {}.", late(at));
                    (why, Vec::new())
                }
                Plan::Roll { at, sooner } => (format!("A nudge cannot help {}.", late(at)), sooner),
                Plan::Wait { why, not_before, sooner } => {
                    (format!("{why} That does not end {}.", late(not_before.unwrap_or(deadline))), sooner)
                }
                Plan::Futile { why, fix } => (why, fix),
                Plan::Guarded { risks, .. } => (risks.refusal("--force"), Vec::new()),
            };
            self.nudges.gave_up = Some(format!("Partition {partition}: {why}"));
            self.nudges.fix = fix;
            return Ok(false);
        }
        let rolled = nudge::write(verifier.source, facts, &Vec::from_iter(due.iter().copied()), options)?;
        // The facts are from before the roll, so the rules cannot say that a pass is now due.
        for (_, monitor) in self.monitor.by_replica().filter(|(replica, _)| due.contains(&replica.partition))
        {
            monitor.doubt();
            monitor.diagnosed(Outlook::PassDue, verifier.source.now());
        }
        self.nudges.markers += rolled.len() as u64;
        self.nudges.risks = risks;
        Ok(needs_timed_read || rolled.iter().any(|rolled| *rolled != Some(true)))
    }

    /// Takes a look, and gives whether another read could come out better.
    fn is_worth_reading(&mut self) -> bool {
        let context = self.verifier.options.context(self.verifier.source);
        // Reading takes no more than half of the time, however busy the topic is.
        if context.now < self.read_at + self.took {
            return false;
        }
        if self.wake_at.is_some_and(|at| at <= context.now) {
            return true;
        }
        self.look();
        // A pass can fall due with time alone, as when min.compaction.lag.ms runs out.
        self.monitor.diagnose(&context, &self.read.facts);
        let awaited: Vec<_> = self.monitor.all().filter(|monitor| monitor.follows_record()).collect();
        // After a failure the leader may have moved, and then the record's offset says nothing.
        awaited.iter().any(|monitor| monitor.failure().is_some())
            || (!awaited.is_empty() && awaited.iter().all(|monitor| monitor.change() == Change::Cleaned))
            || (self.judged.awaited.write && self.has_changed())
    }

    /// Follows one record in each replica: of those that must go, the one that goes last.
    fn follow_removals(&mut self) {
        let (facts, awaited) = (&self.read.facts, &self.judged.awaited);
        let mut removals = awaited.removals.clone();
        removals.sort_by_key(|removal| (removal.replica, Reverse(removal.need)));
        removals.dedup_by_key(|removal| removal.replica);
        for removal in removals {
            if let Some(monitor) = self.monitor.of(&facts.replicas[removal.replica].replica) {
                monitor.follow(removal.witness);
            }
        }
    }

    fn look(&mut self) {
        observe::look(self.verifier.source, self.monitor.by_replica().collect(), Monitor::follows_record);
    }

    fn has_changed(&self) -> bool {
        self.monitor.all().any(|monitor| monitor.change() != Change::None || monitor.failure().is_some())
    }

    /// Brings the report up to date: the awaited records are checked once more, and then the witnesses.
    fn last_look(&mut self) {
        self.look();
        self.monitor.by_replica().for_each(|(_, monitor)| monitor.follow_witness());
        self.look();
        if self.wake_at.is_some() || self.has_changed() {
            self.read_again();
            self.monitor.read(&self.read.facts);
        }
        self.monitor.annotate(&mut self.read.facts);
    }
}
