//! `cleanpoint logs`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::News;
use super::report::{LogsReport, json, table};
use crate::commands::flags::output::{FailOn, OutputArgs};
use crate::commands::logs;
use crate::diagnose::diagnose_logs;
use crate::input::cleaner_log::{self, Summary, Zone};
use crate::output::{Format, Report, Status, sink};
use crate::{Error, ErrorKind, Result};

const EXAMPLES: &str = "\
Examples:
  cleanpoint logs /var/log/kafka                     server.log, log-cleaner.log and their rotations
  cleanpoint logs --follow /var/log/kafka            and then each pass as it completes
  docker compose logs | cleanpoint logs -            each service is a broker
  cleanpoint logs loki.json                          an export of Loki, Elasticsearch or CloudWatch
  cleanpoint logs 1=a.log.gz 2=b.log.gz --timezone Europe/Berlin --format json";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct LogsArgs {
    /// A log file or a log store's export (plain, gzip or zstd), a directory of them, or - for standard input. BROKER=FILE says whose it is
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The zone of times that name none, such as UTC, Europe/Berlin or +02:00 [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = Zone::parse, allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// Keep reading as the logs grow, through rotation and truncation
    #[arg(short, long, conflicts_with = "output")]
    follow: bool,
    /// List every partition, not just the first 40 of each broker
    #[arg(short, long, help_heading = "Output")]
    verbose: bool,
    /// Exit 1 on a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", help_heading = "Output", default_value_t = FailOn::Error)]
    fail_on: FailOn,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("--follow has no end, so it cannot write JUnit\nUse --format json, which gives one object a line.")]
struct EndlessJunit;

impl LogsArgs {
    pub fn run(self) -> Result<Status> {
        let zone = self.timezone.clone().unwrap_or_else(Zone::local);
        let summary = if self.follow { self.follow(&zone)? } else { cleaner_log::read(&self.files, &zone)? };
        summary.require_cleaner_lines()?;
        let report = self.report(&summary, &zone);
        match self.follow {
            true => Ok(report.status(Some(self.fail_on.severity()))),
            false => self.output.publish(&report, Some(self.fail_on)),
        }
    }

    fn report<'a>(&self, summary: &'a Summary, zone: &'a Zone) -> LogsReport<'a> {
        let (findings, not_checked) = (diagnose_logs(&summary.brokers), summary.not_checked());
        LogsReport { summary, findings, not_checked, zone, verbose: self.verbose }
    }

    fn follow(&self, zone: &Zone) -> Result<Summary> {
        let as_json = match self.output.format {
            Format::Junit => return Err(Error::new(ErrorKind::Input, EndlessJunit)),
            format => format == Format::Json,
        };
        let mut is_first = true;
        logs::follow(&self.files, zone, |summary, news| {
            news.unread
                .iter()
                .for_each(|why| sink::notice(&format!("warning: {}", crate::text::printable(why))));
            let shown = match (std::mem::take(&mut is_first), as_json) {
                (true, false) if summary.lines.cleaner > 0 => self.report(summary, zone).terminal() + "\n",
                (true, false) => {
                    sink::notice("No line of the cleaner's yet. Waiting for one.");
                    String::new()
                }
                _ => lines(summary, news, as_json),
            };
            // A reader that has closed the pipe has all that it wanted.
            anstream::stdout().write_all(shown.as_bytes()).and_then(|()| io::stdout().flush()).is_ok()
        })
    }
}

fn lines(summary: &Summary, news: &News<'_>, as_json: bool) -> String {
    let several_brokers = summary.brokers.len() > 1;
    let pass_line =
        |pass| if as_json { json::pass_line(pass) } else { table::pass_line(pass, several_brokers) };
    let finding_line = if as_json { json::finding_line } else { table::finding_line };
    let passes = news.passes.iter().copied().map(pass_line);
    let cleared = news.cleared.iter().map(|finding| finding_line(finding, true));
    passes.chain(cleared).chain(news.found.iter().map(|finding| finding_line(finding, false))).collect()
}
