//! The words that explain themselves. Each is a button that opens a popover, which needs no script.

use askama::Template;
use askama::filters::HtmlSafe;
use strum::VariantArray;

use crate::agent::ScanState;
use crate::diagnose::Verdict;
use crate::diagnose::cleaner::{TombstoneState, Zone};
use crate::model::Code;

pub(super) const ZONES: [Zone; 5] = [Zone::Cleaned, Zone::Unsure, Zone::Dirty, Zone::HeldBack, Zone::Active];

#[derive(Clone, Copy, Template)]
#[template(
    ext = "html",
    source = r#"<button type="button" class="term" popovertarget="{{ self.id() }}">{{ self.label() }}</button>"#
)]
pub(super) enum Term {
    Code(Code),
    Zone(Zone),
    Tombstones(TombstoneState),
    Scan(ScanState),
    Verdict(Verdict),
}

/// Text in which backticks mark what is typed.
#[derive(Default, PartialEq, Template)]
#[template(
    ext = "html",
    source = "{% for part in self.parts() %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub(super) struct Prose(pub String);

impl HtmlSafe for Term {}
impl HtmlSafe for Prose {}

impl Term {
    /// Every state and zone, and these codes. All the rules together would outweigh the figures.
    pub fn all_with(codes: impl IntoIterator<Item = Code>) -> Vec<Self> {
        let mut terms: Vec<_> = codes.into_iter().map(Self::Code).collect();
        terms.extend(ZONES.map(Self::Zone));
        terms.extend(TombstoneState::VARIANTS.iter().copied().map(Self::Tombstones));
        terms.extend(ScanState::VARIANTS.iter().copied().map(Self::Scan));
        terms.extend(Verdict::VARIANTS.iter().copied().map(Self::Verdict));
        terms
    }

    pub fn id(&self) -> String {
        let family = match self {
            Self::Code(_) => "code",
            Self::Zone(_) => "zone",
            Self::Tombstones(_) => "tombstones",
            Self::Scan(_) => "scan",
            Self::Verdict(_) => "verdict",
        };
        format!("about-{family}-{}", self.name())
    }

    /// As the JSON and the metrics have it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Code(code) => code.into_str(),
            Self::Zone(zone) => zone.into_str(),
            Self::Tombstones(state) => state.into_str(),
            Self::Scan(state) => state.into_str(),
            Self::Verdict(verdict) => verdict.into_str(),
        }
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Zone(Zone::Unsure) => "cleaned or dirty",
            Self::Zone(Zone::HeldBack) => "held back",
            _ => self.name(),
        }
    }

    /// One line, without a full stop.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Code(code) => code.rule().summary,
            Self::Zone(Zone::Cleaned) => "A pass of the cleaner has been over these segments",
            Self::Zone(Zone::Unsure) => "A pass that removes nothing leaves no trace, so these may be either",
            Self::Zone(Zone::Dirty) => "The cleaner may take these closed segments, and has not yet",
            Self::Zone(Zone::HeldBack) => "These segments are closed, but the cleaner may not take them yet",
            Self::Zone(Zone::Active) => "The last segment takes the writes, and the cleaner never reads it",
            Self::Tombstones(TombstoneState::Unstamped) => {
                "No pass has kept them yet, so their delete.retention.ms has not begun"
            }
            Self::Tombstones(TombstoneState::Retained) => {
                "A pass has stamped them, and they stay for delete.retention.ms so that consumers see the delete"
            }
            Self::Tombstones(TombstoneState::Expired) => {
                "Their delete.retention.ms is over, and the next pass removes them. Only new writes bring a pass"
            }
            Self::Tombstones(TombstoneState::Unknown) => {
                "No delete horizon shows, so when they go cannot be told"
            }
            Self::Scan(ScanState::Current) => "The log was read, or seen to be unchanged, in the last round",
            Self::Scan(ScanState::Behind) => {
                "The log has changed since these figures, and waits its turn to be read"
            }
            Self::Scan(ScanState::Queued) => "The log waits for its first read",
            Self::Scan(ScanState::Failed) => {
                "The last read failed, so any figures are old. The topic's page says why"
            }
            Self::Verdict(Verdict::Problem) => "The topic has a warning or an error",
            Self::Verdict(Verdict::Unknown) => "The topic was not read in full, so nothing is sure of it",
            Self::Verdict(Verdict::Waiting) => "Superseded records are readable, and nothing shows a fault",
            Self::Verdict(Verdict::Clean) => "Each key has only its latest record",
        }
    }

    /// Headings with their text, all of it from the rules. A zone has the rules that apply within it.
    pub fn sections(&self) -> Vec<(&'static str, Prose)> {
        let why = |codes: &[Code]| codes.iter().map(|code| (code.into_str(), code.rule().why)).collect();
        let sections = match self {
            Self::Code(code) => {
                let rule = code.rule();
                vec![("Seen", rule.what), ("Why", rule.why), ("Fix", rule.fix), ("Severity", rule.severity)]
            }
            Self::Zone(Zone::Unsure) => why(&[Code::Undetermined]),
            Self::Zone(Zone::Dirty) => why(&[Code::DirtyRatio, Code::AwaitingCleaner]),
            Self::Zone(Zone::HeldBack) => why(&[Code::MinLag, Code::OpenTransaction]),
            Self::Zone(Zone::Active) => why(&[Code::ActiveSegment]),
            Self::Tombstones(TombstoneState::Expired) => why(&[Code::ConsumerMissesDeletes]),
            _ => Vec::new(),
        };
        sections.into_iter().map(|(heading, text)| (heading, Prose(text.to_owned()))).collect()
    }
}

impl Prose {
    /// Plain and typed by turns. Text with an odd backtick is left whole.
    fn parts(&self) -> Vec<&str> {
        let parts: Vec<_> = self.0.split('`').collect();
        if parts.len() % 2 == 1 { parts } else { vec![&self.0] }
    }
}
