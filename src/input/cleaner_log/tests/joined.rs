//! `check` with a log, on a partition with two replicas whose cleaner has yet to come.

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::diagnose::Diagnosis;
use crate::model::Severity;
use crate::observe::{CheckOptions, Selection, check};
use crate::reference::{Broker, Config};
use crate::source::reference::ReferenceSource;

const GRACE: Duration = Duration::from_secs(60);

fn checked(broker: &str, log: &str, waited: Duration) -> Diagnosis {
    let source = ReferenceSource::new(Config::new(Broker::Kafka4_3));
    {
        let mut world = source.world();
        world.create_topic("carts", 1, 2, &[("segment.ms", "100")]).unwrap();
        world.write("carts", 0, |log| {
            log.set_stalled(true);
            log.put("a", "1").unwrap();
            log.put("a", "2").unwrap();
        });
        world.advance(Duration::from_secs(1));
        world.write("carts", 0, |log| log.put("b", "1").unwrap());
        world.advance(waited);
    }
    let (mut summary, owner) =
        (Summary::default(), Owner { name: broker.into(), stated: true, ..Owner::default() });
    parsed([log], &utc()).for_each(|entry| summary.add(&owner, entry));
    let broker_logs = Some(Arc::new(summary.brokers));
    let options = CheckOptions { broker_logs, grace: GRACE.as_millis() as Millis, ..CheckOptions::default() };
    check(&source, &Selection::of("carts"), &options).unwrap()
}

fn found(broker: &str, log: &str, waited: Duration) -> Vec<(&'static str, Option<i32>)> {
    checked(broker, log, waited).findings().map(|finding| (finding.code.into_str(), finding.broker)).collect()
}

fn mark() -> String {
    shape(16).replace("carts-1", "carts-0").replace("8800", "3")
}

#[test]
fn a_mark_counts_for_the_replica_whose_log_it_is() {
    let (awaiting, now) = (("awaiting-cleaner", None), Duration::ZERO);
    assert_eq!(found("1", &mark(), now), [("uncleanable-partition", None)]);
    assert_eq!(found("2", &mark(), now), [awaiting, ("uncleanable-partition", Some(2))]);
    assert_eq!(found("3", &mark(), now), [awaiting], "broker 3 has no replica");
}

#[test]
fn a_mark_of_an_unnamed_broker_explains_a_stall_and_does_not_make_one() {
    let marked = ("uncleanable-partition", None);
    assert_eq!(found("some", &mark(), Duration::ZERO), [("awaiting-cleaner", None), marked]);
    assert_eq!(found("some", &mark(), 2 * GRACE), [marked]);
    assert!(
        checked("some", &mark(), GRACE).not_checked.iter().any(|entry| entry.reason.contains("BROKER_ID="))
    );
}

#[test]
fn a_mark_of_an_earlier_topic_is_ignored() {
    let other_id = mark().replace(" topic=", " topicId=q3Zk0v8RTl2mYb1c_dE-fg, topic=");
    for log in [other_id, mark().replace("highWatermark=3", "highWatermark=8800")] {
        assert_eq!(found("1", &log, Duration::ZERO), [("awaiting-cleaner", None)]);
    }
}

#[test]
fn a_dead_thread_makes_a_stall_an_error() {
    let severities =
        |broker| checked(broker, shape(14), 2 * GRACE).findings().map(|f| f.severity).collect::<Vec<_>>();
    assert_eq!(
        found("1", shape(14), 2 * GRACE),
        [("cleaner-stalled", None), ("cleaner-thread-died", Some(1))]
    );
    assert_eq!(severities("1"), [Severity::Error, Severity::Error]);
    assert_eq!(severities("2"), [Severity::Warning, Severity::Error]);
    assert_eq!(severities("3"), [Severity::Warning]);
}
