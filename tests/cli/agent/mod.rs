//! The agent without a cluster, and the files that ship with it.

mod serving;
mod settings;
mod shipped;

use std::net::TcpListener;

/// It takes connections and never answers, as a hung broker does.
pub fn silent_broker() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}
