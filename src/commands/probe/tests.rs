//! The probe on the reference log, which can be Redpanda and can be made to misbehave.

use super::*;
use crate::reference::{Broker, Config, Log};
use crate::source::Source;
use crate::source::reference::ReferenceSource;

/// May change a record on its way in.
struct Sabotaged<'a> {
    source: &'a ReferenceSource,
    record: fn(&mut Entry),
}

impl Sabotaged<'_> {
    fn append(&self, entries: &[Entry], commits: Option<bool>) -> Result<Vec<Offset>> {
        let records = entries.iter().cloned().map(|mut entry| {
            (self.record)(&mut entry);
            entry.for_reference()
        });
        self.source.world().write("scratch", 0, |log| {
            let base =
                if commits.is_some() { log.append_transactional(1, records)? } else { log.append(records)? };
            let offsets = (base..log.high_watermark()).collect();
            commits.map(|commit| if commit { log.commit(1) } else { log.abort(1) }).transpose()?;
            Ok(offsets)
        })
    }
}

impl Writer for Sabotaged<'_> {
    fn write(&mut self, entries: &[Entry]) -> Result<Vec<Offset>> {
        self.append(entries, None)
    }

    fn start_transactions(&mut self) -> Result<(), String> {
        Ok(())
    }

    fn write_transaction(&mut self, entries: &[Entry], commit: bool) -> Result<Vec<Offset>> {
        self.append(entries, Some(commit))
    }
}

/// `behind_its_back` changes the log once the probe has read the settings.
fn run(broker: Broker, record: fn(&mut Entry), behind_its_back: fn(&mut Log)) -> Probed {
    let source = ReferenceSource::new(Config::new(broker));
    let requested = rolling::topic_settings(source.cluster().dialect, &[]);
    let settings: Vec<_> = requested.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    source.world().create_topic("scratch", 1, 1, &settings).unwrap();
    source.before_each_read(move |world| world.write("scratch", 0, behind_its_back));
    let options =
        ProbeOptions { prefix: String::new(), settings: Vec::new(), wait: Duration::from_secs(60), seed: 7 };
    let trial = watch::Trial {
        source: &source,
        topic: "scratch",
        options: &options,
        progress: &|_| {},
        stopped: &|| false,
    };
    trial.run(&mut Sabotaged { source: &source, record }, &requested).unwrap()
}

fn failure(probed: &Probed) -> (&str, &str) {
    let failed = probed.assertions.iter().find(|assertion| assertion.passed == Some(false)).unwrap();
    (failed.name, &failed.message)
}

#[test]
fn each_broker_passes_and_redpanda_is_rolled_by_size() {
    for broker in [Broker::Kafka2_8, Broker::Kafka3_9, Broker::Kafka4_3, Broker::Redpanda] {
        let probed = run(broker, |_| {}, |_| {});
        assert!(probed.assertions.iter().all(|assertion| assertion.passed == Some(true)), "{probed:#?}");
        assert!(
            probed.time_to_compact.unwrap() <= 15_000 && probed.time_to_drop_tombstones.unwrap() >= 10_000
        );
        assert_eq!(probed.rolling == Rolling::BySize(1 << 20), broker == Broker::Redpanda);
    }
}

#[test]
fn a_cluster_that_removes_nothing_fails() {
    let probed = run(Broker::Kafka4_3, |_| {}, |log| log.set_stalled(true));
    assert_eq!(failure(&probed), ("compacted", "Nothing was removed in 1m."));
}

#[test]
fn a_changed_value_or_header_fails() {
    let empty_becomes_null = |entry: &mut Entry| drop(entry.value.take_if(|value| value.is_empty()));
    assert!(failure(&run(Broker::Kafka4_3, empty_becomes_null, |_| {})).1.contains("has another value"));
    assert!(
        failure(&run(Broker::Kafka4_3, |entry| entry.header = None, |_| {})).1.contains("has other headers")
    );
}

#[test]
fn a_lost_record_fails() {
    let retention = |log: &mut Log| {
        log.set("cleanup.policy", "compact,delete").and_then(|()| log.set("retention.ms", 1)).unwrap();
    };
    let probed = run(Broker::Kafka4_3, |_| {}, retention);
    assert!(matches!(failure(&probed), ("records-intact", message) if message.contains("is lost")));
}

#[test]
fn a_tombstone_that_goes_too_soon_or_never_fails() {
    let hasty = |log: &mut Log| {
        log.set("delete.retention.ms", 0).and_then(|()| log.set("log.cleaner.backoff.ms", 1_000)).unwrap();
    };
    assert_eq!(failure(&run(Broker::Kafka4_3, |_| {}, hasty)).0, "tombstones-kept");
    let never = |log: &mut Log| log.set("delete.retention.ms", -1).unwrap();
    assert_eq!(failure(&run(Broker::Redpanda, |_| {}, never)).0, "tombstones-removed");
}
