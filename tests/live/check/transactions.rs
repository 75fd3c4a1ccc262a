//! Telling a hung transaction from a running one that carries old event time.

use kafka_protocol::records::{self, TimestampType};

use super::*;
use crate::reference::raw::Raw;

fn watched(topic: &Topic) -> Outcome {
    topic.cleanpoint("check").args(["--grace", "1s"]).json().run()
}

/// Opens a transaction whose record is dated an hour ago, and supersedes a record behind it.
fn open_with_event_time(topic: &Topic) -> Writer {
    let writer = topic.transactional_writer();
    writer.begin();
    writer.write([put("undecided", "1").at(now_ms() - HOUR)]);
    topic.write([put("a", "1").at(now_ms() - HOUR), put("a", "2").at(now_ms() - HOUR)]);
    writer
}

/// A broker that takes a transactional write without asking the coordinator, as all did before Kafka 3.6.
fn unverifying() -> BrokerBuilder {
    Broker::builder().set("transaction.partition.verification.enable", false)
}

/// Opens a transaction that no coordinator hears of, as a write that arrives after its marker does.
fn hang(broker: &Broker, producer_id: i64, timestamp: i64) -> Topic {
    let topic = broker.topic("hung").create();
    topic.write([put("first", "1")]);
    let record = records::Record {
        transactional: true,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: 0,
        timestamp,
        key: Some("undecided".into()),
        value: Some("1".into()),
        headers: Default::default(),
    };
    assert_eq!(Raw::connect(broker.bootstrap()).produce(&topic.name, &[record]), 0);
    topic.write([put("a", "1"), put("a", "2")]);
    topic
}

#[test]
fn a_running_transaction_with_old_event_time_is_not_hung() {
    let topic = shared().topic("event-time").create();
    let _writer = open_with_event_time(&topic);

    let outcome = watched(&topic).exits(0);
    assert!(!outcome.stdout.contains(" abort --"), "{outcome}");
    let severities: Vec<_> =
        outcome.findings("hung-transaction").iter().map(|f| f["severity"].clone()).collect();
    assert_eq!(severities, if shared().at_least(3, 0) { vec![] } else { vec![json!("warning")] });
    if shared().at_least(3, 0) {
        let explained =
            topic.cleanpoint("explain").args(["undecided", "--grace", "1s"]).json().run().exits(0);
        let message = explained.finding("open-transaction")["message"].to_string();
        assert!(message.contains("says its coordinator"), "{message}");
    }
}

#[test]
fn a_transaction_that_no_coordinator_has_is_hung_whatever_its_timestamp() {
    if !shared().at_least(3, 0) {
        return;
    }
    let broker = unverifying().start();
    let other = broker.topic("running").create();
    let _writer = open_with_event_time(&other);
    for timestamp in [now_ms() + HOUR / 2, -1] {
        only_cause(&watched(&hang(&broker, 7_000, timestamp)).exits(1), "hung-transaction", 1, "error");
    }

    let topic = hang(&broker, 7_000, now_ms() - HOUR);
    let finding = only_cause(&watched(&topic).exits(1), "hung-transaction", 1, "error");
    assert!(finding["message"].as_str().unwrap().contains("no coordinator has it"), "{finding}");
    apply_fix(&finding);
    eventually(PATIENCE, "the abort is readable", || topic.counts().records == 3);
    only_cause(&checked(&topic).exits(0), "active-segment", 1, "info");

    let unseen = hang(&broker, 7_000, now_ms() - HOUR);
    unseen.alter(&[("cleanup.policy", "compact,delete")]);
    unseen.delete_records(0, 2);
    let finding = only_cause(&watched(&unseen).exits(1), "hung-transaction", 1, "error");
    assert!(finding["message"].as_str().unwrap().contains("at offset 1"), "{finding}");
}

#[test]
fn under_an_authorizer_only_a_listed_producer_proves_a_hung_transaction() {
    if !shared().at_least(3, 2) {
        return;
    }
    let broker = unverifying()
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("allow.everyone.if.no.acl.found", true)
        .start();
    let outcome = watched(&hang(&broker, 7_000, now_ms() - HOUR)).exits(0);
    assert_eq!(outcome.finding("hung-transaction")["severity"], "warning");
    assert!(outcome.stdout.contains("find-hanging") && !outcome.stdout.contains(" abort --"), "{outcome}");

    let other = broker.topic("running").create();
    let _writer = open_with_event_time(&other);
    let explained = other.cleanpoint("explain").arg("undecided").json().run().exits(0);
    let message = explained.finding("open-transaction")["message"].to_string();
    let producer_id = message.split_once("producer ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    only_cause(
        &watched(&hang(&broker, producer_id, now_ms() - HOUR)).exits(1),
        "hung-transaction",
        1,
        "error",
    );
}
