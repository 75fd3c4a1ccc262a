//! What log stores export, in any order, and the input that must not be called free of problems.

use jiff::Timestamp;
use serde_json::json;

use super::envelopes::messages;
use super::*;

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/data/cleaner-logs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[derive(Clone)]
struct Record {
    host: &'static str,
    time: Timestamp,
    text: String,
}

/// A real log on `bus-1`, and on `bus-2` a restart that would clear its mark if the two were taken for one.
fn records(is_a_line_each: bool) -> Vec<Record> {
    let mut all = Vec::new();
    for message in messages(&real_log("4.3.1")) {
        let (time, text) = (message.rfc3339().parse().unwrap(), message.apache());
        let texts = if is_a_line_each { text.lines().collect() } else { vec![text.trim_end()] };
        all.extend(texts.into_iter().map(|text| Record { host: "bus-1", time, text: text.to_owned() }));
    }
    let text = "[2026-12-25 04:00:00,000] INFO Starting the log cleaner (kafka.log.LogCleaner)".to_owned();
    all.push(Record { host: "bus-2", time: "2026-12-25T04:00:00Z".parse().unwrap(), text });
    all
}

impl Record {
    fn nanos(&self) -> String {
        self.time.as_nanosecond().to_string()
    }

    fn written(&self, format: &str) -> String {
        self.time.strftime(format).to_string()
    }

    fn insights_time(&self) -> String {
        self.written("%F %T%.3f")
    }

    fn hit(&self) -> Value {
        let source =
            json!({"@timestamp": self.time.to_string(), "message": self.text, "host": {"name": self.host}});
        json!({"_index": "logs", "_source": source, "sort": [1]})
    }
}

fn each(records: &[Record], json: impl Fn(&Record) -> Value) -> Value {
    records.iter().map(json).collect()
}

fn lines(records: &[Record], line: impl Fn(&Record) -> String) -> String {
    records.iter().map(|record| line(record) + "\n").collect()
}

fn csv(header: &str, records: &[Record], cells: impl Fn(&Record) -> Vec<String>) -> String {
    let row = |record: &Record| {
        cells(record)
            .iter()
            .map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")))
            .collect::<Vec<_>>()
            .join(",")
            + "\r"
    };
    format!("{header}\r\n{}", lines(records, row))
}

fn loki(records: &[Record], label: &str) -> Value {
    let stream = |host| {
        let values: Value =
            records.iter().filter(|r| r.host == host).map(|r| json!([r.nanos(), r.text])).collect();
        json!({"stream": {"job": "kafka", label: host}, "values": values})
    };
    json!({"status": "success", "data": {"result": [stream("bus-1"), stream("bus-2")], "stats": {"summary": {}}}})
}

type Export = fn(&[Record]) -> String;

const EXPORTS: &[(&str, Export)] = &[
    ("Loki's API", |all| loki(all, "pod").to_string()),
    ("Loki's API, indented, with a label of its own", |all| format!("{:#}", loki(all, "box"))),
    ("logcli", |all| lines(all, |r| format!("{} {{host=\"{}\"}} {}", r.written("%FT%TZ"), r.host, r.text))),
    ("logcli -o jsonl", |all| {
        lines(all, |r| {
            json!({"labels": {"host": r.host}, "line": r.text, "timestamp": r.time.to_string()}).to_string()
        })
    }),
    ("Grafana's JSON", |all| {
        each(all, |r| json!({"line": r.text, "timestamp": r.nanos(), "fields": {"pod": r.host}})).to_string()
    }),
    ("Grafana's CSV", |all| {
        csv(r#""labels","Time","Line","tsNs""#, all, |r| {
            vec![json!({"pod": r.host}).to_string(), r.written("%F %T"), r.text.clone(), r.nanos()]
        })
    }),
    ("Elasticsearch's API", |all| {
        json!({"took": 1, "hits": {"total": {"value": 1}, "hits": each(all, Record::hit)}}).to_string()
    }),
    ("Elasticsearch's fields", |all| {
        let fields = |r: &Record| json!({"fields": {"@timestamp": [r.time.to_string()], "message": [r.text], "kubernetes.pod.name": [r.host]}});
        format!("{:#}", json!({"hits": {"hits": each(all, fields)}}))
    }),
    ("elasticdump", |all| lines(all, |r| r.hit().to_string())),
    ("Kibana's CSV", |all| {
        csv(r#""@timestamp","host.name",message"#, all, |r| {
            vec![r.written("%b %-d, %Y @ %T%.3f"), r.host.into(), r.text.clone()]
        })
    }),
    ("aws logs filter-log-events", |all| {
        let event = |r: &Record| json!({"logStreamName": r.host, "timestamp": r.time.as_millisecond(), "message": r.text});
        format!("{:#}", json!({"events": each(all, event), "searchedLogStreams": []}))
    }),
    ("aws logs get-query-results", |all| {
        let row = |r: &Record| {
            let fields = [("@timestamp", &*r.insights_time()), ("@logStream", r.host), ("@message", &r.text)]
                .map(|(field, value)| json!({"field": field, "value": value}));
            json!(fields)
        };
        format!("{:#}", json!({"results": each(all, row), "status": "Complete"}))
    }),
    ("Insights' JSON", |all| {
        format!(
            "{:#}",
            each(all, |r| json!({"@timestamp": r.insights_time(), "@message": r.text, "@logStream": r.host}))
        )
    }),
    ("Insights' CSV", |all| {
        csv("@timestamp,@logStream,@message", all, |r| vec![r.insights_time(), r.host.into(), r.text.clone()])
    }),
    ("CloudWatch's CSV", |all| {
        csv("Timestamp,Message,Log Stream Name", all, |r| {
            vec![r.time.as_millisecond().to_string(), r.text.clone(), r.host.into()]
        })
    }),
];

#[test]
fn every_export_gives_the_truth_oldest_first_and_newest_first() {
    std::thread::scope(|scope| {
        for is_a_line_each in [false, true] {
            scope.spawn(move || {
                let oldest_first = records(is_a_line_each);
                let newest_first: Vec<_> = oldest_first.iter().rev().cloned().collect();
                for (name, export) in EXPORTS {
                    for (order, records) in [("oldest", &oldest_first), ("newest", &newest_first)] {
                        let outcome = logs("-").stdin(export(records)).json().run();
                        let what = format!("{name}, {order} first, a line each: {is_a_line_each}");
                        assert_eq!(outcome.json()["brokers"].as_array().unwrap().len(), 2, "{what}");
                        assert_the_truth(outcome, &what);
                    }
                }
            });
        }
    });
}

#[test]
fn messages_in_any_order_give_the_truth() {
    let all = records(false);
    let mut moments: Vec<_> = all.chunk_by(|a, b| a.time == b.time).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut moments);
    let shuffled = moments.concat();
    assert_the_truth(logs("-").stdin(loki(&shuffled, "pod").to_string()).json().run(), "Loki");
    let plain = lines(&shuffled, |r| if r.host == "bus-1" { r.text.clone() } else { String::new() });
    assert_the_truth(logs("-").stdin(plain).json().run(), "a plain log");
}

#[test]
fn the_samples_of_loki_have_three_passes_on_two_hosts_and_a_mark() {
    for name in ["loki.json", "newest-first.log"] {
        let outcome = logs("-").stdin(sample(name)).json().run().exits(1);
        let (report, mark) = (outcome.json(), outcome.finding("uncleanable-partition"));
        let passes: Vec<_> =
            report["passes"].as_array().unwrap().iter().map(|pass| &pass["broker"]).collect();
        assert_eq!(passes, ["bus-1", "bus-2", "bus-2"]);
        assert_eq!((super::name(&mark), report["findings"].as_array().unwrap().len()), ("carts-1".into(), 1));
        assert!(mark["message"].as_str().unwrap().contains("CorruptRecordException"), "{mark}");
    }
}

#[test]
fn pods_of_one_name_in_two_namespaces_are_two_brokers() {
    let stream = |namespace, line: &str| json!({"stream": {"namespace": namespace, "pod": "kafka-0"}, "values": [["1772614800000000000", line]]});
    let streams = json!([
        stream("a", "[kafka-log-cleaner-thread-0]: Error due to"),
        stream("b", "Starting the log cleaner")
    ]);
    logs("-").stdin(streams.to_string()).run().exits(1).prints("cleaner-thread-died");
}

#[test]
fn a_fatal_line_is_a_finding() {
    logs("-")
        .stdin(sample("disk-full.log"))
        .run()
        .exits(1)
        .prints("log-dir-offline")
        .prints("No space left on device");
    logs("-").stdin(sample("dedupe-over-heap.log")).run().exits(1).prints("log.cleaner.dedupe.buffer.size");
    let port_in_use = "INFO Starting the log cleaner\nERROR Exiting Kafka due to fatal exception\njava.net.BindException: in use\n";
    logs("-").stdin(port_in_use).run().exits(0).prints("A broker failed").prints("BindException");
}

#[test]
fn input_that_was_not_understood_or_put_in_order_is_no_pass() {
    let healthy: Vec<_> = records(false).into_iter().take(9).collect();
    let text = lines(&healthy, |r| r.text.clone());
    logs("-").stdin(&text).run().exits(0).prints("No problem logged");
    let whole = loki(&healthy, "pod").to_string();
    let values: Value = healthy.iter().map(|r| json!([r.nanos(), r.text])).collect();
    let reversed: Vec<_> = real_log("4.3.1").lines().rev().map(str::to_owned).collect();
    for (input, complaint) in [
        (lines(&healthy, |r| json!({"what": r.text}).to_string()), "of an unknown form"),
        (csv("when,what", &healthy, |r| vec![r.nanos(), r.text.clone()]), "of an unknown form"),
        (text.replace('\n', " "), "several messages stand on one line"),
        (
            text.clone() + &(0..20).map(|n| format!("Cleaner 0: Polishing {n}\n")).collect::<String>(),
            "were not understood",
        ),
        (text.clone() + "ERROR [kafka-log-cleaner-thread-0]: Out of polish\n", "an error was not understood"),
        (whole[..whole.len() - 40].to_owned(), "ends before it is closed"),
        (json!([{"values": values, "stream": {"pod": "a"}}]).to_string(), "labels follow its lines"),
        (format!("{text}{{\"pad\":\"{}\"}}\n", "x".repeat(2 << 20)), "longer than 1 MiB"),
        (csv("message", &healthy, |r| vec![r.text.clone()]) + "\"[2026", "ends inside a quoted field"),
        (reversed.join("\n"), "could not be put in order"),
    ] {
        let outcome = logs("-").stdin(input).run().exits(2).complains(complaint);
        assert!(!outcome.stdout.contains("No problem"), "{outcome}");
    }
}

#[test]
fn an_export_that_does_not_fit_in_memory_is_sorted_on_disk_or_is_no_pass() {
    let mut all = records(true);
    let padding = |n: i64| Record {
        host: "bus-2",
        time: Timestamp::from_second(1_700_000_000 + n).unwrap(),
        text: format!("[2023-11-14 22:13:20,000] WARN {}", "x".repeat(20_000)),
    };
    all.splice(..0, (0..600).map(padding));
    all.reverse();
    let export = loki(&all, "pod").to_string();
    assert_the_truth(logs("-").stdin(&export).json().run(), "sorted on disk");
    logs("-")
        .env("TMPDIR", scratch_dir().join("missing"))
        .stdin(&export)
        .run()
        .exits(2)
        .complains("set TMPDIR");
}
