//! Step one: takes off what container runtimes, syslog and log shippers put round a line.

use std::borrow::Cow;

use regex::Captures;
use serde::{Deserialize, Serialize};

use super::lines::LONGEST_LINE;
use super::{clock, head, json, numbers, pattern};
use crate::Millis;
use crate::input::cleaner_log::sorter::Moment;

/// Envelopes nest, as a JSON layout in a CRI file behind kubectl's prefix does, but no deeper than this.
const DEEPEST: u8 = 6;
const NO_HOSTS: [&str; 8] = ["Caused", "Cleaner", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];
/// How many sources may have a split line under way at once.
const MOST_FRAGMENTS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Envelope {
    pub origin: Option<String>,
    #[serde(skip)]
    pub namespace: Option<String>,
    /// What a log store sorts by, in nanoseconds.
    #[serde(skip)]
    pub moment: Option<Moment>,
    pub pid: Option<u32>,
    pub time: Option<Millis>,
    /// A time that names no zone, as if it were in UTC.
    pub local_time: Option<Millis>,
}

impl Envelope {
    /// The outermost envelope that names a source knows best.
    pub fn name(&mut self, origin: &str) {
        self.origin.get_or_insert_with(|| head(origin, 200).to_owned());
    }
}

/// One line as the broker wrote it.
pub(super) struct Line<'a> {
    pub envelope: &'a Envelope,
    pub text: &'a str,
}

#[derive(Default)]
pub(super) struct Unwrapper {
    fragments: Vec<(Envelope, String)>,
}

type Emit<'e> = dyn FnMut(Line<'_>) + 'e;

impl Unwrapper {
    pub fn push(&mut self, line: &str, emit: &mut Emit<'_>) {
        self.push_within(&Envelope::default(), line, emit);
    }

    pub fn push_within(&mut self, outer: &Envelope, line: &str, emit: &mut Emit<'_>) {
        self.unwrap(outer.clone(), line, DEEPEST, emit);
    }

    pub fn is_open(&self) -> bool {
        !self.fragments.is_empty()
    }

    pub fn flush(&mut self, emit: &mut Emit<'_>) {
        for (envelope, text) in std::mem::take(&mut self.fragments) {
            self.unwrap(envelope, &text, 0, emit);
        }
    }

    fn unwrap(&mut self, mut envelope: Envelope, text: &str, depth: u8, emit: &mut Emit<'_>) {
        let plain = without_colours(text.trim_start_matches('\u{feff}'));
        // A copy from a web page has these in place of spaces.
        let plain = if plain.contains('\u{a0}') { plain.replace('\u{a0}', " ").into() } else { plain };
        let text = &*plain;
        if depth == 0 || text.starts_with("[2") || text.starts_with('\t') {
            return emit_lines(&envelope, text, emit);
        }
        if let Some(inner) = json::unwrap(text, &envelope) {
            for json::Inner { envelope, text, is_fragment } in inner {
                self.reassemble(envelope, &text, is_fragment, depth, emit);
            }
        } else if let Some(cri) = pattern!("^std(?:out|err) ([PF])(?: |$)").captures(text) {
            self.reassemble(envelope, &text[cri[0].len()..], &cri[1] == "P", depth, emit);
        } else if let Some(rest) = strip_prefix(text, &mut envelope) {
            self.unwrap(envelope, rest, depth - 1, emit);
        } else {
            emit_lines(&envelope, text, emit);
        }
    }

    fn reassemble(&mut self, envelope: Envelope, text: &str, more: bool, depth: u8, emit: &mut Emit<'_>) {
        let earlier = self.fragments.iter().position(|(open, _)| open.origin == envelope.origin);
        let (envelope, mut whole) = earlier.map_or((envelope, String::new()), |at| self.fragments.remove(at));
        whole.push_str(head(text, LONGEST_LINE - whole.len()));
        if more && self.fragments.len() < MOST_FRAGMENTS {
            self.fragments.push((envelope, whole));
        } else {
            self.unwrap(envelope, &whole, depth - 1, emit);
        }
    }
}

/// Takes off one textual prefix, and notes what it says.
fn strip_prefix<'a>(text: &'a str, envelope: &mut Envelope) -> Option<&'a str> {
    const ZONED: &str = "[0-9]{4}-[0-9-]{5}T[0-9:.,]{8,18}(?:Z|[+-][0-9:]{4,5})";
    const PROGRAM: &str = r"(?<host>[[:word:].-]+) (?<program>[[:word:]./-]+)(?:\[(?<pid>[0-9]+)\])?:(?: |$)";
    let prefixes = [
        // syslog and journalctl
        pattern!(r"^(?:<[0-9]+>)?[A-Z][a-z]{2} [ 0-9]?[0-9] [0-9:.]{8,15} ", PROGRAM),
        pattern!("^(?<time>", ZONED, ") ", PROGRAM),
        pattern!(
            "^<[0-9]+>1 (?<time>",
            ZONED,
            r") (?<host>\S+) (?<program>\S+) (?<pid>\S+) \S+ (?:-|\[.*?\]) ?"
        ),
        // logcli, and the text that Grafana saves
        pattern!(
            "^(?<time>",
            ZONED,
            r#") +(?<labels>\{(?:[[:word:].]+="(?:[^"\\]|\\.)*"(?:, ?)?)*\})(?: +|$)"#
        ),
        pattern!(r"^(?:[0-9]{13}\t)?(?<time>[0-9]{4}-[0-9-]{5}[T ][0-9:.Z+-]{8,25})\t"),
        // CloudWatch, CRI, and --timestamps of Docker and kubectl
        pattern!("^(?<time>", ZONED, ")(?: (?<origin>[[:word:].-]+-Broker-[0-9]+))?(?: |$)"),
        pattern!(r"^\[pod/(?<origin>[^/\]]+)/[^\]]+\](?: |$)"),
        // Windows service wrappers
        pattern!(r"^[A-Z]+ *\|[^|]*\|(?:[^|]*\|)?[ 0-9/:.-]{12,}\|"),
        // Swarm, whose task id changes at each restart, and Compose
        pattern!(r"^(?<origin>[[:word:].-]+\.[0-9]+)\.[a-z0-9]+@[[:word:].-]+ +\| ?"),
        pattern!(r"^(?<origin>[[:word:]][[:word:].@-]*) +\| ?"),
        pattern!("^broker=(?<origin>[0-9]+) "),
        // A quotation in a mail or a ticket
        pattern!("^(?:> ?)+"),
    ];
    // After a time, `Caused by:` and `INFO logger:` have the form of a host and a program.
    let is_message =
        |found: &Captures<'_>| found.name("host").is_some_and(|host| NO_HOSTS.contains(&host.as_str()));
    let matching = prefixes.iter().filter(|prefix| prefix.is_match(text));
    let found = matching.filter_map(|prefix| prefix.captures(text)).find(|found| !is_message(found))?;
    note(&found, envelope);
    Some(&text[found[0].len()..])
}

fn note(found: &Captures<'_>, envelope: &mut Envelope) {
    let field = |name| found.name(name).map(|field| field.as_str());
    let nanos = field("time").and_then(clock::absolute_nanos);
    envelope.time = nanos.map(|nanos| nanos.div_euclid(1_000_000)).or(envelope.time);
    let local = field("time").filter(|_| nanos.is_none()).and_then(clock::local_nanos);
    envelope.local_time = local.map(|nanos| nanos.div_euclid(1_000_000)).or(envelope.local_time);
    envelope.moment = envelope.moment.or(nanos.or(local).map(|nanos| (nanos, 0)));
    if let Some(labels) = field("labels") {
        json::name_by_labels(&json::parse_labels(labels), envelope);
    }
    envelope.pid = field("pid").and_then(|pid| pid.parse().ok()).or(envelope.pid);
    if let Some(origin) = field("origin") {
        envelope.name(origin);
    } else if let (Some(host), Some(program)) = (field("host"), field("program")) {
        envelope.name(&program_on_host(program, host));
    }
}

/// A host is one broker, unless the program's name has a number, as containers on one host have.
pub(super) fn program_on_host(program: &str, host: &str) -> String {
    if program.contains(|c: char| c.is_ascii_digit()) { format!("{host}/{program}") } else { host.to_owned() }
}

fn without_colours(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { pattern!(r"\x1b\[[0-9;]*[mK]").replace_all(text, "") } else { text.into() }
}

fn emit_lines(envelope: &Envelope, text: &str, emit: &mut Emit<'_>) {
    let mut text = numbers::ascii_digits(text);
    // rsyslog writes control characters in octal.
    if text.contains('#') {
        text = text.replace("#011", "\t").replace("#012", "\n").replace("#015", "").into();
    }
    for text in text.trim_end_matches(['\r', '\n']).split('\n') {
        emit(Line { envelope, text: text.trim_end() });
    }
}
