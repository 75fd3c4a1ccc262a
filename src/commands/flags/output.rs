//! Where results go, and which findings fail a command.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::commands::Status;
use crate::model::{Finding, Severity};
use crate::observe::CheckReport;
use crate::output::github;
use crate::output::staged::StagedFile;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
    Junit,
}

impl Format {
    /// Another way to write an ASCII character inside a text.
    fn escape(self, byte: u8) -> String {
        match self {
            Self::Table => format!("\\x{byte:02x}"),
            Self::Json => format!("\\u{byte:04x}"),
            Self::Junit => format!("&#{byte};"),
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// How to write the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Write the result to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    /// Writes a rendered result. Colours are dropped for files, pipes and `NO_COLOR`.
    pub fn print(&self, rendered: &str) -> Result<()> {
        print(self.output.as_deref(), &github::defuse(rendered, |byte| self.format.escape(byte)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum FailOn {
    Warning,
    Error,
}

impl FailOn {
    pub fn severity(self) -> Severity {
        match self {
            Self::Warning => Severity::Warning,
            Self::Error => Severity::Error,
        }
    }

    pub fn status(self, findings: &[Finding], complete: bool) -> Status {
        match findings.iter().any(|finding| finding.severity >= self.severity()) {
            _ if !complete => Status::Incomplete,
            true => Status::Failed,
            false => Status::Passed,
        }
    }
}

/// For the commands that diagnose topics.
#[derive(Debug, Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    pub output: OutputArgs,
    /// Exit 1 on a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t = FailOn::Error)]
    pub fail_on: FailOn,
}

impl ReportArgs {
    /// Prints the report in the format asked for, and gives the exit status.
    pub fn finish<J: serde::Serialize>(
        &self,
        command: &str,
        report: &CheckReport,
        table: impl FnOnce() -> String,
        json: impl FnOnce() -> J,
    ) -> Result<Status> {
        let (findings, severity): (Vec<_>, _) =
            (report.findings().cloned().collect(), self.fail_on.severity());
        let topics = report.topics.iter().map(|topic| (topic.name.as_str(), topic.complete));
        self.output.print(&match self.output.format {
            Format::Table => table(),
            Format::Json => crate::output::json::to_string(&json()),
            Format::Junit => {
                crate::output::junit::of_findings(command, topics, &findings, &report.not_checked, severity)
            }
        })?;
        annotate(&findings, |finding| finding.severity >= severity);
        complain_of_unread(report);
        Ok(self.fail_on.status(&findings, report.is_complete()))
    }
}

/// Says on standard error why the status is 2, since the report may have gone to a file.
pub(crate) fn complain_of_unread(report: &CheckReport) {
    if let Some(topic) = report.topics.iter().find(|topic| !topic.complete) {
        let reason = topic.unread.first().map_or("a damaged batch hides offsets", |unread| &unread.reason);
        error(&format!("could not read all of topic {}: {reason}", topic.name));
    }
}

/// Messages quote names from outside, and put the next step on a line of its own.
pub(crate) fn error(message: &str) {
    let lines: Vec<_> = message.split('\n').map(crate::text::printable).collect();
    notice(&github::defuse(&format!("error: {}", lines.join("\n  ")), |byte| Format::Table.escape(byte)));
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {place}: {cause}\nCheck that the directory exists, is writable and has room.")]
struct OutputError {
    place: String,
    cause: io::Error,
}

pub(crate) fn print(path: Option<&Path>, rendered: &str) -> Result<()> {
    let mut sink = Sink::open(path)?;
    let written = match (&sink.target, anstream::AutoStream::choice(&io::stdout())) {
        (Target::Stdout, choice) if choice != anstream::ColorChoice::Never => {
            sink.write_all(rendered.as_bytes())
        }
        _ if !rendered.contains('\x1b') => sink.write_all(rendered.as_bytes()),
        _ => write!(sink, "{}", anstream::adapter::strip_str(rendered)),
    };
    sink.finish(written)
}

/// A line for standard error. A closed standard error is no reason to fail.
pub(crate) fn notice(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Under GitHub Actions, shows warnings and errors on the run's page. The runner reads standard error too,
/// which keeps the result itself clean.
pub(crate) fn annotate<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    fails: impl Fn(&Finding) -> bool,
) {
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        github::annotations(findings, fails).iter().for_each(|line| notice(line));
    }
}

/// Standard output, or a file that appears only when [`Sink::finish`] succeeds.
pub(crate) struct Sink {
    writer: BufWriter<Box<dyn Write + Send>>,
    target: Target,
}

enum Target {
    Stdout,
    /// A device or a pipe, which a rename would replace.
    Stream(PathBuf),
    File {
        staged: StagedFile,
        path: PathBuf,
    },
}

impl Sink {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let (writer, target) = match path.filter(|path| *path != Path::new("-")) {
            None => (Box::new(io::stdout()) as Box<dyn Write + Send>, Target::Stdout),
            Some(path) => open_file(path).map_err(|cause| output_error(Some(path), cause))?,
        };
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, writer), target })
    }

    /// Takes the result of the writes. A reader that closed the pipe has all that it wanted.
    pub fn finish(mut self, written: io::Result<()>) -> Result<()> {
        match (written.and_then(|()| self.writer.flush()), self.target) {
            (Ok(()), Target::File { staged, path }) => {
                staged.publish(&path).map_err(|cause| output_error(Some(&path), cause))
            }
            (Err(cause), _) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            (Err(cause), Target::Stdout) => Err(output_error(None, cause)),
            (Err(cause), Target::Stream(path) | Target::File { path, .. }) => {
                Err(output_error(Some(&path), cause))
            }
            (Ok(()), _) => Ok(()),
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

fn open_file(path: &Path) -> io::Result<(Box<dyn Write + Send>, Target)> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok((Box::new(std::fs::File::create(path)?), Target::Stream(path.to_owned())));
    }
    // Writing through a symbolic link keeps the link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let staged = StagedFile::beside(&path)?;
    Ok((Box::new(staged.writer()?), Target::File { staged, path }))
}

pub(crate) fn output_error(path: Option<&Path>, cause: io::Error) -> Error {
    let place = path.map_or_else(|| "to standard output".to_owned(), |path| path.display().to_string());
    Error::new(ErrorKind::Output, OutputError { place, cause })
}
