//! Numbers as a JVM prints them in any locale.
//!
//! No locale has to be guessed: the cleaner prints counts with no fraction, and all else with one digit of it.

use std::borrow::Cow;

/// The zero of each script that a JDK locale writes its digits in.
const ZEROS: [u32; 12] =
    [0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xe50, 0xed0, 0xf20, 0x1040, 0x1c50, 0xff10, 0x1e950];

/// Turns other scripts' digits into ASCII, and drops the direction marks that come with them.
pub(super) fn ascii_digits(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let plain = |c: char| match c {
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => None,
        '\u{2212}' => Some('-'),
        '\u{a0}' | '\u{202f}' => Some(' '),
        _ => ZEROS.iter().find_map(|zero| char::from_digit((c as u32).checked_sub(*zero)?, 10)).or(Some(c)),
    };
    Cow::Owned(text.chars().filter_map(plain).collect())
}

/// `1,234`, `1.234` or `1 234`.
pub(super) fn count(text: &str) -> Option<u64> {
    let mut digits = text.chars().filter_map(|c| c.to_digit(10)).map(u64::from);
    let first = digits.next()?;
    digits.try_fold(first, |sum, digit| sum.checked_mul(10)?.checked_add(digit))
}

/// `1,234.5` or `-1.234,5`. NaN and infinity have no digits, and so no value.
pub(super) fn tenths(text: &str) -> Option<f64> {
    let magnitude = count(text)? as f64 / 10.0;
    Some(if text.contains('-') && magnitude > 0.0 { -magnitude } else { magnitude })
}
