//! The bridge from blocking callers to the threads that wait on sockets.

use std::sync::{Arc, mpsc};

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use crate::source::Pending;
use crate::{Error, ErrorKind};

pub(super) struct Runtime {
    handle: Handle,
    threads: Arc<Threads>,
}

impl Runtime {
    pub fn start() -> crate::Result<Self> {
        // The workers only copy bytes from sockets and decrypt them. Parsing is the callers' work.
        let workers = std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 2).clamp(2, 8));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(workers)
            .thread_name("cleanpoint-wire")
            .enable_all()
            .build()
            .map_err(|error| Error::new(ErrorKind::Connection, error))?;
        Ok(Self { handle: runtime.handle().clone(), threads: Arc::new(Threads(Some(runtime))) })
    }

    /// Runs `work` on this thread until it first waits, so that a request on an open connection is sent
    /// before this returns.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Pending<T> {
        let _entered = self.handle.enter();
        let mut work = Box::pin(work);
        if let Some(result) = work.as_mut().now_or_never() {
            return Box::new(move || result);
        }
        // A plain channel, because `block_on` panics inside a library user's own runtime.
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = self.handle.spawn(async move { drop(sender.send(work.await)) });
        let running = Running { task: task.abort_handle(), _threads: self.threads.clone() };
        Box::new(move || {
            let _running = running;
            receiver.recv().expect("a task that is kept running ends by sending its result")
        })
    }
}

struct Running {
    task: AbortHandle,
    _threads: Arc<Threads>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Threads(Option<tokio::runtime::Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        // A plain drop would wait for a stuck name lookup, and panic inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
