//! Numbers, times and outside text in the form that people read and type.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::Read;
use std::time::Duration;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Millis;

/// A file's text as UTF-8. A byte order mark names the encoding, and without one it is `unmarked`. With neither,
/// the bytes pass unchanged.
pub(crate) fn decode<R: Read>(bytes: R, unmarked: Option<&'static Encoding>) -> impl Read + use<R> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(unmarked).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All of [`decode`], with U+FFFD for bytes that are not of the encoding.
pub(crate) fn decode_all(bytes: &[u8], unmarked: &'static Encoding) -> String {
    std::io::read_to_string(decode(bytes, Some(unmarked)))
        .expect("a decoder writes UTF-8, and a slice cannot fail")
}

/// Escapes whatever could move the cursor, reorder a line or hide in it.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unprintable(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// [`printable`], for a message whose next step is on a line of its own.
pub(crate) fn one_line(reason: &str) -> String {
    printable(&reason.replace('\n', ". ")).into_owned()
}

pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One word of a shell command. Unprintable text takes the `$'...'` form, so the command stays on one line.
pub(crate) fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.,:/=@+".contains(&b)) {
        return Cow::Borrowed(word);
    }
    if !word.chars().any(is_unprintable) {
        return Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")));
    }
    Cow::Owned(format!("$'{}'", word.as_bytes().escape_ascii()))
}

pub(crate) fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(shell_word).collect::<Vec<_>>().join(" ")
}

/// `1,234,567`
pub(crate) fn number(n: u64) -> String {
    let digits = n.to_string();
    let mut grouped = String::new();
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 record`, `2 records`, `2 batches`
pub(crate) fn count(n: u64, noun: &str) -> String {
    let ending = match n {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(n))
}

/// `1 key is`, `2 keys are`
pub(crate) fn count_is(n: u64, noun: &str) -> String {
    count(n, noun) + if n == 1 { " is" } else { " are" }
}

pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// `42%`. Only nothing is 0%, and only everything 100%.
pub(crate) fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".to_owned(),
        100.0 if share < 1.0 => ">99%".to_owned(),
        whole => format!("{whole}%"),
    }
}

/// The two largest units, in the form that flags accept: `7d`, `1h 30m`, `250ms`.
pub(crate) fn span(millis: Millis) -> String {
    const UNITS: [(i64, &str); 4] = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1_000, "s")];
    let Some(largest) = UNITS.iter().position(|(unit, _)| millis >= *unit) else {
        return format!("{}ms", millis.max(0));
    };
    let (unit, name) = UNITS[largest];
    match UNITS.get(largest + 1).map(|(next, name)| (millis % unit / next, name)) {
        Some((rest @ 1.., next_name)) => format!("{}{name} {rest}{next_name}", millis / unit),
        _ => format!("{}{name}", millis / unit),
    }
}

/// For an estimate: the largest unit of which there are two or more.
pub(crate) fn rough_span(millis: Millis) -> String {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second")];
    // What would round to 48 hours is 2 days.
    let has_two = |((unit, _), (smaller, _)): &((Millis, _), &(Millis, _))| millis >= 2 * unit - smaller / 2;
    let (unit, name) = units.into_iter().zip(&units[1..]).find(has_two).map_or(units[3], |(unit, _)| unit);
    count((millis.saturating_add(unit / 2) / unit).max(1) as u64, name)
}

/// `in 2h`, or `5m 3s ago`
pub(crate) fn relative(time: Millis, now: Millis) -> String {
    match time.saturating_sub(now) {
        ahead @ 1.. => format!("in {}", span(ahead)),
        behind => format!("{} ago", span(behind.saturating_neg())),
    }
}

/// RFC 3339 in UTC, to the second. Producers can claim any time, so one out of range is shown as it came.
pub(crate) fn instant(millis: Millis) -> String {
    jiff::Timestamp::from_millisecond(millis)
        .map_or_else(|_| format!("{millis} ms"), |time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
}

/// Where to start showing two values: a little before their first difference, and not inside a character.
pub(crate) fn excerpt_start(a: &[u8], b: &[u8]) -> usize {
    const LEAD_IN: usize = 30;
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = if common > 2 * LEAD_IN { common - LEAD_IN } else { 0 };
    a[..start].iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

pub(crate) fn millis(span: Duration) -> Millis {
    Millis::try_from(span.as_millis()).unwrap_or(Millis::MAX)
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum QuantityError {
    #[error("{0}; write a duration such as 500ms, 90s, 15m or 7d")]
    Duration(humantime::DurationError),
    #[error("write a size with its unit, such as 256MiB or 2GiB")]
    Size,
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, QuantityError> {
    // Longer spans overflow the clock that deadlines are added to.
    const LONGEST: Duration = Duration::from_secs(1000 * 365 * 86_400);
    Ok(humantime::parse_duration(text).map_err(QuantityError::Duration)?.min(LONGEST))
}

pub(crate) fn parse_size(text: &str) -> Result<u64, QuantityError> {
    text.parse::<bytesize::ByteSize>().map(|size| size.0).map_err(|_| QuantityError::Size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_drive_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\n\u{202e}é"), r"a\u{1b}[2J\r\n\u{202e}é");
    }

    #[test]
    fn a_shell_reads_quoted_words_back_unchanged() {
        for word in ["plain-1.2", "", "a b", "it's", "$(id)`id`", "a\nb\x1b'\\\"", "é\u{202e}", "*", "~"] {
            let command = shell_command(["printf", "%s", word]);
            assert!(!command.chars().any(is_unprintable));
            let output = std::process::Command::new("bash").args(["-c", &command]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }

    #[test]
    fn quantities_read_well() {
        assert_eq!(
            [172_000_000, 170_000_000, 119_600, 400].map(rough_span),
            ["2 days", "47 hours", "2 minutes", "1 second"]
        );
        assert_eq!(count(1_234_567, "batch"), "1,234,567 batches");
        assert_eq!(count(1, "key"), "1 key");
        assert_eq!([0, 999, 1_500, 5_400_000, 604_800_000].map(span), ["0ms", "999ms", "1s", "1h 30m", "7d"]);
        assert_eq!(instant(86_400_000), "1970-01-02T00:00:00Z");
        assert_eq!(parse_size("256MiB").unwrap(), 256 << 20);
        assert!(parse_duration("15").unwrap_err().to_string().contains("such as 500ms"));
    }
}
