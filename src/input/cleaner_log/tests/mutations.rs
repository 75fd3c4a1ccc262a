//! No input makes the parser panic, and how it is cut into pieces changes nothing.

use super::*;
use crate::commands::logs::report::LogsReport;
use crate::diagnose::diagnose_logs;
use crate::output::{Format, Report};

const INSERTS: [&[u8]; 12] = [
    b"\n",
    b"\r\n",
    b"\xff\xfe",
    b"\0",
    b"\x1b[2J",
    b"9223372036854775807",
    b"18446744073709551615",
    b"-",
    b"#012",
    "\u{661}\u{e9}".as_bytes(),
    b"{\"log\":\"",
    b"2025-02-12T10:14:05Z stdout P ",
];

fn mutate(text: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..text.len());
    let end = (at + random.usize(1..40)).min(text.len() - 1).max(at);
    match random.u8(..4) {
        0 => text[at] = random.u8(..),
        1 => _ = text.drain(at..end),
        2 => _ = text.splice(at..at, INSERTS[random.usize(..INSERTS.len())].iter().copied()),
        _ => {
            let (copy, to) = (text[at..end].to_vec(), random.usize(..text.len()));
            text.splice(to..to, copy);
        }
    }
}

#[test]
fn mutated_logs_parse_the_same_in_any_pieces() {
    let mut passes = 0;
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text: Vec<u8> = (0..6).flat_map(|_| shape(random.u32(1..=32)).bytes()).collect();
        (0..random.usize(1..25)).for_each(|_| mutate(&mut text, &mut random));

        let whole: Vec<_> = parsed([&text], &utc()).collect();
        assert_eq!(
            whole,
            parsed(text.chunks(random.usize(1..200)), &utc()).collect::<Vec<_>>(),
            "seed {seed}"
        );
        let summary = fold(whole);
        let findings = diagnose_logs(&summary.brokers);
        let not_checked = summary.not_checked();
        let report = LogsReport { summary: &summary, findings, not_checked, zone: &utc(), verbose: false };
        serde_json::from_str::<serde_json::Value>(&report.render(Format::Json, None)).unwrap();
        assert!(!report.terminal().contains("\x1b[2J"), "seed {seed}");
        passes += summary.completed_passes;
    }
    assert!(passes > 600, "the mutations leave too little to parse");
}

#[test]
fn so_do_mutated_exports() {
    let loki = include_str!("../../../../tests/data/cleaner-logs/loki.json");
    let logcli = include_str!("../../../../tests/data/cleaner-logs/newest-first.log");
    let csv = format!("timestamp,message\n1739355240000,\"{}\"\n", shape(1));
    let mut passes = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = random.choice([loki, logcli, &csv]).unwrap().repeat(3).into_bytes();
        (0..random.usize(1..6)).for_each(|_| mutate(&mut text, &mut random));
        let whole: Vec<_> = parsed([&text], &utc()).collect();
        let in_pieces = parsed(text.chunks(random.usize(1..200)), &utc());
        assert_eq!(whole, in_pieces.collect::<Vec<_>>(), "seed {seed}");
        passes += fold(whole).completed_passes;
    }
    assert!(passes > 300, "the mutations leave too little to parse");
}

#[test]
fn a_line_without_end_is_cut_and_the_next_is_read() {
    let (junk, start) = (vec![b'x'; 1 << 20], b"Cleaner 0: ".as_slice());
    let pieces = [start].into_iter().chain([&junk[..]; 64]).chain([b"\n", shape(1).as_bytes()]);
    let summary = fold(parsed(pieces, &utc()));
    assert_eq!((summary.completed_passes, summary.lines.unparsed), (1, 1));
    assert!(summary.lines.unparsed_samples[0].len() < 500);
}
