//! Real files, from scripts/capture-data-dirs, as they are and as crashes, copies and the cleaner leave them.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::model::ReplicaFacts;
use crate::scan::{self, Budget, Collector, Job, ScannedRecord};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/data-dirs");

#[derive(Default)]
struct Lines(Vec<(Offset, TxnState, String)>);

impl Collector for Lines {
    type Output = Self;

    fn finish(&mut self, _: &crate::keys::KeyIndex) -> Self {
        std::mem::take(self)
    }

    fn merge(whole: &mut Self, share: Self) {
        whole.0.extend(share.0);
    }

    fn record(&mut self, seen: &ScannedRecord<'_>) {
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"NULL")).into_owned();
        let line = format!("{}\t{}", text(seen.record.key), text(seen.record.value));
        self.0.push((seen.record.offset, seen.txn_state, line));
    }
}

fn replica(source: &Directory, topic: &str) -> Replica {
    let topic = source.describe(&[topic.to_owned()]).remove(0).unwrap();
    topic.replica(&topic.partitions[0], source.layout.broker)
}

fn read(dir: &Path, topic: &str) -> (Lines, ReplicaFacts) {
    let source = Directory::open(dir).unwrap();
    let job = Job { finds_active: true, ..Job::of_leader(replica(&source, topic)) };
    let scanned = scan::scan(&source, &[job], &Budget::default(), |_| Lines::default()).remove(0).unwrap();
    (scanned.output, scanned.facts)
}

/// The offsets that were read, and whether that was all of them.
fn offsets(dir: &Path) -> (Vec<Offset>, bool) {
    let (lines, facts) = read(dir, "t");
    (lines.0.iter().map(|line| line.0).collect(), facts.is_complete())
}

fn leftovers(dir: &Path, topic: &str) -> Vec<(String, Option<Offset>)> {
    let source = Directory::open(dir).unwrap();
    let name = |path: PathBuf| path.file_name().unwrap().to_str().unwrap()[19..].to_owned();
    source
        .leftovers(&replica(&source, topic))
        .unwrap()
        .into_iter()
        .map(|left| (name(left.path), left.below))
        .collect()
}

fn fixture(path: &str) -> Vec<u8> {
    fs::read(format!("{FIXTURES}/4.3.1/{path}")).unwrap()
}

/// Five batches of three records, and where each batch ends.
fn five_batches() -> (Vec<u8>, Vec<usize>) {
    let bytes = fixture("codecs-0/00000000000000000000.log");
    let ends = crate::kafka::batch::batches(&bytes).scan(0, |end, batch| {
        *end += batch.bytes.len();
        Some(*end)
    });
    let ends = ends.collect();
    (bytes, ends)
}

/// A directory with the partition t-0. A name is a base offset and a suffix.
fn partition(files: &[(&str, &[u8])]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("t-0")).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(file(&dir, name), bytes).unwrap());
    dir
}

fn file(dir: &TempDir, name: &str) -> PathBuf {
    let (base, suffix) = name.split_once('.').unwrap();
    dir.path().join(format!("t-0/{base:0>20}.{suffix}"))
}

#[test]
fn every_format_and_codec_reads_as_kcat_read_it() {
    for version in ["4.3.1", "2.8.2"] {
        let dir = Path::new(FIXTURES).join(version);
        let mut ours = Vec::new();
        for topic in Directory::open(&dir).unwrap().topic_names().unwrap() {
            let (lines, facts) = read(&dir, &topic);
            assert!(facts.is_complete() && facts.damage.is_empty(), "{topic}");
            let visible = |line: &&(Offset, TxnState, String)| {
                line.1 == TxnState::Committed && line.0 < facts.bounds.last_stable
            };
            ours.extend(
                lines.0.iter().filter(visible).map(|(offset, _, line)| format!("{topic}\t{offset}\t{line}")),
            );
        }
        let kcat = fs::read_to_string(format!("{FIXTURES}/{version}.tsv")).unwrap();
        let mut theirs: Vec<_> = kcat.lines().collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs);
    }
}

#[test]
fn transactions_are_settled_from_their_markers() {
    use TxnState::*;
    let (lines, facts) = read(&Path::new(FIXTURES).join("4.3.1/ledger-0"), "ledger");
    let standings: Vec<_> = lines.0.iter().map(|line| (line.0, line.1)).collect();
    assert_eq!(
        standings,
        [(0, Committed), (1, Committed), (3, Aborted), (5, Committed), (6, Undecided), (7, Committed)]
    );
    assert_eq!(facts.bounds, Bounds { log_start: 0, last_stable: 6, high_watermark: 8 });
}

#[test]
fn checkpoints_and_the_metadata_log_are_read() {
    let dir = Path::new(FIXTURES).join("4.3.1");
    assert_eq!(read(&dir, "erased").1.cleaner_point, Some(4));
    assert_eq!(read(&dir, "codecs").1.cleaner_point, Some(0));
    assert_eq!(leftovers(&dir, "erased"), [("0.log.deleted".into(), None), ("2.log.deleted".into(), None)]);
    assert_eq!(leftovers(&dir, "trimmed"), [("0.log".into(), Some(1))]);
    let settings =
        Directory::open(&dir).unwrap().topic_settings(&["trimmed".into()]).remove(0).unwrap().values;
    assert_eq!(settings, Settings::from([("cleanup.policy".into(), "compact,delete".into())]));
    assert_eq!(read(partition(&[("0.log", &five_batches().0)]).path(), "t").1.cleaner_point, None);
}

#[test]
fn a_write_in_progress_is_not_damage() {
    let (bytes, ends) = five_batches();
    for cut in ends[3]..ends[4] {
        for zeros in [0, 4096] {
            let dir = partition(&[("0.log", &[&bytes[..cut], &vec![0; zeros]].concat())]);
            let whole = zeros > 0 && bytes[cut..].iter().all(|byte| *byte == 0);
            assert_eq!(
                offsets(dir.path()),
                ((0..if whole { 15 } else { 12 }).collect(), true),
                "{cut} + {zeros}"
            );
        }
    }
}

#[test]
fn a_copy_that_lacks_acknowledged_records_is_incomplete() {
    let (bytes, ends) = five_batches();
    let cut_closed = partition(&[("0.log", &bytes[..ends[2] - 5]), ("9.log", &bytes[ends[2]..])]);
    assert_eq!(offsets(cut_closed.path()), ((0..6).chain(9..15).collect(), false));
    let cut_active = partition(&[("0.log", &bytes[..ends[3]])]);
    fs::write(cut_active.path().join("replication-offset-checkpoint"), "0\n1\nt 0 15\n").unwrap();
    assert_eq!(offsets(cut_active.path()), ((0..12).collect(), false));
}

#[test]
fn no_damaged_byte_loses_a_record_in_silence() {
    let (bytes, ends) = five_batches();
    for (at, flip) in (0..bytes.len()).flat_map(|at| [(at, 0x01), (at, 0x82)]) {
        let mut damaged = bytes.clone();
        damaged[at] ^= flip;
        let (lines, facts) = read(partition(&[("0.log", &damaged)]).path(), "t");
        assert!(lines.0.len() == 15 || !facts.is_complete(), "byte {at} ^ {flip:#x}");
    }
    let mut no_length = bytes.clone();
    no_length[ends[0] + 8..][..4].fill(0x7f);
    assert_eq!(offsets(partition(&[("0.log", &no_length)]).path()), ((0..3).chain(6..15).collect(), false));
}

#[test]
fn every_step_of_a_swap_reads_as_one_log() {
    let [first, second, cleaned, active] = ["0.log.deleted", "2.log.deleted", "0.log", "4.log"]
        .map(|name| fixture(&format!("erased-0/0000000000000000000{name}")));
    let dir =
        partition(&[("0.log", &first), ("2.log", &second), ("0.log.cleaned", &cleaned), ("4.log", &active)]);
    let source = Directory::open(dir.path()).unwrap();
    let replica = replica(&source, "t");
    let steps = [
        ("0.log.cleaned", "0.log.swap", 0),
        ("0.log", "0.log.deleted", 2),
        ("2.log", "2.log.deleted", 2),
        ("0.log.swap", "0.log", 2),
    ];
    for (from, to, first_offset) in steps {
        fs::rename(file(&dir, from), file(&dir, to)).unwrap();
        assert_eq!(offsets(dir.path()), ((first_offset..5).collect(), true), "{to}");
        assert_eq!(leftovers(dir.path(), "t").len(), if first_offset == 0 { 1 } else { 2 }, "{to}");
        // A source that surveyed the files before the rename notices it.
        assert_eq!(
            scan::still_there(&source, &[(replica.clone(), 0)]).remove(0).unwrap(),
            first_offset == 0,
            "{to}"
        );
    }
}

#[test]
fn a_deleted_topic_of_the_same_name_is_left_over() {
    let dir = partition(&[("0.log", b"")]);
    let old = dir.path().join("t-0.6a1b2c3d4e5f60718293a4b5c6d7e8f9-delete");
    fs::create_dir(&old).unwrap();
    fs::write(old.join("00000000000000000000.log"), five_batches().0).unwrap();
    assert_eq!(Directory::open(dir.path()).unwrap().topic_names().unwrap(), ["t"]);
    assert_eq!(
        (offsets(dir.path()), leftovers(dir.path(), "t")),
        ((vec![], true), vec![("0.log".into(), None)])
    );
}

#[test]
fn a_survey_keeps_nothing_of_the_transactions_that_commit_within_a_segment() {
    use crate::reference::{Broker, Config, Log, NewRecord};

    let mut log = Log::new(Config::new(Broker::Kafka4_3));
    for number in 0..=1_000 {
        log.append_transactional(7, [NewRecord::new("key", "value")]).unwrap();
        match number {
            500 => drop(log.abort(7)),
            1_000 => {}
            _ => drop(log.commit(7)),
        }
    }
    let survey = segment::survey(std::io::Cursor::new(log.segments()[0].to_bytes()), 0, None).unwrap();
    let offsets: Vec<_> = survey.transactions.iter().map(|step| step.offset).collect();
    assert_eq!(offsets, [0, 1, 1_000, 1_001, 2_000]);
}
