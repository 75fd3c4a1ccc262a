//! What docker-compose.yml brings up, without containers: Kafka with the JMX exporter, the seeding, the agent and
//! Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;

use super::jmx::JmxExporter;
use super::prometheus::Prometheus;
use crate::support::*;

/// That of docker-compose.yml, whatever version is under test.
const VERSION: &str = "4.3.1";
const HOUR: i64 = 3_600_000;
const FAULTS: [&str; 15] = [
    "AgentBlind",
    "BlockedPartitionCritical __consumer_offsets",
    "CleanerDown",
    // Only its producer's timestamps make it older than max-stale, so that is a warning.
    "CompactionOverdue stuck",
    "CompactionOverdue watched",
    "ConsumerMayMissDeletes watched",
    "DeleteMissed accounts",
    "ErasureDeadline stuck",
    "ExpectationFailed plans",
    "LogDamaged damaged",
    "PartitionBlocked __consumer_offsets",
    "PartitionBlocked stuck",
    "ScanFailing damaged",
    "ShardMissing",
    "StateWillBeDeleted inventory",
];

#[test]
fn every_panel_has_data_and_the_alerts_fire_and_clear() {
    let exporter = JmxExporter::new();
    let broker = Broker::builder().version(VERSION).jvm_option(&exporter.jvm_option());
    let broker = broker.set("offsets.topic.num.partitions", 1).start();
    seed(&broker);
    let [watched, stuck, damaged] =
        ["watched", "stuck", "damaged"].map(|name| broker.topic("").named(name).fast().create());
    let group: BaseConsumer = broker.client_config().set("group.id", "billing").create().unwrap();
    let other_log = scratch_dir().join("log-cleaner.log");
    plant_faults(&broker, [&watched, &stuck, &damaged], &group);
    log(
        &other_log,
        &["ERROR [kafka-log-cleaner-thread-0]: Error due to", "INFO [kafka-log-cleaner-thread-0]: Stopped"],
    );

    let agent = || broker.cleanpoint("agent").args(["--interval", "500ms", "--grace", "4s"]);
    let logs = [
        format!("--cleaner-log=1={}", broker.server_log(1).display()),
        format!("--cleaner-log=2={}", other_log.display()),
    ];
    let main =
        Agent::start(agent().arg("--config").arg(project_file("deploy/compose/agent.toml")).args(logs))
            .ready();
    let first = Agent::start(agent().args(["--shard", "0/2", "--include", "nothing"]));
    let second = format!("127.0.0.1:{}", free_port());
    let prometheus = Prometheus::start(&[
        ("kafka", &[&main.address]),
        ("sharded", &[&first.address, &second]),
        ("brokers", &[&exporter.address]),
    ]);

    settles_on(&prometheus, &FAULTS, &main);
    let planted = FAULTS
        .iter()
        .filter_map(|fault| fault.split(' ').next())
        .chain(super::alerts::TRIED)
        .chain(super::memory::TRIED);
    let untried: Vec<_> =
        prometheus.alerts.iter().filter(|alert| !planted.clone().any(|name| name == *alert)).collect();
    assert_eq!(untried, ["ScanStale"], "it alone takes hours");
    let all = ["dashboards/overview.json", "dashboards/topic.json"].into_iter().flat_map(queries);
    // An erasure is timed when it ends, which takes the cleaner.
    let (of_erasures, others): (Vec<_>, Vec<_>) =
        all.partition(|query| query.contains("cleanpoint_erasure_seconds"));
    prometheus.awaits_data_for_each(&others);
    Invocation::of("promtool").args(["check", "metrics"]).stdin(main.metrics().0).run().exits(0);
    the_docs_list(&main.metrics());

    broker.alter(1, &[("log.cleaner.backoff.ms", "200")]);
    log(&other_log, &["INFO Starting the log cleaner", "INFO [kafka-log-cleaner-thread-0]: Starting"]);
    let existing = |name| broker.topic("").named(name).existing();
    existing("inventory").alter(&[("cleanup.policy", "compact")]);
    existing("accounts").write((1..=9).map(|i| delete(format!("account-{i}")).partition(0)));
    existing("plans").write([put("paid", "10"), put("team", "40"), delete("trial")]);
    eventually(PATIENCE, "the tombstones have gone", || {
        watched.tick(0);
        watched.counts().tombstones == 0
    });
    damaged.delete();
    let _second = agent().args(["--shard", "1/2", "--listen", &second]).spawn();
    settles_on(&prometheus, &[], &main);
    prometheus.awaits_data_for_each(&of_erasures);
}

fn seed(broker: &Broker) {
    let script = r#"
        kafka-topics.sh() { scripts/kafka tool "$VERSION" kafka-topics.sh "$@"; }
        kafka-console-producer.sh() { scripts/kafka tool "$VERSION" kafka-console-producer.sh "$@"; }
        source deploy/compose/seed "$BOOTSTRAP""#;
    bash(script)
        .env("VERSION", VERSION)
        .env("BOOTSTRAP", broker.bootstrap())
        .current_dir(project_file(""))
        .run()
        .exits(0);
    let report = broker.cleanpoint("check").json().run().exits(1);
    let is_idle = |finding: &Value| finding["topic"] == "customer-state" && finding["count"] == 2;
    assert!(report.findings("active-segment").iter().any(is_idle), "{report}");
}

fn plant_faults(broker: &Broker, [watched, stuck, damaged]: [&Topic; 3], group: &BaseConsumer) {
    // A stamped tombstone that a group has yet to read, and then a deleted value in an idle segment.
    watched.write([put("gone", "1"), delete("gone")]);
    watched.tick(0);
    eventually(PATIENCE, "the cleaner has passed", || watched.counts().superseded == 0);
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(&watched.name, 0, Offset::Offset(0)).unwrap();
    let commit =
        || eventually(PATIENCE, "the commit is taken", || group.commit(&start, CommitMode::Sync).is_ok());
    commit();
    broker.alter(1, &[("log.cleaner.backoff.ms", "3600000")]);
    eventually(PATIENCE, "the cleaner has restarted", || {
        broker.server_log_text(1).matches("Starting the log cleaner").count() == 2
    });
    watched.alter(&[("max.compaction.lag.ms", "1000"), ("segment.ms", "600000")]);
    watched.write([put("a", "1"), delete("a")]);

    stuck.write([put("a", "1").at(now_ms() - HOUR), delete("a").at(now_ms() - HOUR)]);
    stuck.tick(0);
    broker
        .topic("")
        .named("__consumer_offsets")
        .existing()
        .alter(&[("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")]);
    (0..3).for_each(|_| commit());

    damaged.write([put("a", "a value")]);
    let segment = broker.data_dir(1).join("damaged-0/00000000000000000000.log");
    OpenOptions::new().write(true).open(segment).unwrap().write_all_at(b"!", 70).unwrap();
}

/// Stands for a second broker whose cleaner thread has died.
fn log(path: &Path, messages: &[&str]) {
    let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
    let time = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S,%3f").to_string();
    messages.iter().for_each(|message| writeln!(file, "[{time}] {message} (kafka.log.LogCleaner)").unwrap());
}

fn settles_on(prometheus: &Prometheus, alerts: &[&str], agent: &Agent) {
    let (wanted, began) = (BTreeSet::from_iter(alerts.iter().map(ToString::to_string)), Instant::now());
    eventually(PATIENCE * 2, "the alerts are the expected ones", || {
        let mut firing = prometheus.firing("kafka");
        // This seeded topic raises its alerts a minute or two in, which may be at any point of the test.
        firing.retain(|alert| !alert.ends_with("customer-state"));
        assert!(firing == wanted || began.elapsed() < PATIENCE, "{firing:#?}\n{}", agent.process.output());
        firing == wanted
    });
}

/// Those of a dashboard's panels and variables, with the variables filled in.
pub fn queries(file: &str) -> Vec<String> {
    let variables = [
        ("$job", "kafka"),
        ("$broker_job", "brokers"),
        ("$instance", ".+"),
        ("$topic", "watched"),
        ("$__rate_interval", "5m"),
    ];
    let dashboard: Value = serde_json::from_slice(&fs::read(project_file(file)).unwrap()).unwrap();
    let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let targets = each(&dashboard["panels"]).into_iter().flat_map(|panel| each(&panel["targets"]));
    let mut queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap().to_owned()).collect();
    assert!(queries.len() > 20);
    for variable in &each(&dashboard["templating"]["list"])[1..] {
        let arguments =
            variable["query"].as_str().unwrap().trim_start_matches("label_values(").trim_end_matches(')');
        let (series, label) = arguments.rsplit_once(", ").unwrap();
        queries.push(format!(r#"{series} unless on ({label}) vector(1)"#));
    }
    let fill =
        |query| variables.iter().fold(query, |query: String, (name, value)| query.replace(name, value));
    queries.into_iter().map(fill).collect()
}

fn the_docs_list(metrics: &Metrics) {
    let docs = fs::read_to_string(project_file("docs/metrics.md")).unwrap();
    for name in
        metrics.0.lines().filter_map(|line| line.strip_prefix("# TYPE cleanpoint_")?.split(' ').next())
    {
        assert!(docs.contains(&format!("`{name}`")), "{name}");
    }
}
