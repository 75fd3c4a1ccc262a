//! Brokers that stop, crash and come back while a scan reads from them.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use kafka_protocol::messages::ApiKey;

use super::proxy::{Fate, Proxy};
use super::*;

/// Runs `check`, holds one of its fetches in the middle of the log, and lets it go when `event` says so.
fn check_during(
    cluster: &Broker,
    topic: &Topic,
    timeout: &str,
    event: impl FnOnce(mpsc::Sender<()>),
) -> Outcome {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let gate = Arc::new(Mutex::new(Some((arrive, released))));
    let proxy = Proxy::to(&[&cluster.address(1), &cluster.address(2)], move |response| {
        let is_middle =
            response.api == ApiKey::Fetch && response.nth > 3 && response.find(b"value").is_some();
        let gate = gate.lock().unwrap().take_if(|_| is_middle);
        if let Some((arrive, released)) = gate {
            arrive.send(()).unwrap();
            let _ = released.recv();
        }
        Fate::Pass
    });
    thread::scope(|scope| {
        let check = scope.spawn(|| proxy.cleanpoint("check", &topic.name).args(["--timeout", timeout]).run());
        arrived.recv_timeout(PATIENCE).unwrap();
        event(release);
        check.join().unwrap()
    })
}

#[test]
fn a_scan_outlives_a_restart_and_a_leader_move_and_names_a_lost_broker() {
    let cluster = Broker::builder().nodes(2).start();
    let alone = many_segments(cluster.topic("alone").replicas(&[2]));
    let restarted = check_during(&cluster, &alone, "180s", |_release| {
        cluster.restart(2);
        alone.watermarks(0);
    });
    assert_eq!(counts(restarted), MANY_SEGMENTS);

    let copied = many_segments(cluster.topic("copied").replicas(&[2, 1]));
    let all = ["--replicas", "all"];
    assert_eq!(counts(copied.cleanpoint("check").args(all).json().run()), MANY_SEGMENTS);
    let moved = check_during(&cluster, &copied, "180s", |_release| cluster.stop(2));
    assert_eq!(counts(moved), MANY_SEGMENTS);
    assert_eq!(copied.placements()[0].leader, 1);

    refused(alone.cleanpoint("check").json().run(), "leader");
    refused(copied.cleanpoint("check").args(all).json().run(), "broker 2");
}
