//! `verify`, `export` and `nudge` against real Kafka.

mod compacted;
mod erasure;
mod nudge;
mod reads;
mod state;

use serde_json::Value;

use crate::support::*;

/// The topic of every compaction tutorial: alice is written twice.
fn alice_and_bob(builder: TopicBuilder) -> Topic {
    let topic = builder.create();
    topic.write_each([put("alice", "free"), put("bob", "free"), put("alice", "paid")]);
    topic
}

fn short_lag(prefix: &str) -> TopicBuilder {
    shared().topic(prefix).set("max.compaction.lag.ms", 500)
}

#[track_caller]
fn assertion(outcome: &Outcome, name: &str) -> Value {
    let report = outcome.json();
    let mut all = report["assertions"].as_array().unwrap().iter();
    all.find(|assertion| assertion["name"] == name).unwrap_or_else(|| panic!("no {name}: {outcome}")).clone()
}

/// Runs `work` for `0..times` on a few threads.
fn repeat(times: usize, work: impl Fn(usize) + Sync) {
    const THREADS: usize = 4;
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..times).step_by(THREADS).for_each(work));
        }
    });
}
