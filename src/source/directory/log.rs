//! One partition's files at one moment, and fetches from them.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::checkpoints::Marks;
use super::error::DirectoryError;
use super::segment::{self, Reader, Stretch, Survey};
use crate::Offset;
use crate::kafka::batch::Marker;
use crate::model::*;
use crate::source::*;

/// A swap is a few renames, so a directory that changes under this many looks is not settling.
pub(super) const ATTEMPTS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Log,
    /// Cleaned, and about to replace the segments that it was made from.
    Swap,
    /// Replaced, deleted, or still being written by the cleaner.
    Leftover,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SegmentFile {
    base: Offset,
    kind: Kind,
    pub path: PathBuf,
    identity: Identity,
}

/// The cleaner puts a new file under the old name, and a file system soon reuses an inode.
type Identity = (u64, Option<SystemTime>);

fn identity(metadata: &Metadata) -> Identity {
    (metadata.ino(), metadata.created().ok())
}

/// The files that hold batches, by base offset.
pub(super) fn list(dir: &Path) -> Result<Vec<SegmentFile>, DirectoryError> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).map_err(DirectoryError::reading(dir))? {
        let path = entry.map_err(DirectoryError::reading(dir))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((base, suffix)) = name.split_once(".log").filter(|(base, _)| base.len() == 20) else {
            continue;
        };
        let Some(base) = base.parse().ok().filter(|base| (0..1 << 58).contains(base)) else { continue };
        let kind = match suffix {
            "" => Kind::Log,
            ".swap" => Kind::Swap,
            _ if suffix.ends_with(".deleted") || suffix.ends_with(".cleaned") => Kind::Leftover,
            _ => continue,
        };
        match fs::metadata(&path).map_err(DirectoryError::reading(&path)) {
            Ok(metadata) if metadata.is_file() => {
                files.push(SegmentFile { base, kind, identity: identity(&metadata), path });
            }
            Ok(_) => {
                return Err(DirectoryError::reading(&path)(std::io::Error::other(
                    "it is not a regular file",
                )));
            }
            // A link that leads nowhere is a segment that is missing, not one that was renamed.
            Err(error) if error.is_race() && !path.is_symlink() => {}
            Err(error) => return Err(error),
        }
    }
    files.sort();
    Ok(files)
}

struct Segment {
    file: SegmentFile,
    /// What the survey depends on: the file's size and time, and the next base offset.
    state: (u64, Option<SystemTime>, Option<Offset>),
    survey: Survey,
}

pub(super) struct Log {
    segments: Vec<Arc<Segment>>,
    /// The first offset that the files do not hold.
    end: Offset,
    /// With the offset of each one's marker, in that order.
    aborted: Vec<(Offset, AbortedTransaction)>,
    pub marks: Marks,
    pub bounds: Bounds,
    pub cleaner_point: Option<Offset>,
    pub leftovers: Vec<Leftover>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Read {
    pub offset: Offset,
    pub isolation: Isolation,
    pub room: usize,
    pub first: bool,
}

impl Log {
    pub fn empty() -> Result<Self, DirectoryError> {
        Self::of_files(&[], Marks::default(), &mut HashMap::new())
    }

    /// Files that have not changed since `earlier` are not read again.
    pub fn survey(dir: &Path, marks: Marks, earlier: Option<&Self>) -> Result<Self, DirectoryError> {
        let earlier = earlier.iter().flat_map(|log| &log.segments);
        let mut surveyed = earlier.map(|segment| (segment.file.path.clone(), segment.clone())).collect();
        for _ in 0..ATTEMPTS {
            let files = list(dir)?;
            match Self::of_files(&files, marks, &mut surveyed) {
                // A listing can miss a file that is renamed meanwhile, so it counts once a second one agrees.
                Ok(log) if is_same_log(&files, &list(dir)?) => {
                    return if log.segments.is_empty() {
                        Err(DirectoryError::NoSegments(dir.to_owned()))
                    } else {
                        Ok(log)
                    };
                }
                Err(error) if !error.is_race() => return Err(error),
                _ => {}
            }
        }
        Err(DirectoryError::Restless(dir.to_owned()))
    }

    fn of_files(
        files: &[SegmentFile],
        marks: Marks,
        surveyed: &mut HashMap<PathBuf, Arc<Segment>>,
    ) -> Result<Self, DirectoryError> {
        let active = files.iter().rfind(|file| file.kind == Kind::Log).map(|file| file.base);
        let (mut segments, mut leftovers, mut end) = (Vec::<Arc<Segment>>::new(), Vec::new(), 0);
        for (place, file) in files.iter().enumerate() {
            // Kafka removes the old segments lowest first, so a swap counts once its namesake has gone.
            let is_replaced =
                file.base < end || segments.last().is_some_and(|last| last.file.base == file.base);
            if file.kind == Kind::Leftover || is_replaced {
                leftovers.push(Leftover { path: file.path.clone(), below: None });
                continue;
            }
            let next_base = match file.kind {
                Kind::Swap => active.filter(|active| *active > file.base),
                _ => files[place..]
                    .iter()
                    .find(|next| next.kind != Kind::Leftover && next.base > file.base)
                    .map(|next| next.base),
            };
            let segment = survey_file(file, next_base, surveyed)?;
            end = segment.survey.stretches.last().map_or(file.base, |last| last.offsets.end);
            segments.push(segment);
        }
        let high_watermark = end.max(marks.high_watermark).max(marks.log_start);
        let log_start = segments.first().map_or(0, |first| first.file.base).max(marks.log_start);
        let trimmed = segments.iter().filter(|segment| segment.file.base < log_start);
        leftovers.extend(
            trimmed.map(|segment| Leftover { path: segment.file.path.clone(), below: Some(log_start) }),
        );
        let (aborted, first_open) = settle_transactions(&segments);
        let last_stable = first_open.unwrap_or(high_watermark).max(log_start);
        // As in Kafka, a checkpoint outside the log is reset to its start.
        let in_log = |point| if (log_start..=high_watermark).contains(&point) { point } else { log_start };
        let bounds = Bounds { log_start, last_stable, high_watermark };
        Ok(Self {
            segments,
            end,
            aborted,
            marks,
            bounds,
            cleaner_point: marks.cleaner_point.map(in_log),
            leftovers,
        })
    }

    /// The first stretch that reaches beyond `offset`, and its segment.
    fn locate(&self, offset: Offset) -> Option<(&Segment, &Stretch)> {
        let from = self.segments.partition_point(|segment| segment.file.base <= offset).saturating_sub(1);
        self.segments[from..].iter().find_map(|segment| {
            let stretches = &segment.survey.stretches;
            let first = stretches.partition_point(|stretch| stretch.offsets.end <= offset);
            Some((&**segment, stretches.get(first)?))
        })
    }

    pub fn test_segment(&self, offset: Offset) -> SegmentTest {
        let active = self.segments.last().map_or(0, |active| active.file.base);
        let base = self.locate(offset).map_or(offset, |(segment, _)| segment.file.base);
        SegmentTest { closed: base < active, high_watermark: self.bounds.high_watermark }
    }

    /// `None` where the files have changed, and need a new survey.
    pub fn read(&self, read: Read) -> SourceResult<Option<Chunk>> {
        let Read { offset, isolation, room, first } = read;
        let Bounds { log_start, last_stable, high_watermark } = self.bounds;
        if !(log_start..=high_watermark).contains(&offset) {
            return Err(SourceError::OutOfRange);
        }
        let mut chunk = Chunk { bounds: self.bounds, room, first, ..Chunk::default() };
        let limit = if isolation == Isolation::Committed { last_stable } else { high_watermark };
        let (segment, bytes) = match self.locate(offset) {
            _ if offset >= limit => return Ok(Some(chunk)),
            Some((segment, Stretch { bytes: Some(bytes), .. })) => (segment, bytes),
            None if self.end >= high_watermark => return Ok(Some(chunk)),
            // Without a stretch, the checkpoint speaks of records that the files lack.
            Some(_) | None => return Err(SourceError::Damaged),
        };
        let path = &segment.file.path;
        match segment.read(bytes.clone(), read).map_err(DirectoryError::reading(path)) {
            Ok(Some(bytes)) => chunk.bytes = bytes.into(),
            Err(error) if !error.is_race() => return Err(error.into()),
            _ => return Ok(None),
        }
        chunk.segment_base = Some(segment.file.base);
        if isolation == Isolation::Committed && !self.aborted.is_empty() {
            let last =
                crate::kafka::batch::batches(&chunk.bytes).last().map_or(offset, |batch| batch.last_offset);
            let later = &self.aborted[self.aborted.partition_point(|(marker, _)| *marker < offset)..];
            let aborted = later.iter().map(|(_, aborted)| *aborted);
            chunk.aborted = aborted.filter(|aborted| aborted.first_offset <= last).collect();
        }
        Ok(Some(chunk))
    }
}

impl Segment {
    fn read(&self, stretch: std::ops::Range<u64>, read: Read) -> std::io::Result<Option<Vec<u8>>> {
        let file = File::open(&self.file.path)?;
        let metadata = file.metadata()?;
        if identity(&metadata) != self.file.identity || metadata.len() < stretch.end {
            return Ok(None);
        }
        let landmarks = &self.survey.landmarks;
        let next = landmarks.partition_point(|(first, at)| *at <= stretch.start || *first <= read.offset);
        let (mut least, mut position) = landmarks[next - 1];
        let mut file = Reader::new(file)?;
        while position < stretch.end {
            let Some(header) = file.header(position)?.filter(|header| header.first >= least) else { break };
            if header.last >= read.offset {
                let size = match read.room as u64 {
                    room if header.size <= room => room,
                    _ if read.first => header.size,
                    _ => 0,
                };
                return file.bytes(position, size.min(stretch.end - position)).map(Some);
            }
            (least, position) = (header.last, position + header.size);
        }
        Ok(None)
    }
}

fn survey_file(
    file: &SegmentFile,
    next_base: Option<Offset>,
    surveyed: &mut HashMap<PathBuf, Arc<Segment>>,
) -> Result<Arc<Segment>, DirectoryError> {
    let failed = DirectoryError::reading(&file.path);
    let opened = File::open(&file.path).map_err(&failed)?;
    let metadata = opened.metadata().map_err(&failed)?;
    let state = (metadata.len(), metadata.modified().ok(), next_base);
    // A write to a preallocated active segment changes neither its size nor, within a tick, its time.
    let is_current =
        |known: &&Arc<Segment>| next_base.is_some() && known.file == *file && known.state == state;
    if let Some(known) = surveyed.get(&file.path).filter(is_current) {
        return Ok(known.clone());
    }
    let survey = segment::survey(opened, file.base, next_base).map_err(&failed)?;
    let segment = Arc::new(Segment { file: file.clone(), state, survey });
    surveyed.insert(file.path.clone(), segment.clone());
    Ok(segment)
}

/// Leftovers come and go, and a roll adds a segment, without changing what was surveyed.
fn is_same_log(before: &[SegmentFile], after: &[SegmentFile]) -> bool {
    let in_log = |files: &'_ [SegmentFile]| {
        files.iter().filter(|file| file.kind != Kind::Leftover).cloned().collect::<Vec<_>>()
    };
    in_log(after).starts_with(&in_log(before))
}

/// The aborted transactions, and where the oldest open one began.
fn settle_transactions(segments: &[Arc<Segment>]) -> (Vec<(Offset, AbortedTransaction)>, Option<Offset>) {
    let (mut open, mut aborted) = (HashMap::new(), Vec::new());
    for step in segments.iter().flat_map(|segment| &segment.survey.transactions) {
        let producer_id = step.producer_id;
        if step.marker.is_none() {
            open.entry(producer_id).or_insert(step.offset);
        } else if let (Some(first_offset), Some(Marker::Abort)) = (open.remove(&producer_id), step.marker) {
            aborted.push((step.offset, AbortedTransaction { producer_id, first_offset }));
        }
    }
    (aborted, open.into_values().min())
}
