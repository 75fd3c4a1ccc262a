//! Files, directories and pipes, merged by time, and followed through rotation and truncation.

mod decode;
mod order;
mod paths;
mod stream;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use self::decode::Unblocked;
use self::order::Order;
use self::paths::{Argument, Found};
use self::stream::Stream;
use super::{Summary, Zone};

/// Small enough to stay in the processor's cache between the copy and the search.
const PIECE_BYTES: usize = 128 << 10;
/// With more arguments than this, as from a shell's glob, no file is kept open between polls.
const MOST_HELD: usize = 64;
/// For how many polls a file that has left its path is still watched, since its writer moves on a little later.
const ORPHAN_POLLS: u32 = 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("cannot read {}: {cause}\nGive a broker's log file, its directory, or - for standard input.", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
}

crate::error::always_of_kind!(InputError, Input);

/// Reads the logs to their end. Each argument is a file, a directory or `-`, after an optional `BROKER=`.
pub(crate) fn read(arguments: &[PathBuf], zone: &Zone) -> crate::Result<Summary> {
    let mut summary = Summary::default();
    Reader::new(arguments, zone, false)?.poll(&mut summary);
    Ok(summary)
}

pub(crate) struct Reader {
    arguments: Vec<Argument>,
    zone: Zone,
    follows: bool,
    pipes: Vec<Stream>,
    /// By device and inode, which a rename does not change.
    files: HashMap<(u64, u64), Watched>,
    buffer: Vec<u8>,
}

struct Watched {
    stream: Stream,
    /// Its place in the listing, which settles a tie in time.
    rank: usize,
    polls_missing: u32,
}

impl Reader {
    /// Every argument must exist now. Later it may come and go.
    pub fn follow(arguments: &[PathBuf], zone: &Zone) -> crate::Result<Self> {
        Ok(Self::new(arguments, zone, true)?)
    }

    fn new(typed: &[PathBuf], zone: &Zone, follows: bool) -> Result<Self, InputError> {
        let (mut arguments, mut pipes) = (Vec::new(), Vec::<Stream>::new());
        for argument in typed.iter().map(|typed| Argument::new(typed)) {
            let unreadable = |cause| InputError::Unreadable { path: argument.path.clone(), cause };
            let mut found = Vec::new();
            if !argument.is_stdin() {
                argument.files(&mut found)?;
            }
            match &found[..] {
                [file] if file.is_named && !file.metadata.is_file() => {}
                [] if argument.is_stdin() => {}
                _ => {
                    File::open(&argument.path).map_err(unreadable)?;
                    arguments.push(argument);
                    continue;
                }
            }
            if pipes.iter().all(|pipe| pipe.path != argument.path) {
                let text = open_pipe(&argument, follows).map_err(unreadable)?;
                let owner = argument.owner(&argument.path);
                pipes.push(Stream::of_pipe(argument.path.clone(), owner, text, zone));
            }
        }
        let (zone, files, buffer) = (zone.clone(), HashMap::new(), vec![0; PIECE_BYTES]);
        Ok(Self { arguments, zone, follows, pipes, files, buffer })
    }

    /// True when all the arguments were pipes, and have closed.
    pub fn has_ended(&self) -> bool {
        self.arguments.is_empty() && !self.pipes.iter().any(Stream::is_open_pipe)
    }

    /// Adds whatever is new to the summary, and never waits for more. What cannot be read is noted there.
    pub fn poll(&mut self, summary: &mut Summary) {
        self.look(summary);
        summary.files = summary.files.max((self.pipes.len() + self.files.len()) as u64);
        let mut files: Vec<_> = self.files.values_mut().collect();
        files.sort_by_key(|file| file.rank);
        let streams = self.pipes.iter_mut().chain(files.into_iter().map(|file| &mut file.stream)).collect();
        merge(streams, &mut self.buffer, summary);
        self.files.retain(|_, file| file.polls_missing < ORPHAN_POLLS);
    }

    fn look(&mut self, summary: &mut Summary) {
        let is_rotation = |cause: &io::Error| self.follows && cause.kind() == io::ErrorKind::NotFound;
        let mut found = Vec::new();
        for argument in &self.arguments {
            match argument.files(&mut found) {
                Err(InputError::Unreadable { cause, .. }) if is_rotation(&cause) => {}
                Err(InputError::Unreadable { path, cause }) => summary.note_unread(unread(&path, &cause)),
                Ok(()) => {}
            }
        }
        self.files.values_mut().for_each(|file| file.polls_missing += 1);
        for (rank, Found { path, metadata, owner, is_named }) in found.into_iter().enumerate() {
            let stream = Stream::of_file(path.clone(), owner, self.follows, &self.zone);
            let new = Watched { stream, rank, polls_missing: 0 };
            let file = self.files.entry((metadata.dev(), metadata.ino())).or_insert(new);
            (file.stream.path, file.polls_missing) = (path, 0);
            let hold = self.follows && is_named && self.arguments.len() <= MOST_HELD;
            match file.stream.refresh(metadata.len(), hold, &self.zone) {
                Err(cause) if !is_rotation(&cause) => summary.note_unread(unread(&file.stream.path, &cause)),
                _ => {}
            }
        }
        for file in self.files.values_mut().filter(|file| file.polls_missing > 0) {
            if file.stream.orphan() {
                file.polls_missing = 1;
            } else if file.polls_missing == ORPHAN_POLLS {
                file.stream.finish();
            }
        }
    }
}

fn open_pipe(argument: &Argument, follows: bool) -> io::Result<decode::Text> {
    let path = (!argument.is_stdin()).then(|| argument.path.clone());
    let open = || match path {
        Some(path) => decode::text(File::open(path)?),
        None => decode::text(io::stdin()),
    };
    if follows { Ok(Box::new(Unblocked::new(open))) } else { open() }
}

/// Always takes the stream that is furthest behind, so that logs which are in order stay so even where there is no
/// room to sort them. A file is not opened before its first time comes.
fn merge(mut streams: Vec<&mut Stream>, buffer: &mut [u8], summary: &mut Summary) {
    let mut behind: BinaryHeap<_> =
        streams.iter().enumerate().map(|(i, stream)| Reverse((stream.time, i))).collect();
    let mut order = Order::new(streams.iter().map(|stream| stream.owner.clone()).collect());
    let mut drained = vec![false; streams.len()];
    while let Some(Reverse((_, i))) = behind.pop() {
        let stream = &mut *streams[i];
        let time = stream.time;
        match stream.pop() {
            Some(entry) => order.add(i, time, entry, summary),
            None if drained[i] => {
                stream.rest();
                continue;
            }
            None => {
                let more =
                    stream.fill(buffer).inspect_err(|cause| summary.note_unread(unread(&stream.path, cause)));
                drained[i] = !more.unwrap_or(false);
            }
        }
        behind.push(Reverse((stream.time, i)));
    }
    order.finish(summary);
}

fn unread(path: &Path, cause: &io::Error) -> String {
    format!("cannot read {} to its end: {cause}", path.display())
}
