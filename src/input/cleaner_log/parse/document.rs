//! Finds the records in a JSON export of any size, however it is laid out, and holds one at a time.
//!
//! Each element of a list is taken for a record, until it turns out to hold a list of records itself. So in
//! `{"data":{"result":[{"stream":{..},"values":[[..],[..]]}]}}` the whole is dropped at `result`, its first element
//! at `values`, and what was read of that element gives the labels of the records that follow.

use memchr::memchr2;

use super::envelope::Envelope;
use super::framing::RecordSink;
use super::json;
use super::lines::LONGEST_LINE;

/// What Loki, Elasticsearch and CloudWatch call their lists.
const LISTS: [&str; 6] = ["result", "values", "hits", "events", "logEvents", "results"];
/// A store may repeat the line, as Elasticsearch does in `event.original`.
const LONGEST_RECORD: usize = 4 * LONGEST_LINE;
const DEEPEST_LIST: usize = 8;

#[derive(Default)]
pub(super) struct Document {
    depth: usize,
    /// The lists of records that are open: the depth of their elements, and what is known of them all.
    lists: Vec<(usize, Envelope)>,
    /// The element that is being read, or what follows the list within it.
    element: Vec<u8>,
    has_held_list: bool,
    is_in_string: bool,
    is_escaped: bool,
}

impl Document {
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut impl RecordSink) {
        while let [byte, rest @ ..] = bytes {
            if !self.is_in_string {
                self.structure(*byte, sink);
                bytes = rest;
                continue;
            }
            let end =
                if std::mem::take(&mut self.is_escaped) { None } else { Some(memchr2(b'"', b'\\', bytes)) };
            let length = end.map_or(1, |end| end.map_or(bytes.len(), |at| at + 1));
            if let Some(at) = end.flatten() {
                self.is_escaped = bytes[at] == b'\\';
                self.is_in_string = self.is_escaped;
            }
            self.keep(&bytes[..length]);
            bytes = &bytes[length..];
        }
    }

    pub fn finish(&mut self, sink: &mut impl RecordSink) {
        if std::mem::take(self).depth > 0 {
            sink.unread("the JSON ends before it is closed, as after a download that broke off");
        }
    }

    fn list_depth(&self) -> usize {
        self.lists.last().map_or(0, |(depth, _)| *depth)
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.element.len() <= LONGEST_RECORD {
            self.element.extend_from_slice(bytes);
        }
    }

    /// Takes a byte that is outside any string.
    fn structure(&mut self, byte: u8, sink: &mut impl RecordSink) {
        let within = self.depth - self.list_depth();
        match (byte, within) {
            (b' ' | b'\t' | b'\r' | b'\n', _) | (b',', 0) => {}
            (b'[', _) if self.depth == 0 || (within > 0 && self.names_a_list(within)) => {
                self.open_list(within)
            }
            (b']', 0) if self.depth > 0 => {
                self.lists.pop();
                self.depth -= 1;
                self.element.clear();
                self.has_held_list = self.depth > 0;
            }
            (b'{' | b'[', _) => {
                self.depth += 1;
                self.keep(&[byte]);
            }
            (b'}' | b']', 1..) => {
                self.depth -= 1;
                self.keep(&[byte]);
                if within == 1 {
                    self.end_element(sink);
                }
            }
            (_, 1..) => {
                self.is_in_string = byte == b'"';
                self.keep(&[byte]);
            }
            // A byte order mark, where files were joined.
            (0xef | 0xbb | 0xbf, 0) => {}
            (_, 0) => sink.unread(
                "there is text between the records of the JSON; give each export as a file of its own",
            ),
        }
    }

    fn names_a_list(&self, within: usize) -> bool {
        let name =
            self.element.strip_suffix(b"\":").and_then(|start| start.rsplit(|byte| *byte == b'"').next());
        within <= 2
            && self.lists.len() < DEEPEST_LIST
            && name.is_some_and(|name| LISTS.iter().any(|list| list.as_bytes() == name))
    }

    fn open_list(&mut self, within: usize) {
        let mut envelope = self.lists.last().map(|(_, outer)| outer.clone()).unwrap_or_default();
        self.element.extend(b"[]".iter().chain(&b"}}"[..within]));
        if let Ok(holder) = serde_json::from_slice(&self.element) {
            json::name_source(&holder, &mut envelope);
        }
        self.depth += 1;
        self.lists.push((self.depth, envelope));
        self.element.clear();
        self.has_held_list = false;
    }

    fn end_element(&mut self, sink: &mut impl RecordSink) {
        if std::mem::take(&mut self.has_held_list) {
            let has = |name: &str| memchr::memmem::find(&self.element, name.as_bytes()).is_some();
            if has(r#","stream":{"#) || has(r#","logStream":""#) {
                sink.unread("a stream's labels follow its lines, so hosts cannot be told apart; sort the fields, as jq -S does");
            }
        } else if self.element.len() > LONGEST_RECORD {
            sink.unread(
                "a JSON value of over 4 MiB holds no list of records that is known; export one object a line",
            );
        } else {
            sink.record(&self.element, self.lists.last().map_or(&Envelope::default(), |(_, outer)| outer));
        }
        self.element.clear();
    }
}
