//! Telling brokers apart. The others are Kafka behind a proxy that changes how it introduces itself.

use kafka_protocol::messages::ApiKey::{self, *};

use super::proxy::{Fate, Proxy, Response};
use super::*;

fn tutorial() -> Topic {
    let topic = shared().topic("software").create();
    topic.write([put("alice", "free"), put("bob", "free"), put("alice", "paid"), delete("bob")]);
    topic
}

/// Lowers the newest version that the broker offers of these requests. `None` withdraws one.
fn offer(response: &mut Response, offers: &[(ApiKey, Option<i16>)]) {
    const FIRST_ENTRY: usize = 14;
    for entry in response.bytes[FIRST_ENTRY..].chunks_exact_mut(6).filter(|_| response.api == ApiVersions) {
        match offers.iter().find(|(api, _)| entry[..2] == (*api as i16).to_be_bytes()) {
            Some((_, Some(newest))) => entry[4..].copy_from_slice(&newest.to_be_bytes()),
            Some((_, None)) => entry[0] = 0x70,
            None => {}
        }
    }
}

#[test]
fn kafka_is_told_from_its_requests() {
    let report = tutorial().cleanpoint("check").json().run().exits(0).json();
    assert_eq!(report["dialect"], "kafka");
    let state = if shared().at_least(3, 1) { "unstamped" } else { "unknown" };
    assert_eq!(report["topics"][0]["partitions"][0]["tombstones_by_state"][state], 1, "{report}");
}

#[test]
fn redpanda_is_told_from_its_cluster_id_and_read_in_its_versions() {
    let topic = tutorial();
    let meta = std::fs::read_to_string(shared().data_dir(1).join("meta.properties")).unwrap();
    let id = meta.lines().find_map(|line| line.strip_prefix("cluster.id=")).unwrap().to_owned();
    let proxy = Proxy::to(&[shared().bootstrap()], move |response| {
        offer(
            response,
            &[(Metadata, Some(8)), (Fetch, Some(11)), (ListOffsets, Some(4)), (DescribeLogDirs, Some(2))],
        );
        response.replace(id.as_bytes(), format!("redpanda.{}", &id[9..]).as_bytes());
        Fate::Pass
    });
    let report = proxy.cleanpoint("check", &topic.name).run().exits(0).json();
    assert_eq!(report["dialect"], "redpanda");
    assert_eq!(Counts::reported(&report["topics"][0]), topic.counts());
    assert_eq!(report["topics"][0]["partitions"][0]["tombstones_by_state"]["unknown"], 1, "{report}");
    assert!(!report.to_string().contains("kafka-configs"), "{report}");
}

#[test]
fn another_service_gets_counts_and_no_claim_about_time() {
    let topic = tutorial();
    let proxy = Proxy::to(&[shared().bootstrap()], |response| {
        offer(
            response,
            &[DescribeConfigs, DescribeLogDirs, DescribeProducers, AlterReplicaLogDirs]
                .map(|api| (api, None)),
        );
        offer(response, &[(Metadata, Some(5)), (Fetch, Some(6)), (ListOffsets, Some(2))]);
        Fate::Pass
    });
    let check = |policy: &str| {
        proxy
            .cleanpoint("check", &topic.name)
            .args(["--assume-config", &format!("cleanup.policy={policy}")])
            .run()
    };
    let report = check("compact").exits(0).json();
    assert_eq!(report["dialect"], "unknown");
    assert_eq!(Counts::reported(&report["topics"][0]), topic.counts());
    assert_eq!(report["topics"][0]["partitions"][0]["superseded_by_cause"]["undetermined"], 2, "{report}");
    assert_eq!(check("delete").exits(1).findings("policy-not-compact").len(), 1);
}
