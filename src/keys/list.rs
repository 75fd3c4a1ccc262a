//! A list of keys, and how a key in a topic relates to them.

use super::lookalike::{self, Difference};
use super::{KeyHash, KeyMap, KeyTable};

#[derive(Debug, Default)]
pub(crate) struct KeyList {
    pub name: String,
    /// Of the file's bytes, as `sha256sum` gives it. `None` for keys that came from a program.
    pub sha256: Option<String>,
    keys: KeyTable,
    lines: Vec<u64>,
    /// The keys by their look-alike form, so that one lookup finds both kinds of match.
    by_form: KeyMap<Vec<usize>>,
}

/// How a key in the topic relates to a listed one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Match {
    pub listed: usize,
    /// `None` for the very same bytes.
    pub difference: Option<Difference>,
}

impl KeyList {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn add(&mut self, key: &[u8], line: u64) {
        if self.keys.insert(key, KeyHash::of(key)) == self.lines.len() {
            let form = KeyHash::of(lookalike::search_form(key, &mut Vec::new()));
            self.by_form.entry(form).or_default().push(self.lines.len());
            self.lines.push(line);
        }
    }

    /// Distinct keys. There is at least one.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.keys.key(number)
    }

    /// Where the key is first listed.
    pub fn line(&self, number: usize) -> u64 {
        self.lines[number]
    }

    #[inline]
    pub(crate) fn matches(&self, key: &[u8], hash: KeyHash, scratch: &mut Vec<u8>) -> Vec<Match> {
        let form = lookalike::search_form(key, scratch);
        let form = if std::ptr::eq(form, key) { hash } else { KeyHash::of(form) };
        let Some(candidates) = self.by_form.get(&form) else { return Vec::new() };
        let relate = |&listed: &usize| match self.key(listed) {
            same if same == key => Some(Match { listed, difference: None }),
            other => lookalike::difference(other, key).map(|how| Match { listed, difference: Some(how) }),
        };
        candidates.iter().filter_map(relate).collect()
    }
}
