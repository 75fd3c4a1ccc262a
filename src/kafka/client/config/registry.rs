//! Where the schema registry is and how to log in, from the settings of Confluent's clients.

use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use percent_encoding::percent_decode_str;

use super::issuer::Issuer;
use super::properties::Properties;
use super::{ConfigError, ConfigResult, DEFAULT_TIMEOUT, Login, Secret, Tls, TokenSource};

#[derive(Clone)]
pub(crate) struct RegistryConfig {
    /// Of one registry, to be tried in turn. None holds a login.
    pub urls: Vec<Uri>,
    pub login: Option<RegistryLogin>,
    /// Confluent Cloud takes these beside a token.
    pub headers: Vec<(&'static str, String)>,
    pub tls: Option<Tls>,
    pub timeout: Duration,
}

#[derive(Clone)]
pub(crate) enum RegistryLogin {
    /// `user:password`
    Basic(Secret),
    Token(TokenSource),
}

impl RegistryConfig {
    /// `url` beats the settings. `None` where neither names a registry.
    pub(super) fn from_properties(
        url: Option<&str>,
        all: &Properties,
        timeout: Option<Duration>,
    ) -> ConfigResult<Option<Self>> {
        let mut own = all.under("schema.registry.", &["basic.auth.", "bearer.auth."]);
        let list = if let Some(url) = url {
            Some(url.to_owned())
        } else {
            all.clone().take("schema.registry.url")?
        };
        let Some(list) = list else { return Ok(None) };
        let parsed = list.split(',').map(|url| parse_url("--schema-registry or schema.registry.url", url));
        let (urls, in_urls): (Vec<_>, Vec<_>) = parsed.collect::<ConfigResult<Vec<_>>>()?.into_iter().unzip();
        let login = match bearer(&mut own, all)? {
            None => basic(&mut own, all, in_urls.into_iter().flatten().next())?,
            login => login,
        };
        let mut headers = Vec::new();
        for (key, header) in [
            ("bearer.auth.logical.cluster", "target-sr-cluster"),
            ("bearer.auth.identity.pool.id", "confluent-identity-pool-id"),
        ] {
            headers.extend(own.take(key)?.map(|value| (header, value)));
        }
        let uses_tls = urls.iter().any(|url| url.scheme_str() == Some("https"));
        let tls = uses_tls.then(|| Tls::from_properties(&mut own)).transpose()?;
        Ok(Some(Self { urls, login, headers, tls, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT) }))
    }
}

/// Takes out any `user:password@`, so that no message can show it.
pub(super) fn parse_url(key: &'static str, url: &str) -> ConfigResult<(Uri, Option<Secret>)> {
    let parse = || {
        let (scheme, rest) =
            url.trim().split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
        let (login, place) =
            rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        let url: Uri = format!("{scheme}://{place}").parse().ok()?;
        let has_valid_port = url.port().is_some() || url.authority()?.as_str() == url.host()?;
        let login = login.map(|login| Secret(percent_decode_str(login).decode_utf8_lossy().into_owned()));
        has_valid_port.then_some((url, login))
    };
    parse().ok_or(ConfigError::Value { key, allowed: "a URL such as https://host.example:8081".to_owned() })
}

fn required(own: &mut Properties, key: &'static str) -> ConfigResult<String> {
    own.take(key)?.ok_or(ConfigError::Missing { what: "a part of the registry's login", keys: key })
}

fn basic(
    own: &mut Properties,
    all: &Properties,
    in_url: Option<Secret>,
) -> ConfigResult<Option<RegistryLogin>> {
    const USER_INFO: &str = "basic.auth.user.info";
    let login = match own
        .take_one_of("basic.auth.credentials.source", &["URL", "USER_INFO", "SASL_INHERIT"])?
    {
        Some("USER_INFO") => Some(Secret(required(own, USER_INFO)?)),
        Some("SASL_INHERIT") => match Login::from_properties(&mut all.clone(), DEFAULT_TIMEOUT)? {
            Login::Password { user, password, .. } => Some(Secret(format!("{user}:{}", password.0))),
            _ => return Err(ConfigError::Missing { what: "a SASL password to inherit", keys: USER_INFO }),
        },
        _ => in_url.or(own.take(USER_INFO)?.map(Secret)),
    };
    Ok(login.map(RegistryLogin::Basic))
}

fn bearer(own: &mut Properties, all: &Properties) -> ConfigResult<Option<RegistryLogin>> {
    const ISSUER: &str = "bearer.auth.issuer.endpoint.url";
    let sources = ["STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"];
    let source = match own.take_one_of("bearer.auth.credentials.source", &sources)? {
        Some("OAUTHBEARER") => {
            let (id, secret) =
                (required(own, "bearer.auth.client.id")?, required(own, "bearer.auth.client.secret")?);
            let url = parse_url(ISSUER, &required(own, ISSUER)?)?.0;
            let issuer =
                Issuer::new(url, &id, &secret, &mut own.clone(), "schema.registry.ssl.*", DEFAULT_TIMEOUT)?;
            Some(TokenSource::Issuer(Arc::new(issuer.asking("scope", own.take("bearer.auth.scope")?))))
        }
        Some("SASL_OAUTHBEARER_INHERIT") => {
            match Login::from_properties(&mut all.clone(), DEFAULT_TIMEOUT)? {
                Login::Token { source: TokenSource::Issuer(issuer), .. } => Some(TokenSource::Issuer(
                    Arc::new(Arc::unwrap_or_clone(issuer).trusting_by_default(&mut own.clone())?),
                )),
                Login::Token { source, .. } => Some(source),
                _ => {
                    let keys = "bearer.auth.credentials.source=OAUTHBEARER";
                    return Err(ConfigError::Missing { what: "an OAUTHBEARER login to inherit", keys });
                }
            }
        }
        Some(_) => Some(TokenSource::Given(Secret(required(own, "bearer.auth.token")?))),
        None => own.take("bearer.auth.token")?.map(|token| TokenSource::Given(Secret(token))),
    };
    Ok(source.map(RegistryLogin::Token))
}
