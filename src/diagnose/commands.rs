//! Commands for fixes, quoted for a shell and aimed at the cluster that was read.

use crate::model::{BrokerId, Dialect, Fix, Origin};
use crate::text::{shell_command, shell_word};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Commands<'a> {
    pub origin: &'a Origin,
    pub dialect: Dialect,
    pub topic: &'a str,
}

impl Commands<'_> {
    /// `setting` is `name=value`.
    pub fn set_on_topic(&self, setting: &str) -> String {
        match self.dialect {
            Dialect::Redpanda => format!(
                "rpk topic alter-config -X brokers={} {}",
                self.bootstrap(),
                shell_command(["--set", setting, "--", self.topic])
            ),
            _ => self.alter("topics", self.topic, setting),
        }
    }

    pub fn set_on_broker(&self, broker: BrokerId, setting: &str) -> String {
        self.alter("brokers", &broker.to_string(), setting)
    }

    pub fn transactions(&self, action: &str, partition: i32, more: &[&str]) -> String {
        let partition = partition.to_string();
        let words = [action, "--topic", self.topic, "--partition", &partition]
            .into_iter()
            .chain(more.iter().copied());
        format!(
            "kafka-transactions.sh {} {}",
            self.connection("--bootstrap-server", "--command-config"),
            shell_command(words)
        )
    }

    /// For a cluster whose own distribution may lack the tool that [`Self::transactions`] names.
    pub fn transactions_tool(&self) -> Option<Fix> {
        (self.dialect == Dialect::Kafka { stamps_horizons: Some(false) }).then(|| {
            Fix::advice("Take kafka-transactions.sh from Kafka 3.0 or later: older releases lack it.")
        })
    }

    pub fn cleanpoint(&self, command: &str, more: &[&str]) -> String {
        // A name that starts with a dash would pass for a flag.
        let topic = if self.topic.starts_with('-') { "--topic=" } else { "-t " };
        let line =
            format!("cleanpoint {command} {} {topic}{}", self.connection("-b", "-F"), shell_word(self.topic));
        more.iter().fold(line, |line, word| format!("{line} {}", shell_word(word)))
    }

    /// Writes a tombstone for exactly these key bytes to one partition.
    pub fn delete_key(&self, key: &[u8], partition: i32) -> Option<String> {
        // kcat takes an empty key for a null one, and splits its input at the delimiters.
        let unused =
            |delimiters: &[u8]| delimiters.iter().copied().find(|delimiter| !key.contains(delimiter));
        let (between, end) =
            (unused(b"|#~^").filter(|_| !key.is_empty() && key.len() <= 512)?, unused(b";!@&")?);
        let escape = |byte: &u8| match byte {
            b'%' | b'\\' | b'\'' | b'[' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
            _ => char::from(*byte).to_string(),
        };
        let line: String = key.iter().chain(&[between, end]).map(escape).collect();
        // printf would take a leading dash for a flag.
        let line = line.strip_prefix('-').map_or(line.clone(), |rest| format!("\\055{rest}"));
        let (between, end) = (char::from(between), char::from(end));
        let bootstrap = self.bootstrap();
        let topic = shell_word(self.topic);
        Some(format!(
            "printf '{line}' | kcat -P -Z -K '{between}' -D '{end}' -b {bootstrap} -t {topic} -p {partition}"
        ))
    }

    fn alter(&self, kind: &str, name: &str, setting: &str) -> String {
        let words = ["--alter", "--entity-type", kind, "--entity-name", name, "--add-config", setting];
        format!(
            "kafka-configs.sh {} {}",
            self.connection("--bootstrap-server", "--command-config"),
            shell_command(words)
        )
    }

    fn connection(&self, address_flag: &str, file_flag: &str) -> String {
        let address = format!("{address_flag} {}", self.bootstrap());
        match self.origin {
            Origin::Brokers { command_config: Some(file), .. } => {
                format!("{address} {file_flag} {}", shell_word(&file.to_string_lossy()))
            }
            _ => address,
        }
    }

    fn bootstrap(&self) -> String {
        match self.origin {
            Origin::Brokers { bootstrap, .. } => shell_word(bootstrap).into_owned(),
            Origin::Directory(_) | Origin::Reference => "\"$BOOTSTRAP\"".to_owned(),
        }
    }
}
