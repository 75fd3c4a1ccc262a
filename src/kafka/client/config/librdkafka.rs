//! The same connection in librdkafka's terms. Java's stores are handed over as PEM, in memory.

use std::error::Error;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use openssl::x509::X509;
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::OAuthToken;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use super::login::Delegated;
use super::tls::Trust;
use super::token::TokenError;
use super::{Config, ConfigError, ConfigResult, Login, PROTOCOLS, Tls, TokenSource, redact};

/// How long a token that does not say is taken to last, before it is fetched again.
const ASSUMED_TOKEN_LIFE_MS: i64 = 300_000;

impl Config {
    /// Connection settings only. Make the client with [`Config::create`], which supplies tokens.
    pub fn librdkafka(&self) -> ConfigResult<ClientConfig> {
        let mut config = ClientConfig::new();
        let protocol = PROTOCOLS[usize::from(self.tls.is_some()) + 2 * usize::from(self.login.is_some())];
        config
            .set("bootstrap.servers", self.bootstrap_list())
            .set("client.id", &self.client_id)
            .set("security.protocol", protocol)
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false");
        if let Some(tls) = &self.tls {
            set_tls(&mut config, tls)?;
        }
        if let Some(login) = &self.login {
            set_login(&mut config, login)?;
        }
        Ok(config)
    }

    /// An rdkafka client of `settings`, which started as [`Config::librdkafka`].
    pub fn create<T: FromClientConfigAndContext<Context>>(
        &self,
        settings: &ClientConfig,
    ) -> crate::Result<T> {
        Self::create_with(settings, self.context())
    }

    /// The same with a context that wraps [`Config::context`].
    pub fn create_with<C: ClientContext, T: FromClientConfigAndContext<C>>(
        settings: &ClientConfig,
        context: C,
    ) -> crate::Result<T> {
        settings.create_with_context(context).map_err(|error| match error {
            // librdkafka's reason may quote the value, and rdkafka adds it again.
            KafkaError::ClientConfig(_, _, key, _) => {
                ConfigError::Librdkafka(format!("it cannot use {}, or its value", redact::name(&key))).into()
            }
            error => ConfigError::Librdkafka(redact::librdkafka_message(&error.to_string())).into(),
        })
    }

    /// An admin client for a short task. Its token is never renewed.
    #[allow(unsafe_code)]
    pub fn admin(&self) -> crate::Result<AdminClient<Context>> {
        let admin: AdminClient<Context> = self.create(&self.librdkafka()?)?;
        let Some(source) = &self.context().token else { return Ok(admin) };
        // rdkafka's admin client never polls the queue on which librdkafka asks for a token.
        let token = oauth_token(source).map_err(ConfigError::from)?;
        let value = CString::new(token.token).map_err(|_| ConfigError::from(TokenError::Malformed))?;
        // SAFETY: the client and both strings outlive the call, which copies them. Empty buffers are allowed.
        let code = unsafe {
            let (client, name) = (admin.inner().native_ptr(), c"cleanpoint".as_ptr());
            rd_kafka_oauthbearer_set_token(
                client,
                value.as_ptr(),
                token.lifetime_ms,
                name,
                null_mut(),
                0,
                null_mut(),
                0,
            )
        };
        match RDKafkaErrorCode::from(code) {
            RDKafkaErrorCode::NoError => Ok(admin),
            _ => Err(ConfigError::Librdkafka("the token has expired or is malformed".to_owned()).into()),
        }
    }

    pub fn context(&self) -> Context {
        let token = match &self.login {
            Some(Login::Token { oidc_settings: Some(_), .. }) if cfg!(feature = "oidc") => None,
            Some(Login::Token { source, .. }) => Some(source.clone()),
            _ => None,
        };
        Context { token, complaint: Arc::default() }
    }

    /// The name of the login, if it is one that only librdkafka has.
    pub fn needs_librdkafka(&self) -> Option<&'static str> {
        match &self.login {
            Some(Login::Librdkafka { kind, .. }) => Some(kind.name()),
            _ => None,
        }
    }
}

impl Delegated {
    fn name(self) -> &'static str {
        match self {
            Self::Kerberos => "Kerberos (GSSAPI) login",
            Self::Oidc => "OIDC login without a client secret",
            Self::UnsecuredJwt => "login with an unsigned token",
        }
    }
}

fn set_login(config: &mut ClientConfig, login: &Login) -> ConfigResult<()> {
    config.set("sasl.mechanism", login.mechanism());
    match login {
        Login::Password { user, password, .. } => {
            config.set("sasl.username", user).set("sasl.password", password.expose());
        }
        Login::Token { oidc_settings: Some(settings), .. } if cfg!(feature = "oidc") => {
            for (key, value) in settings {
                config.set(key, value.expose());
            }
        }
        Login::Token { extensions, .. } if extensions.is_empty() => {}
        Login::Token { oidc_settings: Some(_), .. } => {
            return Err(ConfigError::NeedsFeature {
                login: "SASL extensions for librdkafka",
                feature: "oidc",
            });
        }
        Login::Token { .. } => {
            return Err(ConfigError::BeyondLibrdkafka(
                "SASL extensions beside a token file, a command or Strimzi's options",
            ));
        }
        Login::Librdkafka { kind, settings } => {
            let lacking = match kind {
                Delegated::Kerberos if !cfg!(feature = "kerberos") => Some("kerberos"),
                Delegated::Oidc if !cfg!(feature = "oidc") => Some("oidc"),
                _ => None,
            };
            if let Some(feature) = lacking {
                return Err(ConfigError::NeedsFeature { login: kind.name(), feature });
            }
            for (key, value) in settings {
                config.set(key, value.expose());
            }
        }
    }
    Ok(())
}

fn set_tls(config: &mut ClientConfig, tls: &Tls) -> ConfigResult<()> {
    let text = |pem: Vec<u8>| String::from_utf8_lossy(&pem).into_owned();
    let pem =
        |chain: &[X509]| chain.iter().map(|link| link.to_pem().map(text)).collect::<Result<String, _>>();
    if !tls.limits.tls12 {
        return Err(ConfigError::BeyondLibrdkafka("settings that allow only TLS 1.3"));
    }
    config
        .set("enable.ssl.certificate.verification", tls.verify_chain.to_string())
        .set("ssl.endpoint.identification.algorithm", if tls.verify_host { "https" } else { "none" });
    match &tls.trust {
        Trust::System => config.set("ssl.ca.location", "probe"),
        Trust::Directory(path) => config.set("ssl.ca.location", path.to_string_lossy()),
        Trust::Certificates(certificates) => config.set("ssl.ca.pem", pem(certificates)?),
    };
    if let Some((key, chain)) = &tls.identity {
        config
            .set("ssl.key.pem", text(key.private_key_to_pem_pkcs8()?))
            .set("ssl.certificate.pem", pem(chain)?);
    }
    if let Some(path) = &tls.revoked {
        config.set("ssl.crl.location", path.to_string_lossy());
    }
    if let Some(ciphers) = &tls.limits.tls12_ciphers {
        config.set("ssl.cipher.suites", ciphers);
    }
    Ok(())
}

/// Supplies tokens, and keeps what librdkafka reports on the side: its calls only say that they timed out.
#[derive(Clone)]
pub(crate) struct Context {
    token: Option<TokenSource>,
    complaint: Arc<Mutex<Option<(RDKafkaErrorCode, String)>>>,
}

impl Context {
    /// The last reason that a connection failed for.
    pub fn take_complaint(&self) -> Option<(RDKafkaErrorCode, String)> {
        self.complaint.lock().take()
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if let Some(code) =
            error.rdkafka_error_code().filter(|code| !matches!(code, AllBrokersDown | PartitionEOF))
        {
            *self.complaint.lock() = Some((code, redact::librdkafka_message(reason)));
        }
    }

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        Ok(oauth_token(self.token.as_ref().ok_or("no token file or command is set")?)?)
    }
}

impl ConsumerContext for Context {}

fn oauth_token(source: &TokenSource) -> Result<OAuthToken, TokenError> {
    let token = source.read()?;
    let assumed = || jiff::Timestamp::now().as_millisecond() + ASSUMED_TOKEN_LIFE_MS;
    Ok(OAuthToken {
        token: token.value.expose().to_owned(),
        principal_name: "cleanpoint".to_owned(),
        lifetime_ms: token.expires.unwrap_or_else(assumed),
    })
}
