//! Actions as commands, quoted for a POSIX shell and aimed at the cluster that was read.

use crate::model::{Action, Dialect, Fix, Operation, Origin, kcat_delimiters};
use crate::text::{shell_command, shell_word};

/// `None` for advice.
pub(crate) fn command(step: &Fix) -> Option<String> {
    let action = step.action.as_ref()?;
    let topic = action.topic.as_str();
    let kafka_tool = |tool: &str, words: &[&str]| {
        let connection = connection(action, "--bootstrap-server", "--command-config");
        format!("{tool} {connection} {}", shell_command(words.iter().copied()))
    };
    let alter = |kind: &str, entity: &str, setting: &str| {
        let words = ["--alter", "--entity-type", kind, "--entity-name", entity, "--add-config", setting];
        kafka_tool("kafka-configs.sh", &words)
    };
    let transactions = |verb: &str, partition: &i32| {
        kafka_tool("kafka-transactions.sh", &[verb, "--topic", topic, "--partition", &partition.to_string()])
    };
    let cleanpoint = |verb: &str| {
        // A name that starts with a dash would pass for a flag.
        let flag = if topic.starts_with('-') { "--topic=" } else { "-t " };
        format!("cleanpoint {verb} {} {flag}{}", connection(action, "-b", "-F"), shell_word(topic))
    };
    Some(match &action.operation {
        Operation::SetTopicConfig { name, value } if action.dialect == Dialect::Redpanda => {
            let words = shell_command(["--set", &format!("{name}={value}"), "--", topic]);
            format!("rpk topic alter-config -X brokers={} {words}", bootstrap(action))
        }
        Operation::SetTopicConfig { name, value } => alter("topics", topic, &format!("{name}={value}")),
        Operation::SetBrokerConfig { broker, name, value } => {
            alter("brokers", &broker.to_string(), &format!("{name}={value}"))
        }
        Operation::WriteTombstone { key, partition } => write_tombstone(action, key, *partition)?,
        Operation::Nudge { force } => cleanpoint("nudge") + if *force { " --force" } else { "" },
        Operation::AbortTransaction { partition, start_offset } => {
            format!("{} --start-offset {start_offset}", transactions("abort", partition))
        }
        Operation::DescribeProducers { partition } => transactions("describe-producers", partition),
        Operation::FindHangingTransactions { partition } => transactions("find-hanging", partition),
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
    let topic = shell_word(&action.topic);
    Some(format!(
        "printf '{line}' | kcat -P -Z -K '{between}' -D '{end}' -b {bootstrap} -t {topic} -p {partition}"
    ))
}

fn connection(action: &Action, address_flag: &str, file_flag: &str) -> String {
    let address = format!("{address_flag} {}", bootstrap(action));
    match &action.origin {
        Origin::Brokers { command_config: Some(file), .. } => {
            format!("{address} {file_flag} {}", shell_word(&file.to_string_lossy()))
        }
        _ => address,
    }
}

fn bootstrap(action: &Action) -> String {
    match &action.origin {
        Origin::Brokers { bootstrap, .. } => shell_word(bootstrap).into_owned(),
        Origin::Directory(_) | Origin::Reference => "\"$BOOTSTRAP\"".to_owned(),
    }
}
