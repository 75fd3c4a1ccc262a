use super::*;
use crate::source::reference::ReferenceSource;

const HOUR: Millis = 3_600_000;
const TRAFFIC: Traffic = Traffic {
    rate: 0.1,
    keys: 2_000,
    record_bytes: 1_000,
    tombstone_bytes: 50,
    deletes: 0.05,
    idle: 0,
    partitions: 1,
};

fn scenario(broker: Broker, settings: &str, traffic: Traffic, days: i64) -> Scenario {
    let mut settings = settings.split_whitespace().filter_map(|setting| setting.split_once('='));
    let config = settings.try_fold(Config::new(broker), |config, (name, value)| config.with(name, value));
    Scenario { config: config.unwrap(), traffic, duration: days * DAY }
}

fn worst(stay: Option<Stay>) -> Millis {
    match stay.unwrap().worst {
        Worst::Seen(worst) => worst,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_coarsest_scale_agrees_with_a_run_of_every_record_and_key() {
    let keys = |keys| Traffic { keys, ..TRAFFIC };
    let cases = [
        (Broker::Kafka4_3, "segment.bytes=3000000", TRAFFIC),
        (Broker::Kafka4_3, "segment.ms=3600000 min.cleanable.dirty.ratio=0.7", keys(900)),
        (Broker::Kafka4_3, "max.compaction.lag.ms=21600000", Traffic { idle: 8 * HOUR, ..keys(40_000) }),
        (Broker::Kafka4_3, "segment.ms=3600000 log.cleaner.dedupe.buffer.size=50000", keys(8_000)),
        (Broker::Kafka3_9, "segment.ms=21600000 min.compaction.lag.ms=43200000", keys(3)),
        (
            Broker::Kafka4_3,
            "cleanup.policy=compact,delete segment.ms=14400000 retention.ms=172800000",
            TRAFFIC,
        ),
        (Broker::Redpanda, "segment.ms=28800000 delete.retention.ms=3600000", TRAFFIC),
    ];
    for (broker, settings, traffic) in cases {
        let scenario = scenario(broker, settings, traffic, 8);
        let scale = scale::coarsest(&scenario);
        assert!(scale > 3.0, "{settings}: {scale}");
        let figures = |scale, most_keys| {
            let outcome = play::play(&scenario, Effort { scale, most_keys, work: u64::MAX }).unwrap();
            let (replaced, tombstones) = (outcome.replaced.unwrap(), outcome.tombstones.unwrap());
            let largest = outcome.sizes.iter().map(|(_, most)| *most as i64).max().unwrap();
            [
                replaced.median.unwrap(),
                worst(Some(replaced)),
                tombstones.median.unwrap(),
                worst(Some(tombstones)),
                largest,
            ]
        };
        let (scaled, whole) =
            (figures(scale, Effort::at(&scenario, scale).most_keys), figures(1.0, u64::MAX));
        let close = scaled.iter().zip(whole).all(|(scaled, whole)| (scaled - whole).abs() * 20 <= whole);
        assert!(close, "{settings}: {scaled:?} against {whole:?}");
    }
}

#[test]
fn a_slow_topic_waits_for_its_weekly_roll_and_a_tombstone_for_two() {
    let outcome = simulate(&scenario(Broker::Kafka4_3, "", TRAFFIC, 60)).unwrap();
    assert!((7 * DAY..7 * DAY + 2 * HOUR).contains(&worst(outcome.replaced)));
    assert!((outcome.replaced.unwrap().median.unwrap() - 84 * HOUR).abs() < 4 * HOUR);
    assert!((13 * DAY..15 * DAY).contains(&worst(outcome.tombstones)));
}

#[test]
fn what_never_goes_is_unbounded_and_what_has_not_gone_yet_does_not_pass() {
    let run = |broker, settings, days| simulate(&scenario(broker, settings, TRAFFIC, days)).unwrap();
    for settings in
        ["min.cleanable.dirty.ratio=1", "log.cleaner.enable=false", "cleanup.policy=delete retention.ms=-1"]
    {
        let stay = run(Broker::Kafka4_3, settings, 30).replaced.unwrap();
        assert!(matches!(stay, Stay { median: None, worst: Worst::Unbounded(_) }), "{settings}");
    }
    assert!(matches!(run(Broker::Redpanda, "", 60).tombstones.unwrap().worst, Worst::Unbounded(_)));
    assert!(worst(run(Broker::Kafka4_3, "cleanup.policy=delete", 60).replaced) < 15 * DAY);

    let short = scenario(Broker::Kafka4_3, "", TRAFFIC, 2);
    let outcome = simulate(&short).unwrap();
    assert!(matches!(outcome.worst_value(), Some(Worst::MoreThan(_))));
    assert!(!judge(&short, &outcome, 3 * DAY).unwrap().passed);
}

#[test]
fn a_proposal_meets_the_limit_in_a_run_of_every_record() {
    let cases = [
        (Broker::Kafka4_3, "", 8 * HOUR, "max.compaction.lag.ms"),
        (
            Broker::Kafka4_3,
            "min.compaction.lag.ms=172800000",
            0,
            "min.compaction.lag.ms max.compaction.lag.ms",
        ),
        (Broker::Kafka3_9, "cleanup.policy=delete", 0, "cleanup.policy max.compaction.lag.ms"),
        (Broker::Redpanda, "", 20 * HOUR, "max.compaction.lag.ms segment.ms"),
    ];
    for (broker, settings, idle, changed) in cases {
        let mut scenario = scenario(broker, settings, Traffic { idle, rate: 0.02, ..TRAFFIC }, 10);
        let verdict = judge(&scenario, &simulate(&scenario).unwrap(), DAY).unwrap();
        let proposed = verdict.proposal.unwrap().settings;
        assert_eq!(proposed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" "), changed);
        for (name, value) in proposed {
            scenario.config = scenario.config.with(name, value).unwrap();
        }
        assert!(
            worst(
                play::play(&scenario, Effort { scale: 1.0, most_keys: u64::MAX, work: u64::MAX })
                    .unwrap()
                    .replaced
            ) <= DAY,
            "{settings}"
        );
    }
}

#[test]
fn no_setting_helps_kafka_through_a_pause_longer_than_the_limit() {
    let scenario = scenario(Broker::Kafka4_3, "", Traffic { idle: 10 * HOUR, ..TRAFFIC }, 30);
    let verdict = judge(&scenario, &simulate(&scenario).unwrap(), 8 * HOUR).unwrap();
    assert_eq!((verdict.passed, verdict.proposal), (false, None));
}

#[test]
fn a_live_topic_gives_its_settings_and_its_brokers() {
    let source = ReferenceSource::new(Config::new(Broker::Kafka2_8).with("log.cleaner.threads", 4).unwrap());
    source
        .world()
        .create_topic("t", 3, 1, &[("segment.bytes", "500"), ("min.compaction.lag.ms", "9")])
        .unwrap();
    let live = read_topic(&source, "t", None).unwrap();
    assert_eq!((&live.config, live.partitions), (source.world().log("t", 0).config(), 3));
    assert_eq!(live.not_checked, []);
}
