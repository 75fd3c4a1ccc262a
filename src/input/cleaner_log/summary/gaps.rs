//! What a summary cannot speak for.

use super::Summary;
use crate::model::NotChecked;
use crate::model::cleaner_log::StartStep;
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

    /// Whether all was read, understood and put in order, so that finding no problem means something.
    pub fn is_complete(&self) -> bool {
        self.why_incomplete().is_none()
    }

    pub fn why_incomplete(&self) -> Option<String> {
        self.unread.first().cloned().or_else(|| self.why_not_understood())
    }

    fn why_not_understood(&self) -> Option<String> {
        let lines = &self.lines;
        let of = |part: u64, all: u64| format!("{} of {}", text::number(part), text::count(all, "line"));
        if lines.in_unknown_envelope * 2 > lines.cleaner {
            return Some(format!(
                "{} of the cleaner's are inside JSON, CSV or quotes of an unknown form, so their hosts and stack traces \
                 are unknown; export the fields timestamp, host and message",
                of(lines.in_unknown_envelope, lines.cleaner)
            ));
        }
        if let Some(sample) = lines.unparsed_samples.first().filter(|_| lines.unparsed > lines.cleaner) {
            let share = of(lines.unparsed, lines.unparsed + lines.cleaner);
            return Some(format!(
                "{share} that look like the cleaner's were not understood, as in: {sample}"
            ));
        }
        Some(format!("an error was not understood: {}", lines.unparsed_error.as_ref()?))
    }

    /// For each broker whose log ends in a fatal error that is not the cleaner's.
    pub fn other_failures(&self) -> impl Iterator<Item = NotChecked> {
        self.brokers.values().filter(|log| log.offline_dirs.is_empty()).filter_map(|log| {
            let failure =
                log.start_failure.as_ref().filter(|failure| failure.step == StartStep::Elsewhere)?;
            let cause = failure.exception.as_deref().unwrap_or("the log has no exception");
            Some(NotChecked::new(
                format!("the broker of {}", log.name),
                format!("it logged a fatal error, and no start since: {cause}"),
            ))
        })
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
        all.extend(self.why_not_understood().map(|why| NotChecked::new("what the log says", why)));
        all.extend(self.other_failures());
        if let Some(sample) = lines.unparsed_samples.first() {
            let what = format!("{} like the cleaner's", text::count(lines.unparsed, "line"));
            all.push(NotChecked::new(what, format!("no known shape fits, as in: {sample}")));
        }
        all
    }
}
