//! What a summary cannot speak for.

use super::Summary;
use crate::model::NotChecked;
use crate::{Error, ErrorKind, text};

#[derive(Debug, thiserror::Error)]
#[error(
    "no line of the log cleaner's in {files}, and silence proves nothing: an idle cleaner logs nothing{hints}\n\
     Kafka writes passes to log-cleaner.log, beside server.log and not to standard output; give their directory.\n\
     Confluent's and Strimzi's containers write them to standard output.\n\
     Redpanda writes them under the logger storage-gc, most of them at DEBUG."
)]
struct Silence {
    files: String,
    hints: String,
}

impl Summary {
    /// An error unless the cleaner has said something, since the wrong file would look like a healthy one.
    pub fn require_cleaner_lines(&self) -> crate::Result<()> {
        if self.lines.cleaner > 0 {
            return Ok(());
        }
        let hint = |entry: &NotChecked| format!("\nNot checked: {}: {}", entry.what, entry.reason);
        let hints = self.not_checked().iter().map(hint).collect();
        Err(Error::new(ErrorKind::Input, Silence { files: text::count(self.files, "file"), hints }))
    }

    /// [`Self::not_checked`], for a report that is about more than the logs.
    pub fn not_checked_beside_scan(&self) -> Vec<NotChecked> {
        let in_the_log =
            |entry: NotChecked| NotChecked { what: format!("{} in --cleaner-log", entry.what), ..entry };
        self.not_checked().into_iter().map(in_the_log).collect()
    }

    /// What the logs, as they were given, cannot speak for.
    pub fn not_checked(&self) -> Vec<NotChecked> {
        let lines = &self.lines;
        let mut all: Vec<_> = self.unread.iter().map(|why| NotChecked::new("the rest", why)).collect();
        if lines.summary_edges > 0 && self.completed_passes == 0 {
            let why = "only their first or last lines are here, as after grep; give the whole log";
            all.push(NotChecked::new("pass summaries", why));
        }
        if lines.backwardness > 0 {
            let why = "the lines run from newest to oldest; reverse them, as `tac` does";
            all.push(NotChecked::new("restarts and unfinished passes", why));
        }
        if let Some(sample) = lines.unparsed_samples.first() {
            let what = format!("{} like the cleaner's", text::count(lines.unparsed, "line"));
            all.push(NotChecked::new(what, format!("no known shape fits, as in: {sample}")));
        }
        all
    }
}
