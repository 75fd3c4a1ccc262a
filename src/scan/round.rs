//! One attempt at many replicas: small ones in groups, large ones alone, and those over the memory limit in
//! several passes.

use std::sync::{Mutex, PoisonError};

use super::budget::Budget;
use super::driver::Driver;
use super::reading::Reading;
use super::{Collector, Job, ScanError, ScanOptions, Scanned};
use crate::keys::KeyShare;
use crate::model::{Bounds, Replica};
use crate::source::{Source, SourceError};

/// A group's keys are in memory together, so its offsets are capped.
const GROUP_OFFSETS: u64 = 200_000;
const GROUP_REPLICAS: usize = 500;
/// A limit that takes more passes than this is too small to be of use.
const MOST_SHARES: usize = 1024;

type Attempt<O> = Result<Scanned<O>, ScanError>;

pub(super) struct Round<'a, F> {
    pub source: &'a dyn Source,
    pub options: &'a ScanOptions,
    pub budget: &'a Budget,
    pub observe: &'a F,
}

#[derive(Clone, Copy)]
struct Task<'j> {
    slot: usize,
    job: &'j Job,
    bounds: Bounds,
}

impl Task<'_> {
    fn offsets(&self) -> u64 {
        self.bounds.high_watermark.saturating_sub(self.bounds.log_start).max(0) as u64
    }
}

impl<O: Collector, F: Fn(&Replica) -> O + Sync> Round<'_, F> {
    /// One attempt for each job, in order.
    pub fn run(&self, jobs: &[Job]) -> Vec<Attempt<O>> {
        let mut attempts: Vec<_> = jobs.iter().map(|_| Err(SourceError::Moved.into())).collect();
        let led: Vec<_> = (0..jobs.len()).filter(|slot| jobs[*slot].replica.broker >= 0).collect();
        let replicas: Vec<_> = led.iter().map(|slot| jobs[*slot].replica.clone()).collect();
        let mut tasks = Vec::new();
        for (slot, bounds) in led.into_iter().zip(self.source.bounds(&replicas)) {
            match bounds {
                Ok(bounds) => tasks.push(Task { slot, job: &jobs[slot], bounds }),
                Err(error) => attempts[slot] = Err(error.into()),
            }
        }
        self.budget.expect(tasks.iter().map(Task::offsets).sum());

        // The timing test takes a while and no work, so it runs beside the read.
        let tested: Vec<_> =
            tasks.iter().filter(|task| self.options.find_active && task.offsets() > 0).collect();
        let last_offsets =
            tested.iter().map(|task| (task.job.replica.clone(), task.bounds.high_watermark - 1));
        let timing = (!tested.is_empty()).then(|| self.source.closed_segments(last_offsets.collect()));

        for (task, attempt) in self.in_parallel(groups(tasks.clone())) {
            attempts[task.slot] = match attempt {
                Err(ScanError::OverMemory { memory, offsets }) => self.in_shares(task, memory, offsets),
                attempt => attempt,
            };
        }
        for (task, probe) in tested.into_iter().zip(timing.map_or_else(Vec::new, |timing| timing())) {
            if let (Ok(read), Some(probe)) = (&mut attempts[task.slot], probe) {
                // Where more has been written, a roll since the bounds were taken explains a closed segment.
                let ends = [probe.high_watermark, read.facts.bounds.high_watermark];
                read.facts.last_is_closed = Some(probe.closed && ends == [task.bounds.high_watermark; 2]);
            }
        }
        for read in attempts.iter_mut().flatten() {
            read.facts.cleaner_point = self.source.cleaner_point(&read.facts.replica);
        }
        attempts
    }

    fn driver(&self) -> Driver<'_> {
        Driver { source: self.source, budget: self.budget }
    }

    fn in_parallel<'j>(&self, groups: Vec<Vec<Task<'j>>>) -> Vec<(Task<'j>, Attempt<O>)> {
        let threads = self.options.threads.min(groups.len());
        let queue = Mutex::new(groups.into_iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).flat_map(|group| self.group(group)).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut done = work();
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        })
    }

    fn group<'j>(&self, tasks: Vec<Task<'j>>) -> Vec<(Task<'j>, Attempt<O>)> {
        let start = |task: &Task<'j>| {
            Reading::new(self.source, task.job, task.bounds, KeyShare::ALL, (self.observe)(&task.job.replica))
        };
        let outcomes = self.driver().read(tasks.iter().map(start).collect());
        let attempts =
            outcomes.into_iter().map(|read| read.map(|r| Scanned { facts: r.facts, collector: r.collector }));
        tasks.into_iter().zip(attempts).collect()
    }

    /// Reads a replica alone, once for each share of its keys. `memory` was too much after `offsets`.
    fn in_shares(&self, task: Task<'_>, mut memory: usize, mut offsets: u64) -> Attempt<O> {
        let mut shares = 1;
        loop {
            // Keys repeat, so growth slows. Doubling at least once over keeps a poor guess from costing much.
            let growth = (task.offsets() as f64 / offsets.max(1) as f64).clamp(1.0, 16.0);
            let needed = memory as f64 * growth * shares as f64 / self.options.key_memory.max(1) as f64;
            shares = ((needed * 1.1).ceil() as usize).max(if memory > self.options.key_memory {
                shares + 1
            } else {
                1
            });
            if shares > MOST_SHARES {
                return Err(ScanError::OverMemory { memory, offsets });
            }
            match self.share_by_share(task, shares) {
                Err(ScanError::OverMemory { memory: m, offsets: o }) => (memory, offsets) = (m, o),
                attempt => return attempt,
            }
        }
    }

    fn share_by_share(&self, task: Task<'_>, of: usize) -> Attempt<O> {
        self.budget.expect(task.offsets() * (of as u64 - 1));
        let pass = |index, collector| {
            let reading = Reading::new(self.source, task.job, task.bounds, KeyShare { index, of }, collector);
            self.driver().read(vec![reading]).pop().unwrap_or(Err(ScanError::Cancelled))
        };
        let first = pass(0, (self.observe)(&task.job.replica))?;
        (1..of).try_fold(Scanned { facts: first.facts, collector: first.collector }, |mut whole, index| {
            let next = pass(index, whole.collector)?;
            whole.facts.absorb(next.facts);
            Ok(Scanned { facts: whole.facts, collector: next.collector })
        })
    }
}

/// Largest first, so that the threads end together.
fn groups(mut tasks: Vec<Task<'_>>) -> Vec<Vec<Task<'_>>> {
    tasks.sort_by_key(|task| (task.job.replica.broker, task.offsets()));
    let mut groups: Vec<(u64, Vec<Task<'_>>)> = Vec::new();
    for task in tasks {
        let fits = |(offsets, group): &&mut (u64, Vec<Task<'_>>)| {
            group[0].job.replica.broker == task.job.replica.broker
                && group.len() < GROUP_REPLICAS
                && offsets + task.offsets() <= GROUP_OFFSETS
        };
        match groups.last_mut().filter(fits) {
            Some((offsets, group)) => {
                *offsets += task.offsets();
                group.push(task);
            }
            None => groups.push((task.offsets(), vec![task])),
        }
    }
    groups.sort_by_key(|(offsets, _)| std::cmp::Reverse(*offsets));
    groups.into_iter().map(|(_, group)| group).collect()
}
