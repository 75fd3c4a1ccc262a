//! librdkafka's own OIDC login, against a real broker and a token endpoint that the test serves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::secured::{PASSWORD, secured, token};
use super::*;

/// Gives a token to the client `reader` with the right secret.
fn token_endpoint() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    let credentials = BASE64_STANDARD.encode(format!("reader:{PASSWORD}"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match head.iter().any(|line| line.ends_with(&credentials)) {
                true => ("200 OK", format!(r#"{{"access_token":"{}"}}"#, token(3_600))),
                false => ("401 Unauthorized", r#"{"error":"invalid_client"}"#.to_owned()),
            };
            let headers = format!(
                "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
                body.len()
            );
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });
    url
}

#[test]
fn a_java_oidc_file_fetches_its_token() {
    let url = token_endpoint();
    let check = |secret: &str| {
        let package = "org.apache.kafka.common.security.oauthbearer";
        let file = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={url}\n\
             sasl.login.callback.handler.class={package}.OAuthBearerLoginCallbackHandler\n\
             sasl.jaas.config={package}.OAuthBearerLoginModule required clientId=\"reader\" clientSecret=\"{secret}\";"
        );
        secured().check("SASL_PLAINTEXT", &file, &["--reader", "librdkafka"])
    };
    assert_eq!(counts(check("$PW")), secured().topic.counts());
    refused(check("not-$PW"), "the login failed");
}
