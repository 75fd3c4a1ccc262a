use cleanpoint::testing::Cluster;

use super::*;

#[test]
fn an_idle_topic_fails_and_then_passes_with_a_nudge_twenty_times_out_of_twenty() {
    repeat(20, |_| {
        let topic = alice_and_bob(short_lag("ci"));
        let before = topic.read_uncommitted();
        let idle = topic.cleanpoint("verify").json().run().exits(1);
        assert_eq!(idle.finding("not-compacted")["count"], 1);
        assert_eq!(idle.finding("active-segment")["clears"], "needs-write");

        let nudged = topic.cleanpoint("verify").args(["--wait", "60s", "--nudge"]).json().run().exits(0);
        assert_eq!(assertion(&nudged, "compacted")["result"], "passed");
        assert_eq!(
            topic.read_uncommitted(),
            before[1..],
            "a consumer sees the old value gone, and nothing new"
        );
    });
}

#[test]
fn stock_settings_fail_without_waiting_and_the_printed_fix_works() {
    let topic = alice_and_bob(shared().topic("stock"));
    // Were it to wait, the harness would end it long before the day is over.
    let verify = || topic.cleanpoint("verify").args(["--wait", "1d", "--nudge"]);
    verify()
        .run()
        .exits(1)
        .prints("--add-config max.compaction.lag.ms=")
        .prints("A nudge cannot help before");
    assert_eq!(topic.watermarks(0), (0, 3));

    apply_fix(&verify().json().run().exits(1).finding("not-compacted"));
    topic.cleanpoint("verify").args(["--wait", "2m", "--nudge"]).run().exits(0);
}

#[test]
fn unique_keys_and_transaction_markers_are_no_sign_of_compaction() {
    let topic = short_lag("unique").create();
    let writer = topic.transactional_writer();
    for key in ["alice", "bob"] {
        writer.begin();
        writer.write([put(key, "paid")]);
        writer.commit();
    }
    eventually(PATIENCE, "both markers are readable", || topic.watermarks(0) == (0, 4));
    for (reader, result) in [("wire", "failed"), ("librdkafka", "unknown")] {
        let outcome = topic.cleanpoint("verify").args(["--reader", reader]).json().run().exits(1);
        assert_eq!(assertion(&outcome, "compacted")["result"], result);
        outcome.finding("nothing-was-compacted");
    }
    topic.cleanpoint("verify").arg("--allow-no-removal").run().exits(0);
}

#[test]
fn the_library_makes_the_same_assertions() {
    let topic = alice_and_bob(short_lag("library"));
    topic.write([delete("bob")]);
    let cluster = Cluster::connect(&topic.bootstrap).unwrap();
    assert_eq!(cluster.check(&topic.name).unwrap().counts().superseded, 2);

    let verify = cluster.verify(&topic.name).compacted().expect([("alice", Some("paid"))]).absent(["bob"]);
    let idle = verify.clone().run().unwrap();
    let codes: Vec<_> = idle.findings().iter().map(|finding| finding.code).collect();
    assert!(!idle.passed() && codes == ["not-compacted", "still-readable", "active-segment"], "{idle}");
    verify.wait(PATIENCE).nudge().run().unwrap().assert_passed();
    assert_eq!(cluster.verify("no-such-topic").run().unwrap_err().kind(), cleanpoint::ErrorKind::NotFound);
}
