//! Reads the primitive types of Kafka's protocol from the front of a slice. `None` means that the bytes end early,
//! or are not of that type.

/// Seven bits a byte, lowest first. It runs several times for each record, and most take up to three bytes.
#[inline(always)]
pub(crate) fn unsigned_varint(rest: &mut &[u8]) -> Option<u64> {
    let (number, used) = match **rest {
        [a, ..] if a < 0x80 => (u64::from(a), 1),
        [a, b, ..] if b < 0x80 => (u64::from(a & 0x7f) | u64::from(b) << 7, 2),
        [a, b, c, ..] if c < 0x80 => (u64::from(a & 0x7f) | u64::from(b & 0x7f) << 7 | u64::from(c) << 14, 3),
        _ => {
            let last = rest.iter().take(10).position(|byte| *byte < 0x80)?;
            (rest[..=last].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)), last + 1)
        }
    };
    *rest = &rest[used..];
    Some(number)
}

/// The zigzag form, which records use: 0, -1, 1 and -2 are stored as 0, 1, 2 and 3.
#[inline(always)]
pub(crate) fn varint(rest: &mut &[u8]) -> Option<i64> {
    unsigned_varint(rest).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Flexible versions of a message write lengths as varints.
    pub flexible: bool,
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..size)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn i16(&mut self) -> Option<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// A count, a tag or a size. Kafka allows it five bytes and 31 bits.
    pub fn unsigned(&mut self) -> Option<usize> {
        let before = self.rest.len();
        let number = i32::try_from(unsigned_varint(&mut self.rest)?).ok()?;
        (before - self.rest.len() <= 5).then_some(number as usize)
    }

    /// Of a list, or of bytes. A null counts as empty.
    pub fn length(&mut self) -> Option<usize> {
        let length = if self.flexible { self.unsigned()? as i32 - 1 } else { self.i32()? };
        (length >= -1).then_some(length.max(0) as usize)
    }

    /// The inner `None` is a null.
    pub fn nullable_string(&mut self) -> Option<Option<&'a [u8]>> {
        match if self.flexible { self.unsigned()? as i32 - 1 } else { self.i16()?.into() } {
            -1 => Some(None),
            length => self.take(length.try_into().ok()?).map(Some),
        }
    }

    /// A null counts as empty.
    pub fn string(&mut self) -> Option<&'a str> {
        str::from_utf8(self.nullable_string()?.unwrap_or_default()).ok()
    }
}
