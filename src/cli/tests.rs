use clap::CommandFactory;

use super::help::{JOBS, MAIN_FLAGS};
use super::{Cli, command};

/// Scripts are written against these. A line may be added, and none may change or go.
#[test]
fn the_flags_are_those_that_were_promised() {
    let mut cli = Cli::command();
    cli.build();
    let mut lines = Vec::new();
    for command in cli.get_subcommands().filter(|command| command.get_name() != "help") {
        for arg in command.get_arguments().filter(|arg| arg.get_id() != "help") {
            let values: Vec<_> =
                arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
            let parts = [
                Some(
                    arg.get_long().map_or_else(|| format!("<{}>", arg.get_id()), |long| format!("--{long}")),
                ),
                arg.get_short().map(|short| format!("-{short}")),
                arg.get_action()
                    .takes_values()
                    .then(|| if values.is_empty() { "VALUE".into() } else { values.join("|") }),
                arg.get_default_values()
                    .first()
                    .filter(|_| arg.get_action().takes_values())
                    .map(|d| format!("={}", d.display())),
                arg.get_env().map(|name| format!("${}", name.display())),
                arg.is_required_set().then(|| "required".into()),
            ];
            lines.push(format!(
                "{} {}",
                command.get_name(),
                parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
            ));
        }
    }
    lines.sort();
    insta::assert_snapshot!("flags", lines.join("\n"));
}

#[test]
fn every_command_has_an_example_and_every_flag_its_help() {
    Cli::command().debug_assert();
    for command in Cli::command().get_subcommands() {
        let (name, examples) =
            (command.get_name(), command.get_after_help().or(command.get_after_long_help()));
        assert!(
            examples.is_some_and(|text| text.to_string().contains(&format!("cleanpoint {name}"))),
            "{name}"
        );
        assert!(command.get_arguments().all(|arg| arg.get_help().is_some()), "{name}");
    }
}

#[test]
fn every_command_is_listed_under_one_job_and_on_one_line() {
    let (cli, help) = (Cli::command(), command().render_long_help().to_string());
    let listed: Vec<_> = JOBS.iter().flat_map(|(_, names)| *names).collect();
    assert_eq!(listed.len(), cli.get_subcommands().count());
    for command in cli.get_subcommands() {
        let line = format!("\n  {:13}{}\n", command.get_name(), command.get_about().unwrap());
        assert!(help.contains(&line), "{line}{help}");
    }
}

#[test]
fn short_help_fits_a_screen_and_long_help_has_every_flag() {
    let mut cli = command();
    cli.build();
    for command in cli.get_subcommands_mut().filter(|command| command.get_name() != "help") {
        let (short, long) = (command.render_help().to_string(), command.render_long_help().to_string());
        assert!(short.lines().count() <= 50, "{short}");
        let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
        for flag in shown.filter_map(|arg| arg.get_long()) {
            assert!(long.contains(&format!(" --{flag}")), "{flag} in {long}");
        }
        let main = MAIN_FLAGS.iter().filter(|(name, _)| *name == command.get_name());
        for flag in main.flat_map(|(_, flags)| flags.split(' ')) {
            assert!(short.contains(&format!(" --{flag}")), "{flag} in {short}");
        }
    }
}
