//! What a sequence of messages adds up to.

use super::*;
use crate::diagnose::diagnose_logs;

const MARKED: [&str; 1] = ["uncleanable-partition carts-1"];

fn line(time: &str, message: &str) -> String {
    format!("[2025-02-12 {time},250] INFO {message} (some.Logger)\n")
}

fn pass(time: &str, start: u32, end: u32) -> String {
    let summary = format!("Log cleaner thread 0 cleaned log carts-1 (dirty section = [{start}, {end}])");
    line(time, "Cleaner 0: Beginning cleaning of log carts-1") + &line(time, &summary)
}

fn after_a_mark(lines: &[String]) -> Vec<String> {
    codes(&summary(&(shape(16).to_owned() + &lines.concat())))
}

#[test]
fn new_settings_keep_a_mark() {
    assert_eq!(after_a_mark(&[shape(15).to_owned()]), MARKED);
    let slow = [
        line("11:00:00", "Updating logCleanerIoMaxBytesPerSecond: 1.0E9"),
        line("11:00:00", "Shutting down the log cleaner."),
        line("11:00:30", "Starting the log cleaner"),
    ];
    assert_eq!(after_a_mark(&slow), MARKED);
    assert_eq!(after_a_mark(&[line("11:00:00", "Shutting down the log cleaner.")]), MARKED);
}

#[test]
fn a_restart_a_deletion_or_a_pass_clears_a_mark() {
    let start = line("11:00:09", "Starting the log cleaner");
    for lines in [
        vec![line("11:00:00", "Shutting down the log cleaner."), start.clone()],
        vec![start],
        vec![line("11:00:00", "Loading logs from log dirs ArrayBuffer(/d)")],
        vec![line(
            "11:00:00",
            "Log for partition carts-1 is renamed to /d/x-delete and is scheduled for deletion",
        )],
        vec![pass("11:00:00", 0, 5)],
    ] {
        assert_eq!(after_a_mark(&lines), [""; 0], "{lines:?}");
    }
}

#[test]
fn another_brokers_restart_does_not() {
    let from = |broker: &str, text: &str| -> String {
        text.lines().map(|line| format!("{broker} | {line}\n")).collect()
    };
    let summary =
        summary(&(from("a", shape(16)) + &from("b", &line("11:00:00", "Starting the log cleaner"))));
    assert_eq!(codes(&summary), MARKED);
    assert!(diagnose_logs(&summary.brokers)[0].message.starts_with("In the log of a: "));
}

#[test]
fn three_passes_from_one_offset_make_no_progress() {
    let mut text = pass("10:00:00", 7, 9) + &pass("10:00:15", 7, 9);
    assert_eq!(codes(&summary(&text)), [""; 0]);
    text += &pass("10:00:30", 7, 9);
    assert_eq!(codes(&summary(&text)), ["cleaner-no-progress carts-1"]);
    text += &pass("10:00:45", 9, 12);
    assert_eq!(codes(&summary(&text)), [""; 0]);
}

#[test]
fn so_do_three_that_never_finish() {
    let begin = |second| line(&format!("10:00:0{second}"), "Cleaner 0: Beginning cleaning of log carts-1");
    assert_eq!(codes(&summary(&(0..3).map(begin).collect::<String>())), [""; 0]);
    assert_eq!(codes(&summary(&(0..4).map(begin).collect::<String>())), ["cleaner-no-progress carts-1"]);
}

#[test]
fn another_threads_line_may_cut_into_a_summary() {
    let text = shape(1).replace(
        "\tStart size",
        &(line("10:14:00", "Cleaner 1: Beginning cleaning of log b-0") + "\tStart size"),
    );
    assert_eq!(only_pass(&text), only_pass(shape(1)));
}

#[test]
fn swaps_add_up_unless_some_are_missing() {
    let second = shape(2).replace("carts", "acct-balance-2").replace("partition=1", "partition=7");
    let (before, after) = shape(1).split_at(shape(1).find("[2025-02-12 10:14:00,500]").unwrap());
    assert_eq!(
        only_pass(&[before, &second, after].concat()).bytes_removed(),
        Some(4_194_304 - 1_572_864 + 820)
    );
    let begun_late = only_pass(&[&second, after].concat());
    assert_eq!((begun_late.bytes, begun_late.bytes_removed()), (None, Some(2_621_440)));
}
