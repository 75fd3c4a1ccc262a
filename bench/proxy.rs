//! Adds latency, takes no bandwidth away, and can note what the broker sends.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::Result;

#[derive(clap::Args)]
pub struct Proxy {
    from_port: u16,
    to_port: u16,
    /// Added to each round trip, and once to each new connection
    round_trip_ms: u64,
    /// Append a line for each piece that the broker sends: the time in milliseconds, and the bytes
    #[arg(long)]
    log: Option<PathBuf>,
}

impl Proxy {
    pub fn run(self) -> Result {
        let one_way = Duration::from_millis(self.round_trip_ms) / 2;
        for client in TcpListener::bind(("127.0.0.1", self.from_port))?.incoming() {
            let (client, broker) = (client?, TcpStream::connect(("127.0.0.1", self.to_port))?);
            let log = self.log.as_ref().map(|path| File::options().create(true).append(true).open(path));
            forward(client.try_clone()?, broker.try_clone()?, 2 * one_way, one_way, None)?;
            forward(broker, client, Duration::ZERO, one_way, log.transpose()?)?;
        }
        Ok(())
    }
}

fn forward(
    mut from: TcpStream,
    mut to: TcpStream,
    handshake: Duration,
    delay: Duration,
    mut log: Option<File>,
) -> Result {
    to.set_nodelay(true)?;
    let (sender, under_way) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        thread::sleep(handshake);
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || -> Result {
        for (due, bytes) in under_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if let Some(log) = &mut log {
                // One write, so that the lines of several connections do not mix.
                log.write_all(format!("{} {}\n", UNIX_EPOCH.elapsed()?.as_millis(), bytes.len()).as_bytes())?;
            }
            to.write_all(&bytes)?;
        }
        Ok(to.shutdown(Shutdown::Both)?)
    });
    Ok(())
}
