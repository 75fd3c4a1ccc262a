use super::*;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::input::expect::{AssertionFiles, Expect};
use crate::model::Compacted;
use crate::reference::NewRecord;

pub(super) fn expect(writes: &[&str], keep: bool) -> Assertions {
    let writes = writes.iter().map(|write| match write.split_once('=') {
        Some((key, value)) => (key.as_bytes(), Some(value.as_bytes())),
        None => (write.as_bytes(), None),
    });
    let state = ExpectedState::of("writes", writes, ValueRules { as_json: false, keep }).unwrap();
    Assertions { expect: Some(Expect { state, subset: false }), ..Assertions::default() }
}

fn notes(report: &VerifyReport, code: &str) -> Vec<String> {
    let note = |sample: &crate::model::KeySample| {
        format!("{}: {}", sample.key.escape_ascii(), sample.note.as_ref().unwrap())
    };
    finding(report, code).keys.iter().map(note).collect()
}

#[test]
fn a_producers_input_is_its_own_expectation_before_and_after_compaction() {
    let writes = ["alice=free", "bob=free", "alice=paid", "bob", "empty="];
    let source = cluster(1, 2, &[SHORT_LAG]);
    write(&source, 0, &writes);
    source.world().write("t", 0, |log| {
        log.append_transactional(1, [NewRecord::new("alice", "aborted")]).and_then(|_| log.abort(1)).unwrap()
    });
    assert_eq!(run(&source, &expect(&writes, false), &at_once()).outcome(), Outcome::Passed);
    let both = Assertions { compacted: Some(Compacted::default()), ..expect(&writes, false) };
    assert_eq!(run(&source, &both, &nudging(60)).outcome(), Outcome::Passed);
}

#[test]
fn each_kind_of_mismatch_is_named_and_values_are_shown_only_when_asked() {
    let source = cluster(2, 1, &[]);
    write(&source, 0, &["same=1", "wrong=secret", "deleted=1", "deleted", "undead=1", "stray=1", "split=1"]);
    write(&source, 1, &["split=1"]);
    let writes = ["same=1", "wrong=other", "deleted=1", "never=", "undead", "split=1"];
    let report = run(&source, &expect(&writes, false), &at_once());
    assert_eq!(codes(&report), ["missing-key", "unexpected-key", "wrong-value", "key-split"]);
    assert_eq!(
        notes(&report, "missing-key"),
        [
            "deleted: line 3 expects 1 byte, found a tombstone",
            "never: line 4 expects an empty value, found no record"
        ]
    );
    assert_eq!(
        notes(&report, "unexpected-key"),
        ["undead: line 5 deletes it, found 1 byte", "stray: not in the file, found 1 byte"]
    );
    assert_eq!(
        notes(&report, "key-split"),
        ["split: line 6 expects 1 byte, found 1 byte, also in partition 1 at 0"]
    );
    assert!(!format!("{report:?}").contains("secret"));
    let shown = run(&source, &expect(&writes, true), &at_once());
    assert_eq!(notes(&shown, "wrong-value"), ["wrong: line 2 expects other, found secret"]);
}

#[test]
fn long_values_are_shown_from_near_their_first_difference() {
    let (source, same) = (cluster(1, 1, &[]), "é".repeat(500));
    write(&source, 0, &[&format!("k={same}a")]);
    let report = run(&source, &expect(&[&format!("k={same}b")], true), &at_once());
    let tail = "é".repeat(16);
    assert_eq!(notes(&report, "wrong-value"), [format!("k: line 1 expects ...{tail}b, found ...{tail}a")]);
}

#[test]
fn a_memory_limit_changes_no_count() {
    let source = cluster(1, 1, &[]);
    let records = (0..6_000).map(|n| NewRecord::new(format!("k{}", n % 4_000), format!("{}", n / 4_000)));
    source.world().write("t", 0, |log| log.append(records)).unwrap();
    let writes: Vec<_> = (10..4_005).map(|n| format!("k{n}=1")).collect();
    let assertions = expect(&writes.iter().map(String::as_str).collect::<Vec<_>>(), false);
    let tight = || Budget { key_memory: 100 << 10, ..at_once().check.budget };
    for (budget, is_read_once) in
        [(Budget::default(), true), (tight(), true), (tight().without_disk(), false)]
    {
        let mut options = at_once();
        options.check.budget = budget;
        let diff = run(&source, &assertions, &options).check.topics.remove(0).assertions.diff.unwrap();
        assert_eq!(
            [diff.matched, diff.wrong.count, diff.missing.count, diff.unexpected.count],
            [1_990, 2_000, 5, 10]
        );
        let fetched = options.check.budget.progress.fetched_bytes.load(std::sync::atomic::Ordering::Relaxed);
        assert_eq!(fetched == source.world().log("t", 0).size(), is_read_once);
    }
}

#[test]
fn unexpected_keys_beyond_the_memory_limit_are_counted_and_not_held() {
    let source = cluster(2, 1, &[]);
    for (partition, keys) in [(0, 0..3_000), (1, 2_999..6_000)] {
        let records = keys.map(|n| NewRecord::new(format!("k{n}"), "1"));
        source.world().write("t", partition, |log| log.append(records)).unwrap();
    }
    for (key_memory, count, warns) in [(usize::MAX, 5_999, false), (400 << 10, 6_000, true)] {
        let mut options = at_once();
        options.check.budget.key_memory = key_memory;
        let report = run(&source, &expect(&["k0=1"], false), &options);
        let found = finding(&report, "unexpected-key");
        assert_eq!((found.count, found.keys.len()), (count, 10));
        assert_eq!(found.fix.iter().any(|fix| fix.why.contains("once for each")), warns);
    }
}

#[test]
fn a_state_on_disk_gives_the_report_of_one_in_memory() {
    let source = cluster(3, 1, &[]);
    let mut random = fastrand::Rng::with_seed(7);
    let mut file = String::new();
    for step in 0..9_000 {
        let (id, value) = (random.u32(..3_000), (random.u8(..9) > 0).then(|| format!("{{\"n\": {step}}}")));
        let key = match id % 4 {
            0 => format!("{{\"id\":{id}}}"),
            1 => format!("{{\"id\":{id},\"shop\":1}}"),
            _ => format!("k{id}"),
        };
        // The file names some JSON keys by their id alone.
        let named = if id % 4 == 0 { id.to_string() } else { key.clone() };
        if random.u8(..20) > 0 {
            file += &format!("{}\n", serde_json::json!({"key": named, "value": value}));
        }
        let key = if id % 40 == 2 && value.is_some() { key + " " } else { key };
        let record = value
            .map_or_else(|| NewRecord::tombstone(key.clone()), |value| NewRecord::new(key.clone(), value));
        let partition = if random.u8(..30) == 0 { random.u32(..3) } else { id % 3 };
        if random.u8(..20) > 0 {
            source.world().write("t", partition as i32, |log| log.append([record])).unwrap();
        }
    }
    let path = tempfile::Builder::new().suffix(".jsonl").tempfile().unwrap();
    std::fs::write(&path, file).unwrap();
    for (subset, as_json, keep) in [(false, false, true), (true, true, false)] {
        let rules = ValueRules { as_json, keep };
        let files =
            AssertionFiles { expect: Some(path.path().into()), subset, rules, ..AssertionFiles::default() };
        let compare = |budget: Budget| {
            let assertions = files.read_within(&budget).unwrap();
            let state = &assertions.expect.as_ref().unwrap().state;
            let is_in_file_order =
                (1..state.len()).all(|number| state.write(number - 1).rank < state.write(number).rank);
            let mut options = at_once();
            options.check.budget = budget;
            let mut diff =
                run(&source, &assertions, &options).check.topics.remove(0).assertions.diff.unwrap();
            for kind in [&mut diff.missing, &mut diff.unexpected, &mut diff.wrong, &mut diff.split] {
                assert!(kind.count > 10, "{kind:?}");
                kind.sample.iter_mut().for_each(|mismatch| mismatch.number = None);
            }
            (diff, !is_in_file_order)
        };
        let tight = |key_memory| Budget { key_memory, ..at_once().check.budget };
        let (in_memory, false) = compare(Budget::default()) else { panic!("a small state went to disk") };
        assert!(in_memory.matched > 2_000 && in_memory.doubts.is_empty() != subset, "{}", in_memory.matched);
        assert_eq!(compare(tight(400 << 10)), (in_memory.clone(), true));
        assert_eq!(compare(tight(400 << 10).without_disk()), (in_memory, false));
    }
}
