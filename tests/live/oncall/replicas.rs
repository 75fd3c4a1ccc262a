use serde_json::json;

use crate::support::*;

#[test]
fn a_follower_that_missed_a_tombstone_has_diverged() {
    let cluster = Broker::builder().nodes(2).start();
    let topic = cluster.topic("replicated").replicas(&[1, 2]).fast().set("delete.retention.ms", 0).create();
    let check = || topic.cleanpoint("check").args(["--replicas", "all", "--timeout", "5s"]).json().run();
    topic.write([put("stays", "1"), put("stays", "2"), put("deleted", "1")]);
    topic.tick(0);
    assert_eq!(check().exits(0).json()["topics"][0]["partitions"][0]["followers"][0]["broker"], 2);

    cluster.stop(2);
    let down = check().exits(2).complains("could not read all");
    let partition = &down.json()["topics"][0]["partitions"][0];
    assert_eq!((&partition["complete"], &partition["followers"][0]["records"]), (&json!(true), &json!(null)));

    topic.write([delete("deleted")]);
    eventually(PATIENCE, "the leader drops the tombstone", || {
        topic.tick(0);
        topic.read().iter().all(|record| !record.has_key("deleted"))
    });
    cluster.start(2);
    eventually(PATIENCE, "the follower is in sync", || topic.placements()[0].in_sync.len() == 2);

    let leader_only = topic.cleanpoint("check").json().run().exits(0);
    assert!(leader_only.json()["not_checked"].to_string().contains("--replicas all"));
    let finding = check().exits(1).finding("replica-diverged");
    assert_eq!((&finding["count"], &finding["keys"][0]["key"]), (&json!(1), &json!("deleted")));
    assert_eq!(finding["keys"][0]["note"], "absent on broker 1, live at 2 on broker 2");

    let explained = topic.cleanpoint("explain").args(["deleted", "--replicas", "all"]).json().run().exits(1);
    assert_eq!([&explained.json()["status"], &explained.json()["cause"]], ["live", "replica-diverged"]);

    apply_fix(&finding);
    eventually(PATIENCE, "the replicas agree", || check().status == 0);
}
