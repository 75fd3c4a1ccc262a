//! A loopback proxy that stands in for brokers, and lets a test change, cut or hold each response.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use kafka_protocol::messages::ApiKey;

use crate::support::*;

/// A response on its way to the client.
pub struct Response {
    pub api: ApiKey,
    /// Counts from 0 for each request type.
    pub nth: usize,
    /// The whole frame, with its length.
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, Copy)]
pub enum Fate {
    Pass,
    /// Sends this many bytes, then closes the connection.
    Cut(usize),
    /// Sends this many bytes, then nothing more.
    Stall(usize),
}

pub struct Proxy(Arc<Shared>);

struct Shared {
    /// Each broker, and the proxy's address for it.
    routes: Vec<(SocketAddr, SocketAddr)>,
    rule: Box<dyn Fn(&mut Response) -> Fate + Send + Sync>,
    seen: Mutex<Vec<ApiKey>>,
    closed: AtomicBool,
}

impl Proxy {
    pub fn to(brokers: &[&str], rule: impl Fn(&mut Response) -> Fate + Send + Sync + 'static) -> Self {
        let listeners: Vec<_> = brokers.iter().map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let routes = brokers
            .iter()
            .zip(&listeners)
            .map(|(broker, own)| (broker.parse().unwrap(), own.local_addr().unwrap()));
        let shared = Arc::new(Shared {
            routes: routes.collect(),
            rule: Box::new(rule),
            seen: Mutex::default(),
            closed: false.into(),
        });
        for (listener, (broker, _)) in listeners.into_iter().zip(shared.routes.clone()) {
            let shared = shared.clone();
            thread::spawn(move || {
                for client in
                    listener.incoming().flatten().take_while(|_| !shared.closed.load(Ordering::Relaxed))
                {
                    let shared = shared.clone();
                    thread::spawn(move || shared.serve(client, broker));
                }
            });
        }
        Self(shared)
    }

    /// `cleanpoint COMMAND` through the proxy, with a JSON report.
    pub fn cleanpoint(&self, command: &str, topic: &str) -> Invocation {
        cleanpoint([command, "-b", &self.0.routes[0].1.to_string(), "-t", topic]).json()
    }

    pub fn requests(&self) -> Vec<ApiKey> {
        self.0.seen.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::Relaxed);
        // One more connection wakes each listener.
        self.0.routes.iter().for_each(|(_, own)| drop(TcpStream::connect(own)));
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream, broker: SocketAddr) -> io::Result<()> {
        let mut broker = TcpStream::connect(broker)?;
        client.set_nodelay(true)?;
        loop {
            let request = read_frame(&mut client)?;
            broker.write_all(&request)?;
            let api = ApiKey::try_from(i16::from_be_bytes([request[4], request[5]])).unwrap();
            let mut response = Response { api, nth: 0, bytes: read_frame(&mut broker)? };
            let mut seen = self.seen.lock().unwrap();
            response.nth = seen.iter().filter(|earlier| **earlier == api).count();
            seen.push(api);
            drop(seen);
            if api == ApiKey::Metadata {
                self.routes.iter().for_each(|(broker, own)| {
                    response.replace(&advertised(broker.port()), &advertised(own.port()))
                });
            }
            let fate = (self.rule)(&mut response);
            let (Fate::Cut(sent) | Fate::Stall(sent)) = fate else {
                client.write_all(&response.bytes)?;
                continue;
            };
            client.write_all(&response.bytes[..sent])?;
            return if matches!(fate, Fate::Stall(_)) {
                io::copy(&mut client, &mut io::sink()).map(drop)
            } else {
                Ok(())
            };
        }
    }
}

impl Response {
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        memchr::memmem::find(&self.bytes, bytes)
    }

    /// `new` is as long as `old`.
    pub fn replace(&mut self, old: &[u8], new: &[u8]) {
        if let Some(at) = self.find(old) {
            self.bytes[at..at + old.len()].copy_from_slice(new);
        }
    }
}

/// A loopback address as a Metadata response holds it.
pub fn advertised(port: u16) -> Vec<u8> {
    [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat()
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut frame = size.to_vec();
    frame.resize(4 + u32::from_be_bytes(size) as usize, 0);
    stream.read_exact(&mut frame[4..])?;
    Ok(frame)
}
