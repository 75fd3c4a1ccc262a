//! Which SASL login the settings describe.

use super::jaas::{self, Jaas};
use super::properties::Properties;
use super::shell::{self, ShellLine};
use super::{ConfigError, ConfigResult, Secret, TokenSource, redact};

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
const OIDC_PREFIXES: [&str; 7] = [
    "sasl.oauthbearer.client.",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.sub.claim.name",
    "sasl.oauthbearer.grant.type",
    "sasl.oauthbearer.assertion.",
    "sasl.oauthbearer.metadata.authentication.type",
    "https.ca.",
];
/// When Java renews a login, and what brokers alone read. None of it changes who is trusted.
const HARMLESS_PREFIXES: [&str; 7] = [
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

    pub(super) fn from_properties(properties: &mut Properties) -> ConfigResult<Self> {
        let mut jaas = read_jaas(properties)?;
        let has_password = jaas.options.contains_key("password")
            || properties.security_keys().any(|key| key == "sasl.password");
        let mechanism = match properties.take_one_of("sasl.mechanism", &MECHANISMS)? {
            Some(mechanism) => mechanism,
            None if has_password => {
                let keys = "sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512";
                return Err(ConfigError::Missing { what: "the SASL mechanism", keys });
            }
            None => "GSSAPI",
        };
        let token = own_token(properties)?;
        // A token from a file or command stands in for whatever Java code would have fetched one.
        if token.is_none() || mechanism != "OAUTHBEARER" {
            refuse_java_code(properties, &jaas)?;
        }
        match mechanism {
            "AWS_MSK_IAM" => Err(ConfigError::JavaClass("the mechanism AWS_MSK_IAM".to_owned())),
            "GSSAPI" => kerberos(properties, jaas),
            "OAUTHBEARER" => bearer(properties, jaas, token),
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

fn read_jaas(properties: &mut Properties) -> ConfigResult<Jaas> {
    const KEY: &str = "sasl.jaas.config";
    let Some(line) = properties.take_raw(KEY).filter(|line| !line.is_empty()) else {
        return Ok(Jaas::default());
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

fn refuse_java_code(properties: &mut Properties, jaas: &Jaas) -> ConfigResult<()> {
    const UNDERSTOOD: [&str; 6] = [
        "",
        "PlainLoginModule",
        "ScramLoginModule",
        "Krb5LoginModule",
        "OAuthBearerLoginModule",
        "OAuthBearerLoginCallbackHandler",
    ];
    let mut classes = vec![("sasl.jaas.config", jaas.module.clone())];
    for key in ["sasl.client.callback.handler.class", "sasl.login.callback.handler.class"] {
        classes.extend(properties.take(key)?.map(|class| (key, class)));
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

fn refuse_options(jaas: &Jaas) -> ConfigResult<()> {
    let Some(name) = jaas.options.keys().next() else { return Ok(()) };
    // A stray quote turns part of a password into an option's name, so only names known to JAAS are shown.
    let shown = ["tokenauth", "ticketCache", "useFirstPass", "tryFirstPass"].contains(&name.as_str());
    Err(ConfigError::UnknownSetting {
        key: if shown { format!("{name} in sasl.jaas.config") } else { "in sasl.jaas.config".to_owned() },
        hint: "Keep only the options that docs/connecting.md lists for this mechanism.".to_owned(),
    })
}

fn own_token(properties: &mut Properties) -> ConfigResult<Option<TokenSource>> {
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

fn bearer(properties: &mut Properties, mut jaas: Jaas, token: Option<TokenSource>) -> ConfigResult<Login> {
    let listed = properties.take("sasl.oauthbearer.extensions")?.unwrap_or_default();
    let in_jaas =
        jaas.options.iter().filter_map(|(name, value)| Some((name.strip_prefix("extension_")?, &**value)));
    let extensions: Vec<_> = in_jaas
        .chain(listed.split(',').filter_map(|pair| pair.split_once('=')))
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .collect();
    jaas.options.retain(|name, _| !name.starts_with("extension_"));

    let endpoint = properties.take("sasl.oauthbearer.token.endpoint.url")?;
    let local = endpoint.as_ref().and_then(|url| url.strip_prefix("file://").or(url.strip_prefix("file:")));
    if let Some(source) = token.or(local.map(|path| TokenSource::File(path.into()))) {
        return Ok(Login::Token { source, extensions });
    }

    let mut settings = Vec::new();
    let mut set = |key: &str, value: String| settings.push((key.to_owned(), Secret(value)));
    let own_config = properties.take("sasl.oauthbearer.config")?;
    let oidc = properties.take_one_of("sasl.oauthbearer.method", &["default", "oidc"])? == Some("oidc");
    let unsecured =
        properties.take_one_of("enable.sasl.oauthbearer.unsecure.jwt", &["true", "false"])? == Some("true");
    let subject = jaas.options.remove("unsecuredLoginStringClaim_sub");
    let kind = if oidc || endpoint.is_some() {
        set("sasl.oauthbearer.method", "oidc".to_owned());
        endpoint.into_iter().for_each(|url| set("sasl.oauthbearer.token.endpoint.url", url));
        let pairs: Vec<_> = extensions.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| set("sasl.oauthbearer.extensions", pairs.join(",")));
        for (option, key) in
            [("clientId", "client.id"), ("clientSecret", "client.secret"), ("scope", "scope")]
        {
            jaas.options
                .remove(option)
                .into_iter()
                .for_each(|value| set(&format!("sasl.oauthbearer.{key}"), value));
        }
        let passed = properties
            .security_keys()
            .filter(|key| OIDC_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        for key in passed.map(str::to_owned).collect::<Vec<_>>() {
            properties.take(&key)?.into_iter().for_each(|value| set(&key, value));
        }
        Delegated::Oidc
    } else if unsecured || subject.is_some() {
        set("enable.sasl.oauthbearer.unsecure.jwt", "true".to_owned());
        Delegated::UnsecuredJwt
    } else {
        let keys = "sasl.oauthbearer.token.file or sasl.oauthbearer.token.command";
        return Err(ConfigError::Missing { what: "the OAUTHBEARER token", keys });
    };
    let config = own_config.or(subject.map(|subject| format!("principal={subject}")));
    config.into_iter().for_each(|config| set("sasl.oauthbearer.config", config));
    refuse_options(&jaas)?;
    Ok(Login::Librdkafka { kind, settings })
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
