//! Puts items in order of time in bounded memory. Those that do not fit go to a temporary file in sorted runs,
//! which are then merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

const MOST_HELD_BYTES: usize = 8 << 20;
const RUN_BUFFER_BYTES: usize = 8 << 10;

/// A time in any unit, and then whatever the source gives to settle a tie.
pub(super) type Moment = (i64, i64);
/// A moment, and then the order of arrival.
type Key = [i64; 3];

pub(super) struct Sorter<T> {
    held: Vec<(Key, T)>,
    held_bytes: usize,
    most_held_bytes: usize,
    previous: Option<Moment>,
    arrivals: i64,
    /// How many steps went forward in time, and how many back.
    steps: [u64; 2],
    /// Items of one moment keep their order of arrival, unless they come newest first. The first sort settles which.
    is_newest_first: Option<bool>,
    /// It has no name, so it goes with the process.
    file: Option<Arc<File>>,
    run_starts: Vec<u64>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self {
            held: Vec::new(),
            held_bytes: 0,
            most_held_bytes: MOST_HELD_BYTES,
            previous: None,
            arrivals: 0,
            steps: [0; 2],
            is_newest_first: None,
            file: None,
            run_starts: Vec::new(),
        }
    }
}

impl<T: Serialize + DeserializeOwned> Sorter<T> {
    /// `bytes` is what the item holds on the heap. After an error nothing is lost, but no more fits until
    /// [`Self::take`].
    pub fn push(&mut self, moment: Moment, item: T, bytes: usize) -> io::Result<()> {
        if let Some(previous) = self.previous.replace(moment).filter(|previous| *previous != moment) {
            self.steps[usize::from(moment < previous)] += 1;
        }
        self.arrivals += 1;
        self.held.push(([moment.0, moment.1, self.arrivals], item));
        self.held_bytes += size_of::<(Key, T)>() + bytes;
        if self.held_bytes > self.most_held_bytes { self.spill() } else { Ok(()) }
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals == 0
    }

    /// All that has been pushed, oldest first.
    pub fn take(&mut self) -> Sorted<T> {
        self.sort();
        let Self { held, file, run_starts, .. } =
            std::mem::replace(self, Self { most_held_bytes: self.most_held_bytes, ..Self::default() });
        let run = |position| {
            Some(BufReader::with_capacity(RUN_BUFFER_BYTES, Run { file: file.clone()?, position }))
        };
        let runs: Vec<_> = run_starts.into_iter().filter_map(run).collect();
        Sorted { held: held.into_iter().peekable(), unopened: runs.len(), runs, heads: BinaryHeap::new() }
    }

    fn sort(&mut self) {
        let [forward, back] = self.steps;
        if *self.is_newest_first.get_or_insert(back > 2 * forward) {
            self.held.iter_mut().for_each(|(key, _)| key[2] = -key[2].abs());
        }
        self.held.sort_unstable_by_key(|(key, _)| *key);
    }

    /// Writes each item as its length, its key and its JSON. A length of zero ends the run.
    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        let start = (&**file).stream_position()?;
        let (mut out, mut json) = (BufWriter::with_capacity(64 << 10, &**file), Vec::new());
        for (key, item) in &self.held {
            json.clear();
            serde_json::to_writer(&mut json, item)?;
            [json.len() as i64].iter().chain(key).try_for_each(|word| out.write_all(&word.to_le_bytes()))?;
            out.write_all(&json)?;
        }
        out.write_all(&0_i64.to_le_bytes())?;
        out.flush()?;
        self.run_starts.push(start);
        self.held.clear();
        self.held_bytes = 0;
        Ok(())
    }
}

/// The file from the start of one run on.
struct Run {
    file: Arc<File>,
    position: u64,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|length| self.position += *length as u64)
    }
}

pub(super) struct Sorted<T> {
    held: std::iter::Peekable<std::vec::IntoIter<(Key, T)>>,
    runs: Vec<BufReader<Run>>,
    unopened: usize,
    /// Of each run's next item: its key, the run and its length.
    heads: BinaryHeap<Reverse<(Key, usize, usize)>>,
}

impl<T: DeserializeOwned> Sorted<T> {
    pub fn next(&mut self) -> io::Result<Option<T>> {
        while self.unopened > 0 {
            self.unopened -= 1;
            self.read_head(self.unopened)?;
        }
        let in_file = self.heads.peek().map(|Reverse(head)| *head);
        if let Some((_, item)) = self.held.next_if(|(key, _)| in_file.is_none_or(|head| *key < head.0)) {
            return Ok(Some(item));
        }
        let Some(Reverse((_, run, length))) = self.heads.pop() else { return Ok(None) };
        let mut json = vec![0; length];
        self.runs[run].read_exact(&mut json)?;
        self.read_head(run)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }

    fn read_head(&mut self, run: usize) -> io::Result<()> {
        let mut word = || {
            let mut bytes = [0; 8];
            self.runs[run].read_exact(&mut bytes).map(|()| i64::from_le_bytes(bytes))
        };
        if let length @ 1.. = word()? {
            let key = [word()?, word()?, word()?];
            self.heads.push(Reverse((key, run, length as usize)));
        }
        Ok(())
    }
}

/// Why a log that is too large for memory could not be sorted.
pub(super) fn without_temporary_file(cause: &io::Error) -> String {
    format!(
        "the lines could not be put in order, for want of a temporary file ({cause}); set TMPDIR to a directory with room"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(times: &[i64], most_held_bytes: usize) -> Vec<usize> {
        let mut sorter = Sorter { most_held_bytes, ..Sorter::default() };
        times.iter().enumerate().for_each(|(arrival, time)| sorter.push((*time, 0), arrival, 0).unwrap());
        assert!(sorter.held_bytes <= most_held_bytes);
        let mut all = sorter.take();
        std::iter::from_fn(|| all.next().unwrap()).collect()
    }

    #[test]
    fn any_order_comes_out_as_from_a_stable_sort_however_little_is_held() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let times: Vec<_> = (0..random.usize(200..600)).map(|_| random.i64(-50..50)).collect();
            let mut expected: Vec<_> = (0..times.len()).collect();
            expected.sort_by_key(|arrival| times[*arrival]);
            assert_eq!(sorted(&times, random.usize(1_500..30_000)), expected, "seed {seed}");
        }
    }

    #[test]
    fn ties_are_reversed_with_the_rest_when_the_newest_comes_first() {
        for most_held_bytes in [100, 1_000] {
            assert_eq!(sorted(&[3, 3, 2, 2, 2, 1, 1], most_held_bytes), [6, 5, 4, 3, 2, 1, 0]);
        }
    }
}
