//! `--state-dir`: what survives a restart, and what is never trusted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::losses::losses;
use super::*;
use crate::agent::acknowledge;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/agent-state-1");
const TOPIC: &str = "agent/cluster-reference/topic-t";
const FINDINGS: [&str; 4] = ["cleaner-stalled", "key-lost", "key-split", "unique-keys"];

/// An agent that has found a lost key, a missed delete whose tombstone has gone, and a stalled cleaner.
fn eventful() -> (Rig, TempDir) {
    let directory = TempDir::new().unwrap();
    let mut rig = Rig::new(|config| config.state_dir = Some(directory.path().into()));
    rig.create("t", 2, &FAST);
    // Enough keys for a run in a file of its own.
    let keys = Vec::from_iter((0..2_000).map(|key| format!("canary-{key}")));
    rig.write("t", 0, &Vec::from_iter(keys.iter().map(|key| (key.as_str(), "secret"))));
    rig.round();
    rig.world().write("t", 0, |log| log.lose(&[5]));
    rig.world().move_leader("t", 0, 1);
    rig.write("t", 1, &[("canary-6", "-")]);
    rig.world().write("t", 0, |log| log.set_stalled(true));
    rig.write("t", 0, &[("canary-7", "-")]);
    rig.roll("t", 0);
    for _ in 0..18 {
        rig.roll("t", 1);
        rig.rounds(1);
    }
    assert_eq!(rig.codes("t"), FINDINGS);
    (rig, directory)
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy(from: &Path, to: &Path) {
    for file in files(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
}

fn figures(rig: &Rig) -> Vec<Option<f64>> {
    let names = ["records", "live_keys", "superseded_records", "tombstones", "live_bytes", "keys_lost"];
    let of_ledger = ["verified_passes_total", "oldest_pending_erasure_timestamp_seconds"];
    names.into_iter().chain(of_ledger).map(|name| rig.metric(name, "")).collect()
}

#[test]
fn a_restart_keeps_figures_findings_and_timers_and_reads_nothing_whole() {
    let (mut rig, _directory) = eventful();
    let before = figures(&rig);
    rig.restart();
    rig.round();
    assert_eq!((rig.codes("t"), figures(&rig)), (FINDINGS.to_vec(), before));
    assert_eq!((rig.metric("partition_reads_total", ""), rig.status().is_ready), (Some(0.0), true));
}

/// It fails when a stored field changes. Migrate the ledger, and raise the format of the indexes, which are then read anew.
#[test]
fn the_state_that_release_0_2_wrote_opens_whole() {
    let (mut rig, directory) = eventful();
    if std::env::var_os("CLEANPOINT_TEST_CAPTURE").is_some() {
        _ = fs::remove_dir_all(FIXTURE);
        copy(directory.path(), FIXTURE.as_ref());
    }
    let before = figures(&rig);
    fs::remove_dir_all(directory.path().join(TOPIC)).unwrap();
    copy(FIXTURE.as_ref(), directory.path());
    rig.restart();
    rig.round();
    assert_eq!((rig.codes("t"), figures(&rig)), (FINDINGS.to_vec(), before));
    rig.write("t", 0, &[("canary-8", "again")]);
    rig.rounds(1);
    assert_eq!(
        (rig.metric("superseded_records", ""), rig.metric("partition_reads_total", "")),
        (Some(2.0), Some(0.0))
    );
}

#[test]
fn the_files_are_private_hold_no_key_or_value_and_go_with_their_topic() {
    let (mut rig, directory) = eventful();
    let all = files(directory.path());
    assert!(all.iter().any(|path| path.extension().is_some_and(|kind| kind == "run")), "{all:?}");
    for path in all {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        assert!(!["canary", "secret", "tick"].iter().any(|word| text.contains(word)), "{path:?}");
        for own in [&path, path.parent().unwrap()] {
            assert_eq!(own.metadata().unwrap().permissions().mode() & 0o077, 0, "{own:?}");
        }
    }
    rig.world().delete_topic("t");
    rig.restart();
    rig.round();
    assert!(!directory.path().join(TOPIC).exists());
}

#[test]
fn an_erased_key_leaves_the_files() {
    let directory = TempDir::new().unwrap();
    let mut rig = Rig::new(|config| config.state_dir = Some(directory.path().into()));
    rig.create("t", 1, &FAST);
    rig.write("t", 0, &[("alice", "1"), ("alice", "-")]);
    let hash = crate::keys::KeyHash::of(b"alice").short().to_le_bytes();
    let is_stored = || {
        files(directory.path())
            .iter()
            .any(|path| memchr::memmem::find(&fs::read(path).unwrap(), &hash).is_some())
    };
    rig.round();
    assert!(is_stored());
    for _ in 0..14 {
        rig.roll("t", 0);
        rig.rounds(1);
    }
    assert!(!is_stored());
}

#[test]
fn two_agents_cannot_share_a_directory() {
    let (rig, _directory) = eventful();
    let refusal = Watchlist::new((*rig.list.config).clone()).err().unwrap();
    assert!(refusal.to_string().contains("another agent is using"), "{refusal}");
}

#[test]
fn an_acknowledged_loss_clears_for_good_and_the_next_is_a_finding_again() {
    let (mut rig, directory) = eventful();
    assert_eq!(acknowledge(directory.path(), "t").unwrap().len(), 1);
    rig.world().write("t", 0, |log| log.lose(&[10, 11]));
    rig.world().move_leader("t", 0, 1);
    rig.rounds(1);
    rig.restart();
    rig.rounds(1);
    assert_eq!(losses(&rig), [2.0, 0.0]);
    assert!(acknowledge(directory.path(), "other").is_err());
}

#[test]
fn a_kill_between_the_ledger_and_the_index_counts_a_loss_once() {
    let (mut rig, directory) = eventful();
    let (topic, earlier) = (directory.path().join(TOPIC), TempDir::new().unwrap());
    copy(&topic, earlier.path());
    fs::remove_file(earlier.path().join("ledger.json")).unwrap();
    rig.world().write("t", 0, |log| log.lose(&[10]));
    rig.world().move_leader("t", 0, 1);
    rig.rounds(1);
    copy(earlier.path(), &topic);
    rig.restart();
    rig.rounds(1);
    assert_eq!((losses(&rig), rig.metric("live_keys", "partition=\"0\"")), ([2.0, 0.0], Some(1_998.0)));
}

#[test]
fn damage_to_an_index_costs_a_read_and_a_damaged_ledger_is_set_aside() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.clear(),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    for (kind, damage) in
        ["index", "run", "json"].into_iter().flat_map(|kind| damages.map(|damage| (kind, damage)))
    {
        let (mut rig, directory) = eventful();
        let before = figures(&rig);
        let mut damaged = Vec::new();
        for path in
            files(directory.path()).iter().filter(|path| path.extension().is_some_and(|own| own == kind))
        {
            damaged = fs::read(path).unwrap();
            damage(&mut damaged);
            fs::write(path, &damaged).unwrap();
        }
        rig.restart();
        rig.round();
        rig.rounds(2);
        let set_aside = files(&directory.path().join("agent/set-aside"));
        if kind == "json" {
            assert_eq!((fs::read(&set_aside[0]).unwrap(), &figures(&rig)[..5]), (damaged, &before[..5]));
            assert!(rig.status().not_checked.iter().any(|entry| entry.reason.contains("set-aside")));
        } else {
            assert_eq!(
                (rig.codes("t"), figures(&rig), set_aside.len()),
                (FINDINGS.to_vec(), before, 0),
                "{kind}"
            );
            assert!(rig.metric("partition_reads_total", "") > Some(0.0));
        }
    }
}

#[test]
fn the_findings_of_a_newer_version_or_an_earlier_topic_are_set_aside() {
    for why in ["needs a newer cleanpoint", "earlier topic of this name"] {
        let (mut rig, directory) = eventful();
        let ledger = directory.path().join(TOPIC).join("ledger.json");
        match why.contains("newer") {
            true => fs::write(&ledger, r#"{"format": 2, "findings": []}"#).unwrap(),
            false => rig.create("t", 2, &[]),
        }
        let stored = fs::read(&ledger).unwrap();
        rig.restart();
        rig.rounds(1);
        assert_eq!(losses(&rig), [0.0; 2]);
        assert!(rig.status().not_checked.iter().any(|entry| entry.reason.contains(why)), "{why}");
        assert_eq!(fs::read(&files(&directory.path().join("agent/set-aside"))[0]).unwrap(), stored);
    }
}

#[test]
fn the_state_of_another_cluster_is_neither_used_nor_touched() {
    let (mut rig, directory) = eventful();
    let stored =
        || Vec::from_iter(files(&directory.path().join(TOPIC)).iter().map(|path| fs::read(path).unwrap()));
    let before = stored();
    rig.source = Arc::new(ReferenceSource::new(reference::Config::new(Broker::Redpanda)));
    rig.create("t", 2, &[]);
    rig.restart();
    rig.rounds(1);
    assert_eq!((rig.codes("t").len(), rig.metric("records", "")), (0, Some(0.0)));
    assert!(stored() == before);
}

#[test]
fn a_topic_that_is_not_watched_for_a_while_keeps_its_findings() {
    let (mut rig, directory) = eventful();
    rig.world().set("t", "cleanup.policy", "delete").unwrap();
    rig.round();
    assert_eq!((rig.status().topics.len(), files(&directory.path().join(TOPIC)).len()), (0, 1));
    rig.world().set("t", "cleanup.policy", "compact").unwrap();
    rig.round();
    assert_eq!(losses(&rig), [1.0, 0.0]);
}

#[test]
fn a_directory_that_cannot_be_written_degrades_the_agent_until_it_can() {
    let (mut rig, directory) = eventful();
    let (topic, moved) = (directory.path().join(TOPIC), directory.path().join("moved"));
    fs::rename(&topic, &moved).unwrap();
    fs::write(&topic, "in the way").unwrap();
    rig.world().write("t", 0, |log| log.lose(&[10]));
    rig.world().move_leader("t", 0, 1);
    rig.rounds(3);
    assert_eq!((rig.metric("state_degraded", ""), rig.metric("scan_failed", "")), (Some(1.0), Some(0.0)));
    assert!(rig.metric("state_write_failures_total", "") > Some(0.0));
    assert_eq!(rig.metric("live_keys", "partition=\"0\""), Some(1_998.0));

    fs::remove_file(&topic).unwrap();
    fs::rename(&moved, &topic).unwrap();
    rig.rounds(12);
    assert_eq!(rig.metric("state_degraded", ""), Some(0.0));
    rig.restart();
    rig.round();
    assert_eq!(rig.metric("partition_reads_total", ""), Some(0.0));
}
