//! How a key, a value or a header in a topic relates to the ids of a list.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::decode::{Data, Decoded, Decoder, Format, Layers, Undecodable};
use super::id::{self, Words};
use super::list_tables::{Overview, Table, whole_print};
use super::lookalike::{self, Difference};
use super::{KeyHash, KeyList, display};
use crate::kafka::batch::Record;

/// Stands for any look-alike until [`Matcher::settle`].
const UNSETTLED: Relation = Relation::Lookalike(Difference::Format);

/// Surest first. The examples are for the id 42.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Relation {
    /// The very same bytes.
    Same,
    /// The id is all that the key holds, or is in the field that was named: `{"id":42}`, or a long.
    Holds,
    InValue,
    InHeader,
    /// `"42"` or `042`.
    Lookalike(Difference),
    /// `customer:42`.
    PartOfKey,
    /// The key `42`, where `42|2026-01-02` is listed.
    PartOfLine,
}

impl Relation {
    /// Whether the key is the listed id's own.
    pub fn is_its_key(self) -> bool {
        self <= Self::Holds
    }

    pub fn is_part(self) -> bool {
        self >= Self::PartOfKey
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Match {
    pub listed: usize,
    pub relation: Relation,
}

/// What a topic's keys show of where it keeps its ids. An id that is only a part of a key then says less.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct WholeKeys {
    /// The shapes of listed ids that whole keys have too.
    shapes: BTreeSet<u64>,
    /// Some key has the field that was named, or fits the pattern.
    has_named_ids: bool,
    /// The listed ids that are only a part of such a field, which naming it has therefore not settled.
    within_named: BTreeSet<usize>,
}

impl WholeKeys {
    pub fn merge(&mut self, other: &Self) {
        self.shapes.extend(&other.shapes);
        self.has_named_ids |= other.has_named_ids;
        self.within_named.extend(&other.within_named);
    }

    pub fn are_like(&self, list: &KeyList, Match { listed, relation }: Match) -> bool {
        // A named field says where the id is in a key, and nothing of where it is in a listed line.
        (self.has_named_ids && relation != Relation::PartOfLine && !self.within_named.contains(&listed))
            || list.shape(listed).is_some_and(|shape| self.shapes.contains(&shape))
    }
}

#[derive(Clone)]
pub(crate) struct Matcher<'a> {
    pub list: &'a KeyList,
    pub decoder: Arc<Decoder<'a>>,
    pub whole_keys: WholeKeys,
    overview: &'a Overview,
    /// Of the last call. Each listed id is there once, with its surest relation.
    pub matches: Vec<Match>,
    last_shape: u64,
    words: Words,
    scratch: Vec<u8>,
}

impl<'a> Matcher<'a> {
    pub fn new(list: &'a KeyList, decoder: Arc<Decoder<'a>>) -> Self {
        let (whole_keys, matches, words, scratch) = Default::default();
        Self { list, decoder, whole_keys, overview: list.overview(), matches, last_shape: 0, words, scratch }
    }

    /// After an error, the matches are those that the bytes alone show.
    #[inline]
    pub fn key(&mut self, key: &[u8], headers: &[u8], hash: KeyHash) -> Result<(), Undecodable> {
        self.matches.clear();
        let mut outcome = Ok(());
        if self.list.matching.is_exact {
            self.matches
                .extend(self.list.find(key, hash).map(|listed| Match { listed, relation: Relation::Same }));
        } else if self.decoder.is_plain_key(key, headers) {
            self.id(key, Relation::Same, true);
            // In Avro without a framing, the length before a string of 16 to 63 bytes is a printable character.
            if let [length, text @ ..] = key
                && usize::from(*length) == 2 * text.len()
            {
                self.whole(text, Relation::Lookalike(Difference::Format));
            }
        } else {
            outcome = self.structured_key(key, headers);
        }
        self.keep_surest();
        outcome
    }

    fn structured_key(&mut self, key: &[u8], headers: &[u8]) -> Result<(), Undecodable> {
        self.whole(key, Relation::Same);
        if let Some(inner) = self.decoder.without_window(key) {
            self.whole(inner, Relation::Holds);
        }
        let decoded = self.decoder.key(key, headers);
        if self.overview.has_shown_keys {
            let shown = display::of_reading(key, decoded.as_ref().ok());
            let found = self.list.find(shown.as_bytes(), KeyHash::of(shown.as_bytes()));
            self.matches.extend(found.map(|listed| Match { listed, relation: Relation::Holds }));
        }
        match decoded {
            Ok(decoded) => self.decoded_key(&decoded),
            Err(why) if self.list.is_bytes_like(key, &why) => Ok(()),
            Err(why) => Err(why),
        }
    }

    fn decoded_key(&mut self, Decoded { data, layers, other_reading }: &Decoded) -> Result<(), Undecodable> {
        let in_other_form = Relation::Lookalike(Difference::SchemaId(None, layers.schema));
        if let Some(other) = other_reading.as_ref().and_then(Data::text) {
            self.whole(other.as_bytes(), Relation::Lookalike(Difference::Format));
        }
        if self.overview.has_json && data.is_container() {
            let json = data.to_string();
            // A JSON key's own bytes have been looked up, and say more exactly how it differs.
            if *layers != (Layers { format: Format::Json, ..Layers::default() }) {
                self.whole(json.as_bytes(), in_other_form);
            }
            self.words.split(json.as_bytes());
            self.note_shape();
        }
        if let Some((_, leaf @ (Data::Number(id) | Data::Text(id)))) =
            data.sole().filter(|_| self.list.matching.fields.is_empty())
        {
            self.id(id.as_bytes(), Relation::Holds, matches!(leaf, Data::Text(_)));
            return Ok(());
        }
        let (mut has_named, mut has_bytes) = (false, false);
        data.leaves(&mut |path, _| has_named |= self.list.matching.names(path));
        self.whole_keys.has_named_ids |= has_named;
        let is_sole = data.sole().is_some();
        data.leaves(&mut |path, leaf| match (leaf.text(), self.list.matching.names(path) || is_sole) {
            (Some(id), true) => self.id(id.as_bytes(), Relation::Holds, matches!(leaf, Data::Text(_))),
            (_, false) if has_named => {}
            (Some(_), false) => self.anywhere_in(leaf, Relation::PartOfKey),
            (None, _) => has_bytes |= matches!(leaf, Data::Bytes(_)),
        });
        if has_named && self.list.matching.pattern.is_none() {
            let parts = self.matches.iter().filter(|one| one.relation == Relation::PartOfKey);
            self.whole_keys.within_named.extend(parts.map(|one| one.listed));
        }
        if has_bytes && !self.list.has_framed_bytes() { Err(Undecodable::Binary) } else { Ok(()) }
    }

    /// Looks where `--search` says. After an error, the matches are those that the bytes alone show.
    pub fn value_and_headers(&mut self, record: &Record<'_>) -> Result<(), Undecodable> {
        self.matches.clear();
        let mut outcome = Ok(());
        if let Some(value) = record.value.filter(|_| self.list.matching.in_values) {
            match self.decoder.value(value, record.headers) {
                Ok(Decoded { data, other_reading, .. }) => {
                    [data].iter().chain(&other_reading).for_each(|data| self.search(data, Relation::InValue));
                }
                Err(why) => {
                    self.stretches(value, Relation::InValue, usize::MAX);
                    outcome = Err(why);
                }
            }
        }
        for header in Decoder::headers(record.headers).filter(|_| self.list.matching.in_headers) {
            self.search(&Data::Record(vec![header]), Relation::InHeader);
        }
        self.keep_surest();
        outcome
    }

    fn search(&mut self, data: &Data, relation: Relation) {
        data.leaves(&mut |path, leaf| {
            // A value that is not made of fields has no names to go by.
            if self.list.matching.fields.is_empty() || path.is_empty() || self.list.matching.names(path) {
                self.anywhere_in(leaf, relation);
            }
        });
    }

    fn anywhere_in(&mut self, leaf: &Data, relation: Relation) {
        let bytes = match leaf {
            Data::Number(text) | Data::Text(text) => text.as_bytes(),
            Data::Bytes(bytes) => bytes,
            _ => return,
        };
        let print = whole_print(bytes, &mut self.scratch);
        self.look_up(Table::Whole, print, |_| Some(relation));
        if self.overview.has_wrapped_ids {
            self.look_up(Table::Cores, print, |_| Some(relation));
        }
        // The digits of 4.42 are no words.
        if !matches!(leaf, Data::Number(_)) {
            self.stretches(bytes, relation, bytes.len());
        }
    }

    /// For all that a key holds, or a named field. `if_equal` is the relation where a listed id has these bytes.
    #[inline]
    fn id(&mut self, id: &[u8], if_equal: Relation, is_text: bool) {
        let print = self.whole(id, if_equal);
        if let Some(found) = self.list.matching.captured(id) {
            self.whole_keys.has_named_ids = true;
            let print = self.whole(found.as_bytes(), Relation::Holds);
            self.words.split(found.as_bytes());
            return self.within_lines(print);
        }
        if is_text {
            self.stretches(id, Relation::PartOfKey, id.len());
        } else {
            self.words.split(id);
        }
        self.within_lines(print);
    }

    /// Looks for the id whose words were last split among the parts of listed lines.
    #[inline]
    fn within_lines(&mut self, print: u64) {
        self.note_shape();
        if self.words.spans.len() == 1 || self.overview.has_parts_of_several_words {
            self.look_up(Table::Parts, print, |_| Some(Relation::PartOfLine));
        }
    }

    /// Gives the fingerprint.
    #[inline]
    fn whole(&mut self, id: &[u8], if_equal: Relation) -> u64 {
        let (list, print) = (self.list, whole_print(id, &mut self.scratch));
        self.look_up(Table::Whole, print, |listed| match list.known_key(listed) {
            _ if matches!(if_equal, Relation::Lookalike(_)) || list.is(listed, id) => Some(if_equal),
            Some(other) => lookalike::from_listed(other, id).map(Relation::Lookalike),
            None => Some(UNSETTLED),
        });
        print
    }

    /// Looks up each stretch of words that is shorter than `below` bytes.
    #[inline]
    fn stretches(&mut self, text: &[u8], relation: Relation, below: usize) {
        self.words.split(text);
        let (list, filter) = (self.list, &self.overview.filters[Table::Cores]);
        for words in &self.overview.word_counts {
            let stretches = self.words.stretches(*words).filter(|stretch| stretch.len() < below);
            for print in stretches
                .map(|stretch| id::fingerprint(&text[stretch]))
                .filter(|print| filter.may_hold(*print))
            {
                list.look_up(Table::Cores, print, &mut |listed| {
                    self.matches.push(Match { listed, relation })
                });
            }
        }
    }

    #[inline]
    fn look_up(&mut self, table: Table, print: u64, relation: impl Fn(usize) -> Option<Relation>) {
        if self.overview.filters[table].may_hold(print) {
            self.list.look_up(table, print, &mut |listed| {
                self.matches.extend(relation(listed).map(|relation| Match { listed, relation }));
            });
        }
    }

    /// A stored list cannot say how a look-alike differs until its id has been recalled. This puts a key's matches right
    /// after that.
    pub fn settle(&mut self, key: &[u8], has_schema: bool, matches: &mut Vec<Match>) {
        if matches.iter().all(|one| one.relation != UNSETTLED) {
            return;
        }
        _ = self.key(key, &[], KeyHash::of(key));
        // Only two such numbers share a fingerprint without looking alike. Any other doubt stays.
        let may_be_unlike = lookalike::may_be_number(key) && !has_schema;
        matches.retain_mut(|one| match self.matches.iter().find(|now| now.listed == one.listed) {
            _ if one.relation != UNSETTLED => true,
            Some(now) if may_be_unlike || matches!(now.relation, Relation::Lookalike(_)) => {
                *one = *now;
                true
            }
            _ => !may_be_unlike,
        });
    }

    #[inline]
    fn note_shape(&mut self) {
        let shape = self.words.shape;
        if std::mem::replace(&mut self.last_shape, shape) != shape && self.overview.shapes.contains(&shape) {
            self.whole_keys.shapes.insert(shape);
        }
    }

    #[inline]
    fn keep_surest(&mut self) {
        if self.matches.len() > 1 {
            self.matches.sort_unstable_by_key(|one| (one.listed, one.relation));
            self.matches.dedup_by_key(|one| one.listed);
        }
    }
}
