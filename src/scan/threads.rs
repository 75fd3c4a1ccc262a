//! The threads that work on one replica together. They are started when a scan first has use for them.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Budget;

/// Rayon's global pool belongs to the program that uses this library.
static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    let pool = ThreadPoolBuilder::new().num_threads(Budget::default().threads);
    pool.thread_name(|_| "cleanpoint-scan".into()).build().expect("the system refused a thread")
});

pub(super) fn on_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    POOL.install(work)
}

/// The results are in order. A single item stays on the caller's thread.
pub(super) fn map<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut T) -> R + Send + Sync) -> Vec<R> {
    match items {
        [only] => vec![work(only)],
        _ => on_pool(|| items.par_iter_mut().map(work).collect()),
    }
}
