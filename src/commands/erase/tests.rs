//! Against the reference log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::*;
use crate::commands::compact::tests::Scene;
use crate::diagnose::assertions::Outcome;
use crate::diagnose::cure::Stage;
use crate::keys::KeyList;
use crate::reference::{Broker, NewRecord};
use crate::source::Source;

fn erase_while(scene: &Scene, topic: &str, ids: &[&str], hears: &dyn Fn(&str) -> bool) -> Erased {
    let list = KeyList::of("ids", ids.iter().map(|id| id.as_bytes())).unwrap();
    let assertions =
        Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() };
    let request = Request {
        selection: &Selection::of(topic),
        assertions: &assertions,
        missed: None,
        compacts: true,
        execute: true,
    };
    scene.run(hears, |run, check| erase(run, &request, check)).unwrap()
}

fn erase_ids(scene: &Scene, ids: &[&str]) -> Erased {
    erase_while(scene, "t", ids, &|_| false)
}

fn outcome(report: &Erased) -> Option<Outcome> {
    report.verified.as_ref().map(VerifyReport::outcome)
}

/// The live keys of each partition on one broker.
fn state(scene: &Scene, broker: i32) -> BTreeMap<(i32, String), Vec<u8>> {
    let mut latest = BTreeMap::new();
    for partition in 0..2 {
        for record in scene.source.world().replica("t", partition, broker).records() {
            let key = String::from_utf8_lossy(record.key().unwrap()).into_owned();
            latest.insert((partition, key), record.value().map(Vec::from));
        }
    }
    latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

#[test]
fn no_key_outside_the_list_ever_changes_and_no_value_of_a_listed_one_stays() {
    let own_forms = [|id| format!("{id}"), |id| format!(r#"{{"id":{id}}}"#)];
    let other_forms = [
        |id| format!("customer:{id}"),
        |id| format!(r#"{{"tenant":7,"id":{id}}}"#),
        |id| format!("0{id}"),
        |id| format!("{id}0"),
    ];
    let mut passes = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let broker =
            [Broker::Kafka2_8, Broker::Kafka3_9, Broker::Kafka4_3, Broker::Kafka4_4][random.usize(..4)];
        let settings =
            [("segment.ms", "60000"), ("min.cleanable.dirty.ratio", "0.9"), ("delete.retention.ms", "1000")];
        let mut scene = Scene::new(broker, &settings[..random.usize(..=3)]);
        scene.options.nudge.force = true;
        let has_others = random.bool();
        for _ in 0..random.usize(10..80) {
            let form: fn(u32) -> String = match has_others && random.bool() {
                true => other_forms[random.usize(..4)],
                false => own_forms[random.usize(..2)],
            };
            let (key, partition) = (form(random.u32(41..50)), random.i32(0..2));
            let record = NewRecord::new(&key, random.u32(..).to_string());
            let mut world = scene.source.world();
            match random.u8(..10) {
                0 => drop(world.write("t", partition, |log| log.delete(&key))),
                1 => drop(
                    world
                        .write("t", partition, |log| log.append_transactional(1, [record]).and(log.abort(1))),
                ),
                2 => world.run_for(Duration::from_secs(100)),
                3 => world.move_leader("t", partition, random.i32(1..=2)),
                _ => drop(world.write("t", partition, |log| log.append([record]))),
            }
        }
        let ids: Vec<_> = (0..random.usize(1..4)).map(|_| random.u32(41..50)).collect();
        let own: BTreeSet<_> =
            ids.iter().flat_map(|id| own_forms.map(|form: fn(u32) -> String| form(*id))).collect();
        let (mut expected, settings) = (state(&scene, 1), scene.settings());
        let live = expected.extract_if(.., |(_, key), _| own.contains(key)).count() as u64;

        let ids: Vec<_> = ids.iter().map(u32::to_string).collect();
        let report = erase_ids(&scene, &Vec::from_iter(ids.iter().map(String::as_str)));
        assert_eq!(
            (report.tombstones_written, &report.failure, scene.settings()),
            (live, &None, settings),
            "seed {seed}"
        );
        for (partition, broker) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
            assert_eq!(state(&scene, broker), expected, "seed {seed}");
            let mut world = scene.source.world();
            let mut values = world
                .replica("t", partition, broker)
                .records_uncommitted()
                .filter(|one| one.value().is_some());
            assert!(
                values.all(|one| !own.contains(str::from_utf8(one.key().unwrap()).unwrap())),
                "seed {seed}"
            );
        }
        assert!(has_others || outcome(&report) == Some(Outcome::Passed), "seed {seed}: {report:#?}");
        passes += u32::from(outcome(&report) == Some(Outcome::Passed));
    }
    assert!((100..300).contains(&passes), "a key that only may be the id's gives no pass: {passes}");
}

#[test]
fn most_of_a_topic_takes_force() {
    let mut scene = Scene::new(Broker::Kafka4_3, &[]);
    scene.write(0, "a=1 b=1 c=1");
    let refused = erase_ids(&scene, &["a", "b"]);
    assert!(refused.plans[0].refusal.as_ref().unwrap().contains("2 of its 3 live keys") && !refused.executed);
    assert_eq!(state(&scene, 1).len(), 3);
    scene.options.nudge.force = true;
    assert_eq!(
        (outcome(&erase_ids(&scene, &["a", "b"])), state(&scene, 1).len()),
        (Some(Outcome::Passed), 1)
    );
}

#[test]
fn nothing_is_written_to_an_event_log_or_to_a_programs_topic_and_that_is_no_pass() {
    let event = r#"{"source":{"version":"3.7.1.Final","connector":"postgresql"}}"#;
    for (name, policy, value, said) in [
        ("events", "delete", "1", "Retention, 7d after"),
        ("app-store-changelog", "compact", "1", "input topic"),
        ("connect-offsets", "compact", "1", "REST API"),
        ("_schemas", "compact", "1", "registry's own API"),
        ("__consumer_offsets", "compact", "1", "Only Kafka writes"),
        ("eu.customers", "compact", "1", "source cluster"),
        ("shop.customers", "compact", event, "unless the table loses that row"),
    ] {
        let mut scene = Scene::new(Broker::Kafka4_3, &[]);
        scene.options.nudge.force = true;
        scene.source.world().create_topic("eu.checkpoints.internal", 1, 1, &[]).unwrap();
        scene.source.world().create_topic(name, 1, 1, &[("cleanup.policy", policy)]).unwrap();
        scene.source.world().write(name, 0, |log| log.put("a", value)).unwrap();
        let report = erase_while(&scene, name, &["a"], &|_| false);
        assert!(format!("{:?}", report.plans).contains(said), "{:?}", report.plans);
        let is_untouched = scene.source.world().log(name, 0).high_watermark() == 1;
        let expected = if value == event { (false, Outcome::Passed) } else { (true, Outcome::Failed) };
        assert_eq!((is_untouched, outcome(&report).unwrap()), expected, "{name}");
    }
}

#[test]
fn a_plan_shows_its_work_first_and_each_reason_to_leave_a_topic_once() {
    let plan = |topic: &str, stage, why: &str| TopicPlan {
        topic: topic.to_owned(),
        steps: vec![(stage, crate::model::Fix::advice(why))],
        ..TopicPlan::default()
    };
    let plans = [
        plan("a-changelog", Stage::LeaveAlone, "Streams owns it."),
        plan("clicks", Stage::LeaveAlone, "It is not compacted."),
        plan("customers", Stage::WriteTombstones, "Write 1 tombstone."),
        plan("z-changelog", Stage::LeaveAlone, "Streams owns it."),
    ];
    let shown = anstream::adapter::strip_str(&crate::output::plan::terminal(&plans)).to_string();
    assert_eq!(
        Vec::from_iter(shown.split_whitespace()).join(" "),
        "PLAN customers step 1 Write 1 tombstone. LEFT a-changelog, z-changelog Streams owns it. LEFT clicks It is not \
         compacted."
    );
}

#[test]
fn under_a_minimum_lag_the_tombstone_is_written_and_the_value_is_pending() {
    let scene = Scene::new(Broker::Kafka4_3, &[("min.compaction.lag.ms", "86400000")]);
    scene.write(0, "a=1 b=1 c=1");
    let (started, report) = (scene.source.now(), erase_ids(&scene, &["a"]));
    assert_eq!((report.tombstones_written, outcome(&report)), (1, Some(Outcome::Pending)));
    assert!(report.plans[0].has(Stage::LeaveAlone) && scene.source.now() - started < 60_000);
}

#[test]
fn what_changes_between_the_plan_and_the_write_is_seen() {
    for (change, written) in [("another partition", 2), ("policy", 0), ("recreated", 0)] {
        let scene = Scene::new(Broker::Kafka4_3, &[]);
        scene.write(0, "a=1 b=1 c=1 d=1");
        let meddle = |line: &str| {
            match change {
                _ if line != "changing" => {}
                "policy" => scene.source.world().set("t", "cleanup.policy", "delete").unwrap(),
                "recreated" => scene.source.world().create_topic("t", 2, 2, &[]).unwrap(),
                _ => scene.write(1, "a=2"),
            }
            false
        };
        let report = erase_while(&scene, "t", &["a"], &meddle);
        assert_eq!(
            (report.tombstones_written, outcome(&report) == Some(Outcome::Passed)),
            (written, written > 0),
            "{change}"
        );
    }
}

#[test]
fn missed_deletes_are_finished_unless_the_key_was_written_since() {
    let scene = Scene::new(Broker::Kafka4_3, &[]);
    let pause = || scene.source.world().advance(Duration::from_secs(1));
    scene.write(0, r#"split=1 "quoted"=1 back=1 late=1 w=1 x=1 y=1 z=1"#);
    pause();
    scene.write(1, "split back late");
    scene.write(0, "quoted");
    pause();
    scene.write(0, "back=2");
    let report = scene.run(&|_| false, |run, check| {
        let (missed, absent) = missed::find(run.source, &Selection::of("t"), check).unwrap();
        scene.write(0, "late=2");
        let assertions = Assertions { absent, ..Assertions::default() };
        erase(
            run,
            &Request {
                selection: &Selection::of("t"),
                assertions: &assertions,
                missed: Some(&missed),
                compacts: true,
                execute: true,
            },
            check,
        )
    });
    let live: Vec<_> = state(&scene, 2).into_keys().map(|(_, key)| key).collect();
    assert_eq!((report.unwrap().tombstones_written, live.join(" ")), (2, "back late w x y z".to_owned()));
}

#[test]
fn nothing_is_written_while_a_replica_cannot_be_read() {
    let scene = Scene::new(Broker::Kafka4_3, &[]);
    scene.write(0, "a=1 b=1 c=1");
    scene.source.world().move_leader("t", 0, 1);
    scene.source.world().stop_broker(2);
    let report = erase_ids(&scene, &["a"]);
    let refusal = report.plans[0].refusal.as_deref().unwrap_or_default();
    assert!(refusal.contains("cannot be read on every replica"), "{report:#?}");
    assert_eq!((report.executed, scene.source.world().log("t", 0).high_watermark()), (false, 3));
}
