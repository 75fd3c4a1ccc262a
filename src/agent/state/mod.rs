//! `--state-dir`. All of the agent's files are under `agent/` in it:
//!
//! ```text
//! lock, seed
//! cluster-ID/topic-NAME/ledger.json     what cannot be rebuilt
//! cluster-ID/topic-NAME/0.index, *.run  a replica's checkpoint and key hashes, which are a cache
//! set-aside/                            ledgers that could not be trusted
//! ```

mod topic;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tracing::warn;

pub(super) use self::topic::{Index, TopicState};
use crate::keys::KeyHash;
use crate::model::{Cluster, Loss};
use crate::{files, text};

const CLUSTER: &str = "cluster-";
const TOPIC: &str = "topic-";

#[derive(Debug, thiserror::Error)]
pub(crate) enum StateError {
    #[error(
        "cannot keep the agent's state in {}: {cause}\nGive --state-dir a directory that this user can write.",
        path.display()
    )]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "another agent is using {}\nStop that one, or give each agent and each shard a --state-dir of its own.",
        .0.display()
    )]
    InUse(PathBuf),
    #[error(
        "{} holds no lost or resurrected key of topic {topic}\nGive the --state-dir of the agent that reports it, and the \
         topic's exact name.", path.display()
    )]
    NothingToAcknowledge { path: PathBuf, topic: String },
}

crate::error::always_of_kind!(StateError, Refused);

pub(super) struct StateDir {
    root: PathBuf,
    _lock: File,
}

impl StateDir {
    /// Comes before any key is hashed, since stored hashes go by their seed.
    pub fn open(state_dir: &Path) -> Result<Self, StateError> {
        let root = state_dir.join("agent");
        let lock = files::create_directory(&root).and_then(|()| files::try_lock(&root.join("lock")));
        let lock = lock.map_err(|cause| StateError::Io { path: state_dir.to_owned(), cause })?;
        let lock = lock.ok_or_else(|| StateError::InUse(state_dir.to_owned()))?;
        let seed = root.join("seed");
        match fs::read_to_string(&seed).ok().and_then(|text| text.trim().parse().ok()) {
            Some(stored) => KeyHash::adopt_seed(stored),
            // Each index names its seed too, so without this file they are only rebuilt.
            None => _ = files::replace(&seed, KeyHash::seed().to_string().as_bytes(), true),
        }
        Ok(Self { root, _lock: lock })
    }

    pub fn topic(&self, cluster: &Cluster, name: &str) -> TopicState {
        TopicState::new(&self.root, self.cluster(cluster).join(topic_directory(name)), name)
    }

    pub fn topic_names(&self, cluster: &Cluster) -> Vec<String> {
        let name = |path: PathBuf| {
            let encoded = path.file_name()?.to_str()?.strip_prefix(TOPIC)?;
            Some(percent_decode_str(encoded).decode_utf8().ok()?.into_owned())
        };
        children(&self.cluster(cluster)).filter_map(name).collect()
    }

    pub fn mention_other_clusters(&self, cluster: &Cluster) {
        for other in clusters(&self.root).filter(|path| *path != self.cluster(cluster)) {
            let path = other.display().to_string();
            warn!(
                "{} is another cluster's state, and is left unused; remove it if that cluster is gone",
                text::printable(&path)
            );
        }
    }

    fn cluster(&self, cluster: &Cluster) -> PathBuf {
        self.root.join(format!("{CLUSTER}{}", files::name_part(cluster.id.as_deref().unwrap_or_default())))
    }
}

/// Marks a topic's present losses as acknowledged, and gives them. A running agent sees the marks at its next round.
pub(crate) fn acknowledge(state_dir: &Path, topic: &str) -> Result<Vec<Loss>, StateError> {
    let (root, mut all) = (state_dir.join("agent"), Vec::new());
    for cluster in clusters(&root) {
        let state = TopicState::new(&root, cluster.join(topic_directory(topic)), topic);
        all.extend(
            state.acknowledge().map_err(|cause| StateError::Io { path: state_dir.to_owned(), cause })?,
        );
    }
    if all.is_empty() {
        return Err(StateError::NothingToAcknowledge { path: state_dir.to_owned(), topic: topic.to_owned() });
    }
    Ok(all)
}

fn topic_directory(name: &str) -> String {
    format!("{TOPIC}{}", files::name_part(name))
}

fn clusters(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(root)
        .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CLUSTER)))
}

fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
