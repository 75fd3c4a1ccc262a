//! Which key of an expected state a topic's key stands for, where the two differ in their bytes.

use std::sync::Arc;

use crate::input::expect::file::composite_key;
use crate::input::expect::state::ExpectedState;
use crate::keys::decode::{Data, Decoded, Decoder, Format, Undecodable};
use crate::keys::{KeyHash, Match, Matcher, ShownKey, WholeKeys};
use crate::scan::ScannedRecord;

#[derive(Debug, Clone, Copy)]
pub(super) enum Identity {
    /// Its number in the expected state.
    Expected(usize),
    /// It may be a key that the file deletes. The match is with [`ExpectedState::deleted`].
    Like(Match),
    Undecoded,
}

#[derive(Clone)]
pub(super) struct Identifier<'a> {
    expected: &'a ExpectedState,
    pub decoder: Arc<Decoder<'a>>,
    /// Only with `--subset`. Without it, any key that the file does not name fails anyway.
    deleted: Option<Matcher<'a>>,
    pub first_failure: Option<Undecodable>,
}

impl<'a> Identifier<'a> {
    pub fn new(expected: &'a ExpectedState, subset: bool, decoder: Arc<Decoder<'a>>) -> Self {
        let deleted = subset.then(|| expected.deleted()).filter(|deleted| deleted.len() > 0);
        let deleted = deleted.map(|deleted| Matcher::new(deleted, Arc::clone(&decoder)));
        Self { expected, decoder, deleted, first_failure: None }
    }

    #[inline]
    pub fn identify(&mut self, seen: &ScannedRecord<'_>) -> Option<Identity> {
        let (key, headers, matching) = (seen.record.key?, seen.record.headers, &self.expected.matching);
        let is_plain = matching.pattern.is_none() && self.decoder.is_plain_key(key, headers);
        if matching.is_exact || (is_plain && self.deleted.is_none()) {
            return None;
        }
        // This also notes the key's shape.
        let like = self.deleted.as_mut().and_then(|matcher| {
            let _ = matcher.key(key, headers, seen.hash);
            matcher.matches.first().copied().map(Identity::Like)
        });
        if self.expected.find(seen.hash).is_some() {
            return None;
        }
        match (!is_plain).then(|| self.decoder.key(key, headers)) {
            Some(Ok(decoded)) => self
                .line_of(key, headers, decoded)
                .or_else(|| self.line_by_columns(key, headers))
                .map(Identity::Expected)
                .or(like),
            Some(Err(why)) if !self.expected.has_binary_keys => {
                self.first_failure.get_or_insert(why);
                Some(Identity::Undecoded)
            }
            _ => like,
        }
    }

    fn line_of(&self, key: &[u8], headers: &[u8], decoded: Decoded) -> Option<usize> {
        let find = |id: &[u8]| self.expected.find(KeyHash::of(id));
        let mut found = None;
        self.expected.matching.ids(&decoded.data, &mut |id| found = found.or_else(|| find(id.as_bytes())));
        // Two layouts of plain JSON are different keys, as they are to Kafka.
        let layers = decoded.layers;
        let is_plain_json =
            layers.format == Format::Json && layers.schema.is_none() && layers.window.is_none();
        let exported = Some(decoded.with_window()).filter(|data| !is_plain_json && data.is_container());
        exported
            .and_then(|data: Data| self.expected.find_json(&data))
            .or(found)
            .or_else(|| find(self.decoder.without_window(key)?))
            .or_else(|| {
                self.expected
                    .has_shown_keys
                    .then(|| find(ShownKey::of(&self.decoder, key, headers).text.as_bytes()))?
            })
    }

    /// By the fields that have the names of the file's key columns, as a database would print them.
    fn line_by_columns(&self, key: &[u8], headers: &[u8]) -> Option<usize> {
        let names = Some(&self.expected.reading.key_columns).filter(|names| !names.is_empty())?;
        let key = self.decoder.typed_key(key, headers).ok()?.data;
        let mut parts =
            names.iter().map(|name| key.column(name).map(Data::to_cell)).collect::<Option<Vec<_>>>()?;
        let text = if parts.len() == 1 { parts.remove(0) } else { composite_key(parts) };
        self.expected.find(KeyHash::of(text.as_bytes()))
    }

    pub fn whole_keys(&self) -> WholeKeys {
        self.deleted.as_ref().map(|matcher| matcher.whole_keys.clone()).unwrap_or_default()
    }
}
