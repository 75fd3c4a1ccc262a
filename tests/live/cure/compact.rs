use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::*;

/// Each round has three partitions with old values, and asserts that none is left on either replica.
fn twenty_rounds(is_busy: bool) {
    let five_rounds = || {
        let topic = replicated("rounds").partitions(3).create();
        let (before, is_done) = (overrides(&topic), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                let writer = topic.writer(&[]);
                for n in (0..30_000).take_while(|_| is_busy && !is_done.load(Relaxed)) {
                    writer.write([put(format!("busy-{}", n % 20), "later").partition(n % 3)]);
                    thread::sleep(std::time::Duration::from_millis(20));
                }
            });
            let rounds = scope.spawn(|| {
                for round in 0..5 {
                    let all = |value: String| {
                        (0..30).map(move |key| put(format!("key-{key}"), &value).partition(key % 3))
                    };
                    topic.write(all("old value".into()).chain(all(format!("round {round}"))));
                    let report = topic.cleanpoint("compact").arg("--execute").json().run().exits(0).json();
                    assert!(report["bytes_freed"].as_u64() > Some(0), "{report}");
                    assert!(!is_in_a_log(&topic, b"old value") && is_in_a_log(&topic, b"round"));
                    assert_eq!(
                        topic
                            .read()
                            .iter()
                            .filter(|record| record.value.as_deref() != Some(b"later"))
                            .count(),
                        30
                    );
                    has_overrides(&topic, &before);
                }
            });
            let outcome = rounds.join();
            is_done.store(true, Relaxed);
            outcome.unwrap();
        });
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(five_rounds))));
}

#[test]
fn an_idle_topic_is_compacted_twenty_times_out_of_twenty() {
    twenty_rounds(false);
}

#[test]
fn a_busy_topic_is_compacted_twenty_times_out_of_twenty() {
    twenty_rounds(true);
}

fn twice(prefix: &str) -> Topic {
    let topic = replicated(prefix).set("segment.ms", 86_400_000).create();
    topic.write([put("a", "old value"), put("a", "new"), put("b", "1"), put("c", "1")]);
    topic
}

#[test]
fn a_plan_writes_nothing_and_its_undo_fits_each_setting() {
    let topic = twice("plan");
    let before = overrides(&topic);
    let plan = topic.cleanpoint("compact").run().exits(0).prints("Nothing was changed. Add --execute");
    plan.prints("--add-config segment.ms=86400000").prints("--delete-config min.cleanable.dirty.ratio");
    assert_eq!((topic.watermarks(0), overrides(&topic)), ((0, 4), before));
}

#[test]
fn stopped_or_killed_at_any_step_the_settings_come_back_and_the_next_run_finishes() {
    let steps = [
        "If this run is killed",
        "wrote 1 tombstone",
        "lowered segment.ms",
        "closed the active",
        "lowered min.cleanable",
    ];
    let cases = steps.map(|step| ("KILL", step)).into_iter().chain([
        ("TERM", steps[2]),
        ("INT", steps[4]),
        ("restore", steps[2]),
    ]);
    let one = |signal: &str, step: &str| {
        let topic = twice("killed");
        let (before, erase) = (overrides(&topic), || topic.cleanpoint("erase").args(["a", "--execute"]));
        // A shell's background job ignores SIGINT until it catches it, which this one has by its first line.
        let mut run = erase().spawn();
        eventually(PATIENCE, step, || run.output().contains(step));
        run.signal(if signal == "restore" { "KILL" } else { signal });
        eventually(PATIENCE, "it ends", || run.exited().is_some());
        match signal {
            "KILL" => {}
            "restore" => {
                _ = topic
                    .cleanpoint("compact")
                    .arg("--restore")
                    .run()
                    .exits(0)
                    .prints("segment.ms is 86400000 again")
            }
            _ => assert!(run.output().contains("put the settings back"), "{}", run.output()),
        }
        if signal != "KILL" {
            has_overrides(&topic, &before);
        }
        erase().run().exits(0);
        has_overrides(&topic, &before);
        assert!(!is_in_a_log(&topic, b"old value") && !is_in_a_log(&topic, b"new"), "{signal} at {step}");
        assert_eq!(topic.counts(), Counts { records: 3, live_keys: 2, tombstones: 1, ..Counts::default() });
    };
    thread::scope(|scope| cases.for_each(|(signal, step)| drop(scope.spawn(move || one(signal, step)))));
}

#[test]
fn two_runs_at_once_leave_the_original_settings() {
    for on_one_machine in [true, false] {
        let topic = twice("twins");
        let (before, shared_state) = (overrides(&topic), scratch_dir());
        let compact = |state| {
            topic.cleanpoint("compact").args(["--execute", "--wait", "60s", "--state-dir"]).arg(state)
        };
        let mut first = compact(shared_state.clone()).spawn();
        eventually(PATIENCE, "the first has changed a setting", || {
            first.output().contains("lowered segment.ms")
        });
        let second = compact(if on_one_machine { shared_state } else { scratch_dir() }).run();
        assert!(
            second.status == 0 || (!on_one_machine && second.stderr.contains("a run elsewhere")),
            "{second}"
        );
        assert!(
            eventually_some(PATIENCE, "the first ends", || first.exited()).success(),
            "{}",
            first.output()
        );
        has_overrides(&topic, &before);
        assert!(!is_in_a_log(&topic, b"old value"));
    }
}
