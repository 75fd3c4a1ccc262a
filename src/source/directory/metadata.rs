//! Topic settings from a KRaft node's copy of the cluster's metadata: its newest snapshot, then its log.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use crate::Offset;
use crate::kafka::batch::{self, Inflater};
use crate::kafka::cursor::Cursor;
use crate::model::Settings;

pub(super) const DIRECTORY: &str = "__cluster_metadata-0";
const TOPIC_RECORD: usize = 2;
const CONFIG_RECORD: usize = 4;
const REMOVE_TOPIC_RECORD: usize = 9;
const TOPIC_RESOURCE: u8 = 2;

/// Each topic's own settings. `None` unless the whole history can be read, since a lost change would mislead.
pub(super) fn topic_overrides(root: &Path) -> Option<BTreeMap<String, Settings>> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(root.join(DIRECTORY)).ok()?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    let of_kind = |extension: &'static str| {
        let files = files
            .iter()
            .filter(move |path| path.extension().is_some_and(|own| own == extension) && path.is_file());
        files.filter_map(|path| Some((path.file_name()?.to_str()?.get(..20)?.parse::<Offset>().ok()?, path)))
    };
    let mut state = State::default();
    let mut from = 0;
    if let Some((end, snapshot)) = of_kind("checkpoint").next_back() {
        state.replay(&fs::read(snapshot).ok()?, 0)?;
        from = end;
    }
    let segments: Vec<_> = of_kind("log").collect();
    let first = segments.iter().rposition(|(base, _)| *base <= from)?;
    for (base, segment) in &segments[first..] {
        (*base <= from).then_some(())?;
        from = state.replay(&fs::read(segment).ok()?, from)?;
    }
    Some(state.settings)
}

#[derive(Default)]
struct State {
    names: HashMap<[u8; 16], String>,
    settings: BTreeMap<String, Settings>,
}

impl State {
    /// Applies the records at or after `from`, and gives the offset that follows them.
    fn replay(&mut self, bytes: &[u8], mut from: Offset) -> Option<Offset> {
        let mut inflater = Inflater::default();
        let mut read = 0;
        for batch in batch::batches(bytes) {
            batch.verify().ok()?;
            if !batch.is_control() {
                for record in batch.records(&mut inflater).ok()? {
                    let record = record.ok()?;
                    if record.offset >= from {
                        self.apply(record.value?)?;
                    }
                }
            }
            (from, read) = (from.max(batch.last_offset + 1), read + batch.bytes.len());
        }
        matches!(batch::frame(&bytes[read..]), batch::Frame::Partial).then_some(from)
    }

    fn apply(&mut self, value: &[u8]) -> Option<()> {
        let mut record = Cursor { rest: value, flexible: true };
        let (_frame, kind, _version) = (record.unsigned()?, record.unsigned()?, record.unsigned()?);
        match kind {
            TOPIC_RECORD => {
                let name = record.string()?.to_owned();
                self.settings.entry(name.clone()).or_default();
                self.names.insert(record.array()?, name);
            }
            REMOVE_TOPIC_RECORD => drop(self.settings.remove(&self.names.remove(&record.array()?)?)),
            CONFIG_RECORD if record.array()? == [TOPIC_RESOURCE] => {
                let (topic, name) = (record.string()?, record.string()?);
                let settings = self.settings.entry(topic.to_owned()).or_default();
                match record.nullable_string()? {
                    Some(value) => settings.insert(name.to_owned(), str::from_utf8(value).ok()?.to_owned()),
                    None => settings.remove(name),
                };
            }
            _ => {}
        }
        Some(())
    }
}
