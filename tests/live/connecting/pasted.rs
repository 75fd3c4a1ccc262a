//! Printed commands on a secured cluster, and the ACLs that `compact` and `erase` need.

use serde_json::Value;

use super::secured::{PASSWORD, secured};
use crate::support::*;

const SCRAM: &str = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n";

fn grant(users: &str, rights: &str) {
    let at = secured().broker.bootstrap();
    bash(&format!("kafka-acls.sh --bootstrap-server {at} --add --allow-principal=User:{users} {rights}"))
        .run()
        .exits(0);
}

fn paste(command: &Value) {
    let command = command.as_str().unwrap();
    assert!(!command.contains(PASSWORD), "{command}");
    let shell = bash(command).current_dir(&secured().dir);
    shell.env("KAFKA_SECRET", PASSWORD).env("SASL_PASSWORD", PASSWORD).run().exits(0);
}

#[test]
fn every_printed_command_logs_in_as_cleanpoint_did() {
    grant("{scram512,CN=reader}", "--operation All --topic pasted --resource-pattern-type prefixed");
    let jaas = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=\"scram512\"";
    let of_kcat = format!("{SCRAM}ssl.ca.location=ca.pem\nsasl.username=scram512\n");
    let mutual = "security.protocol=SSL\nssl.ca.location=ca.pem\nssl.keystore.location=reader.p12\nssl.keystore.password=$PW";
    for (listener, properties, flags) in [
        (
            "SASL_SSL",
            format!("{SCRAM}ssl.truststore.location=ca.jks\n{jaas} password=\"${{env:KAFKA_SECRET}}\";"),
            vec![],
        ),
        ("SASL_SSL", of_kcat, vec![format!("-Xsasl.password={PASSWORD}")]),
        ("MUTUAL", mutual.to_owned(), vec![]),
    ] {
        let topic = secured().broker.topic("pasted").create();
        topic.write([
            put("a", "1"),
            put("a", "2"),
            put(if listener == "MUTUAL" { "it's b" } else { "b" }, "null"),
        ]);
        let check =
            secured().cleanpoint("check", listener, &properties).args(["-t", &topic.name]).args(flags);
        let outcome = check.env("KAFKA_SECRET", PASSWORD).json().run().exits(0);
        paste(&outcome.finding("fake-tombstone")["fix"][0]["command"]);
        assert_eq!(topic.counts().tombstones, 1);
        let step = &outcome.finding("active-segment")["fix"][0];
        paste(&step["command"]);
        eventually(PATIENCE, "it is set", || topic.setting("max.compaction.lag.ms").unwrap().len() < 10);
        if listener == "MUTUAL" {
            let kcat = ["kcat", "-C", "-e", "-b", &secured().address(listener), "-t", &topic.name];
            secured()
                .cleanpoint("with-login", listener, &properties)
                .args(kcat)
                .run()
                .exits(0)
                .prints("1 2 null");
            paste(&step["undo"]);
            eventually(PATIENCE, "it is undone", || {
                topic.setting("max.compaction.lag.ms").unwrap().len() > 10
            });
        }
    }
}

#[test]
fn each_missing_acl_is_named_before_anything_changes_and_those_are_enough() {
    let topic = secured().broker.topic("secured").create();
    topic.write([put("alice", "free"), put("bob", "free"), put("carol", "free")]);
    let login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\nsasl.username=scram256\nsasl.password=$PW";
    let erase = || {
        secured()
            .cleanpoint("erase", "SASL_PLAINTEXT", login)
            .args(["-t", &topic.name, "alice", "--execute"])
            .run()
    };
    let name = &topic.name;
    let mut granted = String::from("nothing yet");
    for (acl, rights) in [
        (format!("AlterConfigs on topic {name}"), format!("--operation AlterConfigs --topic {name}")),
        (format!("Write on topic {name}"), format!("--operation Write --topic {name}")),
        (
            "Write on transactional id cleanpoint-nudge".into(),
            "--operation Write --transactional-id cleanpoint-nudge".into(),
        ),
    ] {
        let refused = eventually_some(PATIENCE, "the last grant counts", || {
            Some(erase()).filter(|run| !run.stderr.contains(&granted))
        });
        refused.exits(2).complains(&acl);
        assert_eq!((topic.watermarks(0), topic.setting("segment.ms").unwrap()), ((0, 3), "604800000".into()));
        grant("scram256", &rights);
        granted = acl;
    }
    eventually_some(PATIENCE, "the last grant counts", || {
        Some(erase()).filter(|run| !run.stderr.contains(&granted))
    })
    .exits(0);
    assert!(topic.read().iter().all(|record| record.has_key("alice") == record.value.is_none()));
}
