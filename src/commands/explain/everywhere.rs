//! `explain` with no topic: `verify --absent --all-topics` for a list of one, which fails on no status.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;
use crate::commands::verify::report::{json as verify_json, summary};
use crate::commands::verify::{VerifyOptions, VerifyReport, verify};
use crate::diagnose::TopicReport;
use crate::diagnose::assertions::KeyStatus;
use crate::input::expect::Assertions;
use crate::keys;
use crate::model::{Absent, Code, Finding};
use crate::observe::{CheckOptions, Selection};
use crate::output::json::{self, BytesField, Object};
use crate::output::style::{self, BOLD, paint};
use crate::output::{Report, findings};
use crate::source::Source;

pub(crate) struct Whereabouts {
    report: VerifyReport,
    absent: Absent,
}

pub(crate) fn search(
    source: &dyn Source,
    selection: &Selection,
    absent: Absent,
    options: &CheckOptions,
) -> Result<Whereabouts> {
    let assertions = Assertions { absent: Some(absent), ..Assertions::default() };
    let options = VerifyOptions {
        check: CheckOptions { compare_keys: false, ..options.clone() },
        ..Default::default()
    };
    let report = verify(source, selection, &assertions, &options)?;
    Ok(Whereabouts { report, absent: assertions.absent.expect("it was put there above") })
}

impl Whereabouts {
    fn status(&self) -> KeyStatus {
        let unread = self.report.unread_topics.first().map(|_| KeyStatus::Unknown);
        self.report
            .check
            .topics
            .iter()
            .map(TopicReport::id_status)
            .chain(unread)
            .max()
            .unwrap_or(KeyStatus::Unknown)
    }
}

impl Report for Whereabouts {
    const COMMAND: &'static str = "explain";

    fn terminal(&self) -> String {
        let badge = super::report::badge(self.status(), true);
        let mut out =
            format!("{badge}  {} in all topics\n", paint(BOLD, &keys::display("", self.absent.list.key(0))));
        out += &style::paragraph(9, &summary::headline(&self.report, &self.absent, "it"));
        out + &summary::rows(&self.report, &self.absent, true) + &findings::closing(&self.report.check)
    }

    fn json(&self) -> impl Serialize {
        let check = &self.report.check;
        let read = check.topics.iter().map(|topic| {
            let erasure = topic.assertions.erasure.as_ref();
            let places = erasure.iter().flat_map(|erasure| &erasure.keys).flat_map(|key| &key.places);
            let holding = erasure.and_then(|erasure| erasure.holdings.first());
            let remedy = topic.assertions.findings().find(|finding| finding.code == Code::StillReadable);
            json!({
                "name": topic.name,
                "status": topic.id_status().into_str(),
                "complete": topic.complete,
                "error": topic.unread.first().map(|unread| &unread.reason),
                "cause": holding.map(|holding| holding.place.reason.code()),
                "form": holding.and_then(|holding| holding.place.form()),
                "removed_by": holding.map(|holding| &holding.removed_by),
                "places": Value::from_iter(places.map(|place| verify_json::place(place, true))),
                "fix": json::fix(remedy.map_or(&[], |remedy| &remedy.fix)),
            })
        });
        let unread = self.report.unread_topics.iter();
        let unread = unread.map(
            |(name, error)| json!({"name": name, "status": "unknown", "complete": false, "error": error}),
        );
        BytesField("key", Some(self.absent.list.key(0))).plus(json!({
            "status": self.status().into_str(),
            "complete": self.complaints().is_empty(),
            "cluster_id": check.cluster_id,
            "checked_at": json::time(check.checked_at),
            "topics": Value::from_iter(read.chain(unread)),
            "not_checked": json::not_checked(&check.not_checked),
        }))
    }

    fn diagnosis(&self) -> Option<&crate::diagnose::Diagnosis> {
        Some(&self.report.check)
    }

    /// Gives no finding, because those of `verify` are about whole topics, and not about this key.
    fn findings(&self) -> Vec<&Finding> {
        Vec::new()
    }

    fn complaints(&self) -> Vec<String> {
        self.report.complaints()
    }
}
