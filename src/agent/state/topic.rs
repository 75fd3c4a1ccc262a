//! One topic's files. Each is written whole and renamed, and carries its format and a checksum.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tracing::{info, warn};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::children;
use crate::agent::ledger::Ledger;
use crate::agent::replica::Doubts;
use crate::agent::tracked::Place;
use crate::files;
use crate::keys::KeyHash;
use crate::model::{Loss, NotChecked};
use crate::scan::{Budget, Checkpoint, RunStore, SavedCheckpoint};

const LEDGER: &str = "ledger.json";
/// Every later version of cleanpoint must still read each earlier format of the ledger.
const LEDGER_FORMAT: u32 = 1;
/// It rises with any change to a checkpoint's fields, a run's bytes or the hash. An index of another format is rebuilt.
const INDEX_FORMAT: u32 = 1;
const ACKNOWLEDGED: &str = "acknowledged-";

#[derive(Serialize, Deserialize)]
struct LedgerFile<'a> {
    format: u32,
    /// Of the ledger's text.
    checksum: String,
    #[serde(borrow)]
    ledger: &'a RawValue,
}

/// What every format begins with.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Clone)]
pub(in crate::agent) struct Index {
    pub checkpoint: Arc<Checkpoint>,
    pub doubts: Doubts,
    /// The generation that the ledger had for this replica when the index was made.
    pub generation: u64,
}

pub(in crate::agent) struct TopicState {
    root: PathBuf,
    directory: PathBuf,
    name: String,
    /// What the files hold.
    ledger: Option<Ledger>,
    indexes: BTreeMap<Place, Index>,
    /// Why the ledger that was found is not in use.
    pub set_aside: Option<NotChecked>,
    /// That ledger could not be moved, so nothing is written.
    is_blocked: bool,
}

impl TopicState {
    pub(super) fn new(root: &Path, directory: PathBuf, name: &str) -> Self {
        let (root, name) = (root.to_owned(), name.to_owned());
        Self {
            root,
            directory,
            name,
            ledger: None,
            indexes: BTreeMap::new(),
            set_aside: None,
            is_blocked: false,
        }
    }

    pub fn store(&self, budget: &Budget) -> RunStore {
        RunStore::lasting(budget, &self.directory)
    }

    /// Gives what can be trusted for the topic with this id, and clears the rest away.
    pub fn load(
        &mut self,
        topic_id: Option<Uuid>,
        budget: &Budget,
        now: crate::Millis,
    ) -> (Ledger, BTreeMap<Place, Index>) {
        // A failure shows when the first file is written.
        _ = files::create_directory(&self.directory);
        self.ledger = match self.read_ledger() {
            Ok(Some(ledger)) if ledger.topic_id == topic_id => Some(ledger),
            Ok(Some(ledger)) if ledger.has_findings() => {
                self.put_aside("is of an earlier topic of this name", now)
            }
            Ok(_) => None,
            Err(error) => self.put_aside(&format!("cannot be read ({error})"), now),
        };
        let mut ledger = self.ledger.clone().unwrap_or_default();
        ledger.topic_id = topic_id;
        for path in
            children(&self.directory).filter(|path| path.extension().is_some_and(|kind| kind == "index"))
        {
            let index = read_index(&path, &self.store(budget)).filter(|(place, index)| {
                index.checkpoint.replica.topic_id == topic_id
                    && path == self.index_path(*place)
                    && index.generation >= ledger.replica(*place).generation
            });
            match index {
                Some((place, index)) => _ = self.indexes.insert(place, index),
                None => info!(
                    topic = self.name,
                    "a key index is damaged, outdated or of another version, and is rebuilt"
                ),
            }
        }
        self.sweep();
        (ledger, self.indexes.clone())
    }

    /// The ledger goes first, since an index that is saved without it would hide the loss that it shows.
    pub fn save(&mut self, ledger: &Ledger, indexes: BTreeMap<Place, Option<Index>>) -> io::Result<()> {
        if self.is_blocked {
            return Err(io::Error::other(format!("{LEDGER} cannot be trusted, and cannot be moved away")));
        }
        if self.ledger.as_ref() != Some(ledger) {
            files::create_directory(&self.directory)?;
            let text = serde_json::value::to_raw_value(ledger)?;
            let file = LedgerFile { format: LEDGER_FORMAT, checksum: checksum(&text), ledger: &text };
            files::replace(&self.directory.join(LEDGER), &serde_json::to_vec(&file)?, ledger.has_findings())?;
            self.ledger = Some(ledger.clone());
        }
        for place in Vec::from_iter(self.indexes.keys().filter(|place| !indexes.contains_key(place)).copied())
        {
            _ = fs::remove_file(self.index_path(place));
            self.indexes.remove(&place).inspect(|old| mark_saved(old, false));
        }
        // One that fails must not keep the others from being saved.
        let changed = indexes.into_iter().filter_map(|(place, index)| Some((place, index?)));
        changed.map(|(place, index)| self.save_index(place, index)).fold(Ok(()), Result::and)
    }

    fn save_index(&mut self, place: Place, index: Index) -> io::Result<()> {
        let is_same =
            |old: &Index| Arc::ptr_eq(&old.checkpoint, &index.checkpoint) && old.doubts == index.doubts;
        if self.indexes.get(&place).is_some_and(is_same) {
            return Ok(());
        }
        let body = (place, index.generation, index.doubts, index.checkpoint.save()?);
        let mut bytes =
            postcard::to_stdvec(&((INDEX_FORMAT, KeyHash::seed()), body)).map_err(io::Error::other)?;
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        files::replace(&self.index_path(place), &bytes, false)?;
        // The old index and the new one may share runs, so the old one's runs are unmarked first.
        let old = self.indexes.insert(place, index.clone());
        old.iter().for_each(|old| mark_saved(old, false));
        mark_saved(&index, true);
        Ok(())
    }

    /// For a topic that is no longer watched. Only the findings of one that still exists are kept.
    pub fn remove(mut self, is_deleted: bool) {
        self.indexes.clear();
        match self.read_ledger() {
            _ if is_deleted => _ = fs::remove_dir_all(&self.directory),
            Ok(ledger) if !ledger.as_ref().is_some_and(Ledger::has_findings) => {
                _ = fs::remove_dir_all(&self.directory)
            }
            _ => self.sweep(),
        }
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        let free =
            rustix::fs::statvfs(&self.directory).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        free.is_ok_and(|free| free / 2 > bytes) && tempfile::tempfile_in(&self.directory).is_ok()
    }

    pub fn is_acknowledged(&self, loss: &Loss) -> bool {
        self.mark(loss).exists()
    }

    pub(super) fn acknowledge(&self) -> io::Result<Vec<Loss>> {
        let losses = self.read_ledger()?.map(|ledger| ledger.losses).unwrap_or_default();
        losses.iter().try_for_each(|loss| files::create(&self.mark(loss)).map(drop))?;
        Ok(losses)
    }

    /// The path of the empty file that acknowledges a loss. Only its name matters, so the agent need not be allowed to
    /// read it.
    fn mark(&self, loss: &Loss) -> PathBuf {
        self.directory.join(format!("{ACKNOWLEDGED}{}-{}", loss.number, loss.found_at))
    }

    fn index_path(&self, (partition, broker): Place) -> PathBuf {
        self.directory.join(match broker {
            Some(broker) => format!("{partition}-on-{broker}.index"),
            None => format!("{partition}.index"),
        })
    }

    fn read_ledger(&self) -> io::Result<Option<Ledger>> {
        let bytes = match fs::read(self.directory.join(LEDGER)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            bytes => bytes?,
        };
        let Versioned { format } = serde_json::from_slice(&bytes)?;
        if format != LEDGER_FORMAT {
            return Err(io::Error::other(format!("format {format} needs a newer cleanpoint")));
        }
        let file: LedgerFile<'_> = serde_json::from_slice(&bytes)?;
        if file.checksum != checksum(file.ledger) {
            return Err(io::Error::other("its checksum is wrong"));
        }
        Ok(Some(serde_json::from_str(file.ledger.get())?))
    }

    fn put_aside(&mut self, why: &str, now: crate::Millis) -> Option<Ledger> {
        let directory = self.root.join("set-aside").join(super::topic_directory(&self.name));
        let names = (now..).map(|number| directory.join(format!("{number}.json")));
        let target = names.into_iter().find(|path| !path.exists())?;
        let moved = files::create_directory(&directory)
            .and_then(|()| fs::rename(self.directory.join(LEDGER), &target));
        let reason = match &moved {
            Ok(()) => format!("the stored ledger {why}, and was moved to {}", target.display()),
            Err(error) => format!(
                "the stored ledger {why}, and cannot be moved out of {}: {error}",
                self.directory.display()
            ),
        };
        warn!(topic = self.name, "{}", crate::text::printable(&reason));
        self.set_aside = Some(NotChecked::new("earlier lost keys and missed deletes", reason).of(&self.name));
        self.is_blocked = moved.is_err();
        None
    }

    /// Removes what a killed agent left half done, and the indexes that were not taken up.
    fn sweep(&self) {
        let runs = self
            .indexes
            .values()
            .flat_map(|index| index.checkpoint.keys().runs())
            .filter_map(|run| run.path());
        let mut kept: HashSet<_> = runs.map(Path::to_owned).collect();
        kept.extend(self.indexes.keys().map(|place| self.index_path(*place)));
        kept.insert(self.directory.join(LEDGER));
        let ledger = self.read_ledger().ok().flatten().unwrap_or_default();
        kept.extend(ledger.losses.iter().map(|loss| self.mark(loss)));
        children(&self.directory)
            .filter(|path| !kept.contains(path))
            .for_each(|path| _ = fs::remove_file(path));
    }
}

fn read_index(path: &Path, store: &RunStore) -> Option<(Place, Index)> {
    let bytes = fs::read(path).ok()?;
    let (bytes, _) =
        bytes.split_last_chunk().filter(|(bytes, stated)| xxh3_64(bytes).to_le_bytes() == **stated)?;
    let (_, body) = postcard::take_from_bytes::<(u32, u64)>(bytes)
        .ok()
        .filter(|(head, _)| *head == (INDEX_FORMAT, KeyHash::seed()))?;
    let (place, generation, doubts, saved): (Place, u64, Doubts, SavedCheckpoint) =
        postcard::from_bytes(body).ok()?;
    Some((place, Index { checkpoint: Arc::new(saved.restore(store).ok()?), doubts, generation }))
}

fn mark_saved(index: &Index, is_saved: bool) {
    index.checkpoint.keys().runs().for_each(|run| run.set_saved(is_saved));
}

fn checksum(ledger: &RawValue) -> String {
    format!("{:016x}", xxh3_64(ledger.get().as_bytes()))
}
