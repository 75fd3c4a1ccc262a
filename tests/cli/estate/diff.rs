//! `diff` on what real serializers wrote.

use serde_json::json;

use super::*;

fn diff(topic: &str, copy: &str) -> Invocation {
    on_estate(&["diff", "-t", topic, "--to-topic", copy])
}

#[test]
fn content_agrees_under_other_schema_ids_and_framings_once_each_side_has_a_registry() {
    let (ours, theirs) = (registry(), registry());
    let both = ["--schema-registry", &ours.url, "--to-schema-registry", &theirs.url];
    let pair = || diff("avro", "protobuf");
    pair().run().exits(1).prints("--to-schema-registry");
    pair().args(both).arg("--exact-bytes").run().exits(1);
    let report = pair().args(both).json().run().exits(0).json();
    assert_eq!((&report["compared"], &report["counts"]["equal"]), (&json!("decoded"), &json!(4)));
    assert!(!theirs.requests().is_empty());

    let empty = StandIn::start(None, |_, _| captured("nothing"));
    let wrong = pair().args(["--schema-registry", &ours.url, "--to-schema-registry", &empty.url]).run();
    wrong.exits(2).complains("could not decode the copy");
    pair().args(&both[2..]).run().exits(2).complains("Give the source's registry too");
}

#[test]
fn bad_input_is_refused_with_its_side() {
    let topic = "plain.public.orders";
    diff(topic, topic).run().exits(2).complains("the same topic");
    diff(topic, topic)
        .args(["--to-data-dir", &format!("{DATA}/../data")])
        .run()
        .exits(2)
        .complains("the same topic");
    diff("plain.public.order", topic)
        .run()
        .exits(2)
        .complains("the source: topic plain.public.order does not exist");
    diff(topic, "plain.public.order")
        .run()
        .exits(2)
        .complains("the copy: topic plain.public.order does not exist");
    diff(topic, "public.orders").run().exits(2).complains("Did you mean plain.public.orders?");
    diff(topic, topic)
        .args(["--to-command-config", "no-such.properties"])
        .run()
        .exits(2)
        .complains("the copy: ");
}

#[test]
fn a_backup_of_the_files_passes_and_another_topic_fails_in_every_format() {
    let (topic, backup) = ("plain.public.orders", scratch_dir());
    Invocation::of("cp").args(["-r", &format!("{DATA}/{topic}-0")]).arg(&backup).run().exits(0);
    diff(topic, topic).arg("--to-data-dir").arg(&backup).run().exits(0).prints("on its 4 live keys");

    let other = || diff("plain.public.customers", topic);
    assert!(!other().run().exits(1).prints("4 unexpected").stdout.contains("customer_id"));
    other().arg("--show-values").run().prints("customer_id");
    other().args(["--format", "junit"]).run().exits(1).prints(r#"failures="1""#);
}
