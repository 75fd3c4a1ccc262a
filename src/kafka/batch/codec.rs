//! Kafka's four codecs. Inflating reuses one buffer, which grows only as real output fills it.

use std::io::{Read, Write};
use std::ops::Range;

use strum::{IntoStaticStr, VariantArray};
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::{BatchError, MAX_INFLATED_BYTES};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const LZ4_MAGIC: &[u8] = &[0x04, 0x22, 0x4d, 0x18];
/// Snappy's longest copy, 64 bytes, takes 3.
const SNAPPY_BEST_RATIO: usize = 22;
/// Each further byte of an LZ4 match length stands for 255.
const LZ4_BEST_RATIO: usize = 255;
const READ_STEP: usize = 64 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub(super) fn from_attributes(attributes: u16) -> Result<Self, BatchError> {
        let id = attributes as u8 & 7;
        Self::VARIANTS.get(usize::from(id)).copied().ok_or(BatchError::UnknownCodec(id))
    }

    pub(super) fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> std::io::Result<()> {
        match self {
            Self::None => out.write_all(plain),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                encoder.write_all(plain)?;
                encoder.try_finish()
            }
            Self::Snappy => {
                out.extend([XERIAL_MAGIC, XERIAL_VERSIONS].concat());
                plain.chunks(32 << 10).try_for_each(|block| {
                    let block = snap::raw::Encoder::new().compress_vec(block)?;
                    out.extend((block.len() as u32).to_be_bytes());
                    out.write_all(&block)
                })
            }
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(out);
                encoder.write_all(plain)?;
                Ok(encoder.try_finish()?)
            }
            Self::Zstd => zstd::stream::copy_encode(plain, out, 0),
        }
    }
}

/// Scratch space for one thread.
#[derive(Default)]
pub(crate) struct Inflater {
    output: Output,
    zstd: Option<DCtx<'static>>,
    /// An old message set, rewritten as v2 records.
    pub(super) converted: Vec<u8>,
}

impl Inflater {
    pub(super) fn inflate<'a>(&'a mut self, codec: Codec, input: &'a [u8]) -> Result<&'a [u8], BatchError> {
        if codec == Codec::None {
            return Ok(input);
        }
        self.forget();
        self.append(codec, input, MAX_INFLATED_BYTES)?;
        Ok(self.kept())
    }

    /// All that has been inflated since [`Self::forget`].
    pub fn kept(&self) -> &[u8] {
        &self.output.bytes[..self.output.filled]
    }

    pub fn forget(&mut self) {
        self.output.filled = 0;
    }

    /// Gives the place of the result in [`Self::kept`], all of which may take `limit` bytes.
    pub(super) fn append(
        &mut self,
        codec: Codec,
        input: &[u8],
        limit: usize,
    ) -> Result<Range<usize>, BatchError> {
        let output = &mut self.output;
        (output.start, output.limit, output.too_large) = (output.filled, limit, false);
        let inflated = match codec {
            _ if input.is_empty() => Some(()),
            Codec::None => output.read_all(input),
            Codec::Gzip => output.read_all(flate2::bufread::MultiGzDecoder::new(input)),
            Codec::Snappy => snappy(input, output),
            Codec::Lz4 => lz4(input, output),
            Codec::Zstd => {
                let context = self.zstd.get_or_insert_with(DCtx::create);
                context
                    .reset(ResetDirective::SessionOnly)
                    .ok()
                    .and_then(|_| output.read_all(zstd::stream::read::Decoder::with_context(input, context)))
            }
        };
        let error = match inflated {
            _ if output.too_large || output.filled > limit => BatchError::TooLarge,
            Some(()) => return Ok(output.start..output.filled),
            None => BatchError::Inflate(codec.into_str()),
        };
        output.filled = output.start;
        Err(error)
    }
}

#[derive(Default)]
struct Output {
    /// Never shortened, so that it is zeroed only once.
    bytes: Vec<u8>,
    /// Of the batch that is being inflated.
    start: usize,
    filled: usize,
    limit: usize,
    too_large: bool,
}

impl Output {
    /// What the batch has filled, and at least `wanted` bytes after it.
    fn reserve(&mut self, wanted: usize) -> Option<(&[u8], &mut [u8])> {
        if self.filled > self.limit || wanted > self.limit {
            self.too_large = true;
            return None;
        }
        if self.bytes.len() < self.filled + wanted {
            self.bytes.resize(self.filled + wanted, 0);
        }
        let (filled, room) = self.bytes.split_at_mut(self.filled);
        Some((&filled[self.start..], room))
    }

    fn read_all(&mut self, mut reader: impl Read) -> Option<()> {
        loop {
            match reader.read(self.reserve(READ_STEP)?.1).ok()? {
                0 => return Some(()),
                read => self.filled += read,
            }
        }
    }
}

/// Java writes blocks in xerial framing, and librdkafka one raw block.
fn snappy(input: &[u8], output: &mut Output) -> Option<()> {
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else {
        return snappy_block(input, output);
    };
    let mut rest = framed.get(XERIAL_VERSIONS.len()..)?;
    while !rest.is_empty() {
        let length = u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?);
        snappy_block(rest.split_off(..length as usize)?, output)?;
    }
    Some(())
}

fn snappy_block(block: &[u8], output: &mut Output) -> Option<()> {
    let claimed = snap::raw::decompress_len(block).ok().filter(|n| *n <= block.len() * SNAPPY_BEST_RATIO)?;
    output.filled += snap::raw::Decoder::new().decompress(block, output.reserve(claimed)?.1).ok()?;
    Some(())
}

/// Walks the frame here: a frame decoder allocates for every batch, and refuses the wrong header checksum
/// that v0 message sets carry. The batch's own checksum covers these bytes.
fn lz4(input: &[u8], output: &mut Output) -> Option<()> {
    let mut rest = input.strip_prefix(LZ4_MAGIC)?;
    let [flags, sizes] = *rest.split_off(..2)?.first_chunk()?;
    let has = |bit: u8| usize::from(flags >> bit & 1);
    let (independent, block_checksum_bytes) = (has(5) == 1, 4 * has(4));
    let largest_block = 1 << (8 + 2 * (sizes >> 4 & 7));
    rest.split_off(..8 * has(3) + 4 * has(0) + 1)?;
    loop {
        let word = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
        if word == 0 {
            return Some(());
        }
        let block = rest.split_off(..(word & 0x7fff_ffff) as usize)?;
        rest.split_off(..block_checksum_bytes)?;
        let (earlier, room) = output.reserve((block.len() * LZ4_BEST_RATIO).min(largest_block))?;
        output.filled += match word >> 31 {
            1 => room.get_mut(..block.len()).map(|room| room.copy_from_slice(block)).map(|()| block.len())?,
            _ if independent => lz4_flex::block::decompress_into(block, room).ok()?,
            _ => lz4_flex::block::decompress_into_with_dict(block, room, earlier).ok()?,
        };
    }
}
