//! A running agent, and enough HTTP to ask it and Prometheus.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use super::{Daemon, Invocation, PATIENCE, eventually, eventually_some};

pub struct Agent {
    pub process: Daemon,
    pub address: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// One scrape.
pub struct Metrics(pub String);

impl Agent {
    /// Starts `agent` or `demo --serve` on a port of its own choosing.
    pub fn start(command: Invocation) -> Self {
        let mut process = command.args(["--listen", "127.0.0.1:0"]).spawn();
        let address = eventually_some(PATIENCE, "the agent listens", || {
            assert!(process.exited().is_none(), "the agent ended: {}", process.output());
            Some(process.output().split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        });
        Self { process, address }
    }

    /// Waits for the first scan.
    pub fn ready(self) -> Self {
        eventually(PATIENCE, "the agent is ready", || self.get("/ready").status == 200);
        self
    }

    pub fn get(&self, path: &str) -> Reply {
        get(&self.address, path).unwrap_or_else(|error| panic!("{error}: {}", self.process.output()))
    }

    pub fn report(&self) -> serde_json::Value {
        serde_json::from_str(&self.get("/api/v1/report").body).unwrap()
    }

    pub fn metrics(&self) -> Metrics {
        Metrics(self.get("/metrics").body)
    }

    /// Waits until [`Metrics::sum`] gives this.
    #[track_caller]
    pub fn shows(&self, name: &str, labels: &str, value: impl Into<Option<f64>>) {
        let value = value.into();
        eventually(PATIENCE, &format!("{name} with {labels:?} is {value:?}"), || {
            self.metrics().sum(name, labels) == value
        });
    }

    pub fn wait_rounds(&self, count: u32) {
        let rounds = || self.metrics().sum("rounds_total", "").unwrap();
        let end = rounds() + f64::from(count);
        eventually(PATIENCE, "the rounds have passed", || rounds() >= end);
    }
}

impl Metrics {
    /// Of the series that have this name after `cleanpoint_`, and whose labels hold this text.
    pub fn sum(&self, name: &str, labels: &str) -> Option<f64> {
        let samples = self.0.lines().filter_map(|line| line.strip_prefix("cleanpoint_")?.strip_prefix(name));
        let samples =
            samples.filter(|rest| rest.starts_with(['{', ' '])).filter_map(|rest| rest.rsplit_once(' '));
        let values =
            samples.filter(|(own, _)| own.contains(labels)).map(|(_, value)| value.parse::<f64>().unwrap());
        values.reduce(|a, b| a + b)
    }
}

/// HTTP/1.0, so that the body comes in one piece.
pub fn get(address: &str, path: &str) -> io::Result<Reply> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() })
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
