//! Cuts a stream into lines or into a log store's records, as its first bytes show.

use super::csv::Table;
use super::document::Document;
use super::envelope::Envelope;
use super::lines::{LineSink, Splitter};
use super::pattern;

/// How much of a stream settles its form, unless less is all that there is for now.
const HEAD_BYTES: usize = 8 << 10;

/// Where the records of an export go. They may come in any order.
pub(super) trait RecordSink {
    /// A record as it stands in the export: a JSON value, or a line.
    fn record(&mut self, raw: &[u8], outer: &Envelope);
    /// A row of a table, by the names of its columns.
    fn row(&mut self, fields: &serde_json::Value);
    fn unread(&mut self, why: &str);
}

pub(super) enum Framing {
    Unknown(Vec<u8>),
    /// As a broker or a container runtime wrote them, and so in order.
    Lines(Splitter),
    RecordLines(Splitter),
    Table(Splitter, Table),
    Document(Document),
}

impl Default for Framing {
    fn default() -> Self {
        Self::Unknown(Vec::new())
    }
}

impl Framing {
    pub fn is_export(&self) -> bool {
        !matches!(self, Self::Unknown(_) | Self::Lines(_))
    }

    pub fn feed(&mut self, bytes: &[u8], sink: &mut (impl LineSink + RecordSink)) {
        match self {
            Self::Unknown(head) => {
                head.extend_from_slice(bytes);
                if head.len() >= HEAD_BYTES {
                    self.settle(sink);
                }
            }
            Self::Lines(splitter) => splitter.feed(bytes, sink),
            Self::RecordLines(splitter) => splitter.feed(bytes, &mut EveryLine(sink, None)),
            Self::Table(splitter, table) => splitter.feed(bytes, &mut EveryLine(sink, Some(table))),
            Self::Document(document) => document.feed(bytes, sink),
        }
    }

    /// Goes by the bytes that have come so far, once they hold a whole line.
    pub fn catch_up(&mut self, sink: &mut (impl LineSink + RecordSink)) {
        if matches!(self, Self::Unknown(head) if head.iter().any(|byte| b"\r\n".contains(byte))) {
            self.settle(sink);
        }
    }

    pub fn finish(&mut self, sink: &mut (impl LineSink + RecordSink)) {
        self.settle(sink);
        match self {
            Self::Unknown(_) => {}
            Self::Lines(splitter) => splitter.finish(sink),
            Self::RecordLines(splitter) => splitter.finish(&mut EveryLine(sink, None)),
            Self::Table(splitter, table) => {
                splitter.finish(&mut EveryLine(sink, Some(table)));
                table.finish(sink);
            }
            Self::Document(document) => document.finish(sink),
        }
    }

    fn settle(&mut self, sink: &mut (impl LineSink + RecordSink)) {
        let Self::Unknown(head) = self else { return };
        let head = std::mem::take(head);
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
        *self = Self::of(&String::from_utf8_lossy(&head[..head.len().min(HEAD_BYTES)]));
        self.feed(head, sink);
    }

    fn of(head: &str) -> Self {
        let document = pattern!(
            r#"^\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n]|\{[^\r\n]*"(?:events|logEvents|hits|results?|values)"\s*:\s*\[)"#
        );
        let record_lines = pattern!(
            r#"^\s*\{[^\r\n]*"(?:_source|line|logStreamName|@message|@timestamp)"\s*:"#,
            // logcli, `aws logs tail` and Grafana's text
            r"|(?mR:^[0-9]{4}-[0-9-]{5}T\S+ +(?:\{[[:word:]}]|\S+-Broker-[0-9]+ )|^(?:[0-9]{13}\t)?[0-9]{4}-[0-9-]{5}[T ][0-9:.Z+-]+\t)"
        );
        if document.is_match(head) {
            Self::Document(Document::default())
        } else if let Some(table) = Table::of(head) {
            Self::Table(Splitter::default(), table)
        } else if record_lines.is_match(head) {
            Self::RecordLines(Splitter::default())
        } else {
            Self::Lines(Splitter::default())
        }
    }
}

/// Passes on each line as a record, or as a line of the table.
struct EveryLine<'a, S>(&'a mut S, Option<&'a mut Table>);

impl<S: LineSink + RecordSink> LineSink for EveryLine<'_, S> {
    fn wants_every_line(&self) -> bool {
        true
    }

    fn line(&mut self, bytes: &[u8]) {
        match &mut self.1 {
            Some(table) => table.line(bytes, self.0),
            None => self.0.record(bytes, &Envelope::default()),
        }
    }

    fn cut_short(&mut self) {
        self.0.cut_short();
    }
}
