//! Workflow commands, which GitHub Actions shows as annotations on a run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::model::{Finding, Severity};
use crate::text;

/// One line for each topic and code with a warning or an error. Only what fails the command is an error there.
/// Keys are left out, since annotations are seen more widely than a job's log.
pub(crate) fn annotations<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    fails: impl Fn(&Finding) -> bool,
) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in findings.into_iter().filter(|finding| finding.severity > Severity::Info) {
        groups.entry((&finding.topic, finding.code.into_str())).or_default().push(finding);
    }
    let one = |alike: &Vec<&Finding>| {
        let worst = alike.iter().max_by_key(|finding| (finding.severity, finding.count))?;
        Some(annotation(worst, alike.len() - 1, fails(worst)))
    };
    groups.values().filter_map(one).collect()
}

fn annotation(finding: &Finding, others: usize, fails: bool) -> String {
    let mut title = finding.code.into_str().to_owned();
    title.extend(finding.topic.iter().map(|topic| format!(" in {topic}")));
    title.extend(finding.partition.map(|partition| format!(", partition {partition}")));
    title.extend((others > 0).then(|| format!(" and {others} more")));
    let mut lines = vec![escape(&finding.message)];
    for step in &finding.fix {
        lines.push(escape(&step.why));
        lines.extend(super::shell::command(step).map(|command| match step.holds_key() {
            true => "(That command holds a key, so it is not shown here.)".to_owned(),
            false => escape(&command),
        }));
        lines.extend(super::shell::undo(step).map(|undo| escape(&format!("To undo it: {undo}"))));
    }
    let title = escape(&title).replace(':', "%3A").replace(',', "%2C");
    format!("::{} title={title}::{}", if fails { "error" } else { "warning" }, lines.join("%0A"))
}

/// Keeps text from a cluster from acting as a workflow command in a job's log. The runner obeys a line that
/// starts with `::` after any indent, and `##[` anywhere. `escape` spells a character in the text's own format.
pub(crate) fn defuse(rendered: &str, escape: impl Fn(u8) -> String) -> Cow<'_, str> {
    if !rendered.contains("::") && !rendered.contains("##[") {
        return Cow::Borrowed(rendered);
    }
    let defuse_line = |line: &str| {
        let line = line.replace("##[", &format!("##{}", escape(b'[')));
        match anstream::adapter::strip_str(&line).to_string().trim_start().starts_with("::") {
            true => line.replacen(':', &escape(b':'), 1),
            false => line,
        }
    };
    rendered.split_inclusive('\n').map(defuse_line).collect()
}

fn escape(raw: &str) -> String {
    text::printable(raw).replace('%', "%25")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Action, Dialect, Fix, Operation, Origin};

    #[test]
    fn each_kind_of_finding_is_one_line_that_outside_text_cannot_end() {
        let operation = Operation::Nudge { force: false };
        let nudge =
            Action { origin: Origin::Reference, dialect: Dialect::Unknown, topic: "t".into(), operation };
        let finding = |severity, count, topic| Finding {
            fix: vec![Fix::new("Run this.", nudge.clone())],
            ..Finding::example(severity, "50%\n::stop-commands::x", topic, Some(count))
        };
        let findings = [
            finding(Severity::Error, 1, "a::b"),
            finding(Severity::Error, 2, "a::b"),
            finding(Severity::Warning, 1, "c"),
            finding(Severity::Info, 1, "d"),
        ];
        assert_eq!(
            annotations(&findings, |finding| finding.severity == Severity::Error),
            [
                r#"::error title=null-key in a%3A%3Ab%2C partition 2 and 1 more::50%25\n::stop-commands::x%0ARun this.%0Acleanpoint nudge -b "$BOOTSTRAP" -t t"#,
                r#"::warning title=null-key in c%2C partition 1::50%25\n::stop-commands::x%0ARun this.%0Acleanpoint nudge -b "$BOOTSTRAP" -t t"#,
            ]
        );
    }
}
