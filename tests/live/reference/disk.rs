//! A partition as its files hold it, in a form that the reference log can be compared with.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use cleanpoint::reference::Log;

/// Every byte of a batch but its checksum, its epochs and its sequence number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub base: i64,
    last_delta: i64,
    attributes: i64,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    producer: i64,
    pub count: i64,
    records: String,
}

impl Batch {
    pub fn is_marker(&self) -> bool {
        self.attributes & 0x20 != 0
    }

    pub fn horizon(&self) -> Option<i64> {
        (self.attributes & 0x40 != 0).then_some(self.base_timestamp)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub cleaner_point: i64,
    /// By base offset.
    pub segments: BTreeMap<i64, Vec<Batch>>,
}

impl Image {
    pub fn of(log: &Log) -> Self {
        let segments =
            log.segments().iter().map(|segment| (segment.base_offset(), parse(&segment.to_bytes())));
        Self { cleaner_point: log.cleaner_point(), segments: segments.collect() }
    }

    /// `None` if the cleaner took a file away meanwhile.
    pub fn read(data_dir: &Path, topic: &str) -> Option<Self> {
        let checkpoints = fs::read_to_string(data_dir.join("cleaner-offset-checkpoint")).ok()?;
        let checkpoint = checkpoints.lines().find_map(|line| line.strip_prefix(&format!("{topic} 0 ")));
        let mut segments = BTreeMap::new();
        for file in fs::read_dir(data_dir.join(format!("{topic}-0"))).ok()? {
            let file = file.ok()?;
            if let Some(base) = file.file_name().to_str()?.strip_suffix(".log") {
                segments.insert(base.parse().unwrap(), parse(&fs::read(file.path()).ok()?));
            }
        }
        let cleaner_point =
            checkpoint.map_or(0, |offset| offset.parse().unwrap()).max(*segments.keys().next()?);
        Some(Self { cleaner_point, segments })
    }

    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.segments.values().flatten()
    }

    pub fn batch(&self, base: i64) -> Option<&Batch> {
        self.batches().find(|batch| batch.base == base)
    }

    /// When the active segment's file was written.
    pub fn modified(&self, data_dir: &Path, topic: &str) -> i64 {
        let file = format!("{topic}-0/{:020}.log", self.segments.keys().last().unwrap());
        let time = data_dir.join(file).metadata().unwrap().modified().unwrap();
        time.duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
    }

    pub fn without_marker_times(mut self) -> Self {
        for marker in self.segments.values_mut().flatten().filter(|batch| batch.is_marker()) {
            (marker.base_timestamp, marker.max_timestamp) = (0, 0);
        }
        self
    }

    pub fn listing(&self) -> String {
        let segments = self.segments.iter().map(|(base, batches)| {
            batches.iter().fold(format!("segment {base}\n"), |text, batch| format!("{text}  {batch:?}\n"))
        });
        format!("cleaner point {}\n{}", self.cleaner_point, segments.collect::<String>())
    }
}

fn parse(mut bytes: &[u8]) -> Vec<Batch> {
    let mut batches = Vec::new();
    while !bytes.is_empty() {
        let field =
            |from: usize, to: usize| bytes[from..to].iter().fold(0, |n, byte| n << 8 | i64::from(*byte));
        let end = 12 + field(8, 12) as usize;
        batches.push(Batch {
            base: field(0, 8),
            attributes: field(21, 23),
            last_delta: field(23, 27),
            base_timestamp: field(27, 35),
            max_timestamp: field(35, 43),
            producer: field(43, 51),
            count: field(57, 61),
            records: bytes[61..end].escape_ascii().to_string(),
        });
        bytes = &bytes[end..];
    }
    batches
}
