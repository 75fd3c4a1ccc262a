//! The files that release 0.1.0 wrote or documented are read as it read them.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn on_topic(command: &str, topic: &str) -> Invocation {
    let data = project_file("tests/fixtures/data-dirs/4.3.1");
    cleanpoint([command, "-t", topic, "--data-dir"]).arg(data).current_dir(released::file(""))
}

/// The counts of the one assertion, without those that are 0.
fn counts(outcome: &Outcome) -> Value {
    let mut counts = outcome.json()["assertions"][0]["counts"].take();
    counts.as_object_mut().unwrap().retain(|_, count| *count != 0);
    counts
}

#[test]
fn its_exports_verify_and_are_written_again_line_for_line() {
    for (file, topic, written_with, read_with) in [
        ("customer-state.jsonl", "customer-state", "", ""),
        ("positions.jsonl", "ledger", "--positions", ""),
        ("hex.jsonl", "customer-state", "--key-encoding=hex", "--key-encoding=hex"),
    ] {
        let file = format!("exports/{file}");
        let lines = released::lines(&file);
        let verify = on_topic("verify", topic).args(["--expect", &file]).args(read_with.split_whitespace());
        assert_eq!(counts(&verify.json().run().exits(0)), json!({"matched": lines.len()}), "{file}");
        let export = on_topic("export", topic).args(written_with.split_whitespace()).run().exits(0).stdout;
        assert_eq!(BTreeSet::from_iter(export.lines()), lines.iter().map(String::as_str).collect());
    }
}

/// Each line of cases.txt has the flags of one `verify`, and the counts that the release gave for them.
#[test]
fn its_expected_states_and_key_lists_give_the_same_counts() {
    for case in released::lines("files/cases.txt") {
        let (flags, wanted) = case.split_once(" => ").unwrap();
        let outcome = on_topic("verify", "customer-state").args(shlex::split(flags).unwrap()).json().run();
        assert_eq!(counts(&outcome), serde_json::from_str::<Value>(wanted).unwrap(), "{outcome}");
    }
}

#[test]
fn its_agent_file_starts_an_agent_with_those_settings() {
    let (_broker, address) = crate::agent::silent_broker();
    let file = released::file("files/agent.toml");
    // The flag beats the file's brokers, so nothing leaves this machine.
    let metrics = Agent::start(cleanpoint(["agent", "-b", &address, "--config"]).arg(&file)).metrics();
    let figures =
        ["interval_seconds", "shards", "rate_limit_bytes_per_second"].map(|name| metrics.sum(name, ""));
    assert_eq!(figures, [30.0, 2.0, 5e6].map(Some));

    let settings: toml::Table = fs::read_to_string(file).unwrap().parse().unwrap();
    let flags = released::lines("flags.txt");
    let keys = flags.iter().filter_map(|line| line.strip_prefix("agent --")?.split(' ').next());
    assert_eq!(Vec::from_iter(keys.filter(|key| !settings.contains_key(*key))), ["config", "data-dir"]);
}
