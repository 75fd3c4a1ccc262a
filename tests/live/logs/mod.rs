//! `logs` on what the broker under test has just written.

use crate::support::*;

#[test]
fn the_last_pass_in_the_log_is_the_checkpoint_on_disk() {
    let broker = shared();
    let topic = broker.topic("logged").fast().create();
    topic.write((0..1500).map(|i| put(format!("key-{}", i % 10), "value")));
    topic.tick(0);
    let logs = || cleanpoint(["logs"]).arg(broker.server_log(1)).json().run().json();
    let mine =
        |list: &serde_json::Value| list.as_array()?.iter().find(|one| one["topic"] == *topic.name).cloned();
    let pass = eventually_some(PATIENCE, "the pass is logged", || {
        mine(&logs()["passes"]).filter(|pass| !pass["messages_after"].is_null())
    });

    let checkpoint = broker.data_dir(1).join("cleaner-offset-checkpoint");
    let line = format!("{} 0 {}\n", topic.name, pass["dirty_end"]);
    eventually(PATIENCE, "the checkpoint agrees", || {
        std::fs::read_to_string(&checkpoint).is_ok_and(|text| text.contains(&line))
    });
    let segment = broker.data_dir(1).join(format!("{}-0/{:020}.log", topic.name, 0));
    assert_eq!(pass["bytes_after"], std::fs::metadata(segment).unwrap().len());
    assert_eq!([&pass["dirty_start"], &pass["messages_before"], &pass["messages_after"]], [0, 1500, 10]);

    let report = logs();
    assert_eq!(mine(&report["partitions"]).unwrap()["rolls"], 1);
    assert_eq!(report["brokers"][0]["id"], 1);
    assert_eq!(report["lines"]["unparsed_samples"], serde_json::json!([]));
}
