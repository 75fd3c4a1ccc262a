//! Runs every `cleanpoint` command that the README, the docs and the help texts show.
//!
//! Each topic that they name holds the same few records, and each input file agrees with those. A command
//! may find fault with them, but it must run.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Commands with these words need a login, another machine, Debezium or minutes, or never end. Other tests run their
/// like, and here only their flags are parsed.
const ONLY_PARSED: [&str; 8] =
    ["--value-path", "-F", "-X", "--command-config", "agent", "--serve", "--follow", "probe"];

/// The lines of shell blocks and of examples, with continuations joined.
fn shown_commands() -> BTreeSet<String> {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages
        .filter(|page| page.extension().is_some_and(|kind| kind == "md"))
        .chain([Path::new(ROOT).join("README.md")]);
    let block = Regex::new(r"(?s)```(?:sh|bash|console|yaml)\n(.*?)```").unwrap();
    let mut text = String::new();
    for page in pages {
        text.extend(block.captures_iter(&fs::read_to_string(page).unwrap()).map(|found| found[1].to_owned()));
    }
    let help = cleanpoint(["--help"]).run().stdout;
    for command in
        Regex::new(r"(?m)^  ([a-z]+)  ").unwrap().captures_iter(&help).filter(|found| &found[1] != "help")
    {
        let help = cleanpoint([&command[1], "--help"]).run().stdout;
        text += help.split_once("\nExample").unwrap().1;
    }
    let joined =
        Regex::new(r"\s*\\\n\s*|\s*\n\s*(\|)|(\|)\n\s*").unwrap().replace_all(&text, " $1$2 ").into_owned();
    // What follows a hash or a wide gap is a remark.
    let line = Regex::new(
        r"(?m)^\s*(?:\$ |- |-? ?run: )?((?:(?:kcat|printf) .*\| +)?cleanpoint [a-z].*?)(?: +#.*| {3,}[a-z].*)?$",
    )
    .unwrap();
    line.captures_iter(&joined).map(|found| found[1].to_owned()).collect()
}

fn write_inputs(dir: &Path, command: &str) {
    for found in Regex::new(r"--(expect|absent|keys) ([\w./-]+\.(\w+))").unwrap().captures_iter(command) {
        let column = |flag: &str, default: &str| {
            Regex::new(&format!(r"--{flag}-column (\w+)"))
                .unwrap()
                .captures(command)
                .map_or(default.to_owned(), |c| c[1].to_owned())
        };
        let content = match (&found[1], &found[3]) {
            (_, "csv") => format!("{},{}\n42,paid\n", column("key", "key"), column("value", "value")),
            ("absent" | "keys", _) => "42\n".to_owned(),
            (_, "jsonl" | "json") => "{\"key\": \"42\", \"value\": \"1\"}\n".to_owned(),
            _ => "42\t1:1\n".to_owned(),
        };
        let path = dir.join(&found[2]);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

#[test]
fn every_command_that_is_shown_runs() {
    let (broker, commands) =
        (Broker::builder().set("offsets.topic.num.partitions", 50).start(), shown_commands());
    assert!(commands.len() > 40, "{commands:#?}");
    let named = Regex::new(r"(?:-t|--topic|--to-topic) ([a-z][\w.-]*)").unwrap();
    let topics: BTreeSet<_> =
        commands.iter().flat_map(|line| named.captures_iter(line)).map(|found| found[1].to_owned()).collect();
    for name in topics {
        let topic = broker.topic("").named(&name).set("max.compaction.lag.ms", 500).create();
        topic.write([put("alice", "free"), put("bob", "free"), put("alice", "paid")]);
    }
    let member = format!(
        "kcat -G billing -b {} -X auto.offset.reset=earliest -q -c 3 customer-state",
        broker.bootstrap()
    );
    bash(&member).run().exits(0);

    let replacements = [
        (r#"(-b|--bootstrap-server) \S+"#, format!("-b {}", broker.bootstrap())),
        (r"--to-bootstrap-server \S+", format!("--to-bootstrap-server {}", broker.bootstrap())),
        (r"--data-dir \S+", format!("--data-dir {}", broker.data_dir(1).display())),
        (r"(/\S*/logs?\b\S*|[\w/.-]+\.log\b[^\s]*)", format!("{ROOT}/tests/data/cleaner-logs/4.3.1.log")),
        (r" loki\.json", format!(" {ROOT}/tests/data/cleaner-logs/loki.json")),
        (r"--wait \w+", "--wait 1s".to_owned()),
    ];
    let replacements = replacements.map(|(pattern, with)| (Regex::new(pattern).unwrap(), with));
    let failure = |shown: &String| {
        let dir = scratch_dir();
        write_inputs(&dir, shown);
        let command = replacements
            .iter()
            .fold(shown.clone(), |line, (pattern, with)| pattern.replace_all(&line, with).into());
        let outcome = match command.split(' ').any(|word| ONLY_PARSED.contains(&word)) {
            // clap reports an unknown flag or a bad value before it comes to this one.
            true => {
                bash(&format!("{} --help", command.split(['|', '&', '>']).next().unwrap().replace('$', "")))
                    .run()
            }
            false => bash(&command).current_dir(&dir).stdin("42:1\n").run(),
        };
        (outcome.status > 1).then(|| format!("{shown}\n{}", outcome.stderr))
    };
    let commands = Vec::from_iter(&commands);
    let failures: Vec<_> = std::thread::scope(|scope| {
        let run = |some: &[&String]| some.iter().filter_map(|shown| failure(shown)).collect::<Vec<_>>();
        let threads: Vec<_> =
            commands.chunks(commands.len().div_ceil(3)).map(|some| scope.spawn(move || run(some))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
