//! Which SASL login the settings describe.

use std::time::Duration;

use super::jaas::{self, Jaas};
use super::properties::Properties;
use super::{ConfigError, ConfigResult, Secret, TokenSource, java, oauth, redact, shell};

pub(super) const KEYS: &[&str] = &[
    "sasl.mechanism",
    "sasl.jaas.config",
    "sasl.username",
    "sasl.password",
    "sasl.client.callback.handler.class",
    "sasl.login.callback.handler.class",
    "sasl.oauthbearer.token.file",
    "sasl.oauthbearer.token.command",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.jwt.retriever.class",
    "sasl.oauthbearer.jwt.validator.class",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.config",
    "enable.sasl.oauthbearer.unsecure.jwt",
];
const KERBEROS_KEYS: [&str; 5] = [
    "sasl.kerberos.service.name",
    "sasl.kerberos.principal",
    "sasl.kerberos.keytab",
    "sasl.kerberos.kinit.cmd",
    "sasl.kerberos.min.time.before.relogin",
];
pub(super) const OIDC_PREFIXES: [&str; 7] = [
    "sasl.oauthbearer.client.",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.sub.claim.name",
    "sasl.oauthbearer.grant.type",
    "sasl.oauthbearer.assertion.",
    "sasl.oauthbearer.metadata.authentication.type",
    "https.ca.",
];
/// When Java renews a login, and what brokers alone read. None of it changes who is trusted.
const HARMLESS_PREFIXES: [&str; 10] = [
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.kerberos.ticket.renew.",
    "sasl.enabled.mechanisms",
    "sasl.mechanism.inter.broker.protocol",
];
const MECHANISMS: [&str; 6] =
    ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"];

/// Whether a setting is for librdkafka to judge, or has no bearing here.
pub(super) fn is_passed_on(key: &str) -> bool {
    KERBEROS_KEYS.contains(&key)
        || OIDC_PREFIXES.iter().chain(&HARMLESS_PREFIXES).any(|prefix| key.starts_with(prefix))
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Login {
    Password {
        mechanism: &'static str,
        user: String,
        password: Secret,
    },
    Token {
        source: TokenSource,
        extensions: Vec<(String, String)>,
        /// With which librdkafka can ask the identity provider itself, in a build with the feature `oidc`.
        oidc_settings: Option<Vec<(String, Secret)>>,
    },
    /// A login that only librdkafka has, in its own settings.
    Librdkafka {
        kind: Delegated,
        settings: Vec<(String, Secret)>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delegated {
    Kerberos,
    /// With an assertion or a cloud's metadata service, in place of a client secret.
    Oidc,
    /// Kafka's unsigned tokens, which are for development.
    UnsecuredJwt,
}

impl Login {
    pub fn mechanism(&self) -> &'static str {
        match self {
            Self::Password { mechanism, .. } => mechanism,
            Self::Librdkafka { kind: Delegated::Kerberos, .. } => "GSSAPI",
            Self::Token { .. } | Self::Librdkafka { .. } => "OAUTHBEARER",
        }
    }

    /// `timeout` is for a request to a broker, of which logging in is a part.
    pub(super) fn from_properties(properties: &mut Properties, timeout: Duration) -> ConfigResult<Self> {
        let stated = properties.take_one_of("sasl.mechanism", &MECHANISMS)?;
        let mut jaas = read_jaas(properties, stated)?;
        let has_password = jaas.options.contains_key("password")
            || properties.security_keys().any(|key| key == "sasl.password");
        let mechanism = match stated {
            Some(mechanism) => mechanism,
            None if has_password => {
                let keys = "sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512";
                return Err(ConfigError::Missing { what: "the SASL mechanism", keys });
            }
            None => "GSSAPI",
        };
        let token = oauth::own_token(properties)?;
        // A token from a file or command stands in for whatever Java code would have fetched one.
        if token.is_none() || mechanism != "OAUTHBEARER" {
            refuse_java_code(properties, &jaas)?;
        }
        match mechanism {
            "AWS_MSK_IAM" => Err(ConfigError::JavaClass("the mechanism AWS_MSK_IAM".to_owned())),
            "GSSAPI" => kerberos(properties, jaas),
            "OAUTHBEARER" => oauth::login(properties, jaas, token, timeout),
            _ => {
                let keys = "sasl.jaas.config, or sasl.username and sasl.password";
                let mut part = |key, option, what| {
                    properties
                        .take(key)?
                        .or(jaas.options.remove(option))
                        .ok_or(ConfigError::Missing { what, keys })
                };
                let user = part("sasl.username", "username", "the user name")?;
                let password = Secret(part("sasl.password", "password", "the password")?);
                // Users of other names belong to a broker's own line, which is often copied whole.
                jaas.options.retain(|name, value| !name.starts_with("user_") && value != "false");
                refuse_options(&jaas)?;
                Ok(Self::Password { mechanism, user, password })
            }
        }
    }
}

fn read_jaas(properties: &mut Properties, mechanism: Option<&str>) -> ConfigResult<Jaas> {
    const KEY: &str = "sasl.jaas.config";
    let Some(line) = properties.take_raw(KEY).filter(|line| !line.is_empty()) else {
        // As in Kafka's clients, a login in the settings beats the JAAS file.
        let own = [
            "sasl.password",
            "sasl.kerberos.keytab",
            "sasl.oauthbearer.token.file",
            "sasl.oauthbearer.token.command",
            "sasl.oauthbearer.method",
        ];
        let has_own = properties.security_keys().any(|key| own.contains(&key));
        return if has_own { Ok(Jaas::default()) } else { java::login_in_file(properties, mechanism) };
    };
    if line.starts_with("${") {
        return jaas::parse(&properties.resolve(KEY, &line)?);
    }
    // References are filled in after parsing, so that a quote in a password stays a quote.
    let mut jaas = jaas::parse(&line)?;
    for value in jaas.options.values_mut() {
        *value = properties.resolve(KEY, value)?;
    }
    Ok(jaas)
}

fn refuse_java_code(properties: &Properties, jaas: &Jaas) -> ConfigResult<()> {
    const UNDERSTOOD: [&str; 12] = [
        "",
        "PlainLoginModule",
        "ScramLoginModule",
        "Krb5LoginModule",
        "OAuthBearerLoginModule",
        "OAuthBearerLoginCallbackHandler",
        oauth::STRIMZI_HANDLER,
        "DefaultJwtRetriever",
        "ClientCredentialsJwtRetriever",
        "FileJwtRetriever",
        "DefaultJwtValidator",
        "ClientJwtValidator",
    ];
    let mut classes = vec![("sasl.jaas.config", jaas.module.clone())];
    for key in KEYS.iter().filter(|key| key.ends_with(".class")) {
        classes.extend(properties.clone().take(key)?.map(|class| (*key, class)));
    }
    match classes
        .iter()
        .find(|(_, class)| !UNDERSTOOD.contains(&class.rsplit('.').next().unwrap_or_default()))
    {
        Some((key, class)) => Err(ConfigError::JavaClass(format!(
            "{} in {key}",
            redact::java_class(class).unwrap_or("the class")
        ))),
        None => Ok(()),
    }
}

pub(super) fn refuse_options(jaas: &Jaas) -> ConfigResult<()> {
    let Some(name) = jaas.options.keys().next() else { return Ok(()) };
    // A stray quote turns part of a password into an option's name, so only names known to JAAS are shown.
    let shown = ["tokenauth", "ticketCache", "useFirstPass", "tryFirstPass"].contains(&name.as_str())
        || (name.starts_with("oauth.") && name.chars().all(|c| c.is_ascii_lowercase() || c == '.'));
    Err(ConfigError::UnknownSetting {
        key: if shown { format!("{name} in sasl.jaas.config") } else { "in sasl.jaas.config".to_owned() },
        hint: "Keep only the options that docs/connecting.md lists for this mechanism.".to_owned(),
    })
}

fn kerberos(properties: &mut Properties, mut jaas: Jaas) -> ConfigResult<Login> {
    const IMPLIED: [&str; 8] = [
        "useKeyTab",
        "storeKey",
        "useTicketCache",
        "renewTGT",
        "renewTicket",
        "doNotPrompt",
        "refreshKrb5Config",
        "debug",
    ];
    let mut settings = Vec::new();
    for (key, option) in KERBEROS_KEYS.into_iter().zip(["serviceName", "principal", "keyTab", "", ""]) {
        let value = match key.ends_with("kinit.cmd") {
            true => {
                properties.take_raw(key).map(|line| shell::inheriting(properties, key, &line)).transpose()?
            }
            false => properties.take(key)?.or(jaas.options.remove(option)),
        };
        // Java's value is the path of kinit, and librdkafka's a whole command line.
        let value = value.filter(|value| !key.ends_with("kinit.cmd") || value.contains(' '));
        settings.extend(value.map(|value| (key.to_owned(), Secret(value))));
    }
    if !settings.iter().any(|(key, _)| key.ends_with("keytab") || key.ends_with("kinit.cmd")) {
        // With only a ticket cache there is nothing to log in again from.
        settings.push(("sasl.kerberos.min.time.before.relogin".to_owned(), Secret("0".to_owned())));
    }
    jaas.options.retain(|name, _| !IMPLIED.contains(&name.as_str()));
    refuse_options(&jaas)?;
    Ok(Login::Librdkafka { kind: Delegated::Kerberos, settings })
}
