//! The real logs give the same counts in every envelope.

use serde_json::json;

use super::*;

/// One logging call, taken apart from Apache's layout.
pub(super) struct Message {
    time: String,
    level: String,
    text: String,
    logger: String,
    trace: String,
}

pub(super) fn messages(log: &str) -> Vec<Message> {
    let layout =
        regex::Regex::new(r"(?s)^(.{19}\d{3})\] (\w+) (.*?) \(([\w.$]*Cleaner[\w$]*)\)\n(.*)$").unwrap();
    let log = format!("\n{}", log.trim_end());
    let message = |call: &str| {
        let call = format!("{call}\n");
        let (_, [time, level, text, logger, trace]) = layout.captures(&call).expect(&call).extract();
        let [level, text, logger, trace] = [level, text, logger, trace].map(str::to_owned);
        Message { time: format!("2{time}"), level, text, logger, trace }
    };
    log.split("\n[2").skip(1).map(message).collect()
}

impl Message {
    pub fn apache(&self) -> String {
        format!("[{}] {} {} ({})\n{}", self.time, self.level, self.text, self.logger, self.trace)
    }

    pub fn rfc3339(&self) -> String {
        self.time.replace(' ', "T").replace(',', ".") + "Z"
    }

    fn each_line(&self, wrap: impl Fn(&str, &str) -> String) -> String {
        self.apache().lines().map(|line| wrap(&self.rfc3339(), line) + "\n").collect()
    }

    fn logstash(&self) -> Value {
        let mut object =
            json!({ "@timestamp": self.rfc3339(), "level": self.level, "logger_name": self.logger });
        object["message"] = self.text.clone().into();
        object["exception"] = json!({ "stacktrace": self.trace });
        object
    }
}

type Wrap = fn(&Message) -> String;

const ENVELOPES: &[(&str, Wrap)] = &[
    ("Apache", Message::apache),
    ("an appender attached twice", |m| m.apache().repeat(2)),
    ("Strimzi 3", |m| {
        format!("{} {} {} ({}) [kafka-log-cleaner-thread-0]\n{}", m.time, m.level, m.text, m.logger, m.trace)
    }),
    ("Strimzi 4", |m| {
        let class = m.logger.rsplit('.').next().unwrap();
        format!(
            "{} {:5} [kafka-log-cleaner-thread-0] {class}:140 - {}\n{}",
            &m.time[..19],
            m.level,
            m.text,
            m.trace
        )
    }),
    ("Compose", |m| {
        m.each_line(|time, line| format!("kafka-1  | {line}\napp-1    | {time} ERROR Caused by: clean"))
    }),
    ("Compose with times", |m| m.each_line(|time, line| format!("kafka-1  | {time} {line}"))),
    ("json-file", |m| {
        m.each_line(|time, line| json!({ "log": format!("{line}\n"), "time": time }).to_string())
    }),
    ("kubectl", |m| m.each_line(|time, line| format!("[pod/bus-kafka-2/kafka] {time} {line}"))),
    ("CRI", |m| {
        m.each_line(|time, line| {
            let (start, end) = line.split_at(line.len() / 3);
            format!("{time} stdout P {start}\n{time} stdout F {end}")
        })
    }),
    ("journalctl", |m| {
        m.each_line(|_, line| {
            format!("Dec 25 03:00:00 h kafka-server-start.sh[7]: {}", line.replace('\t', "    "))
        })
    }),
    ("journalctl -o json", |m| {
        m.each_line(|_, line| json!({ "MESSAGE": line, "_HOSTNAME": "h", "_PID": "7" }).to_string())
    }),
    ("syslog, each line twice", |m| {
        m.each_line(|time, line| {
            vec![format!("{time} h kafka[7]: {}", line.replace('\t', "#011")); 2].join("\n")
        })
    }),
    ("syslog, one line a call", |m| {
        format!(
            "<14>1 {} h kafka 7 - - {}\n",
            m.rfc3339(),
            m.apache().replace('\t', "#011").replace('\n', "#012")
        )
    }),
    ("CloudWatch", |m| m.each_line(|time, line| format!("{time} bus-1a2b-Broker-2 {line}"))),
    ("a service wrapper", |m| {
        m.each_line(|_, line| format!("INFO|2200/0|Service kafka|26-12-25 03:00:00|{line}\r"))
    }),
    ("Logstash", |m| format!("{}\n", m.logstash())),
    ("Logstash in CRI", |m| format!("{} stdout F {}\n", m.rfc3339(), m.logstash())),
];

#[test]
fn every_version_in_every_envelope() {
    for version in VERSIONS {
        let messages = messages(&real_log(version));
        for (envelope, wrap) in ENVELOPES {
            let log: String = messages.iter().map(wrap).collect();
            assert_the_truth(logs("-").stdin(log).json().run(), &format!("{version} in {envelope}"));
        }
    }
}
