//! The flags that `compact` and `erase` share, and how either runs.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::connection::ConnectionArgs;
use super::reading::{LimitArgs, parse_millis};
use crate::cure::{CureOptions, Event, Run};
use crate::diagnose::Keys;
use crate::nudge::{self, DEFAULT_TRANSACTIONAL_ID, NudgeOptions};
use crate::observe::CheckOptions;
use crate::output::{shell, sink};
use crate::signals::{SIGHUP, SIGINT, SIGTERM};
use crate::{Error, ErrorKind, Millis, Result, signals, text};

#[derive(Debug, Args)]
pub(crate) struct CureArgs {
    /// Carry the plan out. Without this, nothing is written
    #[arg(long)]
    pub execute: bool,
    /// Go on in spite of the guard that a refusal names, such as min.compaction.lag.ms
    #[arg(long)]
    force: bool,
    /// How long to wait for the cleaner
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_millis)]
    wait: Millis,
    /// Where settings are recorded before they change [default: ~/.local/state/cleanpoint]
    #[arg(long, value_name = "DIR", env = "CLEANPOINT_STATE_DIR")]
    state_dir: Option<PathBuf>,
    /// The id of the empty transaction that closes segments
    #[arg(long, value_name = "ID", default_value = DEFAULT_TRANSACTIONAL_ID, value_parser = NonEmptyStringValueParser::new())]
    transactional_id: String,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no home directory to record settings in\nGive --state-dir.")]
struct NoHome;

impl CureArgs {
    /// With `--execute`, a signal only cancels the work, which then puts the settings back.
    pub fn run<T>(&self, keys: Keys, work: impl FnOnce(Run<'_>, &CheckOptions) -> Result<T>) -> Result<T> {
        let nudge = NudgeOptions {
            force: self.force,
            dry_run: false,
            transactional_id: self.transactional_id.clone(),
        };
        let options = CureOptions { wait: self.wait, nudge, state_dir: self.state_dir()? };
        let budget = self.limits.options()?;
        let check =
            CheckOptions { all_replicas: true, compare_keys: false, keys, budget, ..CheckOptions::default() };
        let caught = if self.execute { &[SIGINT, SIGTERM, SIGHUP][..] } else { &[] };
        let is_stopped = signals::catch(caught).map_err(|cause| Error::new(ErrorKind::Refused, cause))?;
        self.connection.read(&check, |source, check| {
            nudge::refuse_files(source)?;
            let (progress, (running, finished)) = (&*check.budget.progress, mpsc::channel::<()>());
            std::thread::scope(|scope| {
                scope.spawn(move || {
                    while finished.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                        progress.cancelled.fetch_or(is_stopped(), Relaxed);
                    }
                });
                let (_running, deadline) = (running, source.now().saturating_add(self.wait));
                work(Run { source, options: &options, progress, tell: &tell, deadline }, check)
            })
        })
    }

    fn state_dir(&self) -> Result<PathBuf> {
        let of_xdg = std::env::var_os("XDG_STATE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let usual = of_xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let dir = self.state_dir.clone().or(usual.map(|dir| dir.join("cleanpoint")));
        dir.ok_or_else(|| Error::new(ErrorKind::Input, NoHome))
    }
}

fn tell(event: Event<'_>) {
    match event {
        Event::Progress(line) => sink::notice(&text::printable(&line)),
        Event::Changing(steps) => {
            let undo =
                steps.iter().filter_map(shell::undo).map(|undo| format!("\n  {}", text::printable(&undo)));
            sink::notice(&format!(
                "If this run is killed, the next one puts the settings back. So does this:{}",
                String::from_iter(undo)
            ));
        }
    }
}
