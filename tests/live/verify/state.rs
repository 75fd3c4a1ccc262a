use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::*;

fn odd_records() -> Vec<Record> {
    let texts = [
        put("alice", "free"),
        put("alice", "paid"),
        put("empty", ""),
        put("", "no key bytes"),
        put("null", "null"),
    ];
    let others = [
        put("gone", "x"),
        delete("gone"),
        put([0xff, 0, b'\n'], [0xfe, b'"', 0]),
        put("zoë\u{202e}", "a\r\nb"),
    ];
    texts.into_iter().chain(others).map(Record::by_key).collect()
}

#[test]
fn an_export_and_kcats_output_both_compare_a_topic_with_its_mirror() {
    let [origin, mirror] = [3, 5].map(|partitions| shared().topic("mirror").partitions(partitions).create());
    for topic in [&origin, &mirror] {
        topic.writer(&[("partitioner", "murmur2")]).write(odd_records());
    }
    let (address, from, to) = (&origin.bootstrap, &origin.name, &mirror.name);
    let pipelines = [
        format!("cleanpoint export -b {address} -t {from}"),
        format!("kcat -C -J -e -q -b {address} -t {from}"),
    ]
    .map(|source| format!("{source} | cleanpoint verify -b {address} -t {to} --expect - --format json"));
    for pipeline in &pipelines {
        bash(pipeline).run().exits(0);
    }

    let changes = [delete("empty"), put("null", ""), put("gone", "back")].map(Record::by_key);
    mirror.writer(&[("partitioner", "murmur2")]).write(changes);
    for pipeline in &pipelines {
        let outcome = bash(pipeline).run().exits(1);
        for (code, key) in [("missing-key", "empty"), ("wrong-value", "null"), ("unexpected-key", "gone")] {
            let finding = outcome.finding(code);
            assert_eq!(
                (&finding["count"], &finding["keys"][0]["key"]),
                (&1.into(), &key.into()),
                "{outcome}"
            );
        }
    }
}

#[test]
fn what_the_console_consumer_and_kcat_print_verifies_with_the_flag_that_the_failure_names() {
    let topic = shared().topic("dumped").create();
    topic.write([put("ann", r#"{"plan":"free"}"#), put("bo", "free"), delete("bo")]);
    let (address, name) = (&topic.bootstrap, &topic.name);
    let console = format!(
        "kafka-console-consumer.sh --bootstrap-server {address} --topic {name} --partition 0 --offset 0 \
         --max-messages 3 --property print.key=true --property print.timestamp=true --property print.offset=true"
    );
    let kcat = format!("kcat -C -e -b {address} -t {name} -K:");
    for (tool, marker) in [(console, "null"), (format!("{kcat} 2>&1"), "''"), (format!("{kcat} -Z"), "NULL")]
    {
        let (dump, flag) = (bash(&tool).run().exits(0).stdout, format!("--null-marker {marker}"));
        let verify = format!("cleanpoint verify -b {address} -t {name} --expect -");
        bash(&verify).stdin(&dump).run().exits(1).prints(&flag);
        bash(&format!("{verify} {flag}")).stdin(&dump).run().exits(0);
    }
}

#[test]
fn a_wait_ends_with_the_write_that_it_waits_for() {
    let topic = shared().topic("late").create();
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("alice", "paid")]);
    let verify = || topic.cleanpoint("verify").args(["--expect", "-"]).stdin("alice\tpaid\n");
    verify().run().exits(1).prints("1 missing");
    std::thread::scope(|scope| {
        scope.spawn(|| verify().args(["--wait", "2m"]).run().exits(0));
        verify().args(["--wait", "1s"]).run().exits(1);
        writer.commit();
    });
}

#[test]
fn two_hundred_exports_beside_a_writer_and_the_cleaner_lose_no_key() {
    const KEYS: usize = 300;
    let topic = shared().topic("steady").fast().segment_bytes(2_000).create();
    let key = |n: usize| format!("key-{n}");
    (0..KEYS).step_by(30).for_each(|first| topic.write((first..first + 30).map(|n| put(key(n), "0"))));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(5);
            while !done.load(Relaxed) {
                topic.write((0..30).map(|_| put(key(random.usize(..KEYS)), "1")));
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let exports = scope.spawn(|| {
            repeat(200, |_| {
                let export = topic.cleanpoint("export").run().exits(0);
                let lines: Vec<Value> =
                    export.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
                let keys: BTreeSet<_> = lines.iter().map(|line| line["key"].as_str().unwrap()).collect();
                assert_eq!((keys.len(), lines.len()), (KEYS, KEYS));
            });
        });
        let outcome = exports.join();
        done.store(true, Relaxed);
        outcome.unwrap();
    });
    assert!(topic.counts().records < topic.watermarks(0).1 as u64 / 2, "the cleaner ran meanwhile");
}
