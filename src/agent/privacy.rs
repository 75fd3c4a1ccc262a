//! The routes have no login, so keys stay off them unless they are asked for.

use crate::diagnose::{Commands, Context, TopicReport};

/// Commands that are known to hold no key. Any other is taken to hold one.
const KEYLESS_COMMANDS: [&str; 6] = [
    "kafka-configs.sh ",
    "kafka-transactions.sh ",
    "rpk topic alter-config ",
    "cleanpoint check ",
    "cleanpoint logs ",
    "cleanpoint nudge ",
];

pub(super) fn hide_keys(report: &mut TopicReport, context: &Context<'_>) {
    let commands = Commands { origin: &context.cluster.origin, dialect: report.dialect, topic: &report.name };
    let holds_key = |command: &String| !KEYLESS_COMMANDS.iter().any(|start| command.starts_with(start));
    for finding in &mut report.findings {
        finding.keys.clear();
        for step in finding.fix.iter_mut().filter(|step| step.command.as_ref().is_some_and(holds_key)) {
            step.why += " (That command holds a key, so the one below only prints it.)";
            step.command = Some(commands.cleanpoint("check", &["--deep", "--replicas", "all"]));
            step.destroys = None;
        }
    }
}
