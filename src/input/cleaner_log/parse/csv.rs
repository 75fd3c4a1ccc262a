//! The CSV that Grafana, Kibana and CloudWatch export: a header row, and then a row for each record.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::framing::RecordSink;
use super::json;
use super::lines::LONGEST_LINE;
use super::store::is_routine;
use crate::input::cells::{Cells, Dialect};

/// How far down the header row is looked for.
const HEAD_LINES: usize = 20;

pub(super) struct Table {
    names: Vec<String>,
    message: usize,
    dialect: Dialect,
    is_past_header: bool,
    cells: Cells,
}

impl Table {
    pub fn of(head: &str) -> Option<Self> {
        let with_header = |line: &str, separator| {
            let dialect = Dialect { separator, padded: true };
            let names = names(&Cells::of(line, dialect)?);
            let message =
                json::MESSAGES.iter().find_map(|known| names.iter().position(|name| name == known))?;
            Some(Self { names, message, dialect, is_past_header: false, cells: Cells::default() })
        };
        let lines = head.split(['\r', '\n']).filter(|line| !line.is_empty()).take(HEAD_LINES);
        // A broker's own line may hold the word `message` between commas, and always holds a time.
        lines
            .filter(|line| !line.contains(':') || line.starts_with('"'))
            .find_map(|line| [',', ';', '\t'].into_iter().find_map(|separator| with_header(line, separator)))
    }

    pub fn line(&mut self, bytes: &[u8], sink: &mut impl RecordSink) {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        if !self.is_past_header {
            self.is_past_header =
                Cells::of(text, self.dialect).is_some_and(|cells| names(&cells) == self.names);
            return;
        }
        if self.cells.feed(text, "\n", self.dialect).is_err() || self.cells.bytes() > LONGEST_LINE {
            self.cells = Cells::default();
            return sink.unread("a row of the CSV has a stray quote, or is longer than 1 MiB");
        }
        if self.cells.is_open() || self.cells.filled() == 0 {
            return;
        }
        let cells = self.cells.iter();
        if cells.len() < self.names.len() || cells.clone().skip(self.names.len()).any(|cell| !cell.is_blank())
        {
            return sink.unread("a row of the CSV has more or fewer columns than its header");
        }
        if cells.clone().nth(self.message).is_some_and(|message| !is_routine(message.text.as_bytes())) {
            // Kibana writes a dash for a field that a document lacks.
            let filled = self.names.iter().zip(cells).filter(|(_, cell)| !["", "-"].contains(&cell.text));
            sink.row(&filled.map(|(name, cell)| (name.clone(), Value::from(cell.text))).collect());
        }
    }

    pub fn finish(&mut self, sink: &mut impl RecordSink) {
        if std::mem::take(&mut self.cells).is_open() {
            sink.unread("the CSV ends inside a quoted field, as after a download that broke off");
        }
    }
}

/// As the JSON of the same store spells them.
fn names(header: &Cells) -> Vec<String> {
    fn simple(name: &str) -> String {
        name.to_lowercase().replace([' ', '_', '-', '.'], "")
    }
    static KNOWN: LazyLock<HashMap<String, &str>> =
        LazyLock::new(|| json::known_fields().rev().map(|name| (simple(name), name)).collect());
    let name = |name: &str| KNOWN.get(&simple(name)).copied().unwrap_or(name).to_owned();
    let names = header
        .iter()
        .map(|cell| name(cell.text.trim().trim_start_matches("_source.").trim_end_matches(".keyword")));
    names.collect()
}
