//! Arranges the help: commands by job, and under `-h` only the flags that most people need.

use clap::Command;

/// Each job with its commands, in the order that people reach for them.
pub(super) const JOBS: [(&str, &[&str]); 6] = [
    ("Find out what is wrong", &["check", "explain", "tombstones", "offsets", "logs"]),
    ("Fix it", &["compact", "erase", "nudge"]),
    ("Prove it, as in CI", &["verify", "diff", "export", "probe"]),
    ("Keep watch", &["agent"]),
    ("Learn, with no broker", &["demo", "simulate", "rules"]),
    ("Set up", &["with-login", "completions", "man"]),
];

/// The flags that `-h` shows for any command that has them.
const SHARED_FLAGS: &str = "bootstrap-server command-config topic format";

/// The further flags that `-h` shows. A command with few flags has no entry, and shows them all.
pub(super) const MAIN_FLAGS: [(&str, &str); 14] = [
    ("check", "include deep replicas max-stale fail-on verbose"),
    ("explain", "key-field schema-registry search show-values"),
    ("tombstones", "include fail-on"),
    ("offsets", "group verbose"),
    ("compact", "execute wait force restore"),
    ("erase", "keys missed execute wait all-topics key-field schema-registry"),
    ("nudge", "dry-run force"),
    ("verify", "compacted expect absent wait nudge all-topics key-column schema-registry"),
    ("diff", "to-topic to-bootstrap-server to-command-config wait"),
    ("export", "output decode schema-registry"),
    ("probe", "wait topic-prefix"),
    ("agent", "config listen interval include max-stale cleaner-log"),
    ("simulate", "rate keys partitions config max-stale"),
    ("with-login", "command-property"),
];

pub(super) fn arrange(cli: Command) -> Command {
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{}{{after-help}}", by_job(&cli));
    cli.help_template(template).mut_subcommands(shorten)
}

/// clap has headings for flags, and none for commands.
fn by_job(cli: &Command) -> String {
    let (heading, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let line = |name: &&str| {
        let about =
            cli.find_subcommand(name).and_then(Command::get_about).expect("a test holds JOBS to this");
        format!("\n  {literal}{name}{literal:#}{:gap$}{about}", "", gap = 13 - name.len())
    };
    let job = |(job, names): (&str, &[&str])| {
        format!("\n{heading}{job}:{heading:#}{}", String::from_iter(names.iter().map(line)))
    };
    JOBS.map(job).join("\n")
}

fn shorten(command: Command) -> Command {
    let Some((_, own)) = MAIN_FLAGS.iter().find(|(name, _)| *name == command.get_name()) else {
        return command;
    };
    let examples = command.get_after_help().cloned().unwrap_or_default();
    let footer = format!("{examples}\n\n`cleanpoint {} --help` shows every flag.", command.get_name());
    command.after_long_help(examples).after_help(footer).mut_args(|arg| {
        let is_main = |long| SHARED_FLAGS.split(' ').chain(own.split(' ')).any(|main| main == long);
        let is_rare = arg.get_long().is_some_and(|long| !is_main(long));
        arg.hide_short_help(is_rare)
    })
}
