//! `cleanpoint probe`

use std::time::Duration;

use clap::Args;

use super::ProbeOptions;
use crate::commands::flags::connection::ConnectionArgs;
use crate::commands::flags::output::OutputArgs;
use crate::commands::probe;
use crate::output::{Status, sink};
use crate::{Result, text};

const EXAMPLES: &str = "\
It creates one topic, writes a few hundred records to it, and deletes it again.

Examples:
  After an upgrade, or on a service that you have not used before:
    cleanpoint probe -b localhost:9092
  In CI, with a login that may create topics under one prefix:
    cleanpoint probe -F client.properties --topic-prefix team-a.probe- --format junit -o probe.xml
  On a cluster that refuses a short segment.ms:
    cleanpoint probe -b localhost:9092 -c segment.ms= -c segment.bytes=52428800 --wait 20m";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, mut_arg("data_dir", |arg| arg.hide(true)))]
pub(crate) struct ProbeArgs {
    /// How long the cluster has to compact the topic and drop its tombstones
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = text::parse_duration)]
    wait: Duration,
    /// A setting of the scratch topic; with no value, the cluster's default applies; repeatable
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = crate::commands::flags::reading::any_setting)]
    config: Vec<(String, String)>,
    /// How the names of the scratch topic and of its transactional id start
    #[arg(long, value_name = "PREFIX", default_value = "cleanpoint-probe-", value_parser = prefix)]
    topic_prefix: String,
    /// Picks the workload
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl ProbeArgs {
    pub fn run(self) -> Result<Status> {
        let options = ProbeOptions {
            prefix: self.topic_prefix,
            settings: self.config,
            wait: self.wait,
            seed: self.seed,
        };
        let probed = probe::probe(&self.connection.connection()?, &options, &sink::notice)?;
        self.output.publish(&probed, None)
    }
}

fn prefix(text: &str) -> Result<String, &'static str> {
    let legal =
        text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    legal.then(|| text.to_owned()).ok_or("use at most 200 letters, digits, dots, underscores and hyphens")
}
