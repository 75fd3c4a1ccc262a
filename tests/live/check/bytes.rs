//! Bytes against the broker's own files, and each finding about them with its printed fix.

use std::fs;

use super::*;

fn on_disk(topic: &Topic) -> u64 {
    let files = fs::read_dir(shared().data_dir(1).join(format!("{}-0", topic.name))).unwrap().flatten();
    let logs = files.filter(|file| file.path().extension().is_some_and(|kind| kind == "log"));
    logs.map(|file| file.metadata().unwrap().len()).sum()
}

fn codes(topic: &Topic) -> Vec<String> {
    let report = topic.cleanpoint("check").json().run().exits(0).json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["code"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
fn is_found_and_cured(topic: &Topic, code: &str, severity: &str) -> Value {
    let finding = checked(topic).finding(code);
    assert_eq!(finding["severity"], severity, "{finding}");
    apply_fix(&finding);
    assert!(!codes(topic).iter().any(|left| left == code), "{:?}", codes(topic));
    finding
}

#[test]
fn the_kinds_add_up_to_the_files_and_a_pass_frees_what_was_said() {
    for (codec, batch, tolerance) in
        [("none", 1, 0.02), ("none", 7, 0.02), ("none", 500, 0.02), ("lz4", 500, 0.15), ("zstd", 500, 0.15)]
    {
        let (topic, mut random) = (shared().topic("bytes").create(), fastrand::Rng::with_seed(batch));
        let writer =
            topic.writer(&[("compression.codec", codec), ("batch.num.messages", &batch.to_string())]);
        let record = |_| match (format!("key-{}", random.u32(..1_000)), random.u8(..10)) {
            (key, 0) => delete(key),
            (key, _) => put(
                key,
                format!(
                    r#"{{"plan":"paid","balance":{},"note":"{}"}}"#,
                    random.u32(..),
                    "n".repeat(random.usize(..40))
                ),
            ),
        };
        writer.write((0..3_000).map(record));
        let transactions = topic.transactional_writer();
        transactions.begin();
        transactions.write((0..50).map(|key| put(key.to_string(), "aborted")));
        transactions.abort();
        let report = eventually_some(PATIENCE, "the marker is there", || {
            Some(checked(&topic).json()["topics"][0].clone())
                .filter(|report| report["bytes_by_kind"]["markers"] == 78)
        });
        let before = on_disk(&topic);
        let by_kind: u64 =
            report["bytes_by_kind"].as_object().unwrap().values().map(|bytes| bytes.as_u64().unwrap()).sum();
        assert_eq!(
            json!([by_kind, report["bytes"], report["bytes_estimated"]]),
            json!([before, before, codec != "none"])
        );

        let done = topic.cleanpoint("compact").arg("--execute").json().run().exits(0).json();
        assert_eq!(json!([done["bytes_before"], done["bytes_after"]]), json!([before, on_disk(&topic)]));
        let error =
            report["reclaimable_bytes"].as_f64().unwrap() / done["bytes_freed"].as_f64().unwrap() - 1.0;
        println!("{codec} in batches of {batch}: reclaimable_bytes is off by {:.2}%", error * 100.0);
        assert!(error.abs() < tolerance, "{report}\n{done}");
    }
}

#[test]
fn a_bloated_topic_names_its_hot_keys_and_stays_small_after_its_fix() {
    let topic = shared().topic("bloated").create();
    let fill = |rounds| {
        topic.write_each((0..rounds).map(|i: usize| put(format!("big-{}", i % 4), vec![b'v'; 900_000])))
    };
    topic.write((0..1_000).map(|key| put(key.to_string(), "small")));
    fill(80);
    let outcome = checked(&topic);
    let (top, hot) = (&outcome.json()["topics"][0]["top_keys"], outcome.finding("hot-keys"));
    assert_eq!(
        json!([top[3]["versions"], top[3]["bytes"], top[4]["versions"], hot["count"]]),
        json!([20, 20 * 900_016, 1, 4])
    );
    let bloated = is_found_and_cured(&topic, "bloated", "warning");
    assert_eq!(bloated["fix"][0]["command"], hot["fix"][1]["command"]);
    assert_eq!(codes(&topic), [""; 0]);

    fill(80);
    eventually(PATIENCE, "the cleaner keeps it small by itself", || on_disk(&topic) < 32 << 20);
    bash(bloated["fix"][0]["undo"].as_str().unwrap()).run().exits(0);
    eventually(PATIENCE, "the default is back", || topic.setting("segment.bytes").unwrap() == "1073741824");
}

#[test]
fn expired_tombstones_that_fill_a_topic_are_found_and_dropped() {
    let topic = shared().topic("tombstones").set("delete.retention.ms", 1_000).create();
    topic.write((0..2_000).map(|key| delete(key.to_string())).chain([put("stays", "1")]));
    topic.cleanpoint("compact").arg("--execute").run().exits(0);
    eventually(PATIENCE, "they expire", || {
        partition(&checked(&topic))["tombstones_by_state"]["expired"] == 2_000
    });
    topic.cleanpoint("check").run().exits(0).prints("has outlived delete.retention.ms (1s) by");
    is_found_and_cured(&topic, "mostly-tombstones", "info");
    assert_eq!(topic.counts().records, 1);
}

#[test]
fn markers_that_fill_a_topic_are_found_and_dropped() {
    let topic = shared().topic("markers").fast().create();
    topic.alter(&[("min.cleanable.dirty.ratio", "1"), ("segment.ms", "600000")]);
    let writer = topic.transactional_writer();
    for n in 0..120 {
        writer.begin();
        writer.write([put("a", n.to_string())]);
        writer.commit();
    }
    // One pass removes their records, and the next stamps them.
    for _ in 0..2 {
        topic.write([put("a", "again")]);
        topic.cleanpoint("compact").arg("--execute").run().exits(0);
    }
    eventually(PATIENCE, "they expire", || {
        partition(&checked(&topic))["reclaimable_bytes"].as_u64() > Some(9_000)
    });
    is_found_and_cured(&topic, "mostly-markers", "info");
}

#[test]
fn tiny_segments_are_found_and_merged() {
    let topic = shared().topic("tiny").set("segment.ms", 1).set("min.cleanable.dirty.ratio", 1).create();
    topic.write_each((0..120).map(|n| put(n.to_string(), "v").at(now_ms() - 10_000 + 5 * n)));
    assert_eq!(partition(&checked(&topic))["segments"], 120);
    is_found_and_cured(&topic, "tiny-segments", "info");
    topic.write_each((0..5).map(|n| put(format!("later-{n}"), "v")));
    assert_eq!(partition(&checked(&topic))["segments"], 2);
}

#[test]
fn a_busy_topic_has_a_rate_a_forecast_and_a_simulation_of_its_own_traffic() {
    let topic = shared().topic("busy").set("segment.ms", 600_000).create();
    let now = now_ms() + 3_000;
    let writer = topic.writer(&[("batch.num.messages", "50")]);
    (0..40).for_each(|second| {
        writer.write((0..50).map(|key| put(key.to_string(), "value").at(now + 1_000 * (second - 20))))
    });
    let outcome = checked(&topic);
    assert!(
        (outcome.json()["topics"][0]["records_per_second"].as_f64().unwrap() - 50.0).abs() < 2.0,
        "{outcome}"
    );
    assert!(
        (400_000..600_000).contains(&outcome.finding("active-segment")["expected_in_ms"].as_i64().unwrap())
    );
    let table = topic.cleanpoint("check").run().exits(0).prints("minutes if the writes go on as they are");
    assert!(!table.stdout.contains("not help"));
    topic
        .cleanpoint("simulate")
        .args(["--duration", "1d"])
        .run()
        .exits(0)
        .prints("0% deletes, 50 keys in 1 partition");
}
