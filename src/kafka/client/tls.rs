//! The TLS handshake, and what its failures mean.

use std::io;
use std::pin::Pin;

use openssl::error::ErrorStack;
use openssl::ssl;
use openssl::x509::X509VerifyResult;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::config::Tls;
use super::error::Fault;

/// OpenSSL's `X509_V_ERR_*` codes for a chain that leads to no trusted certificate.
const UNKNOWN_ISSUER: [i32; 5] = [2, 18, 19, 20, 21];
/// Those for a host name and an IP address that the certificate does not list.
const NAME_MISMATCH: [i32; 2] = [62, 64];

pub(super) async fn handshake(
    tls: &Tls,
    host: &str,
    socket: TcpStream,
) -> Result<SslStream<BufReader<TcpStream>>, Fault> {
    // OpenSSL reads each 16 KiB record in two system calls.
    let socket = BufReader::with_capacity(128 << 10, socket);
    let mut stream = tls
        .connector
        .configure()
        .and_then(|session| session.verify_hostname(tls.verify_host).into_ssl(host))
        .and_then(|session| SslStream::new(session, socket))
        .map_err(|stack| Fault::Tls(reasons(&stack)))?;
    let Err(error) = Pin::new(&mut stream).connect().await else { return Ok(stream) };
    let verdict = stream.ssl().verify_result();
    if tls.verify_chain && verdict != X509VerifyResult::OK {
        let reason = verdict.error_string().to_owned();
        return Err(match verdict.as_raw() {
            code if UNKNOWN_ISSUER.contains(&code) => Fault::UnknownCa(reason),
            code if NAME_MISMATCH.contains(&code) => Fault::WrongHost,
            _ => Fault::BadCertificate(reason),
        });
    }
    let reason = error.ssl_error().map(reasons).unwrap_or_default();
    let unanswered = ["unexpected eof", "wrong version number", "packet length too long"];
    Err(match client_certificate_alert(&reason) {
        Some(fault) => fault,
        None if reason.is_empty() || unanswered.iter().any(|sign| reason.contains(sign)) => {
            if stream.ssl().peer_certificate().is_some() {
                Fault::ClosedAfterCertificate
            } else {
                Fault::NotTls
            }
        }
        None => Fault::Tls(reason),
    })
}

/// In TLS 1.3 the handshake is over for the client before the server has judged its certificate.
pub(super) fn late_refusal(error: &io::Error) -> Option<Fault> {
    let error = error.get_ref()?.downcast_ref::<ssl::Error>()?;
    client_certificate_alert(&reasons(error.ssl_error()?))
}

fn client_certificate_alert(reason: &str) -> Option<Fault> {
    let about_us =
        reason.contains("alert") && (reason.contains("certificate") || reason.contains("unknown ca"));
    about_us.then(|| Fault::ClientCertificate(reason.to_owned()))
}

/// OpenSSL's reasons, without its file names and line numbers.
pub(super) fn reasons(stack: &ErrorStack) -> String {
    let mut reasons: Vec<_> = stack.errors().iter().filter_map(|error| error.reason()).collect();
    reasons.dedup();
    reasons.join(", ")
}
