//! Turns Ctrl-C into a flag, so that the scratch topic can still be deleted.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

pub(super) struct Interrupt {
    came: Arc<AtomicBool>,
    _listening: Runtime,
}

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let came = Arc::new(AtomicBool::new(false));
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, came) = (runtime.block_on(async { signal(kind) })?, came.clone());
            runtime.spawn(async move {
                signals.recv().await;
                came.store(true, Ordering::Relaxed);
            });
        }
        Ok(Self { came, _listening: runtime })
    }

    pub fn came(&self) -> bool {
        self.came.load(Ordering::Relaxed)
    }
}
