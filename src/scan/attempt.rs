//! One attempt at many replicas: small ones in groups, large ones alone and on as many threads as are their due, and
//! in shares of their keys those that fit neither the memory limit nor the disk.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::counter::Counted;
use super::driver::Driver;
use super::reading::{Finished, Reading};
use super::{Budget, Collector, Job, Paused, ScanError, Scanned};
use crate::Offset;
use crate::keys::KeyShare;
use crate::model::{Bounds, Replica};
use crate::source::{Source, SourceError};

/// A group's keys are in memory together, so its offsets are capped.
const GROUP_OFFSETS: u64 = 200_000;
const GROUP_REPLICAS: usize = 500;
/// A limit that needs narrower shares than this is too small to be of use.
const NARROWEST_SHARE: f64 = 1.0 / 1024.0;

pub(super) struct Reader<'a, F> {
    pub source: &'a dyn Source,
    pub budget: &'a Budget,
    pub collect: &'a F,
    /// Where each read starts, if not at the log start.
    pub from: Option<&'a (dyn Fn(&Replica) -> Offset + Sync)>,
}

/// A job whose replica has answered with its bounds.
#[derive(Clone, Copy)]
struct Task<'j> {
    /// The job's place in the caller's list.
    number: usize,
    job: &'j Job,
    bounds: Bounds,
    /// How many there are to read.
    offsets: u64,
    has_unstable: bool,
    /// How many count its keys.
    threads: usize,
}

/// Tasks that share their fetches, each with its paused read if it has one.
type Group<'j, C> = Vec<(Task<'j>, Option<Reading<C>>)>;

impl<C: Collector, F: Fn(&Replica) -> C + Sync> Reader<'_, F> {
    /// One result for each job, in order.
    pub fn attempt(&self, jobs: &[Job], paused: Vec<Paused<C>>) -> Vec<Result<Scanned<C>, ScanError>> {
        let mut results: Vec<_> = jobs.iter().map(|_| Err(SourceError::Moved.into())).collect();
        let mut paused: HashMap<_, _> = paused.into_iter().map(|read| (read.replica.clone(), read)).collect();
        let with_broker = || jobs.iter().enumerate().filter(|(_, job)| job.replica.broker >= 0);
        let replicas: Vec<_> = with_broker().map(|(_, job)| job.replica.clone()).collect();
        let mut tasks = Group::new();
        for ((number, job), bounds) in with_broker().zip(self.source.bounds(&replicas)) {
            match bounds {
                Ok(bounds) => {
                    let (has_unstable, mut bounds) =
                        (bounds.last_stable < bounds.high_watermark, job.bounds_to_read(bounds));
                    let wanted = self.from.map_or(0, |from| from(&job.replica).min(bounds.high_watermark));
                    bounds.log_start = bounds.log_start.max(wanted);
                    let reading = paused
                        .remove(&job.replica)
                        .and_then(|read| read.resume(&self.driver(), job, &mut bounds));
                    if job.is_tail() && reading.is_none() {
                        results[number] = Err(SourceError::OutOfRange.into());
                        continue;
                    }
                    let from = reading.as_ref().map_or(bounds.log_start, |reading| reading.cursor.position());
                    let offsets = bounds.high_watermark.saturating_sub(from).max(0) as u64;
                    tasks.push((Task { number, job, bounds, offsets, has_unstable, threads: 1 }, reading));
                }
                Err(error) => results[number] = Err(error.into()),
            }
        }
        drop(paused);
        let all_offsets = tasks.iter().map(|(task, _)| task.offsets).sum();
        self.budget.progress.add_to_total(all_offsets);
        for (task, _) in &mut tasks {
            task.threads = self.threads_for(task, all_offsets);
        }

        // The timing test takes a while and no work, so it runs beside the read.
        let is_tested =
            |task: &Task<'_>| task.job.finds_active && task.bounds.log_start < task.bounds.high_watermark;
        let tested: Vec<_> = tasks.iter().map(|(task, _)| *task).filter(is_tested).collect();
        let last_offsets =
            tested.iter().map(|task| (task.job.replica.clone(), task.bounds.high_watermark - 1));
        let timing = (!tested.is_empty()).then(|| self.source.closed_segments(last_offsets.collect()));

        for (task, result) in self.in_parallel(groups(tasks)) {
            results[task.number] = self.in_shares(task, result);
        }
        for (task, test) in tested.into_iter().zip(timing.map_or_else(Vec::new, |timing| timing())) {
            if let (Ok(read), Some(test)) = (&mut results[task.number], test) {
                // Where more has been written, a roll since the bounds were taken explains a closed segment.
                let ends = [test.high_watermark, read.facts.bounds.high_watermark];
                read.facts.last_is_closed = Some(test.closed && ends == [task.bounds.high_watermark; 2]);
            }
        }
        for read in results.iter_mut().flatten() {
            read.facts.cleaner_point = self.source.cleaner_point(&read.facts.replica);
        }
        results
    }

    /// The threads are divided by offsets. A read that is paused keeps one state, and one without an index needs its
    /// records in order across keys.
    fn threads_for(&self, task: &Task<'_>, all_offsets: u64) -> usize {
        if !C::INDEXES_KEYS || task.job.pauses || task.job.following.is_some() {
            return 1;
        }
        let due = (self.budget.threads as f64 * task.offsets as f64 / all_offsets.max(1) as f64).round();
        // Each thread's sets of offsets can take two bits an offset, and all of them may have a quarter of the memory.
        let with_room = self.budget.key_memory as u64 / task.offsets.max(1);
        (due as u64).min(task.offsets / self.budget.offsets_a_thread).min(with_room).max(1) as usize
    }

    fn in_parallel<'j>(&self, groups: Vec<Group<'j, C>>) -> Vec<(Task<'j>, Result<Finished<C>, ScanError>)> {
        let threads = self.budget.threads.min(groups.len());
        let queue = Mutex::new(groups.into_iter());
        let next = || queue.lock().next();
        let read = |group: Group<'j, C>| {
            let start = |(task, paused): (Task<'j>, Option<_>)| {
                (task, paused.unwrap_or_else(|| self.start(task, KeyShare::ALL)))
            };
            let (tasks, readings): (Vec<_>, Vec<_>) = group.into_iter().map(start).unzip();
            tasks.into_iter().zip(self.driver().read(readings))
        };
        let work = || std::iter::from_fn(next).flat_map(read).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut done = work();
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        })
    }

    /// Takes the result of reading all keys at once. If they did not fit, it reads the replica alone, one share of
    /// the keys after another, each as wide as the last read suggests will fit.
    ///
    /// Say that 32 MiB ran out a quarter of the way through. The first share is then a little under a quarter of the
    /// keys. If that takes only 16 MiB, since keys repeat, the second is twice as wide, and a third takes the rest.
    fn in_shares(
        &self,
        task: Task<'_>,
        mut result: Result<Finished<C>, ScanError>,
    ) -> Result<Scanned<C>, ScanError> {
        let mut share = KeyShare::ALL;
        let mut whole: Option<Counted<C>> = None;
        // The first read may have run out only because other replicas were in memory beside it.
        let mut widest = 1.0;
        loop {
            let room = self.budget.room_to_read();
            share = match result {
                Ok(Finished { counted, paused, footprint, .. }) => {
                    let merged = match whole {
                        Some(whole) => whole.merged(counted),
                        None => counted,
                    };
                    let Some(next) = share.next(footprint.factor_to_fit(room, 4.0)) else {
                        let (facts, output) = merged.into_whole();
                        return Ok(Scanned { facts, output, paused, saw_unstable: task.has_unstable });
                    };
                    whole = Some(merged);
                    next
                }
                Err(ScanError::OverMemory { footprint, offsets_read }) => {
                    // Keys repeat, so growth slows, and a very early overflow would suggest far too many.
                    let growth = (task.offsets as f64 / offsets_read.max(1) as f64).clamp(1.0, 16.0);
                    let factor = footprint.times(growth).factor_to_fit(room, widest);
                    if share.fraction() * factor < NARROWEST_SHARE {
                        return Err(ScanError::OverMemory { footprint, offsets_read });
                    }
                    widest = 0.8;
                    share.resized(factor)
                }
                Err(error @ ScanError::Runs { .. }) if task.job.following.is_none() => {
                    self.budget.give_up_spilling(&error);
                    share
                }
                Err(error) => return Err(error),
            };
            self.budget.progress.add_to_total(if whole.is_some() { task.offsets } else { 0 });
            result =
                self.driver().read(vec![self.start(task, share)]).pop().unwrap_or(Err(ScanError::Cancelled));
        }
    }

    fn start(&self, task: Task<'_>, share: KeyShare) -> Reading<C> {
        let threads = if share == KeyShare::ALL { task.threads } else { 1 };
        let collectors = (0..threads).map(|_| (self.collect)(&task.job.replica)).collect();
        Reading::new(&self.driver(), task.job, task.bounds, share, collectors)
    }

    fn driver(&self) -> Driver<'_> {
        Driver { source: self.source, budget: self.budget }
    }
}

/// Largest first, so that the threads end together.
fn groups<C>(mut tasks: Group<'_, C>) -> Vec<Group<'_, C>> {
    tasks.sort_by_key(|(task, _)| (task.job.replica.broker, task.offsets));
    let mut groups: Vec<(u64, Group<'_, C>)> = Vec::new();
    for (task, paused) in tasks {
        let fits = |(offsets, group): &&mut (u64, Group<'_, C>)| {
            group[0].0.job.replica.broker == task.job.replica.broker
                && group.len() < GROUP_REPLICAS
                && offsets + task.offsets <= GROUP_OFFSETS
        };
        match groups.last_mut().filter(fits) {
            Some((offsets, group)) => {
                *offsets += task.offsets;
                group.push((task, paused));
            }
            None => groups.push((task.offsets, vec![(task, paused)])),
        }
    }
    groups.sort_by_key(|(offsets, _)| std::cmp::Reverse(*offsets));
    groups.into_iter().map(|(_, group)| group).collect()
}
