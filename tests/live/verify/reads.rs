//! Reads that meet an election, slow object storage, or writers that are faster.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use serde_json::json;

use super::*;
use crate::connecting::proxy::{Fate, Proxy};

/// Makes these the preferred leaders of partitions 0 and 1, and gives the command that elects them.
fn prefer(topic: &Topic, leaders: [i32; 2]) -> String {
    let replicas = |partition: usize| [leaders[partition], 3 - leaders[partition]];
    let partitions = [0, 1].map(|at| json!({"topic": topic.name, "partition": at, "replicas": replicas(at)}));
    let plan = scratch_dir().join("plan.json");
    std::fs::write(&plan, json!({"version": 1, "partitions": partitions}).to_string()).unwrap();
    let (server, plan) = (format!("--bootstrap-server {}", topic.bootstrap), plan.display());
    bash(&format!("kafka-reassign-partitions.sh {server} --execute --reassignment-json-file {plan}"))
        .run()
        .exits(0);
    format!("kafka-leader-election.sh {server} --election-type preferred --all-topic-partitions")
}

#[test]
fn an_election_in_the_middle_of_a_read_changes_no_result() {
    let cluster = Broker::builder().nodes(2).set("auto.leader.rebalance.enable", false).start();
    let topic = cluster.topic("elected").partitions(2).replicas(&[1, 2]).create();
    topic.write([put("alice", "the first batch"), put("bob", "free").partition(1)]);
    topic.write([put("carol", "free")]);
    let leaders = || Vec::from_iter(topic.placements().iter().map(|placement| placement.leader));
    bash(&prefer(&topic, [1, 2])).run().exits(0);

    for (elected, state, status) in
        [([2, 1], "alice\tthe first batch\nbob\t-\n", 1), ([1, 2], "bob\tfree\n", 0)]
    {
        eventually(PATIENCE, "each broker leads one partition", || leaders() == [elected[1], elected[0]]);
        let (election, is_due) = (prefer(&topic, elected), AtomicBool::new(true));
        let proxy = Proxy::to(&[&cluster.address(1), &cluster.address(2)], move |response| {
            let has_data = response.api == ApiKey::Fetch && response.find(b"the first batch").is_some();
            if has_data && is_due.swap(false, Relaxed) {
                bash(&election).run().exits(0);
            }
            Fate::Pass
        });
        // The memory limit leaves one thread, so one broker is read before the election and the other after it.
        let flags = "--replicas all --subset --expect - --null-marker - --memory-limit 64MiB --timeout 5m";
        let outcome = proxy.cleanpoint("verify", &topic.name).args(flags.split(' ')).stdin(state).run();
        assert_eq!(outcome.exits(status).findings("unexpected-key").len(), status as usize);
        eventually(PATIENCE, "the election has been held", || leaders() == elected);
    }
}

#[test]
fn tiered_storage_that_holds_back_is_read_whole_or_not_at_all() {
    const RECORDS: usize = 6_002;
    let broker = Broker::builder().version("4.3.1").tiered_storage().start();
    let builder = broker.topic("tiered").set("cleanup.policy", "delete").set("retention.ms", -1);
    let builder = builder.set("remote.storage.enable", true).set("local.retention.ms", 1000);
    let topic = builder.set("segment.bytes", 1 << 20).create();
    topic.write([put("alice", "paid")]);
    let writer = topic.writer(&[("batch.size", "100000")]);
    writer.write((1..RECORDS).map(|key| put(key.to_string(), [b'v'; 1000])));
    let partition = broker.data_dir(1).join(format!("{}-0", topic.name));
    eventually(PATIENCE, "all records are in object storage alone", || {
        let files = std::fs::read_dir(&partition).unwrap().flatten().map(|file| file.file_name());
        files
            .filter(|name| name.to_string_lossy().ends_with(".log"))
            .eq([format!("{RECORDS:020}.log").as_str()])
    });
    let absent = || topic.cleanpoint("verify").args(["--absent", "-"]).stdin("alice\n").json().run();
    let export = || topic.cleanpoint("export").run();

    broker.alter(1, &[("remote.log.manager.fetch.max.bytes.per.second", "1048576")]);
    for _ in 0..2 {
        assert_eq!(export().exits(0).stdout.lines().count(), RECORDS);
    }
    assert_eq!(absent().exits(1).json()["topics"][0]["records"], RECORDS);

    // After one fetch, this quota holds back every other for a whole window. So none gets through in time.
    broker.alter(
        1,
        &[("remote.fetch.max.wait.ms", "1"), ("remote.log.manager.fetch.max.bytes.per.second", "1")],
    );
    std::thread::scope(|scope| {
        scope.spawn(|| export().exits(2).complains("returns nothing at offset"));
        assert_eq!(absent().exits(2).complains("remote.fetch.max.wait.ms").json()["complete"], false);
    });
}

#[test]
fn a_read_that_writers_outrun_ends() {
    const KEYS: usize = 2_000;
    let topic = shared().topic("outrun").set("min.cleanable.dirty.ratio", 0).segment_bytes(1 << 20).create();
    let writer = topic.writer(&[("batch.size", "20000")]);
    let rewrite =
        |first: usize| writer.write((first..first + 200).map(|n| put((n % KEYS).to_string(), [0; 1000])));
    (0..KEYS).step_by(200).for_each(rewrite);
    let slowly = |command| topic.cleanpoint(command).args(["--rate-limit", "400KiB"]);
    let done = AtomicBool::new(false);
    let [check, export, verify] = std::thread::scope(|scope| {
        scope.spawn(|| {
            for first in (0..).step_by(200).take(3_000).take_while(|_| !done.load(Relaxed)) {
                rewrite(first);
                std::thread::sleep(Duration::from_millis(80));
            }
        });
        let commands = [slowly("check"), slowly("export"), slowly("verify").args(["--wait", "1s"])];
        let outcomes = commands.map(|command| scope.spawn(|| command.run())).map(|thread| thread.join());
        done.store(true, Relaxed);
        outcomes.map(Result::unwrap)
    });
    check.exits(2).complains("writes outrun the read");
    export.exits(2).complains("writes outrun the read");
    verify.exits(2).complains("--wait ended before the read did");
    topic.delete();
}
