use super::*;
use crate::commands::verify::verify;
use crate::diagnose::Keys;
use crate::diagnose::assertions::KeyStatus;
use crate::keys::KeyList;
use crate::model::{Absent, Compacted};
use crate::reference::NewRecord;

pub(super) fn absent(keys: &[&str], require_absent: bool) -> Assertions {
    let list = KeyList::of("keys", keys.iter().map(|key| key.as_bytes())).unwrap();
    Assertions { absent: Some(Absent { list, require_absent }), ..Assertions::default() }
}

/// `status cause` of each listed key.
fn statuses(source: &ReferenceSource, keys: &[&str]) -> Vec<String> {
    let erasure =
        run(source, &absent(keys, false), &at_once()).check.topics.remove(0).assertions.erasure.unwrap();
    let mut all = vec![if erasure.complete { "absent" } else { "unknown" }.to_owned(); keys.len()];
    for key in erasure.keys {
        all[key.number] = format!("{} {}", key.status.into_str(), key.places[0].reason.code());
    }
    all
}

#[test]
fn each_kind_of_miss_has_its_status_and_cause() {
    let source = cluster(2, 1, &[]);
    write(
        &source,
        0,
        &[
            "kept=1",
            "split=1",
            "empty=1",
            "empty=",
            "null=null",
            "quoted=1",
            "\"quoted\"",
            "again",
            "again=1",
        ],
    );
    write(&source, 0, &["fresh=1", "fresh", "tombstone", "padded =1", "aborted-delete=1", "open-delete=1"]);
    write(&source, 1, &["split"]);
    source.world().write("t", 0, |log| {
        log.append_transactional(1, [NewRecord::tombstone("aborted-delete"), NewRecord::new("aborted", "1")])
            .unwrap();
        log.abort(1).unwrap();
        log.append_transactional(2, [NewRecord::tombstone("open-delete"), NewRecord::new("open", "1")])
            .unwrap();
    });
    let cases = [
        ("kept", "live not-deleted"),
        ("split", "live key-split"),
        ("empty", "live fake-tombstone"),
        ("null", "live fake-tombstone"),
        ("quoted", "live lookalike-key"),
        ("again", "live rewritten"),
        ("aborted-delete", "live aborted-delete"),
        ("open-delete", "live open-transaction"),
        ("fresh", "pending active-segment"),
        ("aborted", "pending aborted-value"),
        ("open", "pending open-transaction"),
        ("padded", "unknown lookalike-key"),
        ("tombstone", "tombstone-only tombstone"),
        ("never", "absent"),
    ];
    let keys = cases.map(|(key, _)| key);
    assert_eq!(statuses(&source, &keys), cases.map(|(_, status)| status));
    let report = run(&source, &absent(&keys, false), &at_once());
    assert_eq!((finding(&report, "still-readable").count, finding(&report, "lookalike-key").count), (11, 2));
    for (key, require_absent, outcome) in [
        ("kept", false, Outcome::Failed),
        ("fresh", false, Outcome::Pending),
        ("padded", false, Outcome::Unknown),
        ("tombstone", false, Outcome::Passed),
        ("tombstone", true, Outcome::Pending),
    ] {
        assert_eq!(run(&source, &absent(&[key], require_absent), &at_once()).outcome(), outcome, "{key}");
    }
}

#[test]
fn a_follower_that_missed_the_delete_keeps_the_key_live() {
    let source = cluster(1, 2, &[SHORT_LAG, ("delete.retention.ms", "1000")]);
    write(&source, 0, &["alice=paid", "bob=free"]);
    source.world().stop_broker(2);
    write(&source, 0, &["alice"]);
    assert_eq!(statuses(&source, &["alice", "never"]), ["pending active-segment", "unknown"]);
    let mut on_leader = nudging(120);
    on_leader.check.all_replicas = false;
    assert_eq!(run(&source, &absent(&["alice"], true), &on_leader).outcome(), Outcome::Passed);
    source.world().start_broker(2);
    assert_eq!(statuses(&source, &["alice"]), ["live replica-diverged"]);
}

#[test]
fn a_list_that_matches_nothing_passes_with_a_warning_unless_its_keys_were_seen_to_go() {
    let source = cluster(1, 1, &[SHORT_LAG, ("delete.retention.ms", "5000")]);
    write(&source, 0, &["alice=paid", "alice"]);
    let watched = run(&source, &absent(&["alice"], true), &nudging(90));
    assert_eq!((watched.outcome(), codes(&watched)), (Outcome::Passed, vec![]));
    assert!((2..=8).contains(&watched.nudges[0].markers), "{}", watched.nudges[0].markers);
    let afterwards = run(&source, &absent(&["alice"], true), &at_once());
    assert_eq!((afterwards.outcome(), codes(&afterwards)), (Outcome::Passed, vec!["no-key-matched"]));
}

#[test]
fn a_horizon_beyond_the_wait_ends_it() {
    let source = cluster(1, 1, &[SHORT_LAG]);
    write(&source, 0, &["alice=paid", "alice"]);
    let report = run(&source, &absent(&["alice"], true), &nudging(600));
    assert!(report.outcome() == Outcome::Pending && took(&report).as_secs() < 60, "{report:#?}");
    assert!(report.nudges[0].gave_up.as_ref().unwrap().contains("delete.retention.ms"));
}

#[test]
fn hidden_keys_are_in_no_finding() {
    let source = cluster(2, 1, &[]);
    write(
        &source,
        0,
        &["secret-1=1", "secret-2=null", "secret-3=1", "'secret-3'", "secret-4=1", "secret-4=2"],
    );
    write(&source, 1, &["secret-1"]);
    let mut options = at_once();
    options.check.deep = true;
    let assertions =
        Assertions { compacted: Some(Compacted::default()), ..absent(&["secret-1", "secret-3"], false) };

    let has_key = |report: &VerifyReport| {
        report
            .check
            .findings()
            .chain(report.check.topics[0].assertions.findings())
            .any(|f| !f.keys.is_empty() || format!("{f:?}").contains("secret"))
    };
    assert!(has_key(&run(&source, &assertions, &options)));
    options.check.keys = Keys::Hidden;
    assert!(!has_key(&run(&source, &assertions, &options)));
}

/// Random histories: each status agrees with the log's hidden state, and nudges alone then erase what is deleted.
#[test]
fn statuses_agree_with_the_log() {
    const KEYS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = ReferenceSource::new(Config::new(
            [Broker::Kafka3_9, Broker::Kafka4_3, Broker::Kafka4_4][seed as usize % 3],
        ));
        let settings = [("max.compaction.lag.ms", "5000"), ("delete.retention.ms", "20000")];
        source.world().create_topic("t", 1, 1, &settings).unwrap();
        for _ in 0..random.usize(1..30) {
            let key = random.choice(KEYS).unwrap();
            let record = if random.bool() { NewRecord::new(key, "v") } else { NewRecord::tombstone(key) };
            let written = source.world().write("t", 0, |log| match random.u8(..6) {
                0 => log.append_transactional(1, [record]).and_then(|_| log.abort(1)),
                1 => log.append_transactional(1, [record]).and_then(|_| log.commit(1)),
                _ => log.append([record]),
            });
            written.unwrap();
            source.sleep(Duration::from_millis(random.u64(..6_000)));
        }
        let truth = |key: &str| {
            let world = source.world();
            let (log, is_key) = (world.log("t", 0), |record: &&crate::reference::Record| {
                record.key() == Some(key.as_bytes())
            });
            match log.records_uncommitted().filter(is_key).map(|record| record.value().is_some()).max() {
                _ if log.records().filter(is_key).last().is_some_and(|record| record.value().is_some()) => {
                    KeyStatus::Live
                }
                Some(true) => KeyStatus::Pending,
                Some(false) => KeyStatus::TombstoneOnly,
                None => KeyStatus::Absent,
            }
        };
        for (key, status) in KEYS.into_iter().zip(statuses(&source, &KEYS)) {
            assert!(status.starts_with(truth(key).into_str()), "seed {seed}: {key} is {status}");
        }
        let deleted: Vec<_> = KEYS.into_iter().filter(|key| truth(key) != KeyStatus::Live).collect();
        if !deleted.is_empty() {
            let report = run(&source, &absent(&deleted, true), &nudging(180));
            assert_eq!(report.outcome(), Outcome::Passed, "seed {seed}: {:?}", report.check.topics);
            assert!(deleted.iter().all(|key| truth(key) == KeyStatus::Absent), "seed {seed}");
        }
    }
}

#[test]
fn a_match_in_one_topic_does_not_vouch_for_another_that_was_named() {
    let source = cluster(1, 1, &[]);
    write(&source, 0, &["alice"]);
    for (topic, key) in [("u", "customer:alice"), ("v", "616c696365")] {
        source.world().create_topic(topic, 1, 1, &[]).unwrap();
        source.world().write(topic, 0, |log| log.put(key, "paid")).unwrap();
    }
    let warned = |named: &[&str], key| {
        let topics = named.iter().map(|name| name.to_string()).collect();
        let selection = Selection { topics, include: vec![".*".parse().unwrap()], ..Selection::default() };
        let check = verify(&source, &selection, &absent(&[key], false), &at_once()).unwrap().check;
        let warnings = check.findings().filter(|finding| finding.code.into_str() == "no-key-matched");
        let noted = check.not_checked.iter().filter(|entry| entry.what == "the key encoding").count();
        (warnings.map(|finding| finding.topic.as_deref().unwrap_or("*")).collect::<String>(), noted)
    };
    assert_eq!(warned(&["t", "u", "v"], "alice"), ("uv".to_owned(), 0));
    assert_eq!(warned(&["u"], "alice"), ("u".to_owned(), 1));
    assert_eq!(warned(&[], "alice"), (String::new(), 2));
    assert_eq!(warned(&[], "nobody").0, "*");
}
