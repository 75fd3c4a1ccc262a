//! A round each interval, with the reads running beside it on threads of their own.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Status;
use super::plan::{PlanResults, ReadQueue};
use super::watchlist::Watchlist;
use crate::source::Source;
use crate::{ErrorKind, Result};

/// How soon a request to stop is noticed.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// An agent that starts beside its cluster should not idle for a whole interval.
const LONGEST_RECONNECT_PAUSE: Duration = Duration::from_secs(5);

/// Returns once cancelled, or on a mistake in the settings, which no retry would mend.
pub(super) fn run(
    mut list: Watchlist,
    mut open: impl FnMut() -> Result<Arc<dyn Source>>,
    publish: impl Fn(Status),
) -> Result<()> {
    let config = Arc::clone(&list.config);
    let (finished, results) = mpsc::channel();
    let (mut next_round, mut busy) = (Instant::now(), Vec::new());
    while !config.check.budget.progress.is_cancelled() {
        if Instant::now() >= next_round {
            let began = Instant::now();
            if list.source().is_none() {
                match open() {
                    Ok(source) => list.connect(source),
                    Err(error) if error.kind() == ErrorKind::Input => return Err(error),
                    Err(error) => list.note_outage(Some(&error)),
                }
            }
            list.round();
            publish(list.status());
            let pause =
                list.source().map_or(config.interval.min(LONGEST_RECONNECT_PAUSE), |_| config.interval);
            next_round = began + pause;
        } else {
            let wait = next_round.saturating_duration_since(Instant::now()).min(LONGEST_WAIT);
            let Ok(first) = results.recv_timeout(wait) else { continue };
            take(&mut list, &mut busy, first);
            publish(list.status());
        }
        // Rounds that outlast the interval follow each other at once, and must not keep results waiting.
        if Instant::now() >= next_round {
            results.try_iter().for_each(|result| take(&mut list, &mut busy, result));
        }
        for queue in ReadQueue::ALL {
            let Some(source) = list.source().filter(|_| !busy.contains(&queue)).cloned() else { continue };
            let Some(plan) = list.plan(queue) else { continue };
            let finished = finished.clone();
            thread::spawn(move || {
                finished.send((queue, catch_unwind(AssertUnwindSafe(|| plan.run(&source))))).ok()
            });
            busy.push(queue);
        }
    }
    Ok(())
}

fn take(
    list: &mut Watchlist,
    busy: &mut Vec<ReadQueue>,
    (queue, done): (ReadQueue, thread::Result<PlanResults>),
) {
    busy.retain(|other| *other != queue);
    list.take_results(done.unwrap_or_else(|panic| resume_unwind(panic)));
}
