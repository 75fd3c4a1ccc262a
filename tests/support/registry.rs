//! A schema registry on loopback, which answers as it is told and notes what it is asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use openssl::ssl::SslAcceptor;
use serde_json::Value;

pub struct StandIn {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// The status, with any headers after it, and the body.
pub type Answer = (String, String);

/// What the registry held when the estate was written.
pub fn captured(path: &str) -> Answer {
    let all: Value = serde_json::from_str(include_str!("../fixtures/estate/registry.json")).unwrap();
    match all.get(path.split('?').next().unwrap()) {
        Some(answer) => ("200 OK".into(), answer.to_string()),
        None => ("404 Not Found".into(), "{}".into()),
    }
}

impl StandIn {
    /// `answer` gets the path, and the request's head in lower case.
    pub fn start(tls: Option<SslAcceptor>, answer: impl Fn(&str, &str) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let noted = Arc::clone(&requests);
        std::thread::spawn(move || {
            trait Stream: Read + Write {}
            impl<S: Read + Write> Stream for S {}
            for socket in listener.incoming().flatten() {
                let stream: Option<Box<dyn Stream>> = match &tls {
                    Some(tls) => tls.accept(socket).ok().map(|stream| Box::new(stream) as _),
                    None => Some(Box::new(socket)),
                };
                let Some(mut stream) = stream.map(BufReader::new) else { continue };
                let lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n");
                let path = head.split(' ').nth(1).unwrap_or_default();
                noted.lock().unwrap().push(path.to_owned());
                let (status, body) = answer(path, &head.to_lowercase());
                let _ = write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                let _ = stream.read_to_end(&mut Vec::new());
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
