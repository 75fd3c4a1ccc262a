//! Against the reference log, whose clock and cleaner run only while the command waits.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::*;
use crate::cure::{CureOptions, Event};
use crate::model::Settings;
use crate::nudge::NudgeOptions;
use crate::output::{Report, Status};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::scan::Budget;
use crate::source::Source;
use crate::source::reference::ReferenceSource;

/// The topic `t`, with two partitions on two brokers, and a directory for the record of settings.
pub(in crate::commands) struct Scene {
    pub source: ReferenceSource,
    pub options: CureOptions,
    state: tempfile::TempDir,
}

impl Scene {
    pub fn new(broker: Broker, settings: &[(&str, &str)]) -> Self {
        let (source, state) = (ReferenceSource::new(Config::new(broker)), tempfile::tempdir().unwrap());
        source.world().create_topic("t", 2, 2, settings).unwrap();
        let options =
            CureOptions { wait: 1_200_000, nudge: NudgeOptions::default(), state_dir: state.path().into() };
        Self { source, options, state }
    }

    /// `a=1 b` writes a value for `a` and a tombstone for `b`.
    pub fn write(&self, partition: i32, writes: &str) {
        for write in writes.split(' ') {
            let record = write
                .split_once('=')
                .map_or(NewRecord::tombstone(write), |(key, value)| NewRecord::new(key, value));
            self.source.world().write("t", partition, |log| log.append([record])).unwrap();
        }
    }

    pub fn settings(&self) -> Settings {
        self.source.topic_settings(&["t".into()]).remove(0).unwrap().values
    }

    /// `hears` gets each line of progress, and gives whether a signal comes then.
    pub fn run<T>(&self, hears: &dyn Fn(&str) -> bool, work: impl FnOnce(Run<'_>, &CheckOptions) -> T) -> T {
        let budget = Budget { threads: 1, ..Budget::default() };
        let check =
            CheckOptions { all_replicas: true, compare_keys: false, budget, ..CheckOptions::default() };
        let (source, progress) = (&self.source, &*check.budget.progress);
        let tell = |event: Event<'_>| {
            let line = if let Event::Progress(line) = &event { line } else { "changing" };
            progress.cancelled.fetch_or(hears(line), Relaxed);
        };
        work(
            Run {
                source,
                options: &self.options,
                progress,
                tell: &tell,
                deadline: source.now() + self.options.wait,
            },
            &check,
        )
    }

    fn compact_while(&self, hears: &dyn Fn(&str) -> bool) -> Result<Compacted> {
        self.run(hears, |run, check| compact(run, &Selection::of("t"), check, true))
    }

    fn compact(&self) -> Compacted {
        self.compact_while(&|_| false).unwrap()
    }

    /// On each replica of partition 0.
    fn records(&self) -> [usize; 2] {
        [1, 2].map(|broker| self.source.world().replica("t", 0, broker).records().count())
    }

    fn record_file(&self) -> std::path::PathBuf {
        self.state.path().join("settings/cluster-reference/t.json")
    }
}

fn twice(settings: &[(&str, &str)]) -> Scene {
    let scene = Scene::new(Broker::Kafka4_3, settings);
    scene.write(0, "a=1 a=2 b=1");
    scene
}

#[test]
fn any_settings_are_compacted_on_every_replica_and_put_back() {
    for broker in [Broker::Kafka2_8, Broker::Kafka3_9, Broker::Kafka4_3, Broker::Redpanda] {
        for settings in [
            &[][..],
            &[("min.cleanable.dirty.ratio", "1")],
            &[("cleanup.policy", "compact,delete")],
            &[("segment.ms", "700000")],
        ] {
            let scene = Scene::new(broker, settings);
            scene.write(0, "a=1 a=2 b=1");
            let (before, report) = (scene.settings(), scene.compact());
            assert_eq!(
                (report.status(None), scene.records()),
                (Status::Passed, [2, 2]),
                "{broker:?} {settings:?} {report:?}"
            );
            assert_eq!((scene.settings(), report.sizes[0].freed), (before, Some(70)));
            assert!(scene.compact().plans[0].is_empty() && !scene.record_file().exists());
        }
    }
}

#[test]
fn a_plan_changes_nothing_and_names_the_groups_that_are_behind() {
    let scene = twice(&[]);
    let commit = |group: &str, offset| Commit {
        group: group.into(),
        topic: "t".into(),
        partition: 0,
        offset,
        active: None,
    };
    scene.source.world().commits = vec![commit("behind", 0), commit("past", 1)];
    let before = scene.settings();
    let report = scene.run(&|_| false, |run, check| compact(run, &Selection::of("t"), check, false)).unwrap();
    assert_eq!(
        report.plans[0].warnings,
        ["These consumer groups have yet to read records that will go: behind."]
    );
    assert_eq!((scene.settings(), scene.source.world().log("t", 0).high_watermark()), (before, 3));
}

#[test]
fn a_closed_segment_needs_no_marker_and_no_change_of_segment_ms() {
    let scene = twice(&[("segment.ms", "60000"), ("min.cleanable.dirty.ratio", "1")]);
    scene.source.world().advance(Duration::from_secs(100));
    scene.write(0, "c=1");
    let stages: Vec<_> = scene.compact().plans[0].steps.iter().map(|(stage, _)| *stage).collect();
    assert_eq!((stages, scene.records()), (vec![Stage::SetToClean, Stage::AwaitPass], [3, 3]));
}

#[test]
fn expired_tombstones_go_and_the_others_keep_their_time() {
    let scene = Scene::new(Broker::Kafka4_3, &[]);
    for (writes, hours, left) in [("a=1 a", 20, 1), ("b=1 b", 5, 2)] {
        scene.write(0, writes);
        assert_eq!((scene.compact().status(None), scene.records()), (Status::Passed, [left; 2]));
        scene.source.world().run_for(Duration::from_secs(hours * 3_600));
    }
    assert_eq!((scene.compact().status(None), scene.records()), (Status::Passed, [1, 1]));
}

#[test]
fn the_minimum_lag_and_keyless_records_take_force() {
    let keyless = twice(&[("cleanup.policy", "delete")]);
    keyless.source.world().write("t", 0, |log| log.append([NewRecord::keyless("v")])).unwrap();
    assert!(keyless.compact().complaints()[0].contains("never changes a policy"));
    keyless.source.world().set("t", "cleanup.policy", "compact").unwrap();
    for (mut scene, reason) in [
        (twice(&[("min.compaction.lag.ms", "86400000")]), "min.compaction.lag.ms"),
        (keyless, "without a key"),
    ] {
        let (before, refused) = ((scene.settings(), scene.records()), scene.compact());
        assert!(refused.complaints()[0].contains(reason) && !refused.executed);
        assert_eq!((scene.settings(), scene.records()), before);
        scene.options.nudge.force = true;
        assert_eq!(
            (scene.compact().status(None), scene.records(), scene.settings()),
            (Status::Passed, [2, 2], before.0)
        );
    }
}

#[test]
fn the_settings_are_put_back_after_a_timeout_and_after_a_signal_at_any_step() {
    let scene = twice(&[]);
    let before = scene.settings();
    scene.source.world().replica("t", 0, 2).set_stalled(true);
    let report = scene.compact();
    assert!(report.sizes[0].unfinished.as_ref().unwrap().contains("on broker 2"));
    assert_eq!((report.status(None), &scene.settings()), (Status::Failed, &before));
    for step in ["changing", "lowered segment.ms", "closed", "lowered min.cleanable", "waiting"] {
        let scene = twice(&[]);
        let stopped = scene.compact_while(&|line| line.contains(step)).unwrap_err();
        assert_eq!(
            (stopped.to_string().as_str(), &scene.settings()),
            ("stopped by a signal", &before),
            "{step}"
        );
    }
}

#[test]
fn a_setting_that_someone_else_changes_meanwhile_is_left_to_them() {
    let scene = twice(&[]);
    let meddle = |line: &str| {
        line.contains("waiting")
            && scene.source.world().set("t", "min.cleanable.dirty.ratio", "0.01").is_err()
    };
    let report = scene.compact_while(&meddle).unwrap();
    assert!(report.plans[0].warnings[0].contains("Someone else changed min.cleanable.dirty.ratio"));
    assert_eq!(scene.settings()["min.cleanable.dirty.ratio"], "0.01");
}

/// As a killed run leaves it. Every later version must read this.
const RECORD: &str = r#"{"format": 1, "topic": "t", "topic_id": "00000000-0000-0001-0000-00000000c1ea", "settings": [
    {"name": "segment.ms", "original": "5000000"}, {"name": "min.cleanable.dirty.ratio", "original": null}]}"#;

#[test]
fn a_temporary_value_is_never_taken_for_the_original() {
    let mut scene = twice(&[("segment.ms", "1009"), ("min.cleanable.dirty.ratio", "1.009E-15")]);
    scene.source.world().write("t", 0, |log: &mut Log| log.set_stalled(true));
    let restore =
        |scene: &Scene| scene.run(&|_| false, |run, check| restore(run, &Selection::of("t"), check));
    let pair = |scene: &Scene| {
        ["segment.ms", "min.cleanable.dirty.ratio"].map(|name| scene.settings()[name].clone())
    };
    let planned =
        scene.run(&|_| false, |run, check| compact(run, &Selection::of("t"), check, false)).unwrap();
    assert!(planned.plans[0].steps.iter().all(|(_, step)| step.undo.is_none()));
    assert!(planned.plans[0].warnings[0].contains("--restore"));
    for refusal in [scene.compact_while(&|_| false).unwrap_err(), restore(&scene).unwrap_err()] {
        assert!(refusal.to_string().contains("temporary value of a run elsewhere"), "{refusal}");
    }
    for unreadable in [&RECORD[..40], &RECORD.replace(r#""format": 1"#, r#""format": 2"#)] {
        std::fs::write(scene.record_file(), unreadable).unwrap();
        assert!(restore(&scene).unwrap_err().to_string().contains("damaged, or from a newer"));
        assert_eq!(std::fs::read_to_string(scene.record_file()).unwrap(), unreadable);
    }
    std::fs::write(scene.record_file(), RECORD).unwrap();
    assert_eq!((restore(&scene).unwrap().len(), pair(&scene)), (2, ["5000000".into(), "0.5".into()]));

    scene.source.world().set("t", "segment.ms", "1009").unwrap();
    scene.options.nudge.force = true;
    assert_eq!((restore(&scene).unwrap().len(), &pair(&scene)[0][..]), (1, "604800000"));
}

#[test]
fn restore_names_only_the_settings_that_it_has_put_back() {
    let scene = twice(&[("segment.ms", "777000"), ("min.cleanable.dirty.ratio", "1.009E-15")]);
    std::fs::create_dir_all(scene.record_file().parent().unwrap()).unwrap();
    std::fs::write(scene.record_file(), RECORD).unwrap();
    let lines = scene.run(&|_| false, |run, check| restore(run, &Selection::of("t"), check)).unwrap();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|(_, line)| line)),
        [
            "min.cleanable.dirty.ratio is the brokers' default again.",
            "Someone else changed segment.ms meanwhile, so it is left as they set it."
        ]
    );
}

#[test]
fn the_originals_of_a_deleted_topic_are_not_given_to_a_new_one_of_its_name() {
    let scene = twice(&[("segment.ms", "1009")]);
    std::fs::create_dir_all(scene.record_file().parent().unwrap()).unwrap();
    std::fs::write(scene.record_file(), RECORD.replace("c1ea", "dead")).unwrap();
    let refusal = scene.run(&|_| false, |run, check| restore(run, &Selection::of("t"), check)).unwrap_err();
    assert!(refusal.to_string().contains("temporary value of a run elsewhere"), "{refusal}");
    assert_eq!(scene.settings()["segment.ms"], "1009");
}
