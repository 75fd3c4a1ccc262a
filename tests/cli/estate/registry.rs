//! The registry's client: its logins, and what becomes of its failures.

use std::net::TcpListener;

use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use serde_json::json;

use super::*;

/// Looks for a customer who is nowhere, in keys of two fields. Only their schema can show that.
fn verify(url: &str, settings: &[&str]) -> Outcome {
    let command =
        on_estate(&["verify", "-t", "avro-tenant", "--absent", "-", "--timeout", "2s"]).stdin("31337\n");
    let command = command.args(settings.iter().flat_map(|setting| ["-X", setting]));
    command.args(["-X", &format!("schema.registry.url={url}")]).json().run()
}

#[track_caller]
fn is_unknown(outcome: Outcome, why: &str) {
    let outcome = outcome.exits(1);
    assert!(outcome.finding("undecoded-keys")["message"].as_str().unwrap().contains(why), "{outcome}");
    assert!(!outcome.stdout.contains("s3cret") && !outcome.stderr.contains("s3cret"), "{outcome}");
}

fn wanting(header: &'static str) -> StandIn {
    StandIn::start(None, move |path, head| match head.contains(&header.to_lowercase()) {
        true => captured(path),
        false => ("401 Unauthorized".into(), "s3cret is wrong".into()),
    })
}

#[test]
fn each_login_of_a_client_properties_file_is_sent() {
    let basic = wanting("authorization: Basic YW5uOnMzY3JldA==");
    verify(&basic.url, &["basic.auth.credentials.source=USER_INFO", "basic.auth.user.info=ann:s3cret"])
        .exits(0);
    verify(&basic.url, &["schema.registry.basic.auth.user.info=ann:s3cret"]).exits(0);
    verify(&basic.url.replace("//", "//ann:s3cret@"), &[]).exits(0);
    let sasl = [
        "basic.auth.credentials.source=SASL_INHERIT",
        "sasl.mechanism=PLAIN",
        "sasl.username=ann",
        "sasl.password=s3cret",
    ];
    verify(&basic.url, &sasl).exits(0);
    is_unknown(verify(&basic.url, &[]), "wants a login");
    is_unknown(verify(&basic.url.replace("//", "//bob:s3cret@"), &[]), "refused the login");

    let bearer = wanting("authorization: Bearer s3cret\ntarget-sr-cluster: lsrc-1");
    verify(&bearer.url, &["bearer.auth.token=s3cret", "bearer.auth.logical.cluster=lsrc-1"]).exits(0);
    let issuer = StandIn::start(None, |_, head| match head.contains("basic yw5uonmzy3jlda==") {
        true => ("200 OK".into(), r#"{"access_token":"s3cret"}"#.into()),
        false => ("401 Unauthorized".into(), String::new()),
    });
    let endpoint = format!("bearer.auth.issuer.endpoint.url={}/token", issuer.url);
    let oauth = |id| {
        [
            "bearer.auth.credentials.source=OAUTHBEARER",
            &endpoint,
            id,
            "bearer.auth.client.secret=s3cret",
            "bearer.auth.logical.cluster=lsrc-1",
        ]
    };
    verify(&bearer.url, &oauth("bearer.auth.client.id=ann")).exits(0);
    is_unknown(verify(&bearer.url, &oauth("bearer.auth.client.id=bob")), "gave no token");
}

#[test]
fn its_certificate_is_checked() {
    let dir = scratch_dir();
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=r -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca";
    Invocation::of("openssl").args(request.split(' ')).current_dir(&dir).run().exits(0);
    let mut tls = SslAcceptor::mozilla_modern_v5(SslMethod::tls_server()).unwrap();
    tls.set_private_key_file(dir.join("key"), SslFiletype::PEM).unwrap();
    tls.set_certificate_chain_file(dir.join("ca")).unwrap();
    let registry = StandIn::start(Some(tls.build()), |path, _| captured(path));
    is_unknown(verify(&registry.url, &[]), "unknown CA");
    verify(
        &registry.url,
        &[&format!("schema.registry.ssl.truststore.location={}", dir.join("ca").display())],
    )
    .exits(0);
    is_unknown(
        verify(&registry.url, &["schema.registry.ssl.truststore.location=/nonexistent"]),
        "settings are wrong",
    );
}

#[test]
fn no_failure_gives_a_pass_and_no_other_server_is_called() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    is_unknown(verify(&silent_url, &[]), "did not answer in time");
    drop(silent);
    is_unknown(verify(&silent_url, &[]), "cannot be reached");
    verify(&format!("{silent_url},{}", registry().url), &[]).exits(0);

    let other = registry();
    let ok = |body: Value| ("200 OK".to_owned(), body.to_string());
    for (answer, why) in [
        (("404 Not Found".into(), String::new()), "does not know it"),
        ((format!("307 Elsewhere\r\nlocation: {}/schemas/ids/1", other.url), String::new()), "not followed"),
        (ok(json!("a web page")), "did not answer as a schema registry does"),
        (ok(json!({"schema": "\"long\""})), "do not fit their schema"),
        (ok(json!({"schema": "\"Undefined\""})), "cannot be read"),
        (ok(json!({"schema": " ".repeat(3 << 20)})), "more than the limit of 2"),
    ] {
        is_unknown(verify(&StandIn::start(None, move |_, _| answer.clone()).url, &[]), why);
    }
    assert_eq!(other.requests(), [""; 0]);

    let endless = StandIn::start(None, move |path, _| {
        let next = path.split('/').nth(2).and_then(|subject| subject.parse().ok()).unwrap_or(0) + 1;
        ok(
            json!({"schema": "\"long\"", "references": [{"name": next.to_string(), "subject": next.to_string(), "version": 1}]}),
        )
    });
    is_unknown(verify(&endless.url, &[]), "limit of 100 references");
}

#[test]
fn with_contexts_an_id_is_asked_for_under_each_topics_subject() {
    let registry = StandIn::start(None, |path, _| match path {
        "/contexts" => ("200 OK".into(), r#"[".", ".eu"]"#.into()),
        _ if path.ends_with("subject=avro-tenant-key") => {
            let mut answer: Value = serde_json::from_str(&captured(path).1).unwrap();
            answer["subject"] = ":.eu:avro-tenant-key".into();
            ("200 OK".into(), answer.to_string())
        }
        _ => captured(
            &path
                .strip_prefix("/subjects/%3A.eu%3A")
                .map_or(String::new(), |rest| format!("/subjects/{rest}")),
        ),
    });
    verify(&registry.url, &[]).exits(0);
}
