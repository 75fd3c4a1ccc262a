//! A scan through a bad network ends with the right counts or with exit status 2.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use kafka_protocol::messages::ApiKey::{self, *};

use super::proxy::{Fate, Proxy, Response, advertised};
use super::*;

fn proxy(rule: impl Fn(&mut Response) -> Fate + Send + Sync + 'static) -> Proxy {
    Proxy::to(&[shared().bootstrap()], rule)
}

/// Breaks one response in each run: of every type, in its length, its header, at its end, and at seeded places.
/// `CLEANPOINT_TEST_FAULTS` sets how many of those there are.
fn break_one_response(fate: fn(usize) -> Fate, judge: impl Fn(Invocation) + Sync) {
    let topic = many_segments(shared().topic("broken"));
    let clean = proxy(|_| Fate::Pass);
    assert_eq!(counts(clean.cleanpoint("check", &topic.name).run()), MANY_SEGMENTS);
    let requests = clean.requests();
    let nth = |place: usize| requests[..place].iter().filter(|api| **api == requests[place]).count();

    let mut random = fastrand::Rng::with_seed(7);
    let seeded = std::env::var("CLEANPOINT_TEST_FAULTS").map_or(12, |count| count.parse().unwrap());
    let mut cases: Vec<(ApiKey, usize, isize)> =
        vec![(ApiVersions, 0, 2), (Metadata, 0, 0), (DescribeConfigs, 0, 6)];
    cases.extend([(ListOffsets, 0, -1), (Fetch, 0, 4), (Fetch, 4, -1)]);
    cases.extend((0..seeded).map(|_| {
        let place = random.usize(..requests.len());
        (requests[place], nth(place), random.isize(0..1 << 20))
    }));
    thread::scope(|scope| {
        for cases in cases.chunks(cases.len().div_ceil(4)) {
            scope.spawn(|| {
                for &(api, nth, at) in cases.iter() {
                    let proxy = proxy(move |response| match (response.api, response.nth) == (api, nth) {
                        true => fate(at.rem_euclid(response.bytes.len() as isize) as usize),
                        false => Fate::Pass,
                    });
                    judge(proxy.cleanpoint("check", &topic.name));
                }
            });
        }
    });
}

#[test]
fn a_connection_cut_at_any_byte_costs_only_a_retry() {
    break_one_response(Fate::Cut, |check| {
        assert_eq!(counts(check.args(["--timeout", "60s"]).run()), MANY_SEGMENTS)
    });
}

#[test]
fn a_connection_stalled_at_any_byte_gives_the_right_counts_or_none() {
    let recovered = AtomicBool::new(false);
    break_one_response(Fate::Stall, |check| match check.args(["--timeout", "2s"]).run() {
        outcome if outcome.status == 2 => drop(refused(outcome, "did not answer within")),
        outcome => {
            assert_eq!(counts(outcome), MANY_SEGMENTS);
            recovered.store(true, Ordering::Relaxed);
        }
    });
    assert!(recovered.into_inner());
}

#[test]
fn a_fault_that_lasts_is_named_within_twenty_seconds() {
    type Rule = fn(&mut Response) -> Fate;
    let topic = many_segments(shared().topic("lasting"));
    let cases: [(Rule, &str); 6] = [
        (stall_everything_after_some_fetches, "did not answer within 15s"),
        (
            |r| if r.api == Fetch && r.nth > 3 { Fate::Cut(r.bytes.len() - 1) } else { Fate::Pass },
            "cut its response short",
        ),
        (|r| if r.api == Fetch && r.nth > 3 { Fate::Stall(9) } else { Fate::Pass }, "did not answer within"),
        (
            |r| if r.api == ApiVersions || r.nth == 0 { Fate::Pass } else { Fate::Stall(0) },
            "did not answer within",
        ),
        // The list of topics claims two billion entries.
        (|r| overwrite(r, ListOffsets, 12), "sent a ListOffsets response that is not valid"),
        (|r| overwrite(r, Fetch, 0), "above the limit of 1.0 GiB"),
    ];
    thread::scope(|scope| {
        for (rule, reason) in cases {
            let topic = &topic;
            scope.spawn(move || {
                let outcome = refused(proxy(rule).cleanpoint("check", &topic.name).run(), reason);
                assert!(outcome.elapsed < Duration::from_secs(20), "{outcome}");
            });
        }
    });
}

fn stall_everything_after_some_fetches(response: &mut Response) -> Fate {
    static STALLED: AtomicBool = AtomicBool::new(false);
    STALLED.fetch_or(response.api == Fetch && response.nth > 3, Ordering::Relaxed);
    if STALLED.load(Ordering::Relaxed) { Fate::Stall(0) } else { Fate::Pass }
}

fn overwrite(response: &mut Response, api: ApiKey, at: usize) -> Fate {
    if response.api == api {
        response.bytes[at..at + 4].copy_from_slice(&i32::MAX.to_be_bytes());
    }
    Fate::Pass
}

#[test]
fn an_unreachable_advertised_address_is_named() {
    let (topic, nowhere) = (shared().topic("advertised").create(), free_port());
    let proxy = proxy(move |response| {
        if let Some(at) = response.find(b"127.0.0.1\0\0").filter(|_| response.api == Metadata) {
            response.bytes[at..][..13].copy_from_slice(&advertised(nowhere));
        }
        Fate::Pass
    });
    let outcome = proxy.cleanpoint("check", &topic.name).args(["--timeout", "2s"]).run();
    let outcome = refused(outcome, &format!("advertised address 127.0.0.1:{nowhere} cannot be reached"));
    refused(outcome, "advertised.listeners");
}

#[test]
fn a_topic_deleted_or_recreated_during_a_scan_is_never_mixed_with_another() {
    for recreate in [false, true] {
        let old = many_segments(shared().topic("recreated"));
        let (name, old) = (old.name.clone(), Mutex::new(Some(old)));
        let proxy = proxy(move |response| {
            let reached = response.api == Fetch && response.find(b"value").is_some() && response.nth > 3;
            let mut old = old.lock().unwrap();
            if let Some(old) = old.take_if(|_| reached) {
                let successor = shared().topic("").named(&old.name);
                old.delete();
                if recreate {
                    successor.create().write((0..40).map(|n| put(format!("new-{n}"), "1")));
                }
            }
            Fate::Pass
        });
        match proxy.cleanpoint("check", &name).args(["--timeout", "120s"]).run() {
            outcome if recreate && outcome.status == 0 => {
                assert_eq!(counts(outcome), Counts { records: 40, live_keys: 40, ..Counts::default() });
            }
            outcome => drop(outcome.exits(2)),
        }
    }
}

#[test]
fn a_quota_slows_a_scan_and_changes_no_count() {
    let (topic, client) = (shared().topic("quota").create(), unique_name("throttled"));
    // A little more than the quota's window of ten seconds lets through.
    topic.write_each((0..45).map(|n| put(format!("key-{}", n % 40), vec![b'x'; 5_000])));
    let set = "--alter --add-config consumer_byte_rate=20000 --entity-type clients --entity-name";
    bash(&format!("kafka-configs.sh --bootstrap-server {} {set} {client}", topic.bootstrap)).run().exits(0);

    let sizes = Arc::new(Mutex::new(Vec::new()));
    let seen = sizes.clone();
    let proxy = proxy(move |response| {
        seen.lock().unwrap().push(response.bytes.len());
        Fate::Pass
    });
    let report = proxy
        .cleanpoint("check", &topic.name)
        .args(["-X", &format!("client.id={client}")])
        .run()
        .exits(0)
        .json();
    assert_eq!(Counts::reported(&report["topics"][0]), topic.counts());
    assert_eq!(report["topics"][0]["partitions"][0]["superseded_by_cause"]["active-segment"], 5, "{report}");
    assert!(sizes.lock().unwrap().iter().all(|size| *size < 45 * 5_000), "the quota did not apply");
}

#[test]
fn many_partitions_behind_latency_take_few_requests_and_keep_their_causes() {
    let topic = shared().topic("distant").partitions(60).create();
    topic.write(
        (0..60).flat_map(|partition| ["old", "new"].map(|value| put("key", value).partition(partition))),
    );
    let proxy = proxy(|_| {
        thread::sleep(Duration::from_millis(50));
        Fate::Pass
    });
    let report = proxy.cleanpoint("check", &topic.name).run().exits(0).json();
    for partition in report["topics"][0]["partitions"].as_array().unwrap() {
        assert_eq!(partition["superseded_by_cause"]["active-segment"], 1, "{partition}");
    }
    assert!(proxy.requests().len() < 40, "{:?}", proxy.requests());
}
