//! Surveys one segment file by its batch headers: where batches lie, what is damaged, and what transactions do.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::Offset;
use crate::kafka::batch::{self, HEADER_BYTES, Inflater, Marker};

/// A fetch walks at most this far to its first batch.
const LANDMARK_BYTES: u64 = 64 << 10;
const SEARCH_WINDOW: u64 = 1 << 20;
/// The offset and the length.
const PREFIX_BYTES: u64 = 12;
/// A v0 message with no key and no value.
const SMALLEST_BATCH: u64 = 26;
const TRANSACTIONAL: u8 = 1 << 4;
const CONTROL: u8 = 1 << 5;

/// Offsets that are either readable in one run of bytes, or lost to damage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub offsets: Range<Offset>,
    /// `None` for damage.
    pub bytes: Option<Range<u64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TransactionStep {
    pub producer_id: i64,
    pub offset: Offset,
    /// `None` for the first data of a transaction.
    pub marker: Option<Marker>,
}

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub stretches: Vec<Stretch>,
    /// The first offset and the position of some batches, each stretch's first among them.
    pub landmarks: Vec<(Offset, u64)>,
    /// Each producer's in order. Transactions that begin and commit in this segment are left out: they change nothing.
    pub transactions: Vec<TransactionStep>,
}

/// As much of a batch as says where it lies. No checksum has vouched for it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Header {
    pub first: Offset,
    pub last: Offset,
    pub size: u64,
    attributes: u8,
    producer_id: i64,
    has_records: bool,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let first = i64::from_be_bytes(*bytes.first_chunk()?);
        let int = |at: usize| Some(i32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        let size = PREFIX_BYTES + u64::try_from(int(8)?).ok()?;
        let old = Self { first, last: first, size, attributes: 0, producer_id: -1, has_records: true };
        if *bytes.get(16)? < 2 {
            return (size >= SMALLEST_BATCH).then_some(old);
        }
        (size >= HEADER_BYTES as u64).then_some(Self {
            last: first.checked_add(u32::try_from(int(23)?).ok()?.into())?,
            attributes: *bytes.get(22)?,
            producer_id: i64::from_be_bytes(*bytes.get(43..)?.first_chunk()?),
            has_records: int(57)? != 0,
            ..old
        })
    }
}

/// Reads at given positions, through a buffer that survives short jumps.
pub(super) struct Reader<R> {
    file: BufReader<R>,
    position: u64,
    length: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(mut file: R) -> io::Result<Self> {
        let length = file.seek(SeekFrom::End(0))?;
        Ok(Self { file: BufReader::with_capacity(4 << 10, file), position: length, length })
    }

    fn read_into(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.seek_relative(position as i64 - self.position as i64)?;
        self.file.read_exact(buffer)?;
        self.position = position + buffer.len() as u64;
        Ok(())
    }

    /// Up to `size` bytes, and fewer only at the end of the file.
    pub fn bytes(&mut self, position: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size.min(self.length.saturating_sub(position)) as usize];
        self.read_into(position, &mut bytes)?;
        Ok(bytes)
    }

    pub fn header(&mut self, position: u64) -> io::Result<Option<Header>> {
        let mut bytes = [0; HEADER_BYTES];
        let bytes = &mut bytes[..self.length.saturating_sub(position).min(HEADER_BYTES as u64) as usize];
        self.read_into(position, bytes)?;
        Ok(Header::parse(bytes))
    }

    fn is_intact(&mut self, position: u64, size: u64) -> io::Result<bool> {
        Ok(batch::batches(&self.bytes(position, size)?).next().is_some_and(|batch| batch.verify().is_ok()))
    }

    fn is_zero_from(&mut self, mut position: u64) -> io::Result<bool> {
        let zeros = vec![0; SEARCH_WINDOW.min(self.length.saturating_sub(position)) as usize];
        while position < self.length {
            if !zeros.starts_with(&self.bytes(position, SEARCH_WINDOW)?) {
                return Ok(false);
            }
            position += SEARCH_WINDOW;
        }
        Ok(true)
    }
}

/// `next_base` is the base offset of the segment that follows, and `None` for the active one.
pub(crate) fn survey(file: impl Read + Seek, base: Offset, next_base: Option<Offset>) -> io::Result<Survey> {
    let file = Reader::new(file)?;
    let mut surveyor = Surveyor {
        // Each false lead costs a checksum, so a search gives up after a few times the file's size.
        search_bytes: file.length.saturating_mul(4),
        file,
        survey: Survey::default(),
        // Kafka rolls before an offset gets this far from the base. Old compacted segments could overflow that.
        allowed: base..next_base.unwrap_or(base + (1 << 31)),
        is_active: next_base.is_none(),
        in_transaction: HashMap::new(),
        has_ended_one: HashSet::new(),
    };
    let mut position = Some(0);
    while let Some(at) = position.filter(|at| *at < surveyor.file.length) {
        position = surveyor.step(at)?;
    }
    surveyor.survey.transactions.extend(surveyor.in_transaction.into_values());
    Ok(surveyor.survey)
}

struct Surveyor<R> {
    file: Reader<R>,
    survey: Survey,
    /// The offsets that the next batch may have.
    allowed: Range<Offset>,
    is_active: bool,
    /// The first data of each producer's present transaction.
    in_transaction: HashMap<i64, TransactionStep>,
    /// The producers with a marker in this segment. The first one may end a transaction of an earlier segment.
    has_ended_one: HashSet<i64>,
    search_bytes: u64,
}

impl<R: Read + Seek> Surveyor<R> {
    /// Takes what lies at `position`, and gives the next position, if there is more.
    fn step(&mut self, position: u64) -> io::Result<Option<u64>> {
        let header = self.file.header(position)?.filter(|header| self.is_in_order(header));
        if let Some(header) = header.filter(|header| position + header.size <= self.file.length) {
            if self.is_being_written(position, header)? {
                return Ok(None);
            }
            self.add(position, header)?;
            return Ok(Some(position + header.size));
        }
        // With log.preallocate, a file is zeros beyond what has been written.
        if self.file.is_zero_from(position)? {
            return Ok(None);
        }
        let next = self.search(position + 1)?;
        // Only a batch that follows tells a length that is too large from a write in progress.
        let is_torn = header.is_some() || self.file.is_zero_from(position + HEADER_BYTES as u64 - 1)?;
        let lost_until = match next {
            Some((_, first)) => first,
            None if !self.is_active => self.allowed.end,
            None if is_torn && !self.is_whole_but_for_its_length(position)? => return Ok(None),
            None => self.allowed.start + 1,
        };
        if lost_until > self.allowed.start {
            self.survey.stretches.push(Stretch { offsets: self.allowed.start..lost_until, bytes: None });
            self.allowed.start = lost_until;
        }
        Ok(next.map(|(position, _)| position))
    }

    fn is_in_order(&self, header: &Header) -> bool {
        self.allowed.contains(&header.first) && self.allowed.contains(&header.last)
    }

    /// In a preallocated file, half a batch has its full length, but ends in zeros and fails its checksum.
    fn is_being_written(&mut self, position: u64, header: Header) -> io::Result<bool> {
        let end = position + header.size;
        let mut edge = [1; 1 + PREFIX_BYTES as usize];
        if self.is_active && end + PREFIX_BYTES <= self.file.length {
            self.file.read_into(end - 1, &mut edge)?;
        }
        Ok(edge.iter().all(|byte| *byte == 0)
            && !self.file.is_intact(position, header.size)?
            && self.file.is_zero_from(end)?)
    }

    /// Whether the rest of the file is one good batch, whose length field alone is wrong.
    fn is_whole_but_for_its_length(&mut self, position: u64) -> io::Result<bool> {
        let size = self.file.length - position;
        if !(HEADER_BYTES as u64..=batch::MAX_INFLATED_BYTES as u64).contains(&size) {
            return Ok(false);
        }
        let mut bytes = self.file.bytes(position, size)?;
        bytes[8..12].copy_from_slice(&((size - PREFIX_BYTES) as u32).to_be_bytes());
        Ok(batch::batches(&bytes).next().is_some_and(|batch| batch.verify().is_ok()))
    }

    fn add(&mut self, position: u64, header: Header) -> io::Result<()> {
        let Survey { stretches, landmarks, transactions } = &mut self.survey;
        let is_far = landmarks.last().is_some_and(|(_, last)| position - last >= LANDMARK_BYTES);
        match stretches.last_mut() {
            Some(Stretch { offsets, bytes: Some(bytes) }) if bytes.end == position => {
                (offsets.end, bytes.end) = (header.last + 1, position + header.size);
                landmarks.extend(is_far.then_some((header.first, position)));
            }
            _ => {
                let bytes = Some(position..position + header.size);
                stretches.push(Stretch { offsets: header.first..header.last + 1, bytes });
                landmarks.push((header.first, position));
            }
        }
        self.allowed.start = header.last + 1;

        if header.attributes & TRANSACTIONAL == 0 || !header.has_records {
            return Ok(());
        }
        let step = TransactionStep { producer_id: header.producer_id, offset: header.first, marker: None };
        if header.attributes & CONTROL == 0 {
            self.in_transaction.entry(header.producer_id).or_insert(step);
            return Ok(());
        }
        let bytes = self.file.bytes(position, header.size)?;
        let batch = batch::batches(&bytes).next().filter(|batch| batch.verify().is_ok());
        if let Some(marker) = batch.and_then(|batch| batch.marker(&mut Inflater::default())) {
            let first_data = self.in_transaction.remove(&header.producer_id);
            if self.has_ended_one.insert(header.producer_id) || marker == Marker::Abort {
                transactions.extend(first_data);
                transactions.push(TransactionStep { marker: Some(marker), ..step });
            }
        }
        Ok(())
    }

    /// The position and first offset of the next v2 batch that has a good checksum.
    fn search(&mut self, mut from: u64) -> io::Result<Option<(u64, Offset)>> {
        // The window grows, so that much damage close together is not read over and over.
        let mut span = 256;
        while from < self.file.length {
            let window = self.file.bytes(from, span + HEADER_BYTES as u64)?;
            for start in memchr::memchr_iter(2, &window).filter_map(|magic| magic.checked_sub(16)) {
                let position = from + start as u64;
                let Some(header) = Header::parse(&window[start..]) else { continue };
                if !self.is_in_order(&header) || position + header.size > self.file.length {
                    continue;
                }
                let Some(left) = self.search_bytes.checked_sub(header.size) else { return Ok(None) };
                self.search_bytes = left;
                if self.file.is_intact(position, header.size)? {
                    return Ok(Some((position, header.first)));
                }
            }
            (from, span) = (from + span, SEARCH_WINDOW.min(span * 4));
        }
        Ok(None)
    }
}
