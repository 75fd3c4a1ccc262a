//! The flags that commands which read topics share.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use regex::Regex;
use strum::VariantArray;

use crate::diagnose::Ignore;
use crate::input::cleaner_log::{self, Summary, Zone};
use crate::model::Code;
use crate::observe::{CheckOptions, Selection};
use crate::scan::{Budget, SpillDir};
use crate::{Millis, Result, text};

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Topics")]
pub(crate) struct SelectionArgs {
    /// Read this topic, whatever its policy; repeatable
    #[arg(short, long, value_name = "TOPIC")]
    pub topic: Vec<String>,
    /// Read the compacted topics whose whole name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = whole_name)]
    pub include: Vec<Regex>,
    /// Leave out the topics whose whole name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = whole_name)]
    pub exclude: Vec<Regex>,
    /// Read only these partitions; repeatable, or with commas between
    #[arg(short, long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(i32).range(0..))]
    pub partition: Vec<i32>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        let Self { topic, include, exclude, partition } = self.clone();
        Selection { topics: topic, include, exclude, partitions: partition, any_policy: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Replicas {
    Leader,
    All,
}

/// How much of the machine and of the brokers a read may take.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArgs {
    /// Use temporary files, or read a partition several times, rather than use more [default: half of what is available]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    pub memory_limit: Option<u64>,
    /// Where to keep key hashes that do not fit in memory [default: TMPDIR, or /tmp]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
    /// Fetch at most this much a second, such as 20MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_rate)]
    pub rate_limit: Option<u64>,
}

impl LimitArgs {
    pub fn options(&self) -> Result<Budget> {
        self.memory_limit.inspect(|_| return_large_blocks());
        Ok(Budget {
            bytes_per_second: self.rate_limit,
            spill_dir: SpillDir::new(self.temp_dir.clone()),
            ..Budget::within(self.memory_limit)?
        })
    }
}

/// Left alone, glibc keeps the large blocks that a key index has freed, while the next step asks for others.
#[allow(unsafe_code)]
fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers, and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10)
    };
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Diagnosis")]
pub(crate) struct CheckArgs {
    /// Which copies of each partition to read [default: leader]
    #[arg(long, value_enum, value_name = "WHICH")]
    pub replicas: Option<Replicas>,
    /// Also look for keys that differ only in form, such as the order of JSON fields
    #[arg(long)]
    pub deep: bool,
    /// How long an eligible partition may wait for the cleaner
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_millis)]
    pub grace: Millis,
    /// How long a replaced or deleted value may stay readable; on producers' timestamps alone, a warning
    #[arg(long, value_name = "DURATION", value_parser = parse_millis)]
    pub max_stale: Option<Millis>,
    /// Accept a known finding, in the topics whose whole name matches or in all; repeatable
    #[arg(long, value_name = "CODE[=TOPIC_REGEX]", value_parser = parse_ignore)]
    pub ignore: Vec<Ignore>,
    /// A topic or broker setting to assume where it cannot be read; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    pub assume_config: Vec<(String, String)>,
    /// A broker's log, or their directory, for what only it can tell; BROKER_ID=FILE says whose; repeatable
    #[arg(long, value_name = "FILE")]
    pub cleaner_log: Vec<PathBuf>,
    /// The zone of that log's times [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = Zone::parse, allow_hyphen_values = true, requires = "cleaner_log")]
    pub timezone: Option<Zone>,
    #[command(flatten)]
    pub limits: LimitArgs,
}

impl CheckArgs {
    pub fn options(&self) -> Result<CheckOptions> {
        let zone = self.timezone.clone().unwrap_or_else(Zone::local);
        let logged = (!self.cleaner_log.is_empty())
            .then(|| cleaner_log::read(&self.cleaner_log, &zone))
            .transpose()?;
        logged.iter().try_for_each(Summary::require_cleaner_lines)?;
        Ok(CheckOptions {
            grace: self.grace,
            max_stale: self.max_stale,
            all_replicas: self.replicas == Some(Replicas::All),
            deep: self.deep,
            ignored: self.ignore.clone(),
            assume: self.assume_config.iter().cloned().collect(),
            not_checked: logged.iter().flat_map(Summary::not_checked_beside_scan).collect(),
            broker_logs: logged.map(|summary| Arc::new(summary.brokers)),
            budget: self.limits.options()?,
            ..CheckOptions::default()
        })
    }
}

/// Kafka's own tools match whole names too.
pub(crate) fn whole_name(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(pattern)?;
    Regex::new(&format!("^(?:{pattern})$"))
}

#[derive(Debug, thiserror::Error)]
enum IgnoreError {
    #[error("no finding has that code; did you mean {0}? `cleanpoint rules` lists them all")]
    Code(&'static str),
    #[error(transparent)]
    Topics(#[from] regex::Error),
}

fn parse_ignore(given: &str) -> Result<Ignore, IgnoreError> {
    let (name, topics) = given.split_once('=').map_or((given, None), |(name, topics)| (name, Some(topics)));
    let code = Code::VARIANTS.iter().min_by_key(|code| strsim::levenshtein(code.into_str(), name));
    match *code.unwrap_or(&Code::VARIANTS[0]) {
        code if code.into_str() == name => Ok(Ignore { code, topics: topics.map(whole_name).transpose()? }),
        nearest => Err(IgnoreError::Code(nearest.into_str())),
    }
}

pub(crate) fn parse_millis(span: &str) -> Result<Millis, text::QuantityError> {
    text::parse_duration(span).map(text::millis)
}

fn parse_rate(rate: &str) -> Result<u64, text::QuantityError> {
    let bytes = text::parse_size(rate.strip_suffix("/s").unwrap_or(rate))?;
    if bytes >= 1_000 { Ok(bytes) } else { Err(text::QuantityError::Size) }
}

pub(crate) fn parse_setting(setting: &str) -> Result<(String, String), crate::model::SettingError> {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    crate::model::check_setting(name.trim(), value.trim())?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Any setting, which the reference log or the broker then judges.
pub(crate) fn any_setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write KEY=VALUE, such as segment.ms=3600000")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
