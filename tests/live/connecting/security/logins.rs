//! The login files that people have, against a real broker and a stand-in for the identity provider.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

use crate::connecting::secured::{PASSWORD, secured, token};
use crate::connecting::{counts, refused};
use crate::support::*;

const PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer";
const OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";

/// Gives a token for the right secret, over TLS. It is busy at the first request.
struct Provider {
    url: String,
    /// The client's id and the form, of each request that got a token.
    granted: Arc<Mutex<Vec<String>>>,
}

impl Provider {
    fn start(token_seconds: i64) -> Self {
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
        tls.set_private_key_file(secured().dir.join("broker.key"), SslFiletype::PEM).unwrap();
        tls.set_certificate_chain_file(secured().dir.join("broker.pem")).unwrap();
        let (tls, listener) = (tls.build(), TcpListener::bind("127.0.0.1:0").unwrap());
        let provider = Self {
            url: format!("https://{}/token", listener.local_addr().unwrap()),
            granted: Arc::default(),
        };
        let granted = Arc::clone(&provider.granted);
        std::thread::spawn(move || {
            for (number, stream) in
                listener.incoming().flatten().filter_map(|socket| tls.accept(socket).ok()).enumerate()
            {
                let mut stream = BufReader::new(stream);
                let (client, form) = read_request(&mut stream);
                let (status, body) = match client.strip_suffix(&format!(":{PASSWORD}")) {
                    _ if number == 0 => ("503 Busy", String::new()),
                    Some(id) => {
                        granted.lock().unwrap().push(format!("{id} {form}"));
                        ("200 OK", format!(r#"{{"access_token":"{}"}}"#, token(token_seconds)))
                    }
                    None => {
                        ("401 No", format!(r#"{{"error":"invalid_client","error_description":"{client}"}}"#))
                    }
                };
                let _ = write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                    body.len()
                );
                let _ = stream.get_mut().shutdown();
            }
        });
        provider
    }

    fn take_granted(&self) -> Vec<String> {
        std::mem::take(&mut self.granted.lock().unwrap())
    }

    /// Kafka's own form, with more JAAS options.
    fn java_file(&self, options: &str) -> String {
        format!(
            "{OAUTH}sasl.oauthbearer.token.endpoint.url={}\n\
             sasl.login.callback.handler.class={PACKAGE}.OAuthBearerLoginCallbackHandler\n\
             sasl.jaas.config={PACKAGE}.OAuthBearerLoginModule required {options};\n",
            self.url
        )
    }
}

/// Gives `id:secret` and the form.
fn read_request(stream: &mut impl BufRead) -> (String, String) {
    let head: Vec<_> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header =
        |name: &str| head.iter().find(|line| line.to_lowercase().starts_with(name))?.rsplit(' ').next();
    let client = BASE64_STANDARD.decode(header("authorization").unwrap_or_default()).unwrap();
    let mut form = String::new();
    stream
        .take(header("content-length").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut form)
        .unwrap();
    (String::from_utf8(client).unwrap(), form)
}

const TRUST: &str = r#"ssl.truststore.location="ca.jks" ssl.truststore.password="$PW""#;

#[test]
fn the_oauth_files_of_kafka_confluent_cloud_strimzi_and_kcat_log_in_with_one_token() {
    let provider = Provider::start(3_600);
    let url = &provider.url;
    let strimzi = format!(
        "{OAUTH}sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
         sasl.jaas.config={PACKAGE}.OAuthBearerLoginModule required oauth.client.id=\"a\" oauth.client.secret=\"$PW\" \\\n\
         oauth.token.endpoint.uri=\"{url}\" oauth.audience=\"kafka\" oauth.username.claim=\"preferred_username\" \\\n\
         oauth.ssl.truststore.location=\"ca.pem\" oauth.ssl.truststore.type=\"PEM\";"
    );
    let kafka_4 = provider.java_file(TRUST)
        + &format!(
            "sasl.oauthbearer.jwt.retriever.class={PACKAGE}.ClientCredentialsJwtRetriever\n\
             sasl.oauthbearer.client.credentials.client.id=a+b\nsasl.oauthbearer.client.credentials.client.secret=$PW\n\
             sasl.oauthbearer.header.urlencode=true\nsasl.oauthbearer.scope=read write"
        );
    let cloud = format!(
        "clientId='a' scope='s' clientSecret='$PW' extension_logicalCluster='lkc-1' extension_identityPoolId='pool-1' {TRUST}"
    );
    let kcat = format!(
        "{OAUTH}sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=a+b\nsasl.oauthbearer.client.secret=$PW\n\
         sasl.oauthbearer.token.endpoint.url={url}\nhttps.ca.location=ca.pem"
    );
    for (file, reader, request) in [
        (&provider.java_file(&format!("clientId=\"a\" clientSecret=\"$PW\" {TRUST}")), "wire", "a "),
        (&kafka_4, "wire", "a%2Bb &scope=read%20write"),
        (&provider.java_file(&cloud), "auto", "a &scope=s"),
        (&strimzi, "wire", "a &audience=kafka"),
        (&kcat, "wire", "a+b "),
    ] {
        assert_eq!(
            counts(secured().check("SASL_PLAINTEXT", file, &["--reader", reader])),
            secured().topic.counts()
        );
        assert_eq!(
            provider.take_granted(),
            [request.replace(' ', " grant_type=client_credentials")],
            "{file}"
        );
    }
    assert_eq!(
        counts(secured().check("SASL_PLAINTEXT", &kcat, &["--reader", "librdkafka"])),
        secured().topic.counts()
    );
}

#[test]
fn a_provider_that_refuses_or_is_not_trusted_is_named() {
    let provider = Provider::start(3_600);
    let check = |options: &str| secured().check("SASL_PLAINTEXT", &provider.java_file(options), &[]);
    refused(
        check(&format!("clientId=a clientSecret=\"not-$PW\" {TRUST}")),
        "gave no token (status 401, invalid_client)",
    );
    refused(check("clientId=a clientSecret=\"$PW\""), "check ssl.truststore.location in sasl.jaas.config");
    assert_eq!(provider.take_granted(), [""; 0]);
}

#[test]
fn a_token_that_runs_out_is_replaced() {
    let provider = Provider::start(3);
    let file = provider.java_file(&format!("clientId=a clientSecret=\"$PW\" {TRUST}"));
    let verify = secured().cleanpoint("verify", "SASL_PLAINTEXT", &file);
    let outcome =
        verify.args(["-t", &secured().topic.name, "--expect", "-", "--wait", "6s"]).stdin("nobody\t1").run();
    outcome.exits(1).prints("missing-key");
    assert!(provider.take_granted().len() > 1);
}

#[test]
fn kafkas_file_retriever_reads_the_token() {
    let file = format!(
        "{OAUTH}sasl.oauthbearer.jwt.retriever.class={PACKAGE}.FileJwtRetriever\nsasl.oauthbearer.header.urlencode=true\n\
         sasl.oauthbearer.token.endpoint.url=file://{}/token\nsasl.jaas.config={PACKAGE}.OAuthBearerLoginModule required;",
        secured().dir.display()
    );
    assert_eq!(counts(secured().check("SASL_PLAINTEXT", &file, &[])), secured().topic.counts());
}

#[test]
fn a_jaas_file_is_taken_from_kafka_opts() {
    let jaas = scratch_dir().join("jaas.conf");
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    std::fs::write(
        &jaas,
        format!(
            "KafkaClient {{\n  {module} required\n  username=\"reader\"\n  password=\"{PASSWORD}\";\n}};\n"
        ),
    )
    .unwrap();
    let check = secured().cleanpoint(
        "check",
        "SASL_PLAINTEXT",
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN",
    );
    let check =
        check.env("KAFKA_OPTS", format!("-Xmx1g -Djava.security.auth.login.config={}", jaas.display()));
    assert_eq!(counts(check.args(["-t", &secured().topic.name]).json().run()), secured().topic.counts());
}

#[test]
fn a_token_command_runs_where_there_is_no_shell() {
    let check = |line: &str| {
        let check = secured().cleanpoint(
            "check",
            "SASL_PLAINTEXT",
            &format!("{OAUTH}sasl.oauthbearer.token.command={line}"),
        );
        check.args(["-t", &secured().topic.name]).env("PATH", scratch_dir()).env("NAME", "token").json().run()
    };
    assert_eq!(counts(check("/bin/cat './${env:NAME}'")), secured().topic.counts());
    refused(check("/bin/cat token | /bin/cat"), "there is no sh to run it");
}
