//! `check` and `verify` over time. It remembers each replica's keys as hashes, reads only what is new, and answers HTTP
//! from the last result.
//!
//! Once each `--interval` comes a *round*: the topics are listed, each replica's monitor takes a look, and all are
//! diagnosed. The reads and comparisons that the round finds due run beside the rounds, from four queues.
//!
//! `watchlist` holds the state and knows no thread. `schedule` drives it, and `http` serves what it publishes.

mod comparing;
mod config;
mod expectation;
mod history;
mod http;
mod journal;
pub(crate) mod json;
mod ledger;
mod logs;
pub(crate) mod metrics;
mod nudging;
pub(crate) mod page;
mod plan;
mod queues;
mod replica;
mod schedule;
mod shard;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod tracked;
mod turns;
mod watchlist;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, thread};

pub(crate) use config::*;
pub(crate) use expectation::Comparison;
pub(crate) use ledger::{ERASURE_BUCKETS, Erasures};
pub(crate) use nudging::Nudging;
pub(crate) use shard::Shard;
pub(crate) use state::acknowledge;
pub(crate) use status::*;
use tokio::sync::{oneshot, watch};

use crate::signals::{SIGINT, SIGTERM};
use crate::source::Source;
use crate::{Result, signals};

/// How long a stop waits for requests to the cluster. Abandoning one loses nothing.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const SIGNAL_POLL: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum AgentError {
    #[error("cannot listen on {0}: {1}\nGive --listen a free port on an address of this machine.")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start the agent: {0}")]
    Start(#[from] io::Error),
    #[error("the agent stopped on an internal error\nPlease report it, with the lines above.")]
    Crashed,
}

crate::error::always_of_kind!(AgentError, Refused);

/// Runs until SIGTERM or SIGINT. `open` is called again each interval until the cluster answers.
pub(crate) fn run(
    config: Config,
    open: impl FnMut() -> Result<Arc<dyn Source>> + Send + 'static,
) -> Result<()> {
    let listener = std::net::TcpListener::bind(config.listen)
        .map_err(|cause| AgentError::Listen(config.listen, cause))?;
    let progress = Arc::clone(&config.check.budget.progress);
    let watchlist = watchlist::Watchlist::new(config)?;
    let (publish, published) = watch::channel(http::Published::new(watchlist.status()));
    let (ended, mut has_ended) = oneshot::channel();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build();
    let runtime = runtime.map_err(AgentError::Start)?;
    let outcome = runtime.block_on(async {
        let is_stopped = signals::catch(&[SIGINT, SIGTERM])?;
        listener.set_nonblocking(true)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        tokio::spawn(http::serve(tokio::net::TcpListener::from_std(listener)?, published));
        thread::Builder::new().name("schedule".to_owned()).spawn(move || {
            let publish = |status| http::Published::replace(&publish, status);
            let _ = ended.send(schedule::run(watchlist, open, publish));
        })?;
        while !is_stopped() {
            // Figures that nothing renews must not be served, so the process ends with its schedule.
            if let Ok(outcome) = tokio::time::timeout(SIGNAL_POLL, &mut has_ended).await {
                return outcome.map_err(|_| AgentError::Crashed);
            }
        }
        progress.cancelled.store(true, Relaxed);
        let _ = tokio::time::timeout(STOP_PATIENCE, has_ended).await;
        tracing::info!("stopped");
        Ok(Ok(()))
    });
    runtime.shutdown_background();
    outcome?
}
