use crate::support::*;

const DAY: i64 = 86_400_000;

fn simulate(flags: &str) -> Invocation {
    cleanpoint(["simulate"]).args(flags.split_whitespace())
}

#[test]
fn a_missed_limit_comes_with_settings_that_pass() {
    let flags = "--rate 0.005 --keys 100000 --idle-hours 10 --duration 90d --max-stale 7d";
    let failed = simulate(flags).json().run().exits(1).json();
    assert_eq!(failed["replaced"]["bound"], "more-than");
    let proposal = &failed["max_stale"]["proposal"];
    let lag = proposal["settings"]["max.compaction.lag.ms"].as_str().unwrap();

    let passed = simulate(&format!("{flags} -c max.compaction.lag.ms={lag}")).json().run().exits(0).json();
    assert_eq!(passed["replaced"]["worst_ms"], proposal["worst_ms"]);
    assert!((4 * DAY..7 * DAY).contains(&passed["deleted"]["worst_ms"].as_i64().unwrap()));

    simulate(flags).run().exits(1).prints(&format!("max.compaction.lag.ms={lag}"));
    simulate(flags).args(["--format", "junit"]).run().exits(1).prints("<failure");
}

#[test]
fn the_report_fits_a_terminal_and_says_what_is_unbounded() {
    let run = simulate("--broker redpanda --rate 0.001 --keys 500 --deletes 10%").run().exits(0);
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 100));
    run.prints("unbounded: delete.retention.ms keeps them for good").prints("█");
}

#[test]
fn impossible_input_is_refused_with_its_cause() {
    for (flags, cause) in [
        (
            "-c segment.bytes=1000",
            "Invalid value 1000 for configuration segment.bytes: Value must be at least 1048576",
        ),
        ("-c min.compaction.lag.ms=9 -c max.compaction.lag.ms=5", "min.compaction.lag.ms (9) > max"),
        ("-c compaction.strategy=offset", "compaction.strategy is not a setting"),
        ("-c segment.ms", "KEY=VALUE"),
        ("--rate 0", "--rate"),
        ("--rate NaN", "--rate"),
        ("--deletes 60%", "--deletes"),
        ("--idle-hours 24", "--idle-hours"),
        ("--keys 2 --partitions 3", "--keys"),
        ("--record-size 2GiB", "segment.bytes"),
        ("--duration 0s", "--duration"),
        ("--rate 1e9 --record-size 1MiB", "exabyte"),
        ("-b 127.0.0.1:1", "--topic"),
    ] {
        simulate(flags).run().exits(2).complains(cause);
    }
}

#[test]
fn an_address_in_the_environment_needs_no_topic_but_the_flag_does() {
    let address = format!("127.0.0.1:{}", free_port());
    let inheriting = || simulate("--rate 0.001 --duration 1d").env("CLEANPOINT_BOOTSTRAP_SERVER", &address);
    inheriting().run().exits(0);
    inheriting().args(["-b", &address]).run().exits(2).complains("name one with --topic");
}
