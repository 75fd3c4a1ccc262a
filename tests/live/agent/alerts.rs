//! Alerts whose faults need a broker or a Prometheus of their own. `stack` has the others.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::jmx::JmxExporter;
use super::prometheus::Prometheus;
use crate::support::*;

/// The alerts that these tests fire and clear.
pub const TRIED: [&str; 4] =
    ["BrokerCleanerDead", "BrokerPartitionUncleanable", "DiskFilling", "TopicBloated"];

#[test]
fn an_uncleanable_partition_and_a_dead_thread_alert_with_no_log_file_under_either_name() {
    const HEAP_MIB: usize = 200;
    let exporter = JmxExporter::new();
    let broker = Broker::builder().version("4.3.1").jvm_option(&exporter.jvm_option());
    let broker = broker.jvm_option(&format!("-Xmx{HEAP_MIB}m")).start();
    let waiting = |name| broker.topic("").named(name).fast().set("min.compaction.lag.ms", 3_600_000).create();
    let (damaged, huge) = (waiting("damaged"), waiting("huge"));
    let agent =
        Agent::start(damaged.cleanpoint("agent").args(["--interval", "500ms", "--grace", "2s"])).ready();
    let prometheus = Prometheus::start(&[("kafka", &[&agent.address]), ("brokers", &[&exporter.address])]);
    prometheus.awaits_data("kafka_log_logcleaner_deadthreadcount == 0");
    assert!(!prometheus.firing("brokers").iter().any(|alert| alert.starts_with("Broker")));

    // The magic byte, which no checksum covers. The broker's mark outlasts the repair.
    damaged.write([put("alice", "free"), put("alice", "paid")]);
    damaged.tick(0);
    let segment = broker.data_dir(1).join("damaged-0/00000000000000000000.log");
    let set_magic =
        |magic| File::options().write(true).open(&segment).unwrap().write_all_at(&[magic], 16).unwrap();
    set_magic(9);
    damaged.alter(&[("min.compaction.lag.ms", "0")]);
    prometheus.awaits_alert("BrokerPartitionUncleanable", "marked 1 partition(s) uncleanable");
    set_magic(2);
    prometheus.awaits_alert("BrokerPartitionUncleanable", "The agent of kafka suspects damaged.");

    // The broker takes this record without inflating its value, and its cleaner runs out of heap on it.
    let writer = huge.writer(&[("compression.codec", "zstd"), ("message.max.bytes", "1000000000")]);
    writer.write([put("key", vec![0; HEAP_MIB << 20])]);
    huge.tick(0);
    huge.alter(&[("min.compaction.lag.ms", "0")]);
    prometheus.awaits_alert("BrokerCleanerDead", "has 1 dead cleaner thread");

    exporter.drop_rules();
    prometheus
        .awaits_data("absent(kafka_log_logcleaner_deadthreadcount) and on () kafka_log_LogCleaner_Value");
    // The rules have been evaluated several times since the old names went.
    prometheus.awaits_data("absent_over_time(kafka_log_logcleaner_deadthreadcount[4s])");
    prometheus.awaits_alert("BrokerPartitionUncleanable", "marked 1 partition(s) uncleanable");
    prometheus.awaits_alert("BrokerCleanerDead", "has 1 dead cleaner thread");
    for query in
        super::stack::queries("dashboards/overview.json").iter().filter(|query| query.contains("kafka_log"))
    {
        prometheus.awaits_data(query);
    }

    huge.delete();
    broker.restart(1);
    prometheus.awaits_data("kafka_log_LogCleanerManager_Value{name='uncleanable-partitions-count'} == 0");
    prometheus.awaits_data("kafka_log_LogCleaner_Value{name='DeadThreadCount'} == 0");
    prometheus.awaits_data("absent(ALERTS{job='brokers'})");
    eventually(PATIENCE, "the partition is cleaned", || damaged.counts().superseded == 0);
}

#[test]
fn bloat_and_growth_are_tickets_until_the_topic_is_compacted() {
    let topic = shared().topic("bloated").create();
    let agent = topic.cleanpoint("agent").args(["--interval", "500ms", "--rate-limit", "1GiB"]);
    let agent = Agent::start(agent).ready();
    let prometheus = Prometheus::start(&[("kafka", &[&agent.address])]);
    prometheus.awaits_data("cleanpoint_log_size_bytes");
    // Growth is judged over all that Prometheus has seen, so this is terabytes a week.
    topic.write((0..160).map(|_| put("key", vec![b'v'; 500_000])));
    prometheus.awaits_alert("DiskFilling", &format!("{} takes up the room", topic.name));
    let link = prometheus.awaits_alert("TopicBloated", "MiB of bloated");
    prometheus.awaits_alert("TopicBloated", "The main cause is active-segment. Run `cleanpoint compact");
    let (page, anchor) = link.strip_prefix("http://").unwrap().split_once('#').unwrap();
    let (address, path) = page.split_at(page.find('/').unwrap());
    assert!(get(address, path).unwrap().body.contains(&format!(r#"id="{anchor}""#)), "{link}");

    topic.cleanpoint("compact").arg("--execute").run().exits(0);
    prometheus.awaits_data("cleanpoint_log_size_bytes < 1e6 unless on (topic) ALERTS");
    topic.delete();
}
