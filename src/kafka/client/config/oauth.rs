//! Which OAUTHBEARER login the settings describe, in the words of Kafka, librdkafka or Strimzi.

use std::sync::Arc;
use std::time::Duration;

use super::issuer::Issuer;
use super::jaas::Jaas;
use super::login::{Delegated, OIDC_PREFIXES, refuse_options};
use super::properties::Properties;
use super::registry::parse_url;
use super::shell::ShellLine;
use super::{ConfigError, ConfigResult, Login, Secret, TokenSource, java, tls};
use crate::kafka::client::http::escaped;

pub(super) const STRIMZI_HANDLER: &str = "JaasClientOauthLoginCallbackHandler";
const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
/// Strimzi's options for its metrics, its timeouts and its own reading of the token.
const STRIMZI_HARMLESS: [&str; 11] = [
    "oauth.access.token.is.jwt",
    "oauth.config.id",
    "oauth.connect.timeout.seconds",
    "oauth.enable.metrics",
    "oauth.http.retries",
    "oauth.http.retry.pause.millis",
    "oauth.include.accept.header",
    "oauth.max.token.expiry.seconds",
    "oauth.read.timeout.seconds",
    "oauth.ssl.secure.random.implementation",
    "oauth.username.claim",
];

type Settings = Vec<(String, Secret)>;

pub(super) fn own_token(properties: &mut Properties) -> ConfigResult<Option<TokenSource>> {
    const FILE: &str = "sasl.oauthbearer.token.file";
    const COMMAND: &str = "sasl.oauthbearer.token.command";
    let line = properties.take_raw(COMMAND).filter(|line| !line.is_empty());
    let command = line.map(|line| ShellLine::new(properties, COMMAND, &line)).transpose()?;
    match (properties.take(FILE)?, command) {
        (Some(_), Some(_)) => Err(ConfigError::Conflict(FILE, COMMAND)),
        (Some(path), None) => Ok(Some(TokenSource::File(path.into()))),
        (None, command) => Ok(command.map(TokenSource::Command)),
    }
}

pub(super) fn login(
    properties: &mut Properties,
    mut jaas: Jaas,
    token: Option<TokenSource>,
    request_timeout: Duration,
) -> ConfigResult<Login> {
    // A first request gets half its timeout, and the provider's silence must be told apart from the broker's.
    let timeout = request_timeout * 2 / 5;
    let extensions = extensions(properties, &mut jaas)?;
    let endpoint = properties.take(ENDPOINT)?;
    let local = endpoint.as_ref().and_then(|url| url.strip_prefix("file://").or(url.strip_prefix("file:")));
    if let Some(source) = token.or(local.map(|path| TokenSource::File(path.into()))) {
        return Ok(Login::Token { source, extensions, oidc_settings: None });
    }
    if properties
        .take("sasl.oauthbearer.jwt.retriever.class")?
        .is_some_and(|class| class.ends_with(".FileJwtRetriever"))
    {
        return Err(ConfigError::Value {
            key: ENDPOINT,
            allowed: "a file: URL, which FileJwtRetriever reads".to_owned(),
        });
    }
    let handler = properties.take("sasl.login.callback.handler.class")?.unwrap_or_default();
    if handler.ends_with(STRIMZI_HANDLER) || jaas.options.keys().any(|name| name.starts_with("oauth.")) {
        return Ok(Login::Token {
            source: strimzi(properties, jaas, timeout)?,
            extensions,
            oidc_settings: None,
        });
    }
    let is_oidc = properties.take_one_of("sasl.oauthbearer.method", &["default", "oidc"])? == Some("oidc");
    if !is_oidc && endpoint.is_none() {
        return unsecured(properties, jaas);
    }
    let mut tls = provider_tls(properties, |name| jaas.options.remove(name))?;
    let settings = oidc_settings(properties, jaas, endpoint, &extensions)?;
    match issuer(properties, &settings, &mut tls, timeout)? {
        Some(source) => Ok(Login::Token { source, extensions, oidc_settings: Some(settings) }),
        None => Ok(Login::Librdkafka { kind: Delegated::Oidc, settings }),
    }
}

fn extensions(properties: &mut Properties, jaas: &mut Jaas) -> ConfigResult<Vec<(String, String)>> {
    fn name(option: &str) -> Option<&str> {
        option.strip_prefix("extension_").or(option.strip_prefix("oauth.sasl.extension."))
    }
    let listed = properties.take("sasl.oauthbearer.extensions")?.unwrap_or_default();
    let in_jaas = jaas.options.iter().filter_map(|(option, value)| Some((name(option)?, &**value)));
    let all = in_jaas.chain(listed.split(',').filter_map(|pair| pair.split_once('=')));
    let all = all.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect();
    jaas.options.retain(|option, _| name(option).is_none());
    Ok(all)
}

/// The provider has `ssl.*` options of its own, and else Java's default trust store. The brokers' do not apply.
fn provider_tls(
    properties: &mut Properties,
    mut option: impl FnMut(&str) -> Option<String>,
) -> ConfigResult<Properties> {
    let mut own = Properties::default();
    let options: Vec<_> = tls::KEYS.iter().filter_map(|key| Some((key, option(key)?))).collect();
    if !options.iter().any(|(key, _)| key.starts_with("ssl.truststore.")) {
        for (name, key) in [("trustStore", "location"), ("trustStorePassword", "password")] {
            let value = java::property(properties, &format!("javax.net.ssl.{name}"))?;
            value.inspect(|value| own.set(&format!("ssl.truststore.{key}"), value));
        }
    }
    options.iter().for_each(|(key, value)| own.set(key, value));
    Ok(own)
}

/// In librdkafka's names. A setting comes after the JAAS option that it beats.
fn oidc_settings(
    properties: &mut Properties,
    mut jaas: Jaas,
    endpoint: Option<String>,
    extensions: &[(String, String)],
) -> ConfigResult<Settings> {
    let mut settings = Vec::new();
    let mut set = |key: &str, value: Option<String>| {
        settings.extend(value.map(|value| (key.to_owned(), Secret(value))))
    };
    set("sasl.oauthbearer.method", Some("oidc".to_owned()));
    set(ENDPOINT, endpoint);
    let pairs: Vec<_> = extensions.iter().map(|(name, value)| format!("{name}={value}")).collect();
    set("sasl.oauthbearer.extensions", (!pairs.is_empty()).then(|| pairs.join(",")));
    for (option, key) in [("clientId", "client.id"), ("clientSecret", "client.secret"), ("scope", "scope")] {
        set(&format!("sasl.oauthbearer.{key}"), jaas.options.remove(option));
    }
    // Only Java reads the token's scope.
    properties.take_raw("sasl.oauthbearer.scope.claim.name");
    let is_passed = |key: &&str| {
        *key == "sasl.oauthbearer.config" || OIDC_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    };
    for key in properties.security_keys().filter(is_passed).map(str::to_owned).collect::<Vec<_>>() {
        set(&key, properties.take(&key)?);
    }
    jaas.options.remove("unsecuredLoginStringClaim_sub");
    refuse_options(&jaas).map(|()| settings)
}

/// `None` for a grant that only librdkafka has.
fn issuer(
    properties: &mut Properties,
    settings: &Settings,
    tls: &mut Properties,
    timeout: Duration,
) -> ConfigResult<Option<TokenSource>> {
    let get = |key: &str| settings.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.expose());
    if settings.iter().any(|(key, _)| key.starts_with("sasl.oauthbearer.assertion."))
        || get("sasl.oauthbearer.grant.type").is_some_and(|grant| grant != "client_credentials")
        || get("sasl.oauthbearer.metadata.authentication.type").is_some_and(|kind| kind != "none")
    {
        return Ok(None);
    }
    let url = get(ENDPOINT).ok_or(ConfigError::Missing { what: "the token endpoint", keys: ENDPOINT })?;
    let keys = "clientId and clientSecret in sasl.jaas.config, or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret";
    let client = get("sasl.oauthbearer.client.id").zip(get("sasl.oauthbearer.client.secret"));
    let (id, secret) =
        client.ok_or(ConfigError::Missing { what: "the OAuth client's id or secret", keys })?;
    let is_escaped =
        properties.take_one_of("sasl.oauthbearer.header.urlencode", &["true", "false"])? == Some("true");
    let [id, secret] = [id, secret].map(|part| if is_escaped { escaped(part) } else { part.to_owned() });
    for kind in ["location", "pem"] {
        if let Some(value) = get(&format!("https.ca.{kind}")) {
            *tls = Properties::default();
            tls.set(&format!("ssl.ca.{kind}"), value);
        }
    }
    let tls_settings = "ssl.truststore.location in sasl.jaas.config, or https.ca.location";
    let issuer = Issuer::new(parse_url(ENDPOINT, url)?.0, &id, &secret, tls, tls_settings, timeout)?;
    Ok(Some(TokenSource::Issuer(Arc::new(
        issuer.asking("scope", get("sasl.oauthbearer.scope").map(str::to_owned)),
    ))))
}

fn strimzi(properties: &mut Properties, mut jaas: Jaas, timeout: Duration) -> ConfigResult<TokenSource> {
    const URI: &str = "oauth.token.endpoint.uri";
    let system = properties.clone();
    // Strimzi takes each option from a system property or a variable too, such as OAUTH_CLIENT_ID.
    let mut option = |name: &str| {
        let variable = || std::env::var(name.to_uppercase().replace('.', "_")).ok();
        jaas.options
            .remove(name)
            .or_else(|| system.system_property(name).map(str::to_owned))
            .or_else(variable)
    };
    let mut tls = provider_tls(properties, |key| option(&format!("oauth.{key}")))?;
    let [file, token, url, id, secret, scope, audience] = [
        "oauth.access.token.location",
        "oauth.access.token",
        URI,
        "oauth.client.id",
        "oauth.client.secret",
        "oauth.scope",
        "oauth.audience",
    ]
    .map(option);
    jaas.options.retain(|name, _| {
        !STRIMZI_HARMLESS.contains(&name.as_str()) && name != "unsecuredLoginStringClaim_sub"
    });
    refuse_options(&jaas)?;
    match (file, token, url, id.zip(secret)) {
        (Some(path), ..) => Ok(TokenSource::File(path.into())),
        (_, Some(token), ..) => Ok(TokenSource::Given(Secret(token))),
        (.., Some(url), Some((id, secret))) => {
            let issuer = Issuer::new(
                parse_url(URI, &url)?.0,
                &id,
                &secret,
                &mut tls,
                "oauth.ssl.truststore.location",
                timeout,
            )?;
            Ok(TokenSource::Issuer(Arc::new(issuer.asking("scope", scope).asking("audience", audience))))
        }
        _ => {
            let keys =
                "oauth.token.endpoint.uri, oauth.client.id and oauth.client.secret in sasl.jaas.config";
            Err(ConfigError::Missing { what: "a part of Strimzi's OAuth login", keys })
        }
    }
}

/// Kafka's unsigned tokens.
fn unsecured(properties: &mut Properties, mut jaas: Jaas) -> ConfigResult<Login> {
    const ENABLE: &str = "enable.sasl.oauthbearer.unsecure.jwt";
    let subject = jaas.options.remove("unsecuredLoginStringClaim_sub");
    if properties.take_one_of(ENABLE, &["true", "false"])? != Some("true") && subject.is_none() {
        let keys = "sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.token.file or sasl.oauthbearer.token.command";
        return Err(ConfigError::Missing { what: "the OAUTHBEARER token", keys });
    }
    let config =
        properties.take("sasl.oauthbearer.config")?.or(subject.map(|subject| format!("principal={subject}")));
    let mut settings = vec![(ENABLE.to_owned(), Secret("true".to_owned()))];
    settings.extend(config.map(|config| ("sasl.oauthbearer.config".to_owned(), Secret(config))));
    refuse_options(&jaas).map(|()| Login::Librdkafka { kind: Delegated::UnsecuredJwt, settings })
}
