//! Shows on standard error how a long scan is going.

use std::io::IsTerminal;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::sink;
use crate::scan::Progress;
use crate::text;

const TICK: Duration = Duration::from_millis(100);
/// A scan that is over by then needs no bar.
const QUIET: Duration = Duration::from_secs(1);

/// Runs `work`. Without a terminal there is no bar, and only a long wait is announced, once.
pub(crate) fn showing<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    let (running, finished) = mpsc::channel::<()>();
    let announce =
        || progress.take_announcements().iter().for_each(|line| sink::notice(&text::printable(line)));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (started, mut bar, mut announced) = (Instant::now(), None, false);
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.as_ref().map_or_else(announce, |bar: &ProgressBar| bar.suspend(announce));
                let activity = progress.activity();
                if started.elapsed() < QUIET {
                } else if std::io::stderr().is_terminal() {
                    update(bar.get_or_insert_with(ProgressBar::no_length), progress, started, activity);
                } else if !activity.is_empty() && !std::mem::replace(&mut announced, true) {
                    sink::notice(&text::printable(&activity));
                }
            }
            bar.iter().for_each(ProgressBar::finish_and_clear);
            announce();
        });
        let _running = running;
        work()
    })
}

fn update(bar: &ProgressBar, progress: &Progress, started: Instant, activity: String) {
    let (template, message) = if activity.is_empty() {
        let bytes = progress.fetched_bytes.load(Relaxed);
        let rate = (bytes as f64 / started.elapsed().as_secs_f64()) as u64;
        (
            "reading {bar:30} {percent:>3}%  {msg}, {eta} left",
            format!("{} at {}/s", text::size(bytes), text::size(rate)),
        )
    } else {
        ("{spinner} {msg}", text::printable(&activity).into_owned())
    };
    bar.set_style(ProgressStyle::with_template(template).expect("a fixed template"));
    bar.set_length(progress.total_offsets.load(Relaxed).max(1));
    bar.set_position(progress.read_offsets.load(Relaxed));
    bar.set_message(message);
    bar.tick();
}
