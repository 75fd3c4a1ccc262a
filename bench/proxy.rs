//! Adds latency, and takes no bandwidth away.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;

#[derive(clap::Args)]
pub struct Proxy {
    from_port: u16,
    to_port: u16,
    /// Added to each round trip, and once to each new connection
    round_trip_ms: u64,
}

impl Proxy {
    pub fn run(self) -> Result {
        let one_way = Duration::from_millis(self.round_trip_ms) / 2;
        for client in TcpListener::bind(("127.0.0.1", self.from_port))?.incoming() {
            let (client, broker) = (client?, TcpStream::connect(("127.0.0.1", self.to_port))?);
            forward(client.try_clone()?, broker.try_clone()?, 2 * one_way, one_way)?;
            forward(broker, client, Duration::ZERO, one_way)?;
        }
        Ok(())
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, handshake: Duration, delay: Duration) -> io::Result<()> {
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
    thread::spawn(move || {
        for (due, bytes) in under_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
