//! A schema registry with one schema, which `load --key-format avro` writes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::Result;

#[derive(clap::Args)]
pub struct Registry {
    port: u16,
}

impl Registry {
    pub fn run(self) -> Result {
        let schema = r#"{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}"#;
        let body = serde_json::json!({"schema": schema}).to_string();
        for client in TcpListener::bind(("127.0.0.1", self.port))?.incoming() {
            let mut client = client?;
            BufReader::new(&client).lines().map_while(std::io::Result::ok).find(String::is_empty);
            write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        }
        Ok(())
    }
}
