//! A list of ids, and the tables in which the parts of a key are looked up.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::decode::{Data, Decoder, Format, Undecodable, as_text};
use super::id::{self, Words};
use super::{KeyHash, KeyTable, lookalike};

/// What [`super::display`] puts after a key that it has decoded.
static SHOWN: LazyLock<Regex> = LazyLock::new(|| {
    let formats =
        "(?:short|int|long|binary UUID|Avro|Protobuf|JSON|Connect envelope|foreign-key subscription)";
    let layers = format!(r"(?<layers> \({formats}(?:, schema [-0-9a-f]+)?\))?");
    let window = r"(?<window> in (?:window|session \S+ to) \d{4}-\S+Z)?";
    Regex::new(&format!("^(?<key>.*?){layers}{window}$")).expect("a fixed pattern")
});

/// Where to look for an id.
#[derive(Debug, Clone, Default)]
pub(crate) struct Matching {
    /// Dotted paths, split. A path may leave out the outer fields.
    pub fields: Vec<Vec<String>>,
    /// Its first group is the id within a text key.
    pub pattern: Option<Regex>,
    pub is_exact: bool,
    pub in_values: bool,
    pub in_headers: bool,
}

impl Matching {
    pub(super) fn names(&self, path: &[&str]) -> bool {
        let ends_with =
            |field: &Vec<String>| field.len() <= path.len() && path[path.len() - field.len()..] == field[..];
        // A header's name, or a field's, may have dots of its own.
        let is_dotted = |field: &Vec<String>| {
            field.len() > 1 && path.last().is_some_and(|name| name.split('.').eq(field))
        };
        self.fields.iter().any(|field| ends_with(field) || is_dotted(field))
    }

    pub(super) fn captured<'a>(&self, key: &'a [u8]) -> Option<&'a str> {
        Some(self.pattern.as_ref()?.captures(str::from_utf8(key).ok()?)?.get(1)?.as_str())
    }

    /// Visits the ids whose own key this is.
    pub fn ids(&self, key: &Data, visit: &mut impl FnMut(&str)) {
        let is_sole = key.sole().is_some();
        key.leaves(&mut |path, leaf| {
            let id = leaf.text().filter(|_| is_sole || self.names(path));
            id.into_iter().chain(id.and_then(|id| self.captured(id.as_bytes()))).for_each(&mut *visit);
        });
    }
}

#[derive(Debug, Default)]
pub(crate) struct KeyList {
    pub name: String,
    /// Of the file's bytes, as `sha256sum` gives it. `None` for keys that came from a program.
    pub sha256: Option<String>,
    pub matching: Matching,
    /// Lines of the file that were taken for its title.
    pub title_lines: Vec<u64>,
    keys: KeyTable,
    lines: Vec<u64>,
    tables: OnceLock<Tables>,
}

/// Each is by [`id::fingerprint`].
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub whole: Table,
    /// From an id's first word to its last, which is how it is found inside a longer text.
    pub cores: Table,
    /// The columns and words of listed lines.
    pub parts: Table,
    /// Without those, a key of several words need not be looked up among the parts.
    pub has_parts_of_several_words: bool,
    /// Whether some id has signs before or after its core, as `- 42` and `'42` have.
    pub has_wrapped_ids: bool,
    /// Of the cores.
    pub word_counts: Vec<usize>,
    /// By listed id.
    pub shape_of: Vec<u64>,
    pub shapes: BTreeSet<u64>,
    /// Whether some entries are JSON, or are keys as a report shows them.
    pub has_json: bool,
    pub has_shown_keys: bool,
    /// Whether some entries are bytes that cannot be taken apart. Keys like those need not be either.
    pub has_framed_bytes: bool,
    pub has_other_bytes: bool,
}

/// Nearly every lookup finds nothing, and a filter that fits the processor's cache says so.
#[derive(Debug, Default)]
pub(super) struct Table {
    entries: Vec<(u64, usize)>,
    filter: Vec<u64>,
}

impl Table {
    fn seal(&mut self) {
        self.entries.sort_unstable_by_key(|(print, _)| *print);
        self.filter = vec![0; (self.entries.len() / 4).next_power_of_two()];
        for i in 0..self.entries.len() {
            let (word, bits) = self.place_in_filter(self.entries[i].0);
            self.filter[word] |= bits;
        }
    }

    #[inline]
    fn place_in_filter(&self, print: u64) -> (usize, u64) {
        (print as usize & (self.filter.len() - 1), 1 << (print >> 58) | 1 << (print >> 52 & 63))
    }

    #[inline]
    pub fn get(&self, print: u64) -> impl Iterator<Item = usize> {
        let (word, bits) = self.place_in_filter(print);
        let entries = if self.filter[word] & bits == bits { &self.entries[..] } else { &[] };
        let from = &entries[entries.partition_point(|(own, _)| *own < print)..];
        from.iter().take_while(move |(own, _)| *own == print).map(|(_, listed)| *listed)
    }
}

impl KeyList {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn matched_by(self, matching: &Matching) -> Self {
        Self { matching: matching.clone(), ..self }
    }

    pub fn add(&mut self, key: &[u8], line: u64) {
        if self.keys.insert(key, KeyHash::of(key)) == self.lines.len() {
            self.lines.push(line);
        }
    }

    /// Distinct keys.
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

    pub(super) fn find(&self, hash: KeyHash) -> Option<usize> {
        self.keys.find(hash)
    }

    /// Equal for ids that are written alike, such as two numbers or two e-mail addresses.
    pub fn shape(&self, number: usize) -> u64 {
        self.tables().shape_of[number]
    }

    /// Whether the list is given as bytes of the kind that could not be taken apart.
    pub(super) fn is_bytes_like(&self, undecodable: &Undecodable) -> bool {
        if undecodable.is_framed() { self.tables().has_framed_bytes } else { self.tables().has_other_bytes }
    }

    #[inline]
    pub(super) fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| {
            let (mut tables, mut words, decoder) =
                (Tables::default(), Words::default(), Decoder::of_bytes(""));
            for number in 0..self.len() {
                tables.add(number, self.key(number), &mut words, &decoder);
            }
            tables.word_counts.sort_unstable();
            [&mut tables.whole, &mut tables.cores, &mut tables.parts].into_iter().for_each(Table::seal);
            tables
        })
    }
}

impl Tables {
    fn add(&mut self, number: usize, key: &[u8], words: &mut Words, decoder: &Decoder<'_>) {
        self.add_whole(number, key);
        self.shape_of.push(0);
        let Some(text) = as_text(key) else {
            let decoded = decoder.key(key, &[]);
            let is_framed =
                decoded.as_ref().map_or_else(Undecodable::is_framed, |one| one.layers.schema.is_some());
            self.has_framed_bytes |= is_framed;
            // Bytes that look framed may be anything.
            self.has_other_bytes |= decoded.as_ref().map_or(true, |one| one.layers.format == Format::Uuid);
            let decoded = decoded.ok().filter(|one| one.layers.window.is_none());
            if let Some(id) = decoded.as_ref().and_then(|one| one.data.sole()?.1.text()) {
                self.add_id(number, id.as_bytes(), words);
            }
            return;
        };
        let shown = text.ends_with([')', 'Z']).then(|| SHOWN.captures(text)).flatten();
        let shown = shown.filter(|shown| shown["key"].len() < text.len());
        let is_hex =
            text.strip_prefix("0x").is_some_and(|hex| hex.bytes().all(|b| b"0123456789abcdef".contains(&b)));
        self.has_other_bytes |= is_hex;
        self.has_shown_keys |= shown.is_some() || is_hex || text.starts_with('"');
        if let Some(shown) = shown {
            // The key's other windows are not the one that is meant.
            if shown.name("window").is_none() {
                self.add_id(number, shown["key"].as_bytes(), words);
            }
            return;
        }
        self.add_id(number, key, words);
        let is_one_word = matches!(&words.spans[..], [word] if word.len() == key.len());
        if !is_one_word {
            for part in id::parts_of_line(key, words) {
                // Each part is a slice of the line, so its place finds its word, however many the line has.
                let start = part.as_ptr().addr() - key.as_ptr().addr();
                let word = words.spans.binary_search_by_key(&start, |word| word.start);
                self.has_parts_of_several_words |= !word.is_ok_and(|at| words.spans[at].len() == part.len());
                let entry = (id::fingerprint(part), number);
                if !self.parts.entries.iter().rev().take(8).any(|known| *known == entry) {
                    self.parts.entries.push(entry);
                }
            }
            let digits = words.core().and_then(|core| id::without_grouping(&key[core]));
            self.parts.entries.extend(digits.map(|digits| (id::fingerprint(&digits), number)));
        }
        // A large int or long can spell text.
        let as_int = text.parse::<i32>().ok().map(|int| int.to_be_bytes().to_vec());
        let as_long = text.parse::<i64>().ok().map(|long| long.to_be_bytes().to_vec());
        for bytes in as_int.iter().chain(&as_long).filter(|bytes| as_text(bytes).is_some()) {
            self.add_whole(number, bytes);
        }
    }

    fn add_id(&mut self, number: usize, id: &[u8], words: &mut Words) {
        self.add_whole(number, id);
        self.has_json |= matches!(id, [b'{' | b'[', ..]);
        words.split(id);
        self.shape_of[number] = words.shape;
        self.shapes.insert(words.shape);
        if let Some(core) = words.core() {
            self.has_wrapped_ids |= core.len() < id.len();
            self.cores.entries.push((id::fingerprint(&id[core]), number));
            if !self.word_counts.contains(&words.spans.len()) {
                self.word_counts.push(words.spans.len());
            }
        }
    }

    fn add_whole(&mut self, number: usize, id: &[u8]) {
        let entry = (id::fingerprint(lookalike::search_form(id, &mut Vec::new())), number);
        if self.whole.entries.last() != Some(&entry) {
            self.whole.entries.push(entry);
        }
    }
}
