//! OAuth's grant for client credentials: an identity provider gives a token for a client's id and secret.

use std::fmt;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Bytes;
use hyper::{StatusCode, Uri};

use super::properties::Properties;
use super::tls::Trust;
use super::token::TokenError;
use super::{ConfigResult, Secret, Tls};
use crate::kafka::client::http::{self, Call, HttpError, escaped};

/// Between attempts, while the provider is busy or out of reach.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// The codes of RFC 6749. Nothing else of a refusal is repeated, since it may quote the secret.
const REFUSALS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

#[derive(Clone)]
pub(crate) struct Issuer {
    url: Uri,
    /// `id:secret`
    client: Secret,
    form: String,
    tls: Option<Tls>,
    tls_settings: &'static str,
    pub(super) timeout: Duration,
}

impl Issuer {
    /// `tls` has the `ssl.*` settings, which the user wrote as `tls_settings`.
    pub(super) fn new(
        url: Uri,
        id: &str,
        secret: &str,
        tls: &mut Properties,
        tls_settings: &'static str,
        timeout: Duration,
    ) -> ConfigResult<Self> {
        let tls = (url.scheme_str() == Some("https")).then(|| Tls::from_properties(tls)).transpose()?;
        let (client, form) = (Secret(format!("{id}:{secret}")), "grant_type=client_credentials".to_owned());
        Ok(Self { url, client, form, tls, tls_settings, timeout })
    }

    pub(super) fn asking(mut self, parameter: &str, value: Option<String>) -> Self {
        self.form.extend(value.map(|value| format!("&{parameter}={}", escaped(&value))));
        self
    }

    /// Takes these `ssl.*` settings, unless its own name the CAs to trust.
    pub(super) fn trusting_by_default(mut self, tls: &mut Properties) -> ConfigResult<Self> {
        if self.tls.as_ref().is_some_and(|own| matches!(own.trust, Trust::System)) {
            self.tls = Some(Tls::from_properties(tls)?);
        }
        Ok(self)
    }

    /// Gives the provider's answer, which is JSON with the token.
    pub(super) fn ask(&self, deadline: Instant) -> Result<Bytes, TokenError> {
        let may_pass = |answer: &Result<(StatusCode, _), _>| match answer {
            Ok((status, _)) => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            Err(error) => matches!(error, HttpError::Unreachable(_)),
        };
        let mut answer = self.send(deadline);
        for pause in PAUSES {
            if may_pass(&answer) && Instant::now() + 2 * pause < deadline {
                std::thread::sleep(pause);
                answer = self.send(deadline);
            }
        }
        let failed =
            |why: String| TokenError::Issuer(format!("{} {why}", http::name("the token issuer", &self.url)));
        let (status, body) = answer.map_err(|error| failed(error.to_string()))?;
        let fields: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() && fields["access_token"].is_string() {
            return Ok(body);
        }
        let code = REFUSALS.iter().find(|code| fields["error"] == **code).map(|code| format!(", {code}"));
        Err(failed(format!("gave no token (status {}{})", status.as_u16(), code.unwrap_or_default())))
    }

    fn send(&self, deadline: Instant) -> Result<(StatusCode, Bytes), HttpError> {
        let call = Call {
            server: &self.url,
            path: self.url.path_and_query().map_or("/", |path| path.as_str()),
            headers: &[("authorization", format!("Basic {}", BASE64_STANDARD.encode(self.client.expose())))],
            form: Some(self.form.clone()),
            tls: self.tls.as_ref(),
            tls_settings: self.tls_settings,
            deadline,
        };
        call.send()
    }
}

impl PartialEq for Issuer {
    fn eq(&self, other: &Self) -> bool {
        (&self.url, &self.client, &self.form) == (&other.url, &other.client, &other.form)
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&http::name("the token issuer", &self.url))
    }
}
