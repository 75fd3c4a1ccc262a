//! The tables in which the parts of a key are looked up among the ids of a list.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use enum_map::{Enum, EnumMap};
use regex::Regex;

use super::decode::{Decoder, Format, Undecodable, as_text};
use super::id::{self, Words};
use super::lookalike;

/// What [`super::display`] puts after a key that it has decoded.
static SHOWN: LazyLock<Regex> = LazyLock::new(|| {
    let formats =
        "(?:short|int|long|binary UUID|Avro|Protobuf|JSON|Connect envelope|foreign-key subscription)";
    let layers = format!(r"(?<layers> \({formats}(?:, schema [-0-9a-f]+)?\))?");
    let window = r"(?<window> in (?:window|session \S+ to) \d{4}-\S+Z)?";
    Regex::new(&format!("^(?<key>.*?){layers}{window}$")).expect("a fixed pattern")
});

/// Each leads from an [`id::fingerprint`] to the numbers of some ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub(crate) enum Table {
    Whole,
    /// From an id's first word to its last, which is how it is found inside a longer text.
    Cores,
    /// The columns and words of listed lines.
    Parts,
}

/// What is known of a list as a whole. It spares the lookups that can find nothing.
#[derive(Debug, Default)]
pub(crate) struct Overview {
    pub(super) filters: EnumMap<Table, Filter>,
    /// Without those, a key of several words need not be looked up among the parts.
    pub(super) has_parts_of_several_words: bool,
    /// Whether some id has signs before or after its core, as `- 42` and `'42` have.
    pub(super) has_wrapped_ids: bool,
    /// Of the cores.
    pub(super) word_counts: Vec<usize>,
    pub(super) shapes: BTreeSet<u64>,
    /// Whether some entries are JSON, or are keys as a report shows them.
    pub(super) has_json: bool,
    pub(super) has_shown_keys: bool,
    /// Whether some entries are bytes that cannot be taken apart. Keys like those need not be either.
    pub(super) has_framed_bytes: bool,
    pub(super) has_other_bytes: bool,
    /// Whether some entries are text such as `0xab12`, and whether some are text that a report does not show keys as.
    pub(super) has_hex_lines: bool,
    pub(super) has_other_lines: bool,
}

/// Nearly every lookup finds nothing, and two bits for each entry say so without a search.
#[derive(Debug, Default)]
pub(super) struct Filter(Vec<u64>);

impl Filter {
    /// With 16 bits an entry, one wrong fingerprint in 60 passes.
    const ENTRIES_A_WORD: usize = 4;

    #[inline]
    fn place(&self, print: u64) -> (usize, u64) {
        let word = (u64::from(print as u32) * self.0.len() as u64) >> 32;
        (word as usize, 1 << (print >> 58) | 1 << (print >> 52 & 63))
    }

    #[inline]
    pub fn may_hold(&self, print: u64) -> bool {
        let (word, bits) = self.place(print);
        self.0[word] & bits == bits
    }
}

/// Works out each id's entries, one id after another.
pub(crate) struct TableBuilder {
    overview: Overview,
    /// Those of the id that was added last, and its [`Words::shape`].
    entries: Vec<(Table, u64)>,
    shape: u64,
    words: Words,
    decoder: Decoder<'static>,
}

impl TableBuilder {
    /// Every key is looked up whole, so that table's filter gets half of `filter_bytes`.
    pub fn new(ids: usize, filter_bytes: usize) -> Self {
        let filter = |table| {
            let most_words = filter_bytes / size_of::<u64>() / if table == Table::Whole { 2 } else { 4 };
            let entries = if table == Table::Parts { 2 * ids } else { ids };
            Filter(vec![0; (entries / Filter::ENTRIES_A_WORD).min(most_words) + 1])
        };
        let overview = Overview { filters: EnumMap::from_fn(filter), ..Overview::default() };
        Self {
            overview,
            entries: Vec::new(),
            shape: 0,
            words: Words::default(),
            decoder: Decoder::of_bytes(""),
        }
    }

    /// Calls `enter` once for each of the id's entries, and gives its shape.
    pub fn add(&mut self, id: &[u8], mut enter: impl FnMut(Table, u64)) -> u64 {
        self.shape = 0;
        self.add_line(id);
        self.entries.sort_unstable();
        self.entries.dedup();
        for (table, print) in self.entries.drain(..) {
            let filter = &mut self.overview.filters[table];
            let (word, bits) = filter.place(print);
            filter.0[word] |= bits;
            enter(table, print);
        }
        self.shape
    }

    pub fn finish(self) -> Overview {
        self.overview
    }

    fn add_line(&mut self, line: &[u8]) {
        self.add_whole(line);
        let Some(text) = as_text(line) else { return self.add_binary(line) };
        let shown = text.ends_with([')', 'Z']).then(|| SHOWN.captures(text)).flatten();
        let shown = shown.filter(|shown| shown["key"].len() < text.len());
        let is_hex =
            text.strip_prefix("0x").is_some_and(|hex| hex.bytes().all(|b| b"0123456789abcdef".contains(&b)));
        self.overview.has_hex_lines |= is_hex;
        self.overview.has_other_lines |= !is_hex && shown.is_none();
        self.overview.has_shown_keys |= shown.is_some() || is_hex || text.starts_with('"');
        if let Some(shown) = shown {
            // The key's other windows are not the one that is meant.
            if shown.name("window").is_none() {
                self.add_whole(shown["key"].as_bytes());
                self.add_words(shown["key"].as_bytes());
            }
            return;
        }
        self.add_words(line);
        if !matches!(&self.words.spans[..], [word] if word.len() == line.len()) {
            self.add_parts(line);
        }
        // A large int or long can spell text.
        let as_int = text.parse::<i32>().ok().map(|int| int.to_be_bytes().to_vec());
        let as_long = text.parse::<i64>().ok().map(|long| long.to_be_bytes().to_vec());
        for bytes in as_int.iter().chain(&as_long).filter(|bytes| as_text(bytes).is_some()) {
            self.add_whole(bytes);
        }
    }

    fn add_binary(&mut self, key: &[u8]) {
        // Even a long that looks framed is still a long.
        if let Ok(long) = key.try_into() {
            self.add_whole(i64::from_be_bytes(long).to_string().as_bytes());
        }
        let decoded = self.decoder.key(key, &[]);
        self.overview.has_framed_bytes |=
            decoded.as_ref().map_or_else(Undecodable::is_framed, |one| one.layers.schema.is_some());
        // Bytes that look framed may be anything.
        self.overview.has_other_bytes |=
            decoded.as_ref().map_or(true, |one| one.layers.format == Format::Uuid);
        let decoded = decoded.ok().filter(|one| one.layers.window.is_none());
        if let Some(id) = decoded.as_ref().and_then(|one| one.data.sole()?.1.text()) {
            self.add_whole(id.as_bytes());
            self.add_words(id.as_bytes());
        }
    }

    /// For the line whose words were last split.
    fn add_parts(&mut self, line: &[u8]) {
        let words = &self.words;
        for part in id::parts_of_line(line, words) {
            // Each part is a slice of the line, so its place finds its word, however many the line has.
            let start = part.as_ptr().addr() - line.as_ptr().addr();
            let word = words.spans.binary_search_by_key(&start, |word| word.start);
            self.overview.has_parts_of_several_words |=
                !word.is_ok_and(|at| words.spans[at].len() == part.len());
            self.entries.push((Table::Parts, id::fingerprint(part)));
        }
        let digits = words.core().and_then(|core| id::without_grouping(&line[core]));
        self.entries.extend(digits.map(|digits| (Table::Parts, id::fingerprint(&digits))));
    }

    fn add_words(&mut self, id: &[u8]) {
        let Self { overview, words, .. } = self;
        overview.has_json |= matches!(id, [b'{' | b'[', ..]);
        words.split(id);
        self.shape = words.shape;
        overview.shapes.insert(words.shape);
        if let Some(core) = words.core() {
            overview.has_wrapped_ids |= core.len() < id.len();
            self.entries.push((Table::Cores, id::fingerprint(&id[core])));
            if !overview.word_counts.contains(&words.spans.len()) {
                overview.word_counts.push(words.spans.len());
            }
        }
    }

    fn add_whole(&mut self, id: &[u8]) {
        self.entries.push((Table::Whole, whole_print(id, &mut Vec::new())));
    }
}

/// Under which an id is in [`Table::Whole`].
#[inline]
pub(super) fn whole_print(id: &[u8], scratch: &mut Vec<u8>) -> u64 {
    id::fingerprint(lookalike::search_form(id, scratch))
}
