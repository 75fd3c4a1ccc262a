use std::io::{Read, Write};
use std::net::TcpStream;

use super::silent_broker;
use crate::support::*;

#[test]
fn a_cluster_that_never_answers_is_shown_as_down_and_not_as_empty() {
    let (_broker, address) = silent_broker();
    let agent = Agent::start(cleanpoint(["agent", "-b", &address, "--timeout", "200ms"]));
    eventually(PATIENCE, "a round has ended", || agent.metrics().sum("rounds_total", "") > Some(0.0));
    let metrics = agent.metrics();
    assert_eq!((metrics.sum("up", ""), metrics.sum("topics", "")), (Some(0.0), None));
    assert_eq!([agent.get("/healthz").status, agent.get("/ready").status], [200, 503]);
    let report = agent.report();
    assert_eq!([&report["up"], &report["complete"]], [false, false]);
    assert!(report["error"].as_str().unwrap().contains(&address));
    let page = agent.get("/");
    assert!(page.body.contains("The cluster cannot be read"));
    assert!(
        page.head.contains("content-security-policy: default-src 'none'") && !page.head.contains("unsafe")
    );
}

#[test]
fn a_signal_stops_it_cleanly_in_the_middle_of_a_request() {
    let (broker, address) = silent_broker();
    let mut agent = Agent::start(cleanpoint(["agent", "-b", &address, "--timeout", "1h"]));
    let _request = broker.accept().unwrap();
    assert!(agent.process.stop().success());
    assert!(agent.process.output().ends_with("stopped\n"));
}

#[test]
fn idle_and_clumsy_clients_keep_nobody_out() {
    let (_broker, address) = silent_broker();
    let agent = Agent::start(cleanpoint(["agent", "-b", &address]));
    let dawdle = |_| {
        let mut stream = TcpStream::connect(&agent.address).unwrap();
        stream.write_all(b"GET /metr").unwrap();
        stream
    };
    let _dawdlers: Vec<_> = (0..300).map(dawdle).collect();
    assert_eq!(agent.get("/metrics").status, 200);

    let send = |request: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(&agent.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    };
    assert!(send("POST /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
    assert!(send("hello\r\n\r\n").starts_with("HTTP/1.1 400"));
    assert!(send("HEAD / HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
    assert_eq!([agent.get("/nothing").status, agent.get("/?topic=nothing").status], [404; 2]);
}

#[test]
fn a_port_in_use_is_named() {
    let (_taken, address) = silent_broker();
    cleanpoint(["agent", "-b", &address, "--listen", &address])
        .run()
        .exits(2)
        .complains(&format!("cannot listen on {address}"));
    cleanpoint(["agent", "--help"]).run().prints("[default: 127.0.0.1:9746]");
}
