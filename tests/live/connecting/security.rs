//! TLS, SASL and ACLs, against a real broker.

mod logins;

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use super::secured::{LOGIN_MS, secured, token};
use super::*;

const TUTORIAL: Counts = Counts { records: 3, live_keys: 2, tombstones: 0, superseded: 1, null_keys: 0 };
const TOKEN_SECONDS: i64 = 6;
const TLS: &str = "security.protocol=SSL\nssl.ca.location=ca.pem\n";
const BEARER: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";

fn sasl(mechanism: &str, user: &str, password: &str) -> String {
    format!(
        "security.protocol=sasl_plaintext\nsasl.mechanisms={mechanism}\nsasl.username={user}\nsasl.password={password}\n"
    )
}

/// Each file gives the same counts through both readers.
fn assert_all_connect(cases: &[(&str, String)]) {
    for (listener, properties) in cases {
        for reader in ["wire", "librdkafka"] {
            println!("{reader} with:\n{properties}");
            assert_eq!(counts(secured().check(listener, properties, &["--reader", reader])), TUTORIAL);
        }
    }
}

/// A PEM file as a Java properties file holds it.
fn continued(file: &str) -> String {
    std::fs::read_to_string(secured().dir.join(file)).unwrap().trim().replace('\n', " \\\n  ")
}

#[test]
fn every_kind_of_store_opens() {
    let trust = |store: &str| format!("security.protocol=SSL\nssl.truststore.location={store}\n");
    let inline = format!(
        "security.protocol=SSL\nssl.truststore.type=PEM\nssl.keystore.type=PEM\nssl.key.password=$PW\n\
         ssl.truststore.certificates={}\nssl.keystore.key={}\nssl.keystore.certificate.chain={}\n",
        continued("ca.pem"),
        continued("reader-locked.key"),
        continued("reader.pem"),
    );
    let jks = "ssl.keystore.location=reader.jks\nssl.keystore.password=$PW\nssl.key.password=key-$PW";
    let pkcs12 = "ssl.truststore.password=$PW\nssl.keystore.location=reader.p12\nssl.keystore.password=$PW";
    assert_all_connect(&[
        ("SSL", trust("ca.jks")),
        ("SSL", trust("openssl-ca.p12") + "ssl.truststore.password=$PW\nssl.protocol=TLSv1.2"),
        ("MUTUAL", trust("ca.jks") + "ssl.truststore.password=$PW\n" + jks),
        ("MUTUAL", trust("really-pkcs12.jks") + pkcs12),
        ("MUTUAL", inline),
        ("MUTUAL", format!("{TLS}ssl.certificate.location=reader.pem\nssl.key.location=reader.key")),
    ]);
}

#[test]
fn every_mechanism_logs_in_with_only_read_and_describe_configs() {
    let java = "# From a consumer\ngroup.id=billing\nvalue.deserializer=com.example.Avro\nsecurity.protocol=SASL_SSL\n\
        ssl.truststore.location=ca.jks\nsasl.mechanism=SCRAM-SHA-512\n\
        sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\n  \
        username=\"scram512\" \\\n  password=\"$PW\";\n";
    assert_all_connect(&[
        ("SASL_SSL", java.to_owned()),
        ("SASL_PLAINTEXT", sasl("PLAIN", "reader", "${env:KAFKA_SECRET}")),
        ("SASL_PLAINTEXT", sasl("SCRAM-SHA-256", "scram256", "$PW")),
        (
            "SASL_SSL",
            format!(
                "{BEARER}security.protocol=SASL_SSL\nssl.ca.location=ca.pem\nsasl.oauthbearer.token.file=token"
            ),
        ),
        ("SASL_PLAINTEXT", format!("{BEARER}sasl.oauthbearer.token.command=cat token")),
    ]);
}

#[test]
fn auto_picks_librdkafka_for_a_login_that_wire_lacks() {
    let file = format!(
        "{BEARER}sasl.jaas.config=a.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=reader;"
    );
    assert_eq!(counts(secured().check("SASL_PLAINTEXT", &file, &[])), TUTORIAL);
    refused(secured().check("SASL_PLAINTEXT", &file, &["--reader", "wire"]), "needs the librdkafka reader");
}

#[test]
fn each_mistake_is_named_within_ten_seconds() {
    let expired = format!("{BEARER}sasl.oauthbearer.token.command=echo {}", token(-60));
    let cases = [
        ("SASL_PLAINTEXT", sasl("PLAIN", "reader", "not-$PW"), "refused the user name or password"),
        ("SASL_PLAINTEXT", sasl("SCRAM-SHA-512", "scram512", "not-$PW"), "refused the user name or password"),
        ("SASL_PLAINTEXT", expired, "refused the token"),
        (
            "SASL_PLAINTEXT",
            format!("{BEARER}sasl.oauthbearer.token.command=false"),
            "the token command failed",
        ),
        ("SASL_PLAINTEXT", String::new(), "expects a SASL login"),
        (
            "SASL_SSL",
            sasl("SCRAM-SHA-256", "scram256", "$PW") + TLS + "security.protocol=SASL_SSL",
            "does not offer the SASL",
        ),
        ("PLAINTEXT", sasl("PLAIN", "reader", "$PW"), "takes no SASL login"),
        ("PLAINTEXT", TLS.to_owned(), "probably a plaintext port"),
        ("SSL", String::new(), "expects TLS"),
        ("SSL", "security.protocol=SSL".to_owned(), "unknown CA"),
        ("SSL", "security.protocol=SSL\nssl.ca.location=other-ca.pem".to_owned(), "unknown CA"),
        (
            "SSL",
            "security.protocol=SSL\nssl.truststore.location=ca.jks\nssl.truststore.password=not-$PW"
                .to_owned(),
            "password given",
        ),
        ("MUTUAL", TLS.to_owned(), "wants a client certificate"),
        (
            "MUTUAL",
            format!("{TLS}ssl.keystore.location=stranger.p12\nssl.keystore.password=$PW"),
            "wants a client certificate",
        ),
        (
            "MUTUAL",
            format!("{TLS}ssl.keystore.location=reader.jks\nssl.keystore.password=$PW"),
            "Check ssl.key.password",
        ),
    ];
    for (listener, properties, reason) in cases {
        let outcome = refused(secured().check(listener, &properties, &[]), reason);
        assert!(outcome.elapsed < Duration::from_secs(10), "{outcome}");
    }
    let wrong =
        secured().check("SASL_PLAINTEXT", &sasl("PLAIN", "reader", "not-$PW"), &["--reader", "librdkafka"]);
    assert!(refused(wrong, "the login failed").elapsed < Duration::from_secs(10));
}

#[test]
fn the_host_name_is_verified_unless_that_is_turned_off() {
    let by_name = secured().address("SSL").replace("127.0.0.1", "localhost");
    let check = || {
        let settings = ["-X", "security.protocol=SSL", "-X", "ssl.ca.location=ca.pem"];
        cleanpoint(["check", "-b", &by_name, "-t", &secured().topic.name])
            .args(settings)
            .current_dir(&secured().dir)
            .json()
    };
    refused(check().run(), "issued for another host name");
    assert_eq!(counts(check().args(["-X", "ssl.endpoint.identification.algorithm="]).run()), TUTORIAL);
}

#[test]
fn each_refusal_names_the_missing_acl() {
    let (secured, name) = (secured(), &secured().topic.name);
    let login = |user| sasl("PLAIN", user, "$PW");
    for reader in ["wire", "librdkafka"] {
        let check = |user| secured.check("SASL_PLAINTEXT", &login(user), &["--reader", reader]);
        refused(check("nobody"), &format!("Read on topic {name}"));
        refused(check("noread"), &format!("Read on topic {name}"));
        let without_settings = check("noconfigs");
        assert!(
            without_settings.to_string().contains(&format!("DescribeConfigs on topic {name}")),
            "{without_settings}"
        );
        check("reader").exits(0).prints("DescribeConfigs on the cluster");
    }
    // This login sees an empty cluster, which is not a healthy one.
    refused(
        secured.cleanpoint("check", "SASL_PLAINTEXT", &login("nobody")).run(),
        "Grant Read and DescribeConfigs",
    );
}

#[test]
fn an_agent_logs_in_again_with_new_tokens_and_shows_none() {
    let secured = secured();
    let (topic, file) = (secured.broker.topic("secured-agent").create(), secured.dir.join("short-token"));
    topic.write([put("alice", "free")]);
    let renew = || {
        std::fs::write(file.with_extension("new"), token(TOKEN_SECONDS)).unwrap();
        std::fs::rename(file.with_extension("new"), &file).unwrap();
    };
    renew();
    let listen = format!("127.0.0.1:{}", free_port());
    let agent = secured.cleanpoint(
        "agent",
        "SASL_PLAINTEXT",
        &format!("{BEARER}sasl.oauthbearer.token.file=short-token"),
    );
    let agent = agent
        .args(["-t", &topic.name, "--listen", &listen, "--interval", "1s", "--log-level", "debug"])
        .spawn();
    let get = |path: &str| {
        let mut stream = TcpStream::connect(&listen).ok()?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        std::io::read_to_string(stream).ok()
    };
    let await_records = |count: &str| {
        eventually(PATIENCE, "the agent has read the topic", || {
            renew();
            let is_count = |line: &str| line.starts_with("cleanpoint_records{") && line.ends_with(count);
            get("/metrics").is_some_and(|metrics| metrics.lines().any(is_count))
        });
    };
    await_records(" 1");
    let first_read = now_ms();
    eventually(PATIENCE, "the first token and several logins have expired", || {
        renew();
        now_ms() > first_read + TOKEN_SECONDS * 1000 + LOGIN_MS
    });
    topic.write([put("alice", "paid")]);
    await_records(" 2");

    let shown = ["/metrics", "/", "/api/v1/report"].map(|path| get(path).unwrap()).concat() + &agent.output();
    let token = token(0);
    assert!(!shown.contains(token.split('.').next().unwrap()), "{shown}");
}

#[test]
fn a_nudge_without_write_names_the_acl() {
    let topic = secured().broker.topic("secured-nudge").fast().create();
    topic.write([put("alice", "free"), put("alice", "paid")]);
    let nudge = || {
        secured()
            .cleanpoint("nudge", "SASL_PLAINTEXT", &sasl("PLAIN", "reader", "$PW"))
            .args(["-t", &topic.name])
    };
    let written = now_ms();
    eventually(PATIENCE, "the segment is due to roll", || now_ms() > written + 500);
    refused(nudge().run(), "Write on transactional id");
}
