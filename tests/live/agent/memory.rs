//! What the agent remembers, on real Kafka: losses, kills, and the cost of a tail.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::prometheus::Prometheus;
use crate::support::*;

/// The alerts that these tests fire and clear.
pub const TRIED: [&str; 3] = ["KeyLost", "KeyResurrected", "StateDegraded"];

fn remembering(topic: &Topic, state: &Path) -> Invocation {
    topic.cleanpoint("agent").args(["--interval", "100ms", "--timeout", "3s", "--state-dir"]).arg(state)
}

fn losses(agent: &Agent) -> [Option<f64>; 2] {
    let metrics = agent.metrics();
    ["keys_lost", "keys_resurrected"].map(|name| metrics.sum(name, ""))
}

/// Waits until the agent's counts are those of a consumer.
fn await_agreement(agent: &Agent, topic: &Topic) {
    eventually(PATIENCE, "the agent counts as a consumer does", || {
        let (counts, metrics) = (topic.counts(), agent.metrics());
        ["records", "live_keys", "superseded_records", "tombstones"].map(|name| metrics.sum(name, ""))
            == [counts.records, counts.live_keys, counts.superseded, counts.tombstones]
                .map(|own| Some(own as f64))
    });
}

#[test]
fn a_removed_segment_is_an_exact_loss_that_a_hundred_kills_keep_until_it_is_acknowledged() {
    let (broker, state) = (Broker::builder().start(), scratch_dir());
    let topic =
        broker.topic("lossy").fast().set("delete.retention.ms", 600_000).segment_bytes(2_000).create();
    // Each batch fills a segment, so the cleaner cannot merge two. Ten keys of the second are written again.
    let batch =
        |name: &str| Vec::from_iter((0..40).map(|key| put(format!("{name}-{key:02}"), "v".repeat(25))));
    topic.alter(&[("min.compaction.lag.ms", "3600000")]);
    ["first", "second", "third"].into_iter().for_each(|name| topic.write(batch(name)));
    topic.write(batch("second").into_iter().take(10));
    let agent = Agent::start(remembering(&topic, &state)).ready();
    agent.shows("live_keys", "", 120.0);

    broker.stop(1);
    let directory = broker.data_dir(1).join(format!("{}-0", topic.name));
    for kind in ["log", "index", "timeindex"] {
        fs::remove_file(directory.join(format!("{:020}.{kind}", 40))).unwrap();
    }
    broker.start(1);
    agent.shows("keys_lost", "", 30.0);
    drop(agent);

    topic.alter(&[("min.compaction.lag.ms", "0")]);
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..100 {
        let mut process = remembering(&topic, &state).args(["--listen", "127.0.0.1:0"]).spawn();
        let key = |random: &mut fastrand::Rng| format!("busy-{}", random.u8(..30));
        topic.write([put(key(&mut random), "1"), put(key(&mut random), "2"), delete(key(&mut random))]);
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        assert!(process.exited().is_none(), "the agent ended: {}", process.output());
        process.signal("KILL");
        eventually(PATIENCE, "the agent has ended", || process.exited().is_some());
    }
    let agent = Agent::start(remembering(&topic, &state)).ready();
    await_agreement(&agent, &topic);
    assert_eq!(losses(&agent), [Some(30.0), Some(0.0)]);
    assert_eq!(agent.metrics().sum("findings", "key-lost"), Some(1.0));

    let prometheus = Prometheus::start(&[("kafka", &[&agent.address])]);
    prometheus.awaits_alert("KeyLost", "has lost 30 key(s)");

    remembering(&topic, &state).run().exits(2).complains("another agent is using");
    let acknowledge = cleanpoint(["agent", "--acknowledge", &topic.name, "--state-dir"]).arg(&state);
    acknowledge.run().exits(0).prints("Acknowledged 30 lost keys in partition 0");
    agent.shows("keys_lost", "", 0.0);
    prometheus.awaits_data("absent(ALERTS{alertname='CleanpointKeyLost'})");
}

#[test]
fn a_follower_that_missed_a_tombstone_resurrects_the_key_when_it_leads() {
    let cluster = Broker::builder().nodes(2).set("auto.leader.rebalance.enable", false).start();
    let topic = cluster.topic("revenant").replicas(&[2, 1]).fast().set("delete.retention.ms", 5_000).create();
    topic.write([put("stays", "1"), put("deleted", "1")]);
    cluster.stop(2);
    eventually(PATIENCE, "the other broker leads", || topic.placements()[0].leader == 1);
    let state = scratch_dir();
    let agent = Agent::start(remembering(&topic, &state)).ready();
    agent.shows("live_keys", "", 2.0);

    topic.write([delete("deleted")]);
    agent.shows("tombstones", "", 1.0);
    eventually(PATIENCE, "the leader drops the tombstone", || {
        topic.tick(0);
        topic.read().iter().all(|record| !record.has_key("deleted"))
    });
    agent.shows("tombstones", "", 0.0);
    agent.shows("erasure_seconds_count", "", 1.0);
    cluster.start(2);
    eventually(PATIENCE, "the follower is in sync", || topic.placements()[0].in_sync.len() == 2);
    assert_eq!(losses(&agent), [Some(0.0); 2]);

    let elect = format!("--election-type preferred --topic {} --partition 0", topic.name);
    bash(&format!("kafka-leader-election.sh --bootstrap-server {} {elect}", cluster.bootstrap()))
        .run()
        .exits(0);
    agent.shows("keys_resurrected", "", 1.0);
    assert_eq!(losses(&agent), [Some(0.0), Some(1.0)]);

    let prometheus = Prometheus::start(&[("kafka", &[&agent.address])]);
    prometheus.awaits_alert("KeyResurrected", "1 deleted key(s) of revenant");
    cleanpoint(["agent", "--acknowledge", &topic.name, "--state-dir"]).arg(&state).run().exits(0);
    prometheus.awaits_data("absent(ALERTS{alertname='CleanpointKeyResurrected'})");
}

#[test]
fn a_state_directory_that_takes_no_file_is_a_ticket_while_the_figures_go_on() {
    let (topic, state) = (shared().topic("degraded").create(), scratch_dir());
    topic.write([put("first", "1")]);
    let agent = Agent::start(remembering(&topic, &state)).ready();
    let prometheus = Prometheus::start(&[("kafka", &[&agent.address])]);
    prometheus.awaits_data("cleanpoint_state_degraded == 0");

    // A file in the directory's place stops root too, as permissions would not.
    let (own, moved) = (state.join("agent"), state.join("moved"));
    fs::rename(&own, &moved).and_then(|()| fs::write(&own, "")).unwrap();
    topic.write([put("second", "1")]);
    prometheus.awaits_alert("StateDegraded", "write(s) have failed");
    agent.shows("live_keys", "", 2.0);

    fs::remove_file(&own).unwrap();
    topic.write([put("third", "1")]);
    prometheus.awaits_data("absent(ALERTS{alertname='CleanpointStateDegraded'})");
    agent.shows("live_keys", "", 3.0);
}

#[test]
fn a_restart_fetches_only_what_is_new_and_a_pattern_gives_its_settings() {
    let (topic, directory) = (shared().topic("resumed").create(), scratch_dir());
    let value = "v".repeat(100);
    (0..50).for_each(|batch| topic.write((0..100).map(|key| put(format!("{batch}-{key}"), &value))));
    fs::write(directory.join("agent.toml"), "[patterns.'resumed-.*']\nmax-stale = '7d'").unwrap();
    let start = || {
        let command = remembering(&topic, "state".as_ref()).args(["--config", "agent.toml"]);
        Agent::start(command.current_dir(&directory)).ready()
    };
    let mut agent = start();
    agent.shows("max_stale_seconds", "", 604_800.0);
    let whole = agent.metrics().sum("fetched_bytes_total", "").unwrap();
    assert!(agent.process.stop().success());

    topic.write([put("0-0", "new")]);
    let agent = start();
    agent.shows("superseded_records", "", 1.0);
    let metrics = agent.metrics();
    assert_eq!(
        [metrics.sum("live_keys", ""), metrics.sum("partition_reads_total", "")],
        [Some(5_000.0), Some(0.0)]
    );
    assert!(metrics.sum("fetched_bytes_total", "").unwrap() < whole / 10.0, "{}", metrics.0);
}
