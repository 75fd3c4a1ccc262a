//! A list of ids that does not fit in memory gives the report that it would give if it did.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::commands::verify::report::{View, ViewStyle};
use crate::input::expect::AssertionFiles;
use crate::keys::Matching;
use crate::keys::decode::tests::{Known, framed};
use crate::output::Report;
use crate::reference::NewRecord;
use crate::scan::SpillDir;

const UUID: &str = "123e4567-e89b-42d3-a456-426614174000";

fn tight() -> Budget {
    Budget { key_memory: 400 << 10, ..at_once().check.budget }
}

/// Each of its 3,000 plain ids comes twice, around those that the topic holds in some other form.
fn write_list(path: &Path) {
    let plain = Vec::from_iter((0..3_000).map(|id| format!("user-{id}"))).join("\n");
    let others =
        ["42", "77", "Ann@Example.com", &UUID.to_uppercase(), "u1001|2026-01-02", "zo\u{eb}", "'ab'", "5150"];
    std::fs::write(
        path,
        format!("{plain}\n{}\n{{\"id\":43}} (Avro, schema 1)\n{plain}\n", others.join("\n")),
    )
    .unwrap();
}

fn topic(more_keys: &[&[u8]]) -> ReferenceSource {
    let source = cluster(1, 1, &[]);
    let others: [&[u8]; 10] = [
        &framed(1, b"T"),
        &framed(1, b"V"),
        b"0077",
        b"customer:77",
        b"ann@example.com",
        UUID.as_bytes(),
        b"u1001",
        "zoe\u{308}".as_bytes(),
        b"\"ab\"",
        b" user-7",
    ];
    let mut records = Vec::from_iter(others.iter().chain(more_keys).map(|key| NewRecord::new(key, "v")));
    records.extend((2_900..4_000).map(|id| NewRecord::new(format!("user-{id}"), "v")));
    records.extend((2_800..2_950).map(|id| NewRecord::tombstone(format!("user-{id}"))));
    records.push(NewRecord::new("order-1", r#"{"customer":5150}"#).header("by", "user-12"));
    source.world().write("t", 0, |log| log.append(records)).unwrap();
    source
}

fn files(path: &Path, matching: &Matching) -> AssertionFiles {
    AssertionFiles { absent: Some(path.into()), matching: matching.clone(), ..AssertionFiles::default() }
}

fn run_within(source: &ReferenceSource, assertions: &Assertions, budget: Budget) -> VerifyReport {
    let mut options = at_once();
    options.check.registry = Some(std::sync::Arc::new(Known));
    options.check.budget = budget;
    run(source, assertions, &options)
}

#[test]
fn the_report_is_the_same_and_the_log_is_fetched_once() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("erased.txt");
    write_list(&path);
    let everywhere = Matching { in_values: true, in_headers: true, ..Matching::default() };
    let exact = Matching { is_exact: true, ..Matching::default() };
    let undecoded: &[&[u8]] = &[b"\x01\x02\x03"];
    for (matching, more_keys, shows) in [
        (Matching::default(), &[][..], "differs only in letter case"),
        (Matching::default(), undecoded, "undecoded-keys"),
        (everywhere, &[], "in-header"),
        (exact, &[], "tombstone-only"),
    ] {
        let source = topic(more_keys);
        let read = |budget: Budget| {
            let assertions = files(&path, &matching).read_within(&budget).unwrap();
            let report = run_within(&source, &assertions, budget.clone());
            let style = ViewStyle { verbose: true, ..ViewStyle::default() };
            let view = View { report: &report, assertions: &assertions, style };
            let json = serde_json::to_value(view.json()).unwrap();
            let shown = format!("{:#}\n{:#}", json["assertions"], json["findings"]);
            let is_stored = assertions.absent.as_ref().unwrap().list.is_stored();
            (is_stored, shown, budget.progress.fetched_bytes.load(Relaxed))
        };
        let (false, held, fetched) = read(at_once().check.budget) else {
            panic!("a short list went to disk")
        };
        assert!(held.contains(shows) && held.contains("\"listed_keys\": 3009"), "{held}");
        for (budget, goes_to_disk) in [(tight(), true), (tight().without_disk(), false)] {
            let (is_stored, shown, fetched_now) = read(budget);
            assert_eq!(shown.lines().zip(held.lines()).find(|(ours, theirs)| ours != theirs), None);
            assert_eq!((is_stored, shown.len(), fetched_now), (goes_to_disk, held.len(), fetched));
        }
    }
}

#[test]
fn a_list_that_changes_during_the_read_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("erased.txt");
    write_list(&path);
    let assertions = files(&path, &Matching::default()).read_within(&tight()).unwrap();
    std::fs::write(&path, "user-1\n").unwrap();
    let error = verify(&topic(&[]), &Selection::of("t"), &assertions, &at_once()).unwrap_err();
    assert!(error.to_string().contains("erased.txt: it changed while it was read\nRun again"), "{error}");
}

/// The files have no name, so they are found by their descriptors.
#[cfg(target_os = "linux")]
fn open_files_in(directory: &Path) -> Vec<std::path::PathBuf> {
    let all = std::fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
    all.filter(|link| link.read_link().is_ok_and(|file| file.starts_with(directory))).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn the_files_on_disk_hold_no_id_and_their_loss_passes_nothing() {
    let (directory, spills) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (list, state) = (directory.path().join("erased.txt"), directory.path().join("state.txt"));
    write_list(&list);
    std::fs::write(
        &state,
        String::from_iter((0..3_000).map(|id| format!("{{\"key\":\"user-{id}\",\"value\":null}}\n"))),
    )
    .unwrap();
    let budget = Budget { spill_dir: SpillDir::new(Some(spills.path().into())), ..tight() };
    let files = AssertionFiles { expect: Some(state), subset: true, ..files(&list, &Matching::default()) };
    let mut assertions = files.read_within(&budget).unwrap();
    let source = cluster(1, 1, &[]);
    write(&source, 0, &["user-5=v"]);
    let outcomes = |assertions: &Assertions| {
        let report = run_within(&source, assertions, budget.clone());
        Vec::from_iter(report.check.topics[0].assertions.results.iter().map(|result| result.outcome()))
    };
    assert_eq!(outcomes(&assertions), [Outcome::Failed; 2]);

    let on_disk = open_files_in(spills.path());
    assert!(on_disk.len() >= 5, "{on_disk:?}");
    for file in on_disk {
        assert_eq!(memchr::memmem::find(&std::fs::read(&file).unwrap(), b"user-"), None);
        std::fs::write(file, "").unwrap();
    }
    let error = verify(&source, &Selection::of("t"), &assertions, &at_once()).unwrap_err();
    assert!(error.to_string().starts_with("cannot keep key hashes in"), "{error}");
    assertions.absent = None;
    assert_eq!(outcomes(&assertions), [Outcome::Unknown]);
}
