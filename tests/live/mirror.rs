//! `diff` beside a real MirrorMaker 2, under steady writes and with the cleaner running on both topics.

use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const PARTITIONS: i32 = 3;
const BUSY_KEYS: u32 = 200;

fn start_mirror(source: &Topic, target: &Broker) -> Daemon {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka");
    let jars = Invocation::of(script).args(["connect", "4.3.1"]).run().exits(0).stdout;
    let (dir, name) = (scratch_dir(), unique_name("mirror"));
    let worker = format!(
        "bootstrap.servers={}\noffset.storage.file.filename={}\nlisteners=http://127.0.0.1:{}\n\
         plugin.discovery=service_load\nkey.converter={BYTES}\nvalue.converter={BYTES}\nheader.converter={BYTES}\n",
        target.bootstrap(),
        dir.join("offsets").display(),
        free_port(),
        BYTES = "org.apache.kafka.connect.converters.ByteArrayConverter",
    );
    let connector = format!(
        "name={name}\nconnector.class=org.apache.kafka.connect.mirror.MirrorSourceConnector\ntopics={}\n\
         source.cluster.alias=primary\nsource.cluster.bootstrap.servers={}\n\
         target.cluster.alias=backup\ntarget.cluster.bootstrap.servers={}\n\
         replication.factor=1\noffset-syncs.topic.replication.factor=1\nsync.topic.acls.enabled=false\n",
        source.name,
        source.bootstrap,
        target.bootstrap(),
    );
    fs::write(dir.join("worker.properties"), worker).unwrap();
    fs::write(dir.join("mirror.properties"), connector).unwrap();
    let java = Invocation::of("java").args([
        "-Xmx256m",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        jars.trim(),
    ]);
    let class = "org.apache.kafka.connect.cli.ConnectStandalone";
    java.args([class, "worker.properties", "mirror.properties"]).current_dir(dir).spawn()
}

/// Some 200 records a second, of which a tenth are deletes. Few values, so that keys come back to old ones.
fn write_until(topic: &Topic, is_done: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in (0..30_000).take_while(|_| !is_done.load(Relaxed)) {
        topic.write((0..4).map(|_| {
            let key = random.u32(..BUSY_KEYS);
            let record =
                put(format!("busy-{key}"), random.u8(..5).to_string()).partition(key as i32 % PARTITIONS);
            if random.u8(..10) == 0 { Record { value: None, ..record } } else { record }
        }));
        std::thread::sleep(Duration::from_millis(20));
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn differing(report: &Value) -> Value {
    json!(["behind", "missing", "unexpected", "wrong"].map(|kind| &report["counts"][kind]))
}

#[test]
fn a_healthy_mirror_passes_a_stopped_one_is_pending_and_planted_differences_are_counted() {
    let source = shared().topic("users").fast().set("segment.ms", 1_000).partitions(PARTITIONS);
    let source = source.set("delete.retention.ms", 600_000).create();
    let quiet = |key: i32, value: &str| put(format!("quiet-{key}"), value).partition(key % PARTITIONS);
    let gone = |key: i32| Record { value: None, ..quiet(key, "") };
    source.write((0..100).map(|key| quiet(key, "first")).chain((0..10).map(gone)));

    let backup = Broker::builder().cluster_id("YmFja3VwLWNsdXN0ZXItMQ").start();
    let copy_name = format!("primary.{}", source.name);
    let diff = |wait: &str| {
        let to = ["--to-bootstrap-server", backup.bootstrap(), "--to-topic", &copy_name, "--wait", wait];
        source.cleanpoint("diff").args(to).json().run()
    };
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stops_writes = SetOnDrop(&is_done);
        scope.spawn(|| write_until(&source, &is_done));
        let mut mirror = start_mirror(&source, &backup);
        eventually(PATIENCE, "the mirror makes its topic", || {
            assert!(mirror.exited().is_none(), "{}", mirror.output());
            diff("0s").status < 2
        });
        let copy = backup.topic("").named(&copy_name).existing();
        let has_gap = |topic: &Topic| topic.read().windows(2).any(|two| two[1].offset > two[0].offset + 1);
        eventually(PATIENCE, "both topics have been cleaned", || has_gap(&source) && has_gap(&copy));

        for _ in 0..20 {
            let report = diff("60s").exits(0).json();
            assert_eq!((&report["result"], differing(&report)), (&json!("passed"), json!([0, 0, 0, 0])));
            assert!(report["counts"]["equal"].as_u64().unwrap() > 200, "{report}");
        }

        let unexpected = [quiet(0, "first"), quiet(1, "back"), quiet(500, "stray")];
        let (missing, wrong) = ((20..25).map(gone), (30..37).map(|key| quiet(key, "other")));
        copy.write(unexpected.into_iter().chain(missing).chain(wrong));
        let planted = diff("5s").exits(1);
        assert_eq!(
            (&planted.json()["result"], differing(&planted.json())),
            (&json!("failed"), json!([0, 5, 3, 7]))
        );
        assert_eq!(planted.json()["findings"][0], planted.finding("delete-not-copied"));
        assert_eq!(planted.finding("delete-not-copied")["count"], 2);
        source.write([0, 1, 500].map(gone).into_iter().chain((20..37).map(|key| quiet(key, "first"))));
        diff("60s").exits(0);

        drop(mirror);
        source.write([gone(50), quiet(51, "second"), quiet(600, "new")]);
        let stopped = diff("3s").exits(1).json();
        let behind = stopped["counts"]["behind"].as_u64().unwrap();
        assert_eq!((&stopped["result"], differing(&stopped)), (&json!("pending"), json!([behind, 0, 0, 0])));
        assert!(behind >= 3, "{stopped}");
    });
}

#[test]
fn a_topic_is_not_compared_with_itself_under_another_address() {
    let topic = shared().topic("itself").create();
    let alias = format!("{0},{0}", topic.bootstrap);
    topic
        .cleanpoint("diff")
        .args(["--to-bootstrap-server", &alias])
        .run()
        .exits(2)
        .complains("the same topic");
    let nobody = format!("127.0.0.1:{}", free_port());
    let to_nobody = ["--to-bootstrap-server", &nobody, "--timeout", "1s"];
    topic
        .cleanpoint("diff")
        .args(to_nobody)
        .run()
        .exits(2)
        .complains("the copy: ")
        .complains("--to-command-config");
}
