//! Ports that are not Kafka, settings that are not valid, and a broker's files in place of a broker.

mod data_dir;

use std::io::{self, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use crate::support::*;

/// A server that answers every connection with these bytes, then closes it or keeps it open.
fn server(answer: &'static [u8], closes: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(answer);
            if closes {
                let _ = stream.shutdown(std::net::Shutdown::Write);
            }
            let _ = io::copy(&mut stream, &mut io::sink());
        }
    });
    address
}

#[test]
fn a_port_that_is_not_kafka_is_named_with_a_next_step() {
    let cases = [
        (format!("127.0.0.1:{}", free_port()), "cannot be reached", "Check the address given with -b"),
        (server(b"HTTP/1.1 400 Bad Request\r\n\r\n", true), "its answer began with \"HTTP\"", "often 9092"),
        (server(b"\x1b[2J", false), "its answer began with \"\\x1b[2J\"", "often 9092"),
        (server(b"", true), "closed the connection without answering", "security.protocol"),
        (server(b"", false), "did not answer within", "Check that this is a Kafka port"),
        (server(b"\0\0\0\x40\0\0\0\x01", true), "after 4 of 64 bytes", "try again"),
        (
            server(b"\0\0\0\x0a\0\0\0\x01\0\0\x7f\xff\xff\xff", false),
            "response that is not valid",
            "try again",
        ),
    ];
    thread::scope(|scope| {
        for (address, cause, next_step) in &cases {
            scope.spawn(move || {
                let outcome = cleanpoint(["check", "-b", address]).run().exits(2);
                let outcome = outcome.complains(address).complains(cause).complains(next_step);
                assert!(outcome.elapsed < Duration::from_secs(20) && outcome.stdout.is_empty(), "{outcome}");
            });
        }
    });
}

#[test]
fn bad_settings_are_refused_before_connecting_and_show_no_secret() {
    let address = server(b"", true);
    let cases: [(&[&str], &str); 6] = [
        (&["-F", "/no/such.properties"], "cannot read the client settings /no/such.properties"),
        (&["-F", "/dev/zero"], "larger than 4.0 MiB"),
        (&["-X", "hunter2"], "Write -X key=value"),
        (&["-X", "sasl.password=hunter2"], "sasl.password is set, but security.protocol is not"),
        (
            &["-X", "security.protocol=SSL", "-X", "ssl.ca.pem=hunter2"],
            "ssl.ca.pem is not a JKS, PKCS12 or PEM",
        ),
        (&["--data-dir", "."], "--data-dir and --bootstrap-server are both set"),
    ];
    for (args, cause) in cases {
        let outcome = cleanpoint(["check", "-b", &address]).args(args).run().exits(2).complains(cause);
        assert!(!outcome.stderr.contains("hunter2"), "{outcome}");
    }
    cleanpoint(["check"]).run().exits(2).complains("Give -b HOST:PORT");
}

#[test]
fn an_address_comes_from_the_flag_then_the_environment_then_the_file() {
    let [flag, variable, file] = [(); 3].map(|()| server(b"HTTP", true));
    let check = || cleanpoint(["check", "-F", "-"]).stdin(format!("bootstrap.servers={file}\n"));
    let inheriting = || check().env("CLEANPOINT_BOOTSTRAP_SERVER", &variable);
    check().run().exits(2).complains(&file);
    inheriting().run().exits(2).complains(&variable);
    inheriting().args(["-b", &flag]).run().exits(2).complains(&flag);
}
