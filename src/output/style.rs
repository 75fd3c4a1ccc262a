//! The look that every terminal report shares. Colours are always written, and dropped on the way out.

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};

use crate::model::Severity;
use crate::text;

pub(crate) const WIDTH: usize = 100;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const NOTE: Style = AnsiColor::Cyan.on_default();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// `shown` must be printable already.
pub(crate) fn paint(style: Style, shown: &str) -> String {
    format!("{style}{shown}{style:#}")
}

/// A verdict or a severity, as wide as the longest.
pub(crate) fn badge(colour: Style, word: &str) -> String {
    paint(colour.bold(), &format!("{word:7}"))
}

pub(crate) fn of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Info => NOTE,
        Severity::Warning => WARN,
        Severity::Error => BAD,
    }
}

/// Raw text, escaped and wrapped to the width, with a line end.
pub(crate) fn paragraph(indent: usize, raw: &str) -> String {
    hanging(&" ".repeat(indent), indent, raw)
}

/// The same after a label that takes `column` columns, beginning `indent` columns in.
pub(crate) fn labelled(indent: usize, label: &str, column: usize, raw: &str) -> String {
    let lead = format!("{:indent$}{}", "", paint(DIM, &format!("{label:column$}")));
    hanging(&lead, indent + column, raw)
}

fn hanging(lead: &str, indent: usize, raw: &str) -> String {
    // Breaking at hyphens would split names that people search for.
    let options = textwrap::Options::new(WIDTH - indent).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(&text::printable(raw), options).join(&format!("\n{:indent$}", ""));
    format!("{lead}{lines}\n")
}

/// A quoted shell command, continued with backslashes so that it can still be pasted.
pub(crate) fn command(indent: usize, command: &str) -> String {
    let command = text::printable(command);
    let mut lines = vec![String::new()];
    for part in command_parts(&command) {
        let fits = |line: &String| line.is_empty() || indent + line.len() + part.len() + 2 <= WIDTH;
        match lines.last_mut().filter(|line| fits(line)) {
            Some(line) => line.push_str(part),
            None => lines.push(format!(" {part}")),
        }
    }
    let last = lines.len() - 1;
    let ended = |(i, line): (usize, &String)| if i < last { format!("{line} \\") } else { line.clone() };
    lines.iter().enumerate().map(|line| format!("{:indent$}{}\n", "", paint(BOLD, &ended(line)))).collect()
}

/// [`command`] after a label that takes `column` columns, beginning `indent` columns in.
pub(crate) fn labelled_command(indent: usize, label: &str, column: usize, line: &str) -> String {
    let lead = format!("{:indent$}{}", "", paint(DIM, &format!("{label:column$}")));
    lead + &command(indent + column + 2, line)[indent + column..]
}

/// Cuts before each flag and pipe that lies outside quotes. Later parts keep their leading space.
fn command_parts(command: &str) -> Vec<&str> {
    let bytes = command.as_bytes();
    let (mut parts, mut start, mut i) = (Vec::new(), 0, 0);
    // Inside quotes: whether they are the `$'...'` kind, in which a backslash escapes.
    let mut quoted = None;
    while i < bytes.len() {
        match (bytes[i], quoted) {
            (b'\\', None | Some(true)) => i += 1,
            (b'\'', None) => quoted = Some(i > 0 && bytes[i - 1] == b'$'),
            (b'\'', Some(_)) => quoted = None,
            (b' ', None) if matches!(bytes.get(i + 1), Some(b'-' | b'|')) => {
                parts.push(&command[start..i]);
                start = i;
            }
            _ => {}
        }
        i += 1;
    }
    parts.push(&command[start..]);
    parts
}

/// A table without rules, of raw cells. A heading that starts with `>` aligns its column right.
pub(crate) fn table(indent: usize, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings.iter().map(|h| h.trim_start_matches('>')));
    for row in rows {
        table.add_row(row.iter().map(|cell| text::printable(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let painted = |(i, line): (usize, String)| match i {
        0 => paint(DIM, line.trim_end()),
        _ => line.trim_end().to_owned(),
    };
    table.lines().enumerate().map(|line| format!("{:indent$}{}\n", "", painted(line))).collect()
}

/// The line under a list that was cut at `shown` entries, if it was.
pub(crate) fn more(entries: usize, shown: usize) -> String {
    match entries.saturating_sub(shown) {
        0 => String::new(),
        rest => format!(
            "  {}\n",
            paint(DIM, &format!("and {} more, which --format json lists", text::number(rest as u64)))
        ),
    }
}

/// `partition 3`, or `partitions 0-2, 7`. Empty for none.
pub(crate) fn partitions(mut indexes: Vec<i32>) -> String {
    indexes.sort_unstable();
    indexes.dedup();
    match indexes[..] {
        [] => String::new(),
        [index] => format!("partition {index}"),
        _ => format!("partitions {}", ranges(&indexes)),
    }
}

/// Cuts out the middle, since generated names differ at either end.
pub(crate) fn shorten(raw: &str, most: usize) -> String {
    let chars: Vec<_> = raw.chars().collect();
    match chars.len().checked_sub(most) {
        None | Some(0) => raw.to_owned(),
        Some(over) => chars[..most / 2].iter().chain(&['…']).chain(&chars[most / 2 + over + 1..]).collect(),
    }
}

/// `0-3, 7, 9-10`, of sorted numbers, with the rest summed up once the list grows long.
pub(crate) fn ranges(sorted: &[i32]) -> String {
    const MOST: usize = 6;
    let runs: Vec<_> = sorted.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    let shown = runs.iter().take(MOST).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    match runs.iter().skip(MOST).map(|run| run.len()).sum() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_command_still_runs_the_same() {
        let words: Vec<_> =
            (0..12).flat_map(|i| [format!("--flag{i}"), format!("it's - a\n -{i} x")]).collect();
        let line = text::shell_command(["printf", "%s,"].into_iter().chain(words.iter().map(String::as_str)));
        let wrapped = anstream::adapter::strip_str(&command(6, &line)).to_string();
        assert!(wrapped.lines().count() > 2 && wrapped.lines().all(|line| line.len() <= WIDTH));
        let output = std::process::Command::new("bash").args(["-c", &wrapped]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join(",") + ",");
    }

    #[test]
    fn runs_of_numbers_fold() {
        assert_eq!(ranges(&[0, 1, 2, 5, 7, 8]), "0-2, 5, 7-8");
        assert_eq!(ranges(&[0, 2, 4, 6, 8, 10, 12, 13]), "0, 2, 4, 6, 8, 10 and 2 more");
    }
}
