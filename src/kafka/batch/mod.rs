//! Record batch bytes to borrowed records and back. It knows nothing of sockets or of what keys mean.

mod codec;
mod encode;
mod header;
mod legacy;
mod records;
#[cfg(test)]
mod tests;

pub(crate) use self::codec::{Codec, Inflater};
pub(crate) use self::encode::{BatchSpec, encode, encode_headers};
pub(crate) use self::header::{Batch, Frame, HEADER_BYTES, Marker, batches, frame};
pub(crate) use self::records::{Record, Records, headers};

/// The most that one batch may inflate to. Kafka's own default cap on a compressed batch is 1 MiB.
pub(crate) const MAX_INFLATED_BYTES: usize = 256 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BatchError {
    #[error("its length field says {0} bytes, which no batch can be")]
    Length(i32),
    #[error("it ends before its length field says")]
    Truncated,
    #[error("its offsets are impossible")]
    Offsets,
    #[error("its magic byte is {0}, where Kafka writes 0, 1 or 2")]
    Magic(u8),
    #[error("its checksum does not match its bytes")]
    Checksum,
    #[error("it names codec {0}, which Kafka does not have")]
    UnknownCodec(u8),
    #[error("its {0} data does not inflate")]
    Inflate(&'static str),
    #[error("it inflates past the limit of {} MiB a batch", MAX_INFLATED_BYTES >> 20)]
    TooLarge,
    #[error("its records do not fit its header")]
    Records,
}
