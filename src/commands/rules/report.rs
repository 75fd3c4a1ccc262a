//! The text of the rules: a list, one in full, JSON, and the page in the docs.

use serde_json::json;

use crate::model::{Code, Rule};
use crate::output::json;
use crate::output::json::List;
use crate::output::style::{self, BOLD, paint};

pub(crate) fn list(rules: &[Code]) -> String {
    let rows = rules.iter().map(|code| vec![code.into_str().to_owned(), code.rule().summary.to_owned()]);
    style::table(0, &["code", "meaning"], rows) + "\n`cleanpoint rules CODE` explains one in full.\n"
}

pub(crate) fn one(code: Code) -> String {
    let sections =
        sections(code.rule()).map(|(label, text)| style::labelled(2, &label.to_lowercase(), 10, text));
    format!("{}  {}\n\n{}", paint(BOLD, code.into_str()), code.rule().summary, sections.join("\n"))
}

fn sections(rule: &Rule) -> [(&'static str, &'static str); 4] {
    [("Severity", rule.severity), ("Seen", rule.what), ("Why", rule.why), ("Fix", rule.fix)]
}

pub(crate) fn to_json(rules: &[Code]) -> String {
    let one = |code: Code| {
        let (code, Rule { summary, severity, what, why, fix }) = (code.into_str(), code.rule());
        json!({"code": code, "summary": summary, "severity": severity, "what": what, "why": why, "fix": fix})
    };
    json::document("rules", List("rules", rules.iter().copied().map(one)))
}

pub(crate) fn markdown(rules: &[Code]) -> String {
    // Names such as __consumer_offsets would turn bold.
    let plain = |text: &str| text.replace(" _", r" \_").replace(r"\__", r"\_\_");
    let mut page = "# Findings\n\n\
        `cleanpoint rules --format markdown` writes this page. The list of codes may grow, and message text is no\n\
        contract. The codes up to `awaiting-cleaner` are causes: each superseded record gets the first that holds\n\
        for the segment of the record that replaces it.\n\n| Code | Meaning |\n|---|---|\n"
        .to_owned();
    for code in rules {
        page += &format!("| [`{0}`](#{0}) | {1} |\n", code.into_str(), plain(code.rule().summary));
    }
    for code in rules {
        page += &format!("\n## {}\n\n{}.\n\n", code.into_str(), plain(code.rule().summary));
        page.extend(sections(code.rule()).map(|(label, text)| format!("- **{label}:** {}\n", plain(text))));
    }
    page
}
