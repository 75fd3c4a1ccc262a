//! Actions as commands, quoted for a POSIX shell, and aimed at the cluster that was read with the login that read it.

use serde_json::json;

use crate::Offset;
use crate::model::{Action, Dialect, Fix, LoginSource, Operation, Origin, kcat_delimiters};
use crate::text::{hex, shell_command, shell_word};

/// `None` for advice.
pub(crate) fn command(step: &Fix) -> Option<String> {
    let action = step.action.as_ref()?;
    of_operation(action, &action.operation)
}

/// The command that takes a step back, where there is one.
pub(crate) fn undo(step: &Fix) -> Option<String> {
    let action = step.action.as_ref()?;
    of_operation(action, step.undo.as_ref()?)
}

fn of_operation(action: &Action, operation: &Operation) -> Option<String> {
    let topic = action.topic.as_str();
    let kafka_tool = |tool: &str, words: &[&str]| kafka_tool(action, tool, words);
    let rpk = |flag: &str, setting: &str| {
        let words = shell_command([flag, setting, "--", topic]);
        format!("{} topic alter-config -X brokers={} {words}", logged_in(action, "rpk"), bootstrap(action))
    };
    let alter = |kind: &str, entity: &str, flag: &str, setting: &str| {
        let words = ["--alter", "--entity-type", kind, "--entity-name", entity, flag, setting];
        kafka_tool("kafka-configs.sh", &words)
    };
    let transactions = |verb: &str, partition: &i32| {
        kafka_tool("kafka-transactions.sh", &[verb, "--topic", topic, "--partition", &partition.to_string()])
    };
    let cleanpoint = |verb: &str| {
        // A name that starts with a dash would pass for a flag.
        let flag = if topic.starts_with('-') { "--topic=" } else { "-t " };
        format!("cleanpoint {verb} {} {flag}{}", connection(action), shell_word(topic))
    };
    // kafka-configs.sh takes a comma outside brackets for the start of another setting.
    let added = |name, value: &str| match value.contains(',') {
        true => format!("{name}=[{value}]"),
        false => format!("{name}={value}"),
    };
    let is_redpanda = action.dialect == Dialect::Redpanda;
    Some(match operation {
        Operation::SetTopicConfig { name, value } if is_redpanda => rpk("--set", &format!("{name}={value}")),
        Operation::SetTopicConfig { name, value } => {
            alter("topics", topic, "--add-config", &added(name, value))
        }
        Operation::RemoveTopicConfig { name } if is_redpanda => rpk("--delete", name),
        Operation::RemoveTopicConfig { name } => alter("topics", topic, "--delete-config", name),
        Operation::SetBrokerConfig { broker, name, value } => {
            alter("brokers", &broker.to_string(), "--add-config", &added(name, value))
        }
        Operation::Compact => cleanpoint("compact") + " --execute",
        Operation::DeleteRecords { before } => delete_records(action, before),
        // kcat takes no OAuth token, and older builds fail SCRAM against Kafka 4. `erase` has every login but Kerberos.
        Operation::WriteTombstone { key, partition }
            if login(action).is_some_and(|it| it.is_secured && !it.is_kerberos) =>
        {
            let is_plain = key.first().is_some_and(u8::is_ascii_alphanumeric)
                && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:@".contains(byte));
            let key = if is_plain {
                String::from_utf8_lossy(key).into_owned()
            } else {
                format!("--key-encoding hex {}", hex(key))
            };
            format!("{} -p {partition} --exact-keys {key} --no-compact --execute", cleanpoint("erase"))
        }
        Operation::WriteTombstone { key, partition } => write_tombstone(action, key, *partition)?,
        Operation::Nudge { force } => cleanpoint("nudge") + if *force { " --force" } else { "" },
        Operation::AbortTransaction { partition, start_offset } => {
            format!("{} --start-offset {start_offset}", transactions("abort", partition))
        }
        Operation::DescribeProducers { partition } => transactions("describe-producers", partition),
        Operation::FindHangingTransactions { partition, silent_minutes } => {
            format!("{} --max-transaction-timeout {silent_minutes}", transactions("find-hanging", partition))
        }
        Operation::CheckReplicas { partition } => {
            format!("{} -p {partition} --replicas all", cleanpoint("check"))
        }
        Operation::CheckKeys => cleanpoint("check") + " --deep --replicas all",
        Operation::CheckDataDir { dir, partition } => {
            format!("cleanpoint check --data-dir {} -t {} -p {partition}", shell_word(dir), shell_word(topic))
        }
        // The wait that is usually advised reads better in minutes.
        Operation::Verify { wait: 300_000 } => cleanpoint("verify") + " --wait 5m",
        Operation::Verify { wait } => {
            format!("{} --wait {}s", cleanpoint("verify"), (*wait as u64).div_ceil(1_000))
        }
    })
}

fn write_tombstone(action: &Action, key: &[u8], partition: i32) -> Option<String> {
    let (between, end) = kcat_delimiters(key)?;
    let escape = |byte: &u8| match byte {
        b'%' | b'\\' | b'\'' | b'[' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(*byte).to_string(),
    };
    let line: String = key.iter().chain(&[between, end]).map(escape).collect();
    // printf would take a leading dash for a flag.
    let line = line.strip_prefix('-').map_or(line.clone(), |rest| format!("\\055{rest}"));
    let (between, end) = (char::from(between), char::from(end));
    let bootstrap = bootstrap(action);
    let (kcat, topic) = (logged_in(action, "kcat"), shell_word(&action.topic));
    Some(format!(
        "printf '{line}' | {kcat} -P -Z -K '{between}' -D '{end}' -b {bootstrap} -t {topic} -p {partition}"
    ))
}

fn delete_records(action: &Action, before: &[(i32, Offset)]) -> String {
    let topic = &action.topic;
    if action.dialect == Dialect::Redpanda {
        let trim = |(partition, offset): &(i32, Offset)| {
            let (rpk, brokers) = (logged_in(action, "rpk"), bootstrap(action));
            let place =
                format!("--partitions {partition} --offset {offset} --no-confirm -- {}", shell_word(topic));
            format!("{rpk} topic trim-prefix -X brokers={brokers} {place}")
        };
        return Vec::from_iter(before.iter().map(trim)).join(" && ");
    }
    let one = |(partition, offset): &(i32, Offset)| {
        json!({
            "topic": topic,
            "partition": partition,
            "offset": offset,
        })
    };
    let file = json!({"version": 1, "partitions": Vec::from_iter(before.iter().map(one))}).to_string();
    let tool = kafka_tool(action, "kafka-delete-records.sh", &["--offset-json-file", "/dev/stdin"]);
    format!("printf %s {} | {tool}", shell_word(&file))
}

fn kafka_tool(action: &Action, tool: &str, words: &[&str]) -> String {
    let (address, words) = (bootstrap(action), shell_command(words.iter().copied()));
    match login(action).filter(|login| login.suits_java).map(|login| &login.file) {
        Some(Some(file)) => {
            let file = file.to_string_lossy();
            format!("{tool} --bootstrap-server {address} --command-config {} {words}", shell_word(&file))
        }
        Some(None) => format!("{tool} --bootstrap-server {address} {words}"),
        None => format!("{} --bootstrap-server {address} {words}", logged_in(action, tool)),
    }
}

/// A tool that cannot read the login as it is gets it through `cleanpoint with-login`.
fn logged_in(action: &Action, tool: &str) -> String {
    match login(action).is_some_and(|login| login.is_secured) {
        true => format!("cleanpoint with-login {} {tool}", connection(action)),
        false => tool.to_owned(),
    }
}

fn login(action: &Action) -> Option<&LoginSource> {
    match &action.origin {
        Origin::Brokers { login, .. } => Some(login),
        Origin::Directory(_) | Origin::Reference => None,
    }
}

/// In cleanpoint's own flags.
fn connection(action: &Action) -> String {
    let mut flags = format!("-b {}", bootstrap(action));
    if let Some(LoginSource { file, overrides, .. }) = login(action) {
        flags.extend(file.iter().map(|file| format!(" -F {}", shell_word(&file.to_string_lossy()))));
        flags.extend(overrides.iter().map(|setting| format!(" -X {}", shell_word(setting))));
    }
    flags
}

fn bootstrap(action: &Action) -> String {
    match &action.origin {
        Origin::Brokers { bootstrap, .. } => shell_word(bootstrap).into_owned(),
        Origin::Directory(_) | Origin::Reference => "\"$BOOTSTRAP\"".to_owned(),
    }
}
