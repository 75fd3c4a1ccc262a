//! Where results and messages are written.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::staged::StagedFile;
use super::{Format, github};
use crate::{Error, ErrorKind, Result};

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
