//! Turns the signals that ask a process to stop into a flag, so that it can finish its work first.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Gives a function that says whether one of the signals has come.
pub(crate) fn catch(signals: &[c_int]) -> std::io::Result<impl Fn() -> bool + use<>> {
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in signals {
        signal_hook::flag::register(*signal, Arc::clone(&has_come))?;
    }
    Ok(move || has_come.load(Ordering::Relaxed))
}
