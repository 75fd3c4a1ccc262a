//! Lets several threads work on one replica. Some inflate, parse and hash the next batches, and sort their records by
//! share of the keys. The others count the batches before those, each thread its own share.
//!
//! With two shares, a response of eight lots takes five steps. Lots 1 and 2 are parsed, then counted while 3 and 4 are
//! parsed, and so on. Each record is parsed once and counted once, and each key's records stay in order.

use std::ops::Range;

use rayon::prelude::*;

use super::cursor::Event;
use super::parsed::{Parsed, Parser};
use super::threads;
use crate::kafka::batch::{Batch, BatchError, Inflater, Record, Records};
use crate::keys::{KeyHash, KeyShare};
use crate::{Millis, Offset};

/// A lot ends at either. Its records then fit a core's cache.
const RECORDS_A_LOT: usize = 4_096;
const BYTES_A_LOT: usize = 512 << 10;
/// A batch that would take a lot beyond either is inflated when its turn comes, and each thread parses it.
const MOST_RECORDS: usize = 32_768;
const MOST_INFLATED: usize = 4 << 20;
/// Handing a smaller batch to other threads takes longer than parsing it.
const FEWEST_BYTES_HANDED_OVER: usize = 16 << 10;
/// Until a batch is inflated, its size is a guess.
const USUAL_COMPRESSION: usize = 4;

/// Its buffers last from one response to the next.
#[derive(Default)]
pub(super) struct ParseAhead {
    /// For the batches that were not parsed ahead.
    inflater: Inflater,
    counted: Vec<Lot>,
    next: Vec<Lot>,
}

/// The records of an event.
pub(super) enum Body<'a> {
    /// It is no batch of data.
    None,
    /// Those of all shares.
    Inflated(Result<Records<'a>, BatchError>),
    /// Those of one share.
    Parsed(ParsedBody<'a>),
}

pub(super) struct ParsedBody<'a> {
    /// All the batch's records, inflated.
    pub bytes: &'a [u8],
    /// See [`Records::largest`].
    pub largest: usize,
    of_share: &'a [Located],
}

/// Some events in a row, parsed.
#[derive(Default)]
struct Lot {
    inflater: Inflater,
    /// For each event. `None` where it is no batch, or was left out.
    batches: Vec<Option<Outline>>,
    shares: Vec<ShareOfLot>,
}

struct Outline {
    /// In the inflater. `None` for a batch that is not compressed.
    inflated: Option<Range<usize>>,
    largest: usize,
}

#[derive(Default)]
struct ShareOfLot {
    records: Vec<Located>,
    /// Where each event's records start, and the last one's end.
    starts: Vec<usize>,
}

/// A parsed record that borrows nothing, so that its list can be used again.
struct Located {
    offset: Offset,
    timestamp: Millis,
    key: Span,
    value: Span,
    headers: Span,
    hash: KeyHash,
    size: u32,
}

/// A field's place in its batch's body. That of a null lies beyond any body.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    length: u32,
}

impl ParseAhead {
    /// Calls `take` for each share with each event, in order. Several shares are those of [`KeyShare::part`].
    pub fn each<S: Send, E: Send>(
        &mut self,
        events: &[Event<'_>],
        shares: &mut [S],
        has_spare_thread: bool,
        take: impl Fn(&mut S, &Event<'_>, &Body<'_>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let (Self { inflater, counted, next }, count) = (self, shares.len());
        // For one share of plain records, handing them over costs as much as it saves.
        let is_compressed = |event| batch_to_parse(event).is_some_and(Batch::is_compressed);
        let may_help = count > 1 || (has_spare_thread && events.iter().any(is_compressed));
        let lots = if may_help { lots(events) } else { Vec::new() };
        if let ([only], ..2) = (&mut *shares, lots.len()) {
            return events.iter().try_for_each(|event| take(only, event, &inflated(event, inflater)));
        }
        let lots_a_step = count.max(2);
        counted.resize_with(lots_a_step, Lot::default);
        next.resize_with(lots_a_step, Lot::default);
        threads::on_pool(|| {
            let mut to_count: &[&[Event<'_>]] = &[];
            for to_parse in lots.chunks(lots_a_step).chain([&[][..]]) {
                let (outcome, ()) = rayon::join(
                    || count_lots(counted, to_count, shares, inflater, &take),
                    || next.par_iter_mut().zip(to_parse).for_each(|(lot, events)| lot.parse(events, count)),
                );
                outcome?;
                std::mem::swap(counted, next);
                to_count = to_parse;
            }
            Ok(())
        })
    }
}

/// The shares go their own pace from one batch that was left out to the next. Each of those is inflated once for all.
fn count_lots<S: Send, E: Send>(
    lots: &[Lot],
    events: &[&[Event<'_>]],
    shares: &mut [S],
    inflater: &mut Inflater,
    take: &(impl Fn(&mut S, &Event<'_>, &Body<'_>) -> Result<(), E> + Sync),
) -> Result<(), E> {
    let of_lots = lots.iter().zip(events);
    let all = Vec::from_iter(
        of_lots.flat_map(|(lot, events)| (0..events.len()).map(move |at| (lot, at, &events[at]))),
    );
    let is_left_out = |(lot, at, event): &(&Lot, usize, &Event<'_>)| {
        lot.batches[*at].is_none() && data_batch(event).is_some()
    };
    for stretch in all.chunk_by(|a, b| !is_left_out(a) && !is_left_out(b)) {
        if let [only @ (.., event)] = stretch
            && is_left_out(only)
        {
            let is_small =
                data_batch(event).is_some_and(|batch| batch.bytes.len() < FEWEST_BYTES_HANDED_OVER);
            let (body, shares_a_thread) =
                (inflated(event, inflater), if is_small { shares.len() } else { 1 });
            shares
                .par_iter_mut()
                .with_min_len(shares_a_thread)
                .try_for_each(|share| take(share, event, &body))?;
            continue;
        }
        shares.par_iter_mut().enumerate().try_for_each(|(number, share)| {
            stretch.iter().try_for_each(|(lot, at, event)| {
                take(share, event, &lot.body(event, *at, number).map_or(Body::None, Body::Parsed))
            })
        })?;
    }
    Ok(())
}

#[inline]
fn inflated<'a>(event: &'a Event<'_>, inflater: &'a mut Inflater) -> Body<'a> {
    data_batch(event).map_or(Body::None, |batch| Body::Inflated(batch.records(inflater)))
}

impl Lot {
    fn parse(&mut self, events: &[Event<'_>], shares: usize) {
        self.inflater.forget();
        self.batches.clear();
        self.shares.resize_with(shares, ShareOfLot::default);
        for share in &mut self.shares {
            share.records.clear();
            share.starts.clear();
            share.starts.push(0);
        }
        for event in events {
            let outline = batch_to_parse(event).and_then(|batch| self.add(batch));
            self.batches.push(outline);
            self.shares.iter_mut().for_each(|share| share.starts.push(share.records.len()));
        }
    }

    /// A batch that does not inflate or parse is left out, so the counting thread meets the error in its place.
    fn add(&mut self, batch: &Batch<'_>) -> Option<Outline> {
        let held: usize = self.shares.iter().map(|share| share.records.len()).sum();
        if held + batch.count as usize > MOST_RECORDS {
            return None;
        }
        let inflated = match batch.is_compressed() {
            true => Some(batch.append_body(&mut self.inflater, MOST_INFLATED).ok()?),
            false => None,
        };
        let body = body_of(batch, &self.inflater, inflated.clone());
        let (mut parser, shares) = (Parser::new(batch, batch.records_in(body)), &mut self.shares[..]);
        for parsed in &mut parser {
            let parsed = parsed.ok()?;
            shares[KeyShare::part_of(parsed.hash, shares.len())].records.push(Located::of(&parsed, body));
        }
        Some(Outline { inflated, largest: parser.largest() })
    }

    fn body<'a>(&'a self, event: &'a Event<'_>, at: usize, share: usize) -> Option<ParsedBody<'a>> {
        let (outline, ShareOfLot { records, starts }) = (self.batches[at].as_ref()?, &self.shares[share]);
        Some(ParsedBody {
            bytes: body_of(batch_to_parse(event)?, &self.inflater, outline.inflated.clone()),
            largest: outline.largest,
            of_share: &records[starts[at]..starts[at + 1]],
        })
    }
}

impl<'a> ParsedBody<'a> {
    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = Parsed<'a>> {
        self.of_share.iter().map(|located| located.in_body(self.bytes))
    }
}

impl Located {
    #[inline(always)]
    fn of(&Parsed { record, hash, size }: &Parsed<'_>, body: &[u8]) -> Self {
        let Record { offset, timestamp, key, value, headers } = record;
        let headers = Some(headers).filter(|headers| !headers.is_empty());
        let [key, value, headers] = [Span::of(key, body), Span::of(value, body), Span::of(headers, body)];
        Self { offset, timestamp, key, value, headers, hash, size }
    }

    #[inline(always)]
    fn in_body<'a>(&self, body: &'a [u8]) -> Parsed<'a> {
        let record = Record {
            offset: self.offset,
            timestamp: self.timestamp,
            key: self.key.in_body(body),
            value: self.value.in_body(body),
            headers: self.headers.in_body(body).unwrap_or_default(),
        };
        Parsed { record, hash: self.hash, size: self.size }
    }
}

impl Span {
    const NULL: Self = Self { start: u32::MAX, length: 0 };

    /// `field` is a slice of `body`.
    #[inline(always)]
    fn of(field: Option<&[u8]>, body: &[u8]) -> Self {
        field.map_or(Self::NULL, |field| Self {
            start: (field.as_ptr().addr() - body.as_ptr().addr()) as u32,
            length: field.len() as u32,
        })
    }

    #[inline(always)]
    fn in_body(self, body: &[u8]) -> Option<&[u8]> {
        body.get(self.start as usize..self.start as usize + self.length as usize)
    }
}

fn body_of<'a>(batch: &Batch<'a>, inflater: &'a Inflater, inflated: Option<Range<usize>>) -> &'a [u8] {
    inflated.map_or(batch.stored_body(), |range| &inflater.kept()[range])
}

fn data_batch<'a>(event: &'a Event<'_>) -> Option<&'a Batch<'a>> {
    match event {
        Event::Batch(batch, _) if !batch.is_control() => Some(batch),
        _ => None,
    }
}

/// An old message set has to be rewritten first.
fn batch_to_parse<'a>(event: &'a Event<'_>) -> Option<&'a Batch<'a>> {
    data_batch(event).filter(|batch| !batch.is_legacy())
}

fn lots<'e, 'a>(events: &'e [Event<'a>]) -> Vec<&'e [Event<'a>]> {
    let (mut records, mut bytes) = (0, 0);
    let ends_lot = |event: &Event<'_>| {
        if let Some(batch) = batch_to_parse(event) {
            records += batch.count as usize;
            bytes += batch.bytes.len() * if batch.is_compressed() { USUAL_COMPRESSION } else { 1 };
        }
        let is_full = records >= RECORDS_A_LOT || bytes >= BYTES_A_LOT;
        if is_full {
            (records, bytes) = (0, 0);
        }
        is_full
    };
    events.split_inclusive(ends_lot).collect()
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::kafka::batch::{self, BatchSpec, Codec};
    use crate::model::TxnState;

    /// What one share has been given.
    struct Seen {
        share: KeyShare,
        records: Vec<String>,
        parsed_ahead: usize,
    }

    impl Seen {
        fn take(&mut self, event: &Event<'_>, body: &Body<'_>) -> Result<(), ()> {
            let records: Vec<_> = match (event, body) {
                (_, Body::Parsed(parsed)) => {
                    self.parsed_ahead += 1;
                    parsed.records().map(|parsed| describe(&parsed)).collect()
                }
                (Event::Batch(batch, _), Body::Inflated(records)) => {
                    let all = Parser::new(batch, records.clone().unwrap()).map_while(Result::ok);
                    all.filter(|parsed| self.share.holds(parsed.hash)).map(|one| describe(&one)).collect()
                }
                _ => vec!["no batch".into()],
            };
            self.records.extend(records);
            Ok(())
        }
    }

    fn describe(Parsed { record, hash, size }: &Parsed<'_>) -> String {
        format!("{:?} {hash:?} {size} {:?}", Record { value: None, ..*record }, record.value.map(KeyHash::of))
    }

    #[test]
    fn each_share_gets_the_records_that_it_would_have_parsed_by_itself() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut log, headers) =
            (Vec::new(), batch::encode_headers([(&b"name"[..], Some(&b"value"[..]))].into_iter()));
        for first in (0..600).step_by(10) {
            let noise = std::iter::repeat_with(|| random.u8(..)).take(20_000).collect();
            let large: Vec<u8> = if first == 510 { vec![0; MOST_INFLATED + 1] } else { noise };
            let record = |offset: Offset| Record {
                offset,
                timestamp: offset * 3,
                key: [None, Some(&b""[..]), Some(&headers[..offset as usize % 7])][offset as usize % 3],
                value: [Some(&large[..]), None, Some(b""), Some(b"v")][(offset as usize % 10).min(3)],
                headers: if offset % 4 == 0 { &headers } else { &[] },
            };
            let codec = Codec::VARIANTS[first as usize / 10 % 4];
            let spec = BatchSpec { codec, ..BatchSpec::new(first, first + 9) };
            log.extend(batch::encode(&spec, &Vec::from_iter((first..first + 10).map(record))));
        }
        let mut events: Vec<_> =
            batch::batches(&log).map(|batch| Event::Batch(batch, TxnState::Committed)).collect();
        // Its last record does not fit the count.
        if let Event::Batch(batch, _) = &mut events[20] {
            batch.count -= 1;
        }
        events.insert(7, Event::Boundary);
        for count in [1, 2, 5] {
            let seen = |part| Seen { share: KeyShare::part(part, count), records: vec![], parsed_ahead: 0 };
            let mut together: Vec<_> = (0..count).map(seen).collect();
            ParseAhead::default().each(&events, &mut together, true, Seen::take).unwrap();
            for (part, helped) in together.iter().enumerate() {
                let mut alone = [seen(part)];
                ParseAhead::default().each(&events, &mut alone, false, Seen::take).unwrap();
                assert_eq!((alone[0].parsed_ahead, helped.parsed_ahead), (0, 58));
                assert!(alone[0].records == helped.records, "{part} of {count}");
            }
            assert_eq!(together.iter().map(|seen| seen.records.len() - 1).sum::<usize>(), 599);
        }
    }
}
