//! JSON round a line: Docker's json-file, journald, the Logstash, ECS and log4j 2 layouts, and the records of Loki,
//! Elasticsearch and CloudWatch.

use serde_json::{Map, Value};

use super::clock;
use super::envelope::{Envelope, program_on_host};

/// Docker splits a line at 16 KiB. A shorter one without its line feed has only been trimmed by a shipper.
const SHORTEST_FRAGMENT: usize = 16_000;

/// Each list has the surest name first.
pub(super) const MESSAGES: [&str; 9] =
    ["message", "MESSAGE", "msg", "@message", "line", "log", "body", "body.text", "event.original"];
const TIMES: [&str; 6] = ["tsNs", "@timestamp", "timestamp", "time", "timeMillis", "__REALTIME_TIMESTAMP"];
const BROKERS: [&str; 13] = [
    "logStreamName",
    "@logStream",
    "logStream",
    "kubernetes.pod_name",
    "kubernetes.pod.name",
    "kubernetes_pod_name",
    "k8s.pod.name",
    "k8s_pod_name",
    "pod",
    "pod_name",
    "broker",
    "broker_id",
    "source_host",
];
const HOSTS: [&str; 12] = [
    "host.name",
    "hostName",
    "hostname",
    "host",
    "host.hostname",
    "host_name",
    "instance",
    "agent.hostname",
    "agent.name",
    "node_name",
    "node",
    "server",
];
const CONTAINERS: [&str; 4] = ["container.name", "container_name", "container", "compose_service"];
const NAMESPACES: [&str; 5] = [
    "namespace",
    "kubernetes.namespace",
    "kubernetes.namespace_name",
    "k8s.namespace.name",
    "k8s_namespace_name",
];
/// Where Loki's API, logcli and Grafana put a record's labels.
const LABELS: [&str; 3] = ["stream", "labels", "fields"];
/// The labels that differ between the lines of one broker.
const NO_SOURCE: [&str; 8] =
    ["level", "detected_level", "severity", "stream", "filename", "logger", "thread", "class"];

pub(super) struct Inner {
    pub envelope: Envelope,
    pub text: String,
    /// The line goes on in the next object.
    pub is_fragment: bool,
}

pub(super) fn known_fields() -> impl DoubleEndedIterator<Item = &'static str> {
    [&MESSAGES[..], &TIMES, &BROKERS, &HOSTS, &CONTAINERS, &NAMESPACES, &LABELS, &["level"]]
        .into_iter()
        .flatten()
        .copied()
}

pub(super) fn unwrap(text: &str, outer: &Envelope) -> Option<Vec<Inner>> {
    let json = text.trim().trim_end_matches(',');
    let is_json = json.starts_with('{') || json.starts_with("[\"") || json.starts_with("[{");
    let value: Value = is_json.then(|| serde_json::from_str(json).ok())??;
    match value["events"].as_array() {
        Some(events) => Some(events.iter().filter_map(|event| record(event, outer)).collect()),
        None => Some(vec![record(&value, outer)?]),
    }
}

pub(super) fn record(value: &Value, outer: &Envelope) -> Option<Inner> {
    let fields: Map<_, _> = match value.as_array().map(Vec::as_slice) {
        // Loki: the time, the line, and perhaps its structured metadata.
        Some([time @ Value::String(_), line, rest @ ..]) => {
            let metadata = rest
                .iter()
                .filter_map(Value::as_object)
                .flatten()
                .map(|(name, value)| (name.clone(), value.clone()));
            metadata
                .chain([("tsNs".to_owned(), time.clone()), ("message".to_owned(), line.clone())])
                .collect()
        }
        // CloudWatch Logs Insights: a name and a value for each field.
        Some(pairs) => pairs
            .iter()
            .filter_map(|pair| Some((pair["field"].as_str()?.to_owned(), pair["value"].clone())))
            .collect(),
        // Elasticsearch: the document, or the fields that were asked for.
        None => {
            return [value, &value["_source"], &value["fields"]]
                .into_iter()
                .find_map(|fields| of_fields(fields, outer));
        }
    };
    of_fields(&Value::Object(fields), outer)
}

fn of_fields(object: &Value, outer: &Envelope) -> Option<Inner> {
    let mut envelope = outer.clone();
    note_time(object, &mut envelope);
    name_source(object, &mut envelope);
    if let Some(line) = object["log"].as_str() {
        let is_fragment = line.len() >= SHORTEST_FRAGMENT && !line.ends_with('\n');
        return Some(Inner { envelope, text: line.to_owned(), is_fragment });
    }
    // Insights exports a message that is JSON as an object.
    if object["@message"].is_object() {
        return of_fields(&object["@message"], &envelope);
    }
    Some(Inner { envelope, text: in_apaches_layout(object)?, is_fragment: false })
}

pub(super) fn name_source(object: &Value, envelope: &mut Envelope) {
    if let Some(host) = text(object, &["_HOSTNAME"]) {
        envelope.name(&program_on_host(text(object, &["SYSLOG_IDENTIFIER"]).unwrap_or(""), host));
        envelope.pid = text(object, &["_PID"]).and_then(|pid| pid.parse().ok());
    }
    name_by_fields(object, envelope);
    for labels in LABELS.iter().filter_map(|name| object.get(name)) {
        // A column of Grafana's CSV holds them as text.
        let written = labels.as_str().filter(|text| text.starts_with('{'));
        let parsed = written.map(|text| serde_json::from_str(text).unwrap_or_else(|_| parse_labels(text)));
        name_by_labels(parsed.as_ref().unwrap_or(labels), envelope);
    }
}

fn name_by_fields(object: &Value, envelope: &mut Envelope) {
    let name = match (text(object, &BROKERS), text(object, &CONTAINERS), text(object, &HOSTS)) {
        (Some(broker), ..) => broker.to_owned(),
        (None, Some(container), Some(host)) => program_on_host(container, host),
        (None, Some(only), None) | (None, None, Some(only)) => only.to_owned(),
        (None, None, None) => return,
    };
    if envelope.origin.is_none() {
        envelope.namespace = text(object, &NAMESPACES).map(str::to_owned);
    }
    envelope.name(&name);
}

/// Labels of any other name still tell one stream from another.
pub(super) fn name_by_labels(labels: &Value, envelope: &mut Envelope) {
    // Each of a host's containers may be a broker, so one name that all share is not enough.
    if text(labels, &BROKERS).or(text(labels, &HOSTS)).is_some() {
        return name_by_fields(labels, envelope);
    }
    let own =
        labels.as_object().into_iter().flatten().filter(|(name, _)| !NO_SOURCE.contains(&name.as_str()));
    let mut values: Vec<_> = own.filter_map(|(name, value)| Some((name, value.as_str()?))).collect();
    values.sort();
    if !values.is_empty() {
        envelope.name(&values.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join("/"));
    }
}

/// Reads `{host="a", job="kafka"}`.
pub(super) fn parse_labels(text: &str) -> Value {
    let pairs = super::pattern!(r#"([[:word:].]+)="((?:[^"\\]|\\.)*)""#).captures_iter(text);
    pairs.map(|pair| (pair[1].to_owned(), Value::from(&pair[2]))).collect()
}

fn in_apaches_layout(object: &Value) -> Option<String> {
    let message = text(object, &MESSAGES)?;
    // A store's record holds the line in the broker's own layout, whatever fields were parsed out of it.
    if message.starts_with('{') || clock::starts_with_time(message) {
        return Some(message.to_owned());
    }
    // A store gives a level to the further lines of a message too, and those must not look like a new one.
    let is_further = message.starts_with(['\t', ' '])
        || super::pattern!(r"^(?:Caused by: |(?:[a-z][[:word:]]*\.){2,}[A-Z])").is_match(message);
    let level = text(object, &["level", "log.level"]).filter(|_| !is_further);
    let mut line = level.map_or(String::new(), |level| format!("{level} ")) + message;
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

fn note_time(object: &Value, envelope: &mut Envelope) {
    let since_epoch = |value: &Value| {
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).and_then(clock::nanos_since_epoch)
    };
    let zoned = |value: &Value| since_epoch(value).or_else(|| clock::absolute_nanos(value.as_str()?));
    let instant = || {
        let nanos = object["instant"]["nanoOfSecond"].as_i64().unwrap_or(0);
        object["instant"]["epochSecond"].as_i64()?.checked_mul(1_000_000_000)?.checked_add(nanos)
    };
    let mut written = TIMES.iter().filter_map(|name| field(object, name));
    let nanos = written.clone().find_map(zoned).or_else(instant);
    // A time with no zone still gives the order. Insights writes it in UTC, and a browser in its own zone.
    let local = || written.find_map(|value| clock::local_nanos(value.as_str()?));
    let Some(order) = nanos.or_else(local) else { return };
    let is_utc = nanos.is_some() || object.get("@message").is_some();
    let time = if is_utc { &mut envelope.time } else { &mut envelope.local_time };
    *time = Some(order.div_euclid(1_000_000));
    // Filebeat gives the lines of one millisecond their place in the file.
    let offset = field(object, "log.offset")
        .and_then(|at| at.as_i64().or_else(|| at.as_str()?.replace(',', "").parse().ok()));
    envelope.moment.get_or_insert((order, offset.unwrap_or(0)));
}

/// A dotted name is one key or a path. Elasticsearch puts a field's one value in a list.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let nested =
        || name.contains('.').then(|| name.split('.').try_fold(object, |value, key| value.get(key)))?;
    let value = object.get(name).or_else(nested)?;
    Some(value.get(0).unwrap_or(value))
}

/// The first of these fields that holds text.
fn text<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| field(object, name)?.as_str())
}
