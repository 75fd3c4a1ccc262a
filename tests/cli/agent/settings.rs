use std::fs;

use super::silent_broker;
use crate::support::*;

fn with_file(toml: impl AsRef<[u8]>) -> Invocation {
    let dir = scratch_dir();
    fs::write(dir.join("agent.toml"), toml).unwrap();
    fs::write(dir.join("keys.txt"), "alice\n").unwrap();
    fs::write(dir.join("server.log"), "").unwrap();
    cleanpoint(["agent", "--config"]).arg(dir.join("agent.toml"))
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let (_broker, address) = silent_broker();
    let file = format!(
        "bootstrap-server = ['{address}']\ninterval = '1s'\nshard = '0/2'\nrate-limit = '1MB'\ndeep = true"
    );
    let agent = with_file(file)
        .env("CLEANPOINT_INTERVAL", "2s")
        .env("CLEANPOINT_SHARD", "0/3")
        .env("CLEANPOINT_RATE_LIMIT", "")
        .env("CLEANPOINT_SHOW_KEYS", "0")
        .args(["--interval", "3s"]);
    let metrics = Agent::start(agent).metrics();
    let figures =
        ["interval_seconds", "shards", "rate_limit_bytes_per_second"].map(|name| metrics.sum(name, ""));
    assert_eq!(figures, [3.0, 3.0, 1e6].map(Some));
}

#[test]
fn the_file_may_come_from_windows_and_its_paths_start_beside_it() {
    let (_broker, address) = silent_broker();
    let file = format!(
        "bootstrap-server = '{address}'\r\ncleaner-log = ['1=server.log']\r\n[command-property]\r\nclient.id = 'a'\r\n\
         [topics.'a.b']\r\nabsent = 'keys.txt'\r\nnudge = true\r\n"
    );
    let utf16 = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [file.clone().into_bytes(), format!("\u{feff}{file}").into_bytes(), utf16] {
        assert_eq!(Agent::start(with_file(bytes)).get("/healthz").status, 200);
    }
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_remedy() {
    let (_broker, address) = silent_broker();
    for (toml, complaint) in [
        ("intervall = '1s'", "unknown key intervall Did you mean interval?"),
        ("max_stale = '1s'", "Did you mean max-stale?"),
        ("bootstrap.servers = 'a'", "Did you mean bootstrap-server?"),
        ("zzz = 1", "The keys are state-dir, listen, interval"),
        ("nudge = true", "put it under [topics.\"NAME\"]"),
        ("[topics.t]\nnuge = true", "unknown key nuge of topic t Did you mean nudge?"),
        ("[topics.t]\ngrace = '1m'", "put it above the first table"),
        ("[topics.a.b]\nnudge = true", "A name with dots goes in quotes"),
        ("topics = ['a']", "write topic = [\"NAME\"]"),
        ("[topics.t]\nsubset = true", "also needs expect"),
        ("[topics.t]\nabsent = 'nothing.txt'", "nothing.txt: cannot be read"),
        ("interval = 30", "write a duration such as"),
        ("interval = '0s'", "interval: give 100ms or more"),
        ("\ninterval = 30s", "line 2 is not TOML"),
        ("deep = 'yes'", "deep: write true or false"),
        ("series-by = 'key'", "write one of partition, topic"),
        ("shard = '3/3'", "three agents are 0/3, 1/3 and 2/3"),
        ("listen = 9746", "write an address and a port"),
        ("memory-limit = '1MiB'", "leaves no room for keys"),
        ("data-dir = 'x'", "cannot follow --data-dir"),
        ("cleaner-log = 'nothing.log'", "cannot read"),
    ] {
        with_file(toml).args(["-b", &address]).run().exits(2).complains(complaint);
    }
    let deep = format!("a = {}", "[".repeat(100_000));
    with_file(deep).run().exits(2).complains("is not TOML");
    with_file(vec![b' '; 9 << 20]).run().exits(2).complains("larger than 8.0 MiB");
}

#[test]
fn no_error_repeats_a_password() {
    for toml in [
        "[command-property]\n'sasl.password' = \"hunter2",
        "command-property = ['hunter2']",
        "password = 'hunter2'",
    ] {
        assert!(!with_file(toml).run().exits(2).stderr.contains("hunter2"));
    }
    let help =
        cleanpoint(["agent", "--help"]).env("CLEANPOINT_COMMAND_PROPERTY", "sasl.password=hunter2").run();
    assert!(!help.stdout.contains("hunter2"));
}
