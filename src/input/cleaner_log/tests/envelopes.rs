//! Each form of envelope gives up its message, its source and its time.

use super::*;
use crate::diagnose::diagnose_logs;
use crate::input::cleaner_log::event::ThreadEvent;
use crate::model::cleaner_log::Pass;

fn brokers(summary: &Summary) -> Vec<&str> {
    summary.brokers.keys().map(String::as_str).collect()
}

fn is_cleaning(summary: &Summary, broker: &str, name: &str) -> bool {
    summary.brokers[broker].is_cleaning(&partition(name))
}

#[track_caller]
fn assert_the_usual_pass(pass: &Pass, broker: &str, finished: Option<Millis>) {
    assert_eq!(
        (pass.broker.as_str(), &pass.partition, pass.finished),
        (broker, &partition("carts-1"), finished)
    );
    assert_eq!((pass.figures.dirty_start, pass.figures.dirty_end), (Some(300), Some(950)));
}

#[test]
fn compose_and_swarm() {
    let coloured = shape(21).replace("broker-1  | ", "\x1b[36mbroker-1  | \x1b[0m");
    for text in [shape(21), &coloured] {
        let summary = summary(text);
        assert_eq!(brokers(&summary), ["broker-1", "broker-2", "bus.1"]);
        assert_the_usual_pass(&summary.passes[0], "broker-1", at("10:14:00.5"));
        assert_eq!(summary.passes[0].figures.messages_before, Some(700));
        assert!(is_cleaning(&summary, "broker-2", "carts-1"));
    }
}

#[test]
fn strimzi() {
    for (number, finished) in [(22, "10:14:00.5"), (23, "10:14:01")] {
        let pass = only_pass(shape(number));
        assert_the_usual_pass(&pass, "file", at(finished));
        assert_eq!((pass.started, pass.thread), (at("10:14:00"), Some(0)));
    }
}

#[test]
fn docker_json_file_supplies_the_zone() {
    assert_the_usual_pass(&only_pass(shape(24)), "file", at("10:14:00.5"));
    let in_kathmandu = shape(24).replace(" 10:14", " 15:59");
    assert_the_usual_pass(&fold(parsed([&in_kathmandu], &Zone::local())).passes[0], "file", at("10:14:00.5"));
    assert_the_usual_pass(&only_pass(&in_kathmandu), "file", at("15:59:00.5"));
}

#[test]
fn docker_splits_long_lines() {
    let segments = vec!["LogSegment(baseOffset=0, size=10)"; 1000].join(", ");
    let line = format!(
        "Cleaner 0: Swapping in cleaned segment LogSegment(baseOffset=0, size=1) for segment(s) List({segments}) in log Log(/d/t-0)\n"
    );
    let object = |part| {
        serde_json::json!({ "log": str::from_utf8(part).unwrap(), "stream": "stdout" }).to_string() + "\n"
    };
    let text: String = line.as_bytes().chunks(16_384).map(object).collect();
    assert!(matches!(&events(&text)[..], [Event::Thread(0, ThreadEvent::Swapped { segments: 1000, .. })]));
}

#[test]
fn kubectl_and_cri() {
    let summary = summary(shape(25));
    assert_the_usual_pass(&summary.passes[0], "bus-kafka-2", at("10:14:00.5"));
    assert!(is_cleaning(&summary, "file", "carts-2"));
}

#[test]
fn journald_and_syslog() {
    let pass = only_pass(shape(26));
    assert_the_usual_pass(&pass, "host-a", at("10:14:00.5"));
    assert_eq!(pass.figures.messages_before, Some(700));
}

#[test]
fn a_new_pid_is_a_restart() {
    let logged = |pid, text: &str| -> String {
        text.lines().map(|line| format!("Feb 12 10:14:00 host-a kafka[{pid}]: {line}\n")).collect()
    };
    assert_eq!(
        codes(&summary(&(logged(1, shape(16)) + &logged(1, shape(1))))),
        ["uncleanable-partition carts-1"]
    );
    assert_eq!(codes(&summary(&(logged(1, shape(16)) + &logged(2, shape(1))))), [""; 0]);
}

#[test]
fn json_layouts() {
    let summary = summary(shape(27));
    assert_the_usual_pass(&summary.passes[0], "host-a", at("10:14:00.5"));
    assert_eq!(summary.passes[0].messages_removed(), Some(650));
    assert!(
        diagnose_logs(&summary.brokers)[0]
            .message
            .ends_with("10:15:00Z: java.lang.OutOfMemoryError: Java heap space")
    );

    let log4j2 = r#"{"instant":{"epochSecond":1739355240,"nanoOfSecond":0},"message":"[kafka-log-cleaner-thread-0]: Error due to","thrown":{"name":"a.OuterException","cause":{"name":"a.InnerError","message":"root"}}}"#;
    assert!(
        diagnose_logs(&self::summary(log4j2).brokers)[0].message.ends_with("10:14:00Z: a.InnerError: root")
    );
}

#[test]
fn the_hour_that_comes_twice_stays_in_order() {
    let log = ["02:50", "02:10", "02:55"]
        .map(|time| format!("[2025-10-26 {time}:00,000] INFO Starting the log cleaner\n"));
    let times: Vec<_> = parsed(log, &Zone::parse("Europe/Berlin").unwrap())
        .map(|entry| entry.time.unwrap() / 60_000)
        .collect();
    assert_eq!([times[1] - times[0], times[2] - times[1]], [20, 45]);
}

#[test]
fn a_time_before_a_tab_is_the_lines_own() {
    let entry = parsed(["2025-02-12 10:14:00.250\tINFO Starting the log cleaner\n"], &utc()).next().unwrap();
    assert_eq!(entry.time, at("10:14:00.25"));
}

#[test]
fn a_much_later_exception_is_not_the_cause() {
    let log = "2025-02-12T10:14:00Z {} ERROR [kafka-log-cleaner-thread-0]: Error due to\n\
               2025-02-12T10:14:00Z {} java.lang.OutOfMemoryError: own\n\
               2025-02-12T11:00:00Z {} Caused by: java.io.IOException: another's\n";
    assert_eq!(
        events(log),
        [Event::Thread(0, ThreadEvent::Died(Some("java.lang.OutOfMemoryError: own".into())))]
    );
}

#[test]
fn cloudwatch() {
    let pass = only_pass(shape(28));
    assert_the_usual_pass(&pass, "bus-0a1b2c3d-Broker-2", at("10:14:00.5"));
    assert_eq!((pass.started, summary(shape(28)).brokers[&pass.broker].id), (at("10:14:00"), Some(2)));
}

#[test]
fn in_house_patterns() {
    use ThreadEvent::{Died, PassBegun, Stopping};
    let example = Died(Some("java.lang.IllegalStateException: example".into()));
    let expected =
        [PassBegun(partition("carts-1")), Died(None), example, Stopping, PassBegun(partition("carts-2"))];
    let expected = expected.map(|event| Event::Thread(0, event));
    assert_eq!(shape(29).lines().flat_map(events).collect::<Vec<_>>(), expected);
    assert_eq!(diagnose_logs(&summary(shape(29)).brokers)[0].broker, Some(4));
}

#[test]
fn a_windows_service_wrapper() {
    let summary = summary(&shape(30).replace('\n', "\r\n"));
    assert_eq!(codes(&summary), ["log-dir-offline carts-1"]);
    let message = &diagnose_logs(&summary.brokers)[0].message;
    assert!(message.starts_with(r"The log directory D:\bus\data failed at 2025-02-12T10:14:00Z: java.nio"));
    assert!(message.ends_with("being used by another process."), "{message}");
}

#[test]
fn damaged_pastes() {
    let summary = summary(&shape(31).replace("> broker  | ", "> "));
    assert_the_usual_pass(&summary.passes[0], "file", None);
    assert_eq!(
        (summary.passes[0].messages_removed(), summary.passes[0].started),
        (Some(650), at("10:14:00"))
    );
    assert!(is_cleaning(&summary, "file", "carts-2"));
    assert_the_usual_pass(&fold(parsed([shape(31)], &utc())).passes[0], "broker", None);
}

#[test]
fn grep_earns_a_hint() {
    let grepped: Vec<_> = shape(1).lines().filter(|line| line.contains("LogCleaner")).collect();
    assert!(summary(&grepped.join("\n")).not_checked()[0].reason.contains("grep"));
    assert_eq!(summary(shape(1)).not_checked(), []);
}

#[test]
fn the_stated_zone_applies() {
    for zone in ["Europe/Berlin", "+01:00"] {
        assert_eq!(fold(parsed([shape(1)], &Zone::parse(zone).unwrap())).passes[0].started, at("09:14:00"));
    }
    assert!(Zone::parse("Mars/Olympus").is_err());
}
