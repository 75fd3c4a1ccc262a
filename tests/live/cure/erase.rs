use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Headers, Message};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use super::*;

type KeyOfId = fn(u64) -> Vec<u8>;

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

fn registry() -> StandIn {
    StandIn::start(None, |path, _| {
        let avro =
            json!({"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}).to_string();
        let schema = match path.starts_with("/schemas/ids/2") {
            true => {
                json!({"schemaType": "PROTOBUF", "schema": "syntax = \"proto3\"; message Key { int64 id = 1; }"})
            }
            false => json!({"schema": avro}),
        };
        ("200 OK".into(), schema.to_string())
    })
}

#[test]
fn five_hundred_ids_go_from_every_form_of_key_and_no_other_key_changes() {
    let (prefix, registry) = (unique_name("estate"), registry());
    let guid = [&[1][..], &[7; 16]].concat();
    let forms: [(&str, KeyOfId); 5] = [
        ("text", |id| id.to_string().into()),
        ("json", |id| format!(r#"{{"id":{id}}}"#).into()),
        ("avro", |id| [&[0, 0, 0, 0, 1][..], &varint(2 * id)].concat()),
        ("protobuf", |id| [&[0, 0, 0, 0, 2, 0, 8][..], &varint(id)].concat()),
        ("header", |id| varint(2 * id)),
    ];
    let is_listed = |id: &u64| id.is_multiple_of(4);
    let topics = forms.map(|(name, key)| {
        let topic = replicated("").named(&format!("{prefix}-{name}")).partitions(2).create();
        let record = |id: u64| {
            let record = put(key(id), if is_listed(&id) { "personal" } else { "other" })
                .partition((id / 4 % 2) as i32);
            if name == "header" { record.header("__key_schema_id", &guid) } else { record }
        };
        topic.write((1_001..=3_000).map(record));
        topic
    });
    let others = |topic: &Topic| {
        Vec::from_iter(topic.read().into_iter().filter(|one| one.value.as_deref() == Some(b"other")))
    };
    let before = topics.each_ref().map(|topic| (others(topic), overrides(topic)));
    let ids = String::from_iter((1_001..=3_000).filter(is_listed).map(|id| format!("{id}\n")));
    let erase = || {
        let flags = [
            "--all-topics",
            "--include",
            &format!("{prefix}.*"),
            "--keys",
            "-",
            "--schema-registry",
            &registry.url,
        ];
        cluster().cleanpoint("erase").args(flags).stdin(&ids).json()
    };
    let plan = erase().run().exits(0).json();
    assert_eq!(
        json!([plan["executed"], plan["plan"][0]["tombstones"], topics[0].counts().tombstones]),
        json!([false, 500, 0])
    );

    let report = erase().args(["--execute", "--hash-keys"]).run().exits(0);
    assert!(!report.stdout.contains("\"1004\"") && !report.stdout.contains("1004}"), "{report}");
    let report = report.json();
    assert_eq!(
        json!([
            report["tombstones_written"],
            report["result"],
            report["assertions"][4]["counts"]["tombstone-only"]
        ]),
        json!([2_500, "passed", 500])
    );
    for (topic, (records, settings)) in topics.iter().zip(before) {
        assert!(!is_in_a_log(topic, b"personal") && is_in_a_log(topic, b"other"), "{}", topic.name);
        assert_eq!((topic.counts().records, others(topic) == records), (2_000, true));
        has_overrides(topic, &settings);
    }

    let consumer: BaseConsumer = cluster().client_config().set("group.id", "headers").create().unwrap();
    let mut first_tombstone = TopicPartitionList::new();
    first_tombstone.add_partition_offset(&topics[4].name, 0, Offset::Offset(1_000)).unwrap();
    consumer.assign(&first_tombstone).unwrap();
    let message = consumer.poll(PATIENCE).unwrap().unwrap();
    assert_eq!((message.payload(), message.headers().unwrap().get(0).value), (None, Some(&guid[..])));
}

#[test]
fn a_delete_that_missed_is_finished_and_a_key_written_since_stays() {
    let topic = replicated("missed").partitions(2).create();
    let now = now_ms() - 10_000;
    topic.write(["gone", "back", "x", "y"].map(|key| put(key, format!("value of {key}")).at(now)));
    topic.write(["gone", "back"].map(|key| delete(key).partition(1).at(now + 1_000)));
    topic.write([put("back", "again")]);
    topic.cleanpoint("erase").args(["--missed", "--execute"]).run().exits(0).prints("Wrote 1 tombstone.");
    assert!(!is_in_a_log(&topic, b"value of gone") && is_in_a_log(&topic, b"again"));
    topic
        .cleanpoint("erase")
        .args(["--missed", "--execute"])
        .run()
        .exits(0)
        .prints("No delete is seen to have missed.");
}

#[test]
fn an_event_log_is_not_written_to_and_the_printed_command_removes_the_id() {
    let topic = replicated("events").set("cleanup.policy", "delete").create();
    topic.write([put("x", "1"), put("alice", "1"), put("y", "1")]);
    let outcome = topic.cleanpoint("erase").args(["alice", "--execute"]).json().run().exits(1);
    assert_eq!(topic.watermarks(0), (0, 3));
    apply_fix(&outcome.finding("still-readable"));
    assert_eq!(topic.watermarks(0), (2, 3));
}
