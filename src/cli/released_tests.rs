//! Every command line that release 0.1.0 took is still taken, and means the same.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

/// Each line is a command, a flag or `<positional>`, and then words such as `-b`, `a|b`, `=default` and `$VARIABLE`.
const FLAGS: &str = include_str!("../../tests/data/released/0.1.0/flags.txt");

/// These now come from the topic of `-t`, so clap no longer holds their defaults. tests/cli/released checks those.
const MEASURED: [&str; 4] =
    ["simulate --deletes", "simulate --keys", "simulate --rate", "simulate --record-size"];

#[test]
fn each_released_flag_keeps_its_names_values_default_and_variable() {
    let cli = built();
    let broken: Vec<_> = FLAGS.lines().filter(|line| !holds(&cli, line)).collect();
    assert_eq!(broken, [""; 0]);
}

#[test]
fn no_released_command_has_gained_a_required_flag() {
    let is_released =
        |command: &&Command| FLAGS.lines().any(|line| line.split(' ').next() == Some(command.get_name()));
    for command in built().get_subcommands().filter(is_released) {
        for arg in command.get_arguments().filter(|arg| arg.is_required_set()) {
            let start = format!("{} {} ", command.get_name(), names(arg)[0]);
            assert!(
                FLAGS.lines().any(|line| line.starts_with(&start) && line.ends_with(" required")),
                "{start}"
            );
        }
    }
}

#[test]
fn each_kind_of_change_is_seen() {
    let cli = built();
    assert!(holds(&cli, "check --format table|json =table"));
    for line in [
        "gone --format table|json =table",
        "check --gone",
        "check --format table|gone =table",
        "check --format VALUE =table",
        "check --format table|json =json",
        "check --format table|json",
        "check --format table|json =table $GONE",
        "check --deep -z",
        "check --deep VALUE",
        "check --topic -t",
    ] {
        assert!(!holds(&cli, line), "{line}");
    }
}

fn built() -> Command {
    let mut cli = Cli::command();
    cli.build();
    cli
}

fn holds(cli: &Command, line: &str) -> bool {
    let words: Vec<_> = line.split(' ').collect();
    let (command, name, traits) = (words[0], words[1], &words[2..]);
    let mut args = cli.find_subcommand(command).into_iter().flat_map(Command::get_arguments);
    let Some(arg) = args.find(|arg| names(arg).iter().any(|known| known == name)) else { return false };

    let marked = |mark: char| traits.iter().find_map(|word| word.strip_prefix(mark));
    let values = traits.iter().find(|word| !word.starts_with(['-', '=', '$']) && **word != "required");
    let takes_values = arg.get_action().takes_values();
    let default = arg.get_default_values().first().filter(|_| takes_values).and_then(|value| value.to_str());
    let choices = arg.get_possible_values();
    let is_choice = |value| choices.iter().any(|choice| choice.matches(value, false));

    marked('-').is_none_or(|short| arg.get_short().is_some_and(|known| known.to_string() == short))
        && marked('$').is_none_or(|variable| arg.get_env().is_some_and(|known| known == variable))
        && (marked('=') == default || MEASURED.contains(&format!("{command} {name}").as_str()))
        && values.is_some() == takes_values
        && values.is_none_or(|values| choices.is_empty() || values.split('|').all(is_choice))
}

fn names(arg: &Arg) -> Vec<String> {
    let Some(long) = arg.get_long() else { return vec![format!("<{}>", arg.get_id())] };
    let aliases = arg.get_all_aliases().unwrap_or_default();
    [long].into_iter().chain(aliases).map(|name| format!("--{name}")).collect()
}
