//! Checks that a response holds as many entries as it claims.
//!
//! `kafka-protocol` reserves memory for the length that a list announces, so a few stray bytes could abort
//! the process. A response is decoded only after this walk has found every entry.

use crate::kafka::cursor::Cursor;

/// The layout of a message, as far as its last list.
#[derive(Debug)]
pub(crate) enum Field {
    Fixed(usize),
    Text,
    Blob,
    /// A list of 32-bit numbers.
    Numbers,
    /// A list of strings.
    Texts,
    /// A list of structures.
    List(&'static [Field]),
    /// A list of structures that have tagged fields, each a structure of the given size.
    TaggedList(&'static [Field], &'static [usize]),
    Since(i16, &'static Field),
    Until(i16, &'static Field),
}

/// `flexible` versions count in varints, and end each structure with tagged fields.
pub(super) fn fits(body: &[u8], shape: &[Field], version: i16, flexible: bool) -> bool {
    let mut walk = Walk { bytes: Cursor { rest: body, flexible }, version };
    shape.iter().all(|field| walk.field(field).is_some())
}

struct Walk<'a> {
    bytes: Cursor<'a>,
    version: i16,
}

impl Walk<'_> {
    fn field(&mut self, field: &Field) -> Option<()> {
        let size = match field {
            Field::Fixed(size) => *size,
            Field::Text => return self.bytes.nullable_string().map(drop),
            Field::Blob => self.bytes.length()?,
            Field::Numbers => self.bytes.length()?.checked_mul(4)?,
            Field::Texts => return (0..self.bytes.length()?).try_for_each(|_| self.field(&Field::Text)),
            Field::List(entry) => return self.list(entry, &[]),
            Field::TaggedList(entry, tags) => return self.list(entry, tags),
            Field::Since(first, field) if self.version >= *first => return self.field(field),
            Field::Until(last, field) if self.version <= *last => return self.field(field),
            Field::Since(..) | Field::Until(..) => 0,
        };
        self.bytes.take(size).map(drop)
    }

    fn list(&mut self, entry: &[Field], tags: &[usize]) -> Option<()> {
        for _ in 0..self.bytes.length()? {
            entry.iter().try_for_each(|field| self.field(field))?;
            if self.bytes.flexible {
                self.tagged_fields(tags)?;
            }
        }
        Some(())
    }

    fn tagged_fields(&mut self, known: &[usize]) -> Option<()> {
        for _ in 0..self.bytes.unsigned()? {
            let (tag, size) = (self.bytes.unsigned()?, self.bytes.unsigned()?);
            let mut inner = Walk { bytes: Cursor { rest: self.bytes.take(size)?, flexible: true }, ..*self };
            // The decoder ignores the size of a tag that it knows, and must not end up elsewhere than this walk.
            if let Some(fixed) = known.get(tag) {
                inner.bytes.take(*fixed)?;
                inner.tagged_fields(&[])?;
                inner.bytes.rest.is_empty().then_some(())?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::Field::*;
    use super::*;

    #[test]
    fn a_list_must_hold_what_it_announces() {
        let shape = [List(&[Fixed(1), Text])];
        assert!(fits(&[0, 0, 0, 1, 7, 0, 1, b'a'], &shape, 0, false));
        assert!(fits(&[0xff; 4], &shape, 0, false));
        assert!(!fits(&[0x7f, 0xff, 0xff, 0xff, 7, 0, 1, b'a'], &shape, 0, false));
        assert!(fits(&[2, 7, 2, b'a', 0], &shape, 0, true));
        assert!(!fits(&[0xff, 0xff, 0xff, 0xff, 7, 7, 2, b'a', 0], &shape, 0, true));
    }

    #[test]
    fn a_known_tag_must_have_its_own_size() {
        let shape = [TaggedList(&[Fixed(1)], &[2])];
        assert!(fits(&[2, 7, 1, 0, 3, 9, 9, 0], &shape, 0, true));
        assert!(!fits(&[2, 7, 1, 0, 4, 9, 9, 0, 0], &shape, 0, true));
        assert!(fits(&[2, 7, 1, 5, 4, 9, 9, 0, 0], &shape, 0, true));
    }
}
