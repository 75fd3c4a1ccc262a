//! Finds the partitions in a directory, and what it says of its broker.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use uuid::Uuid;

use super::error::DirectoryError;
use super::{log, metadata};
use crate::model::BrokerId;

/// How Kafka marks a partition's directory that is being deleted, moved between disks, or is not its own.
const RETIRED: [&str; 3] = ["-delete", "-future", "-stray"];
/// Kafka cuts the topic's name short to keep the name of such a directory to this length.
const LONGEST_NAME: usize = 255;

#[derive(Clone)]
pub(super) struct Layout {
    /// Where the checkpoints are, if anywhere.
    pub root: PathBuf,
    /// The topic, where one partition's directory was named.
    only: Option<(String, PartitionDir)>,
    pub broker: BrokerId,
    pub cluster_id: Option<String>,
    /// Whether the broker is known to be Kafka 3.1 or later.
    pub is_recent: bool,
    /// Whether a partition counts although only a retired directory is left of it.
    pub lists_retired: bool,
}

#[derive(Clone)]
pub(super) struct PartitionDir {
    pub partition: i32,
    pub path: PathBuf,
}

/// A directory that Kafka no longer serves, or does not serve yet.
struct RetiredDir {
    /// Only the start of the topic's name, if `is_cut`.
    topic: String,
    is_cut: bool,
    partition: i32,
    path: PathBuf,
}

impl RetiredDir {
    fn may_be_of(&self, topic: &str) -> bool {
        topic == self.topic || self.is_cut && topic.starts_with(&self.topic)
    }
}

impl Layout {
    pub fn discover(given: &Path) -> Result<Self, DirectoryError> {
        let path = given.canonicalize().map_err(DirectoryError::reading(given))?;
        let only = (!log::list(&path)?.is_empty()).then(|| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // A copy may have any name, and then stands for partition 0 of a topic of that name.
            let (topic, partition) = partition_of(live_name(&name).unwrap_or(&name)).unwrap_or((&name, 0));
            (topic.to_owned(), PartitionDir { partition, path: path.clone() })
        });
        let root = path.parent().filter(|_| only.is_some()).unwrap_or(&path).to_owned();
        let meta = fs::read_to_string(root.join("meta.properties")).unwrap_or_default();
        let property = |key: &str| meta.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let layout = Self {
            broker: property("node.id").or(property("broker.id")).and_then(|id| id.parse().ok()).unwrap_or(0),
            cluster_id: property("cluster.id").map(str::to_owned),
            // Directories have had ids since 3.7, and formatting has left a bootstrap file since 3.3.
            is_recent: property("directory.id").is_some() || root.join("bootstrap.checkpoint").exists(),
            root,
            only,
            lists_retired: false,
        };
        if layout.topics()?.is_empty() && layout.all_retired()?.is_empty() {
            Err(DirectoryError::NoPartitions(given.to_owned()))
        } else {
            Ok(layout)
        }
    }

    pub fn topics(&self) -> Result<BTreeMap<String, Vec<PartitionDir>>, DirectoryError> {
        if let Some((topic, dir)) = &self.only {
            return Ok(BTreeMap::from([(topic.clone(), vec![dir.clone()])]));
        }
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (name, path) in self.subdirectories(|name| name != metadata::DIRECTORY)? {
            if let Some((topic, partition)) = partition_of(&name) {
                topics.entry(topic.to_owned()).or_default().push(PartitionDir { partition, path });
            }
        }
        for retired in if self.lists_retired { self.all_retired()? } else { Vec::new() } {
            let mut owners: Vec<_> =
                topics.keys().filter(|topic| retired.may_be_of(topic)).cloned().collect();
            if owners.is_empty() {
                owners.push(retired.topic);
            }
            for topic in owners {
                let (partition, path) = (retired.partition, self.partition(&topic, retired.partition));
                topics.entry(topic).or_default().push(PartitionDir { partition, path });
            }
        }
        for dirs in topics.values_mut() {
            dirs.sort_by_key(|dir| dir.partition);
            dirs.dedup_by_key(|dir| dir.partition);
        }
        Ok(topics)
    }

    pub fn partition(&self, topic: &str, partition: i32) -> PathBuf {
        self.only
            .as_ref()
            .map_or_else(|| self.root.join(format!("{topic}-{partition}")), |(_, dir)| dir.path.clone())
    }

    /// Other directories that hold records of this partition, such as that of a deleted topic of its name.
    pub fn retired(&self, topic: &str, partition: i32) -> Result<Vec<PathBuf>, DirectoryError> {
        let is_ours = |dir: &RetiredDir| dir.partition == partition && dir.may_be_of(topic);
        Ok(self.all_retired()?.into_iter().filter(is_ours).map(|dir| dir.path).collect())
    }

    fn all_retired(&self) -> Result<Vec<RetiredDir>, DirectoryError> {
        if self.only.is_some() {
            return Ok(Vec::new());
        }
        let parse = |(name, path): (String, PathBuf)| {
            let (topic, partition) = partition_of(live_name(&name)?)?;
            Some(RetiredDir { topic: topic.to_owned(), is_cut: name.len() == LONGEST_NAME, partition, path })
        };
        Ok(self.subdirectories(|name| live_name(name).is_some())?.into_iter().filter_map(parse).collect())
    }

    fn subdirectories(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, PathBuf)>, DirectoryError> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.root).map_err(DirectoryError::reading(&self.root))? {
            let entry = entry.map_err(DirectoryError::reading(&self.root))?;
            let name =
                entry.file_name().into_string().ok().filter(|name| wanted(name) && !entry.path().is_file());
            found.extend(name.map(|name| (name, entry.path())));
        }
        Ok(found)
    }
}

/// `orders-3` is partition 3 of `orders`.
fn partition_of(name: &str) -> Option<(&str, i32)> {
    let (topic, number) = name.rsplit_once('-').filter(|(topic, _)| !topic.is_empty())?;
    let partition: i32 = number.parse().ok()?;
    (partition.to_string() == number).then_some((topic, partition))
}

/// `orders-3.ID-delete` was `orders-3`.
fn live_name(name: &str) -> Option<&str> {
    Some(RETIRED.iter().find_map(|suffix| name.strip_suffix(suffix))?.rsplit_once('.')?.0)
}

pub(super) fn topic_id(dir: &Path) -> Option<Uuid> {
    let text = fs::read_to_string(dir.join("partition.metadata")).ok()?;
    let id = text.lines().find_map(|line| line.strip_prefix("topic_id:"))?;
    Uuid::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(id.trim()).ok()?).ok()
}
