//! Ids as people write them: the spellings of one id, and the words of a longer text among which it may stand.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use super::lookalike::Difference;

/// With a UUID or an e-mail address in lower case, and accents composed.
#[inline]
pub(super) fn without_spelling(id: &[u8]) -> Cow<'_, [u8]> {
    let may_differ =
        id.iter().fold(false, |found, byte| found | !byte.is_ascii() | byte.is_ascii_uppercase());
    let Some(text) = may_differ.then(|| str::from_utf8(id).ok()).flatten() else { return id.into() };
    match text {
        _ if is_email(id) || Uuid::try_parse(text).is_ok() => {
            text.to_lowercase().nfc().collect::<String>().into_bytes().into()
        }
        _ if text.is_ascii() => id.into(),
        _ => text.nfc().collect::<String>().into_bytes().into(),
    }
}

fn is_email(id: &[u8]) -> bool {
    memchr::memchr(b'@', id).is_some_and(|at| at > 0 && id[at..].contains(&b'.') && !id.contains(&b' '))
}

/// `007` and `7.0` are `7`.
#[inline]
fn without_zeros(id: &[u8]) -> &[u8] {
    if !matches!(id, [b'0', _, ..] | [b'0'..=b'9', .., b'0']) {
        return id;
    }
    let (whole, fraction) = id.split_at(id.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match fraction.strip_prefix(b".").unwrap_or(fraction).iter().all(|byte| *byte == b'0') {
        true => &whole[whole[..whole.len() - 1].iter().take_while(|byte| **byte == b'0').count()..],
        false => id,
    }
}

/// Equal for all the spellings of an id.
#[inline]
pub(super) fn fingerprint(id: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(without_zeros(&without_spelling(id)))
}

pub(super) fn spelling_difference(a: &[u8], b: &[u8]) -> Option<Difference> {
    let composed = |id| String::from_utf8_lossy(id).nfc().collect::<String>();
    match () {
        _ if a == b || fingerprint(a) != fingerprint(b) => None,
        _ if without_spelling(a) != without_spelling(b) => Some(Difference::LeadingZeros),
        _ if composed(a) == composed(b) => Some(Difference::Normalization),
        _ => Some(Difference::LetterCase),
    }
}

/// The runs of letters and digits in a text. A UUID or a date is one word, or the id 12 would be in every December.
#[derive(Default, Clone)]
pub(super) struct Words {
    pub spans: Vec<Range<usize>>,
    /// Equal for texts with the same kinds of word between the same signs: `user:1` and `order:27`, and not `27`.
    pub shape: u64,
}

impl Words {
    #[inline]
    pub fn split(&mut self, text: &[u8]) {
        const DIGIT: u8 = 1;
        const LETTER: u8 = 2;
        const KINDS: [u8; 256] = {
            let (mut kinds, mut byte) = ([LETTER; 256], 0_u8);
            while byte.is_ascii() {
                kinds[byte as usize] =
                    DIGIT * byte.is_ascii_digit() as u8 + LETTER * byte.is_ascii_alphabetic() as u8;
                byte += 1;
            }
            // A typographic sign starts with one of these, so they get a second look.
            (kinds[0xc2], kinds[0xe2], kinds[0xe3], kinds[0xef]) = (0, 0, 0, 0);
            kinds
        };
        self.spans.clear();
        let (mut at, mut shape, mut has_at_sign, mut has_separator) = (0, 0_u64, false, false);
        while at < text.len() {
            let (start, mut kind) = (at, 0);
            loop {
                while let Some(own @ 1..) = text.get(at).map(|byte| KINDS[usize::from(*byte)]) {
                    kind |= own;
                    at += 1;
                }
                if text.get(at).is_none_or(u8::is_ascii) || typographic_sign(&text[at..]).is_some() {
                    break;
                }
                kind |= LETTER;
                at += 1;
            }
            if kind == 0 {
                (kind, at) = (text[at], at + typographic_sign(&text[at..]).unwrap_or(1));
                has_at_sign |= kind == b'@';
                has_separator |= !matches!(kind, b'@' | b'.' | b'_' | b'-' | b'+' | b'%' | b'\'');
            } else {
                if matches!(at - start, 4 | 8)
                    && let Some(length) = uuid_or_date(&text[start..])
                {
                    // No sign starts with either byte.
                    (kind, at) = (if length == UUID.len() { 0x80 } else { 0x81 }, start + length);
                }
                self.spans.push(start..at);
            }
            shape = (shape ^ u64::from(kind)).wrapping_mul(0x100_0000_01b3);
        }
        // A row such as `u1;ann@example.com` is no address.
        let is_address = has_at_sign && !has_separator && is_email(text);
        self.shape = if is_address { u64::MAX } else { shape };
    }

    /// From the first word to the last.
    pub fn core(&self) -> Option<Range<usize>> {
        Some(self.spans.first()?.start..self.spans.last()?.end)
    }

    /// Every stretch of this many words.
    #[inline]
    pub fn stretches(&self, words: usize) -> impl Iterator<Item = Range<usize>> {
        self.spans.windows(words).map(move |spans| spans[0].start..spans[words - 1].end)
    }
}

/// The quotes, dashes, bullets and commas that word processors, chat programs and East Asian keyboards write.
fn is_typographic(sign: char) -> bool {
    matches!(sign, '«' | '»' | '·' | '´' | '\u{2010}'..='\u{2027}' | '\u{2030}'..='\u{205e}' | '\u{2190}'..='\u{2bff}')
        || (matches!(sign, '\u{3000}'..='\u{3020}' | '\u{ff01}'..='\u{ff65}') && !sign.is_alphanumeric())
}

/// The length of the one that the text starts with.
#[inline]
fn typographic_sign(text: &[u8]) -> Option<usize> {
    let start = text.get(..3).unwrap_or(text);
    let first = start.first().filter(|byte| !byte.is_ascii()).and_then(|_| start.utf8_chunks().next())?;
    first.valid().chars().next().filter(|sign| is_typographic(*sign)).map(char::len_utf8)
}

const UUID: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

/// The length of the one that the text starts with.
#[inline]
fn uuid_or_date(text: &[u8]) -> Option<usize> {
    let fits = |(wanted, byte): (&u8, &u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        b'9' => byte.is_ascii_digit(),
        b'T' => matches!(byte, b'T' | b' '),
        _ => wanted == byte,
    };
    let starts = |pattern: &[u8]| text.len() >= pattern.len() && pattern.iter().zip(text).all(fits);
    let length = match text.first()? {
        _ if starts(UUID) => UUID.len(),
        b'1' | b'2' if starts(b"9999-99-99T99:99:99") => {
            let fraction = text[19..]
                .strip_prefix(b".")
                .unwrap_or_default()
                .iter()
                .take_while(|byte| byte.is_ascii_digit());
            let end = 19 + fraction.fold(0, |length, _| length.max(1) + 1);
            end + usize::from(text.get(end) == Some(&b'Z'))
        }
        b'1' | b'2' if starts(b"9999-99-99") => 10,
        _ => return None,
    };
    (!text.get(length).is_some_and(u8::is_ascii_alphanumeric)).then_some(length)
}

/// The digits of a number that is written in groups of three, as in `1,234,567`.
pub(super) fn without_grouping(line: &[u8]) -> Option<Vec<u8>> {
    let mut groups = str::from_utf8(line).ok()?.split([',', '.', ' ', '\'', '’']);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| line.iter().copied().filter(u8::is_ascii_digit).collect())
}

/// What a line holds besides itself: its columns, their fields, its words, and what is left without a bullet, a
/// number before it or a remark after it.
pub(super) fn parts_of_line<'a>(line: &'a [u8], words: &'a Words) -> impl Iterator<Item = &'a [u8]> {
    let split = |signs: &'static [u8]| {
        let pieces = line.split(move |byte| signs.contains(byte));
        pieces.map(|piece| match piece.trim_ascii() {
            [b'"' | b'\'', inner @ .., b'"' | b'\''] => inner,
            bare => bare,
        })
    };
    const SIGNS: &[u8] = b"|,;\t \"'()[]{}<>:/=#";
    let has_signs = line.iter().any(|byte| !byte.is_ascii_alphanumeric() && SIGNS.contains(byte));
    let columns = has_signs
        .then(|| split(&SIGNS[..4]).chain(split(&SIGNS[..15])).chain(split(SIGNS)))
        .into_iter()
        .flatten();
    let typeset = str::from_utf8(line).ok().filter(|text| !text.is_ascii() && text.contains(is_typographic));
    let columns = columns.chain(
        typeset.into_iter().flat_map(|text| text.split(is_typographic)).map(|piece| piece.trim().as_bytes()),
    );
    let after_first = memchr::memchr(b' ', line).map(|space| line[space..].trim_ascii());
    let before_last = memchr::memrchr(b' ', line).map(|space| line[..space].trim_ascii());
    columns
        .chain([words.core().map(|core| &line[core]), after_first, before_last].into_iter().flatten())
        .chain(words.stretches(1).map(|word| &line[word]))
        .filter(|part| (1..line.len()).contains(&part.len()))
}
