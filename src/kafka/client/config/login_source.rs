//! Where a login came from, so that a printed command can use the same one. It holds no secret.

use std::path::{Path, PathBuf};

use super::java::JAAS_FILE;
use super::properties::{Overrides, Properties, is_security};

/// Kafka's own tools ignore the settings that start like this.
const NOT_FOR_JAVA: [&str; 16] = [
    "enable.",
    "https.",
    "sasl.kerberos.keytab",
    "sasl.kerberos.principal",
    "sasl.oauthbearer.config",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.token.command",
    "sasl.oauthbearer.token.file",
    "sasl.password",
    "sasl.username",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.crl.",
    "ssl.key.location",
    "ssl.key.pem",
];
/// The endings of the settings whose value may be printed.
const PUBLIC: [&str; 10] = [
    ".login.config",
    ".protocol",
    ".mechanism",
    ".mechanisms",
    ".username",
    ".location",
    ".type",
    ".algorithm",
    ".file",
    ".verification",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LoginSource {
    pub file: Option<PathBuf>,
    /// The security settings of `-X`, as `KEY=VALUE`. A secret is replaced by a reference to a variable.
    pub overrides: Vec<String>,
    pub is_secured: bool,
    pub is_kerberos: bool,
    /// Whether Kafka's own tools can log in with the file as it is.
    pub suits_java: bool,
}

impl LoginSource {
    /// `properties` has the overrides applied.
    pub(super) fn new(file: Option<&Path>, overrides: &Overrides, properties: &Properties) -> Self {
        let overrides = overrides.iter().filter(|(key, _)| is_security(key) || *key == JAAS_FILE);
        let overrides: Vec<_> = overrides.map(|(key, value)| printable(key, value)).collect();
        let file = file.filter(|file| *file != Path::new("-")).map(Path::to_owned);
        let fills_references = properties.iter().any(|(key, _)| key == "config.providers");
        let is_read_by_java = |(key, value): (&str, &str)| {
            !NOT_FOR_JAVA.iter().any(|start| key.starts_with(start))
                && (fills_references || !value.contains("${"))
        };
        let is_secured = properties
            .iter()
            .any(|(key, value)| key == "security.protocol" && !value.eq_ignore_ascii_case("plaintext"));
        let mut security = properties.iter().filter(|(key, _)| is_security(key));
        let suits_java =
            !is_secured || (file.is_some() && overrides.is_empty() && security.all(is_read_by_java));
        let is_kerberos = properties
            .iter()
            .any(|(key, value)| key == "sasl.mechanism" && value.eq_ignore_ascii_case("gssapi"));
        Self { file, overrides, is_secured, is_kerberos, suits_java }
    }
}

fn printable(key: &str, value: &str) -> String {
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let is_reference = reference.is_some_and(|inner| {
        ["env:", "file:", "dir:"].iter().any(|provider| inner.starts_with(provider)) && !inner.contains('}')
    });
    match is_reference || PUBLIC.iter().any(|ending| key.ends_with(ending)) {
        true => format!("{key}={value}"),
        false => format!("{key}=${{env:{}}}", key.to_uppercase().replace('.', "_")),
    }
}
