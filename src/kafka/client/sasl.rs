//! Logs a connection in with PLAIN, SCRAM or OAUTHBEARER.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiKey, SaslAuthenticateRequest, SaslHandshakeRequest, SaslHandshakeResponse,
};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::{Login, Secret, TokenSource};
use super::connection::Connection;
use super::error::Fault;
use super::field;

/// Connections open in bursts, and a token command can take a second.
const TOKEN_REUSE: Duration = Duration::from_secs(30);
/// Identity providers limit, and some charge for, the tokens that they give.
const ISSUED_TOKEN_REUSE: Duration = Duration::from_secs(3_600);
/// Kafka allows 16,384 at most. A far larger count would keep a thread hashing for hours.
const MOST_SCRAM_ITERATIONS: u64 = 1_000_000;

/// Returns how long the login lasts, if the broker limits it.
pub(super) async fn log_in(
    connection: &mut Connection,
    login: &Login,
    tokens: &TokenCache,
) -> Result<Option<Duration>, Fault> {
    let asked = login.mechanism();
    let answer = handshake(connection, asked).await?;
    match ResponseError::try_from_code(answer.error_code) {
        None => {}
        Some(ResponseError::UnsupportedSaslMechanism) => {
            return Err(Fault::Mechanism { asked, offered: offered(&answer) });
        }
        Some(_) => return Err(Fault::NoLoginHere),
    }
    let last = match login {
        Login::Password { mechanism: "PLAIN", user, password } => {
            let message = format!("\0{user}\0{}", password.expose());
            step(connection, message.into_bytes(), Fault::WrongPassword).await?
        }
        Login::Password { mechanism, user, password } => scram(connection, mechanism, user, password).await?,
        Login::Token { source, extensions, .. } => bearer(connection, source, extensions, tokens).await?,
        Login::Librdkafka { .. } => return Err(Fault::Mechanism { asked, offered: offered(&answer) }),
    };
    Ok(last.lifetime)
}

/// The mechanisms that a listener offers, if it takes a login at all.
pub(super) async fn mechanisms(mut connection: Connection) -> Option<String> {
    let answer = handshake(&mut connection, "PLAIN").await.ok()?;
    (!answer.mechanisms.is_empty()).then(|| offered(&answer))
}

async fn handshake(connection: &mut Connection, mechanism: &str) -> Result<SaslHandshakeResponse, Fault> {
    let version = connection.versions.agree::<SaslHandshakeRequest>(i16::MAX).ok_or(Fault::NoLoginHere)?;
    connection.exchange(&SaslHandshakeRequest::default().with_mechanism(field(mechanism)), version).await
}

fn offered(answer: &SaslHandshakeResponse) -> String {
    answer.mechanisms.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ")
}

struct Challenge {
    bytes: Bytes,
    lifetime: Option<Duration>,
}

async fn step(
    connection: &mut Connection,
    message: Vec<u8>,
    refused: fn(String) -> Fault,
) -> Result<Challenge, Fault> {
    let version = connection.versions.agree::<SaslAuthenticateRequest>(i16::MAX).ok_or(Fault::NoLoginHere)?;
    let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
    let answer = connection.exchange(&request, version).await?;
    if answer.error_code != 0 {
        let reason = answer.error_message.map(|reason| reason.to_string());
        return Err(refused(reason.unwrap_or_else(|| format!("error {}", answer.error_code))));
    }
    let lifetime = u64::try_from(answer.session_lifetime_ms).ok().filter(|millis| *millis > 0);
    Ok(Challenge { bytes: answer.auth_bytes, lifetime: lifetime.map(Duration::from_millis) })
}

async fn scram(
    connection: &mut Connection,
    mechanism: &str,
    user: &str,
    password: &Secret,
) -> Result<Challenge, Fault> {
    let failed = |error: &dyn std::error::Error| Fault::WrongPassword(error.to_string());
    let name = Mechname::parse(mechanism.as_bytes()).map_err(|error| failed(&error))?;
    let mut session = SASLConfig::with_credentials(None, user.to_owned(), password.expose().to_owned())
        .and_then(|config| SASLClient::new(config).start_suggested(&[name]))
        .map_err(|error| failed(&error))?;
    let mut next = |challenge: Option<&[u8]>| {
        let mut message = Vec::new();
        session.step(challenge, &mut message).map(|_| message).map_err(|error| failed(&error))
    };
    let salt = step(connection, next(None)?, Fault::WrongPassword).await?;
    let iterations = |attribute: &str| attribute.strip_prefix("i=")?.parse::<u64>().ok();
    if String::from_utf8_lossy(&salt.bytes)
        .split(',')
        .filter_map(iterations)
        .any(|n| n > MOST_SCRAM_ITERATIONS)
    {
        return Err(Fault::Garbled(ApiKey::SaslAuthenticate));
    }
    let signature = step(connection, next(Some(&salt.bytes))?, Fault::WrongPassword).await?;
    // The last step checks that the broker knows the password too.
    next(Some(&signature.bytes))?;
    Ok(signature)
}

async fn bearer(
    connection: &mut Connection,
    source: &TokenSource,
    extensions: &[(String, String)],
    tokens: &TokenCache,
) -> Result<Challenge, Fault> {
    let token = tokens.get(source).await?;
    let extensions: String = extensions.iter().map(|(name, value)| format!("{name}={value}\x01")).collect();
    let message = format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.expose());
    // RFC 7628: a challenge in answer to a token is the reason for refusing it.
    let refusal = match step(connection, message.into_bytes(), Fault::WrongToken).await {
        Ok(challenge) if challenge.bytes.is_empty() => return Ok(challenge),
        Ok(challenge) => Fault::WrongToken(String::from_utf8_lossy(&challenge.bytes).into_owned()),
        Err(fault) => fault,
    };
    *tokens.0.lock().await = None;
    Err(refusal)
}

/// The last token that a command printed or a provider gave, and until when it may be used again.
#[derive(Default)]
pub(super) struct TokenCache(Mutex<Option<(Secret, Instant)>>);

impl TokenCache {
    async fn get(&self, source: &TokenSource) -> Result<Secret, Fault> {
        let mut cached = self.0.lock().await;
        if let Some((token, _)) = cached.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let owned = source.clone();
        let token = tokio::task::spawn_blocking(move || owned.read())
            .await
            .map_err(|error| Fault::NoToken(error.to_string()))?
            .map_err(|error| Fault::NoToken(error.to_string()))?;
        let half_life = token.time_left().map_or(TOKEN_REUSE, |left| left / 2);
        let reuse = match source {
            TokenSource::Given(_) | TokenSource::File(_) => Duration::ZERO,
            TokenSource::Command(_) => half_life.min(TOKEN_REUSE),
            TokenSource::Issuer(_) => half_life.min(ISSUED_TOKEN_REUSE),
        };
        *cached = Some((token.value.clone(), Instant::now() + reuse));
        Ok(token.value)
    }
}
