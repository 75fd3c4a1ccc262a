use clap::CommandFactory;

use super::Cli;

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
