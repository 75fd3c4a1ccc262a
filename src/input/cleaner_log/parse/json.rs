//! JSON round a line: Docker's json-file, journald, CloudWatch, and the Logstash, ECS and log4j 2 layouts.

use serde_json::Value;

use super::clock;
use super::envelope::{Envelope, program_on_host};
use crate::Millis;

/// Docker splits a line at 16 KiB. A shorter one without its line feed has only been trimmed by a shipper.
const SHORTEST_FRAGMENT: usize = 16_000;

pub(super) struct Inner {
    pub envelope: Envelope,
    pub text: String,
    /// The line goes on in the next object.
    pub is_fragment: bool,
}

pub(super) fn unwrap(text: &str, outer: &Envelope) -> Option<Vec<Inner>> {
    let object = text.trim().trim_end_matches(',');
    let value: Value = object.starts_with('{').then(|| serde_json::from_str(object).ok())??;
    let Some(events) = value["events"].as_array() else { return Some(vec![inner(&value, outer)?]) };
    let mut events: Vec<_> = events.iter().filter_map(|event| inner(event, outer)).collect();
    // A query's export has the newest first.
    if events.first().map(|first| first.envelope.time) > events.last().map(|last| last.envelope.time) {
        events.reverse();
    }
    Some(events)
}

fn inner(object: &Value, outer: &Envelope) -> Option<Inner> {
    let mut envelope = outer.clone();
    envelope.time = time(object).or(outer.time);
    if let Some(host) = text(object, &["_HOSTNAME"]) {
        envelope.name(&program_on_host(text(object, &["SYSLOG_IDENTIFIER"]).unwrap_or(""), host));
        envelope.pid = text(object, &["_PID"]).and_then(|pid| pid.parse().ok());
    }
    let origins =
        ["logStreamName", "kubernetes.pod_name", "source_host", "host.name", "hostName", "hostname"];
    if let Some(origin) = text(object, &origins) {
        envelope.name(origin);
    }
    if let Some(line) = object["log"].as_str() {
        let is_fragment = line.len() >= SHORTEST_FRAGMENT && !line.ends_with('\n');
        return Some(Inner { envelope, text: line.to_owned(), is_fragment });
    }
    Some(Inner { envelope, text: in_apaches_layout(object)?, is_fragment: false })
}

fn in_apaches_layout(object: &Value) -> Option<String> {
    let mut line = text(object, &["level", "log.level"]).map_or(String::new(), |level| format!("{level} "));
    line += text(object, &["message", "MESSAGE", "msg"])?;
    if let Some(logger) = text(object, &["logger_name", "loggerName", "log.logger", "logger"]) {
        line += &format!(" ({logger})");
    }
    let class = text(object, &["error.type", "exception.exception_class", "exception.class", "thrown.name"]);
    let details = ["error.message", "exception.exception_message", "exception.message", "thrown.message"];
    if let Some(class) = class {
        line += &format!("\n{class}: {}", text(object, &details).unwrap_or(""));
    }
    let mut cause = &object["thrown"]["cause"];
    while let Some(class) = cause["name"].as_str() {
        line += &format!("\nCaused by: {class}: {}", cause["message"].as_str().unwrap_or(""));
        cause = &cause["cause"];
    }
    if let Some(trace) =
        text(object, &["error.stack_trace", "exception.stacktrace", "stack_trace", "exception"])
    {
        line += &format!("\n{trace}");
    }
    Some(line)
}

fn time(object: &Value) -> Option<Millis> {
    let written = || text(object, &["@timestamp", "timestamp", "time"]).and_then(clock::absolute);
    let millis = || object["timeMillis"].as_i64().or(object["timestamp"].as_i64());
    let micros = || Some(text(object, &["__REALTIME_TIMESTAMP"])?.parse::<i64>().ok()? / 1000);
    let instant = || {
        let nanos = object["instant"]["nanoOfSecond"].as_i64().unwrap_or(0);
        object["instant"]["epochSecond"].as_i64()?.checked_mul(1000)?.checked_add(nanos / 1_000_000)
    };
    let time = written().or_else(millis).or_else(micros).or_else(instant)?;
    jiff::Timestamp::from_millisecond(time).is_ok().then_some(time)
}

/// The first of these fields that holds text. A dotted name is one key or a path.
fn text<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    let nested = |name: &str| name.split('.').try_fold(object, |value, key| value.get(key));
    names.iter().find_map(|name| object.get(name).or_else(|| nested(name))?.as_str())
}
