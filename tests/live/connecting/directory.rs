//! `--data-dir` on the files of a broker that is running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::*;

fn from_files(topic: &Topic) -> Invocation {
    cleanpoint(["check", "-t", &topic.name, "--data-dir"]).arg(shared().data_dir(1)).json()
}

#[test]
fn files_and_wire_agree_on_a_preallocated_log() {
    let topic = many_segments(shared().topic("files").set("preallocate", true));
    let causes = |outcome: Outcome| {
        let report = outcome.exits(0).json();
        assert_eq!(Counts::reported(&report["topics"][0]), MANY_SEGMENTS);
        report["topics"][0]["partitions"][0]["superseded_by_cause"].clone()
    };
    // A broker with ZooKeeper keeps no settings in its directory.
    let assumed = if shared().at_least(3, 0) {
        &[][..]
    } else {
        &["--assume-config", "min.compaction.lag.ms=3600000", "--assume-config", "cleanup.policy=compact"]
    };
    assert_eq!(
        causes(from_files(&topic).args(assumed).run()),
        causes(topic.cleanpoint("check").json().run())
    );
}

#[test]
fn no_key_is_lost_while_the_cleaner_swaps_segments() {
    const KEYS: u64 = 50;
    let topic = shared().topic("swapping").fast().segment_bytes(4_000).create();
    let round = |n: u64| topic.write((0..KEYS).map(|key| put(format!("key-{key}"), n.to_string())));
    round(0);
    let done = AtomicBool::new(false);
    let outcomes: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| (1..20_000).take_while(|_| !done.load(Ordering::Relaxed)).for_each(round));
        let passes = || shared().server_log_text(1).matches(&format!("cleaned log {}-0", topic.name)).count();
        let mut outcomes = Vec::new();
        eventually(PATIENCE, "the cleaner has made many passes", || {
            outcomes.extend((0..3).map(|_| from_files(&topic).run()));
            passes() >= 15
        });
        done.store(true, Ordering::Relaxed);
        outcomes
    });
    for outcome in outcomes {
        assert_eq!(counts(outcome).live_keys, KEYS);
    }
}
