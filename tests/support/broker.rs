//! Real Kafka, started through scripts/kafka.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{env, fs};

use rdkafka::ClientConfig;

use super::admin::Admin;
use super::{Daemon, Invocation, PATIENCE, TopicBuilder, cleanpoint, eventually, free_port, scratch_dir};

pub(super) const KAFKA_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka");
/// A cleaner that looks every 200 ms, and internal topics that are quick to create.
const SETTINGS: &str = "log.cleaner.backoff.ms=200 log.cleaner.dedupe.buffer.size=33554432 \
    log.segment.delete.delay.ms=1000 log.retention.check.interval.ms=1000 log.initial.task.delay.ms=1000 \
    log.index.size.max.bytes=1048576 offsets.topic.num.partitions=3 transaction.state.log.num.partitions=1 \
    group.initial.rebalance.delay.ms=0 auto.create.topics.enable=false broker.heartbeat.interval.ms=500";
/// A broker that lives for a minute starts sooner without the optimising compiler.
const JVM_OPTIONS: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";
/// How many JVMs the private brokers may have at once.
const PRIVATE_JVMS: usize = 3;

/// The version under test: `CLEANPOINT_TEST_KAFKA`, or 4.3.1.
pub fn kafka_version() -> String {
    env::var("CLEANPOINT_TEST_KAFKA").unwrap_or_else(|_| "4.3.1".into())
}

/// The broker that the whole test binary shares. `CLEANPOINT_TEST_BOOTSTRAP` names an outside one.
pub fn shared() -> &'static Broker {
    static SHARED: LazyLock<Broker> = LazyLock::new(|| match env::var("CLEANPOINT_TEST_BOOTSTRAP") {
        Ok(address) => Broker::at(address, Broker::builder(), Vec::new()),
        Err(_) => Broker::builder().start_for_good(),
    });
    &SHARED
}

/// The settings of a private broker or cluster.
#[must_use]
pub struct BrokerBuilder {
    version: String,
    ports: Vec<u16>,
    controller_port: u16,
    settings: Vec<String>,
    jvm_options: String,
    cluster_id: Option<String>,
}

impl BrokerBuilder {
    pub fn version(mut self, version: &str) -> Self {
        self.version = version.into();
        self
    }

    /// A cluster of nodes 1 to `count`. Node 1 is also the controller, so tests stop the others.
    pub fn nodes(mut self, count: usize) -> Self {
        self.ports.resize_with(count, free_port);
        self
    }

    /// A line of server.properties, for every node.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push(format!("{key}={}", value.to_string()));
        self
    }

    /// More listeners on a single node, each as a name and a port from `free_port`. A name that is not a
    /// security protocol needs `listener.security.protocol.map` too.
    pub fn listeners(self, more: &[(&str, u16)]) -> Self {
        let all = [("PLAINTEXT", self.ports[0])].into_iter().chain(more.iter().copied());
        let advertised = all.map(|(name, port)| format!("{name}://127.0.0.1:{port}")).collect::<Vec<_>>();
        let mut bound = advertised.clone();
        if !self.version.starts_with("2.") {
            bound.push(format!("CONTROLLER://127.0.0.1:{}", self.controller_port));
        }
        self.set("listeners", bound.join(",")).set("advertised.listeners", advertised.join(","))
    }

    /// Kafka's own test plugin, with a directory for its object storage. It needs Kafka 3.6 or later.
    pub fn tiered_storage(self) -> Self {
        let jar = Invocation::of(KAFKA_SCRIPT).args(["tiered-storage", &self.version]).run().exits(0).stdout;
        self.set("remote.log.storage.system.enable", true)
            .set(
                "remote.log.storage.manager.class.name",
                "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
            )
            .set("remote.log.storage.manager.class.path", jar.trim())
            .set("remote.log.storage.manager.impl.prefix", "rsm.config.")
            .set("rsm.config.dir", scratch_dir().display())
            .set("remote.log.metadata.manager.listener.name", "PLAINTEXT")
            .set("remote.log.metadata.manager.impl.prefix", "rlmm.config.")
            .set("rlmm.config.remote.log.metadata.topic.replication.factor", 1)
            .set("rlmm.config.remote.log.metadata.topic.num.partitions", 1)
            .set("remote.log.manager.task.interval.ms", 500)
    }

    pub fn jvm_option(mut self, option: &str) -> Self {
        self.jvm_options = format!("{} {option}", self.jvm_options);
        self
    }

    pub fn cluster_id(mut self, id: &str) -> Self {
        self.cluster_id = Some(id.into());
        self
    }

    /// Starts brokers that end when dropped. Waits while other tests have too many.
    pub fn start(self) -> Broker {
        let permit = Permit::take(self.ports.len());
        Broker { _permit: Some(permit), ..self.start_for_good() }
    }

    /// Runs a single node that cannot start, until it has given up.
    pub fn fail_to_start(self) -> Broker {
        let node = Node { dir: scratch_dir(), process: Mutex::new(None) };
        let broker = Broker { _permit: Some(Permit::take(1)), ..Broker::at(String::new(), self, vec![node]) };
        broker.launch(1);
        broker.await_exit(1);
        broker
    }

    /// Starts brokers for a `static` that several tests share. They end with the process.
    pub fn start_for_good(self) -> Broker {
        let node = |_| Node { dir: scratch_dir(), process: Mutex::new(None) };
        let nodes = self.ports.iter().map(node).collect();
        let broker = Broker::at(format!("127.0.0.1:{}", self.ports[0]), self, nodes);
        let ids = 1..=broker.nodes.len() as i32;
        let starts: Vec<_> = ids.clone().map(|id| broker.launch(id)).collect();
        ids.zip(starts).for_each(|(id, earlier_starts)| broker.await_start(id, earlier_starts));
        broker
    }
}

/// One broker or a small cluster. Nodes count from 1.
pub struct Broker {
    bootstrap: String,
    plan: BrokerBuilder,
    nodes: Vec<Node>,
    _permit: Option<Permit>,
}

struct Node {
    dir: PathBuf,
    process: Mutex<Option<Daemon>>,
}

impl Broker {
    pub fn builder() -> BrokerBuilder {
        BrokerBuilder {
            version: kafka_version(),
            ports: vec![free_port()],
            controller_port: free_port(),
            settings: SETTINGS.split_whitespace().map(String::from).collect(),
            jvm_options: JVM_OPTIONS.into(),
            cluster_id: None,
        }
    }

    fn at(bootstrap: String, plan: BrokerBuilder, nodes: Vec<Node>) -> Self {
        Self { bootstrap, plan, nodes, _permit: None }
    }

    /// The address of node 1.
    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    pub fn address(&self, node: i32) -> String {
        format!("127.0.0.1:{}", self.plan.ports[node as usize - 1])
    }

    pub fn version(&self) -> &str {
        &self.plan.version
    }

    pub fn at_least(&self, major: u32, minor: u32) -> bool {
        self.version().split('.').map(|part| part.parse::<u32>().unwrap()).ge([major, minor])
    }

    pub fn data_dir(&self, node: i32) -> PathBuf {
        self.node(node).dir.join("data")
    }

    /// The file with all of a node's log lines, the cleaner's included, over all its restarts.
    pub fn server_log(&self, node: i32) -> PathBuf {
        self.node(node).dir.join("server.log")
    }

    pub fn server_log_text(&self, node: i32) -> String {
        String::from_utf8_lossy(&fs::read(self.server_log(node)).unwrap_or_default()).into_owned()
    }

    /// A topic whose name starts with `prefix`, with one partition and `cleanup.policy=compact`.
    pub fn topic(&self, prefix: &str) -> TopicBuilder {
        TopicBuilder::new(self, prefix)
    }

    /// `cleanpoint COMMAND -b ADDRESS`.
    pub fn cleanpoint(&self, command: &str) -> Invocation {
        cleanpoint([command, "-b", self.bootstrap()])
    }

    /// The start of an rdkafka client.
    pub fn client_config(&self) -> ClientConfig {
        super::admin::client_config(&self.bootstrap)
    }

    /// Changes dynamic settings of one node, and keeps its others.
    pub fn alter(&self, node: i32, settings: &[(&str, &str)]) {
        Admin::new(&self.bootstrap).alter_broker(node, settings);
    }

    /// Shuts a node down in order.
    pub fn stop(&self, node: i32) {
        self.take_process(node).stop();
    }

    /// Ends a node as a crash would.
    pub fn kill(&self, node: i32) {
        drop(self.take_process(node));
    }

    /// Waits until a node has ended by itself.
    pub fn await_exit(&self, node: i32) {
        let mut process = self.take_process(node);
        eventually(3 * PATIENCE, "the broker ends", || process.exited().is_some());
    }

    /// Starts a stopped node again, on the same port and data.
    pub fn start(&self, node: i32) {
        self.await_start(node, self.launch(node));
    }

    pub fn restart(&self, node: i32) {
        self.stop(node);
        self.start(node);
    }

    fn node(&self, id: i32) -> &Node {
        self.nodes.get(id as usize - 1).expect("a node that the tests started, not an outside broker")
    }

    fn take_process(&self, node: i32) -> Daemon {
        self.node(node).process.lock().unwrap().take().expect("a running node")
    }

    /// Returns how often the node has started before.
    fn launch(&self, id: i32) -> usize {
        let (plan, node, earlier_starts) = (&self.plan, self.node(id), self.starts(id));
        let mut command = Command::new(KAFKA_SCRIPT);
        command.args(["run", &plan.version]).arg(&node.dir).arg(plan.ports[id as usize - 1].to_string());
        command.args(&plan.settings).env("KAFKA_OPTS", &plan.jvm_options).env("TZ", "UTC");
        command.env("NODE_ID", id.to_string()).env("CONTROLLER_PORT", plan.controller_port.to_string());
        command.envs(plan.cluster_id.iter().map(|id| ("CLUSTER_ID", id)));
        *node.process.lock().unwrap() = Some(Daemon::spawn(&command));
        earlier_starts
    }

    fn starts(&self, id: i32) -> usize {
        let log = self.server_log_text(id);
        log.matches("] Kafka Server started").count()
            + log.matches("] started (kafka.server.KafkaServer)").count()
    }

    fn await_start(&self, id: i32, earlier_starts: usize) {
        // The first start of a version downloads it.
        eventually(3 * PATIENCE, "the broker starts", || {
            let mut process = self.node(id).process.lock().unwrap();
            let process = process.as_mut().unwrap();
            if let Some(status) = process.exited() {
                let log = self.server_log_text(id);
                let last: Vec<_> = log.lines().skip(log.lines().count().saturating_sub(40)).collect();
                panic!("the broker ended with {status}:\n{}\n{}", process.output(), last.join("\n"));
            }
            self.starts(id) > earlier_starts
        });
        let admin = Admin::new(&self.address(id));
        eventually(PATIENCE, "the broker joins the cluster", || admin.knows_broker(id));
    }
}

/// A share of the JVMs that may run at once.
struct Permit(ThreadId);

/// For each private cluster, the test that started it and its number of JVMs.
static HOLDERS: Mutex<Vec<(ThreadId, usize)>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

impl Permit {
    fn take(jvms: usize) -> Self {
        let me = thread::current().id();
        // A test that already has a broker never waits for another, or two such tests would deadlock.
        let must_wait = |holders: &mut Vec<(ThreadId, usize)>| {
            let running: usize = holders.iter().map(|holder| holder.1).sum();
            running > 0 && running + jvms > PRIVATE_JVMS && holders.iter().all(|holder| holder.0 != me)
        };
        let at_most = Duration::from_secs(300);
        let (mut holders, _) =
            RELEASED.wait_timeout_while(HOLDERS.lock().unwrap(), at_most, must_wait).unwrap();
        holders.push((me, jvms));
        Self(me)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut holders = HOLDERS.lock().unwrap();
        if let Some(mine) = holders.iter().position(|holder| holder.0 == self.0) {
            holders.remove(mine);
        }
        RELEASED.notify_all();
    }
}
