//! `cleanpoint with-login`: runs another Kafka tool with our login, in the form that the tool reads.
//!
//! The login reaches it in files that have no name, or in its environment, and never in its arguments.

pub(crate) mod flags;

use std::error::Error;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

use rdkafka::{ClientConfig, ClientContext};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::kafka::client::Config;

#[derive(Debug, thiserror::Error)]
enum HandoverError {
    #[error(
        "{0} is no tool whose login is known\nName kcat, rpk, or one of Kafka's own, such as kafka-configs.sh."
    )]
    UnknownTool(String),
    #[error("{tool} cannot be given {what}\n{instead}")]
    Beyond { tool: &'static str, what: &'static str, instead: &'static str },
    #[error("cannot get a token: {0}")]
    Token(String),
    #[error(
        "cannot write the login to a temporary file: {0}\nSet TMPDIR to a directory that can be written."
    )]
    File(#[from] io::Error),
    #[error("cannot run {tool}: {cause}\nPut it on the PATH.")]
    Run { tool: String, cause: io::Error },
}

crate::error::always_of_kind!(HandoverError, Input);

const JAVA_LOGINS: &str = "org.apache.kafka.common.security";
const OWN_FILE: &str = "Run it with a client file of its own.";

struct Handover<'a> {
    config: &'a Config,
    /// The connection in librdkafka's words, with every reference filled in and every store as PEM.
    settings: ClientConfig,
    command: Command,
    /// They have to stay open until the tool has started.
    files: Vec<File>,
}

impl Handover<'_> {
    fn get(&self, name: &str) -> Option<String> {
        self.settings.get(name).map(str::to_owned)
    }

    /// Gives the path under which the tool finds it.
    fn file(&mut self, text: impl AsRef<[u8]>) -> io::Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_ref())?;
        file.rewind()?;
        fcntl_setfd(&file, FdFlags::empty())?;
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        self.files.push(file);
        Ok(path)
    }

    fn pem_file(&mut self, name: &str) -> io::Result<Option<String>> {
        self.get(name).map(|pem| self.file(&pem)).transpose()
    }

    fn has_token_login(&self) -> bool {
        self.get("sasl.mechanism").is_some_and(|mechanism| mechanism == "OAUTHBEARER")
    }

    fn for_kcat(&mut self) -> Result<(), HandoverError> {
        if self.has_token_login() {
            let instead = "To write tombstones with this login, use `cleanpoint erase`.";
            return Err(HandoverError::Beyond { tool: "kcat", what: "an OAuth token", instead });
        }
        let mut lines = String::new();
        let all: Vec<_> = self.settings.config_map().into_keys().map(str::to_owned).collect();
        let is_login = |name: &&String| {
            ["security.", "ssl.", "sasl.", "enable.ssl."].iter().any(|s| name.starts_with(s))
        };
        for name in all.iter().filter(is_login) {
            // kcat reads a setting a line, so PEM goes into files.
            lines += &match name.strip_suffix(".pem") {
                Some(store) => format!("{store}.location={}\n", self.pem_file(name)?.unwrap_or_default()),
                None => format!("{name}={}\n", self.get(name).unwrap_or_default()),
            };
        }
        let path = self.file(&lines)?;
        self.command.args(["-F", &path]);
        Ok(())
    }

    fn for_rpk(&mut self) -> Result<(), HandoverError> {
        let is_tls = self.get("security.protocol").is_some_and(|protocol| protocol.ends_with("SSL"));
        let skips_checks =
            self.get("enable.ssl.certificate.verification").is_some_and(|value| value == "false");
        let password = if self.has_token_login() { Some(self.token()?) } else { self.get("sasl.password") };
        let variables = [
            ("RPK_TLS_ENABLED", Some(is_tls.to_string())),
            ("RPK_TLS_INSECURE_SKIP_VERIFY", skips_checks.then(|| "true".to_owned())),
            ("RPK_TLS_CA", self.pem_file("ssl.ca.pem")?),
            ("RPK_TLS_CERT", self.pem_file("ssl.certificate.pem")?),
            ("RPK_TLS_KEY", self.pem_file("ssl.key.pem")?),
            ("RPK_SASL_MECHANISM", self.get("sasl.mechanism")),
            ("RPK_USER", self.get("sasl.username")),
            ("RPK_PASS", password),
        ];
        self.command.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok(())
    }

    fn for_java(&mut self) -> Result<(), HandoverError> {
        let beyond = |what| HandoverError::Beyond { tool: "Kafka's tool", what, instead: OWN_FILE };
        if self.get("enable.ssl.certificate.verification").is_some_and(|value| value == "false") {
            return Err(beyond("TLS without a check of the certificate"));
        }
        if self.get("ssl.ca.location").is_some_and(|location| location != "probe") {
            return Err(beyond("a directory of certificates"));
        }
        let pem = |name| self.get(name).map(|_| "PEM".to_owned());
        let host_check =
            self.get("ssl.endpoint.identification.algorithm").map(|check| check.replace("none", ""));
        let mut settings = vec![
            ("security.protocol", self.get("security.protocol")),
            ("ssl.endpoint.identification.algorithm", host_check),
            ("ssl.truststore.type", pem("ssl.ca.pem")),
            ("ssl.truststore.certificates", self.get("ssl.ca.pem")),
            ("ssl.keystore.type", pem("ssl.key.pem")),
            ("ssl.keystore.key", self.get("ssl.key.pem")),
            ("ssl.keystore.certificate.chain", self.get("ssl.certificate.pem")),
            ("sasl.mechanism", self.get("sasl.mechanism")),
        ];
        let module = match self.get("sasl.mechanism").as_deref() {
            None => None,
            Some("PLAIN") => Some(format!("plain.PlainLoginModule required {}", self.jaas_password())),
            Some("OAUTHBEARER") => {
                let token = self.token()?;
                let url = format!("file:{}", self.file(&token)?);
                let options = std::env::var("KAFKA_OPTS").unwrap_or_default();
                let allowed = format!("{options} -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={url}");
                self.command.env("KAFKA_OPTS", allowed);
                let handler = format!("{JAVA_LOGINS}.oauthbearer.OAuthBearerLoginCallbackHandler");
                settings.push(("sasl.login.callback.handler.class", Some(handler)));
                settings.push(("sasl.oauthbearer.token.endpoint.url", Some(url)));
                Some("oauthbearer.OAuthBearerLoginModule required".to_owned())
            }
            Some("GSSAPI") => return Err(beyond("a Kerberos login in librdkafka's settings")),
            Some(_) => Some(format!("scram.ScramLoginModule required {}", self.jaas_password())),
        };
        settings.push(("sasl.jaas.config", module.map(|module| format!("{JAVA_LOGINS}.{module};"))));
        let known = settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let mut text = Vec::new();
        java_properties::write(&mut text, &known.collect()).map_err(io::Error::other)?;
        let path = self.file(&text)?;
        self.command.args(["--command-config", &path]);
        Ok(())
    }

    fn jaas_password(&self) -> String {
        let quoted = |name| self.get(name).unwrap_or_default().replace('\\', r"\\").replace('"', "\\\"");
        format!(r#"username="{}" password="{}""#, quoted("sasl.username"), quoted("sasl.password"))
    }

    fn token(&self) -> Result<String, HandoverError> {
        let failed = |cause: Box<dyn Error>| HandoverError::Token(cause.to_string());
        Ok(self.config.context().generate_oauth_token(None).map_err(failed)?.token)
    }
}
