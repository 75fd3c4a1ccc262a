//! The Java system properties that Kafka's tools take from `KAFKA_OPTS`, and the JAAS file that one of them names.

use std::path::Path;

use encoding_rs::UTF_8;

use super::jaas::{self, Jaas};
use super::properties::{Properties, read_file};
use super::{ConfigError, ConfigResult};
use crate::text;

pub(super) const JAAS_FILE: &str = "java.security.auth.login.config";

/// The `-Dname=value` among the options. Kafka's scripts split them at spaces, whatever their quotes.
pub(super) fn system_properties(options: &str) -> impl Iterator<Item = (&str, &str)> {
    options.split_whitespace().filter_map(|option| option.strip_prefix("-D")?.split_once('='))
}

/// A setting, or else the system property of that name.
pub(super) fn property(properties: &mut Properties, name: &str) -> ConfigResult<Option<String>> {
    Ok(properties.take(name)?.or_else(|| properties.system_property(name).map(str::to_owned)))
}

/// The login in the JAAS file, if one is named. A file without one is an error only for a password, since a
/// broker's own `KAFKA_OPTS` often names such a file.
pub(super) fn login_in_file(properties: &mut Properties, mechanism: Option<&str>) -> ConfigResult<Jaas> {
    let Some(named) = property(properties, JAAS_FILE)? else { return Ok(Jaas::default()) };
    // A second `=` tells Java to read no other file.
    let named = named.trim_start_matches('=');
    let path = Path::new(named.strip_prefix("file://").or(named.strip_prefix("file:")).unwrap_or(named));
    let in_file = |problem| ConfigError::JaasFile { path: path.to_owned(), problem };
    let text = text::decode_all(&read_file("the JAAS file", path)?, UTF_8).replace('\r', "\n");
    let modules = jaas::parse_file(&text).map_err(|error| match error {
        ConfigError::Jaas(problem) => in_file(problem),
        other => other,
    })?;
    let (class, needs_password) = match mechanism {
        Some("PLAIN") => ("PlainLoginModule", true),
        Some("SCRAM-SHA-256" | "SCRAM-SHA-512") => ("ScramLoginModule", true),
        Some("OAUTHBEARER") => ("OAuthBearerLoginModule", false),
        _ => ("Krb5LoginModule", false),
    };
    let mut modules = match modules.filter(|modules| !modules.is_empty()) {
        Some(modules) => modules,
        None if needs_password => return Err(in_file("has no section KafkaClient with a login")),
        None => return Ok(Jaas::default()),
    };
    let mut jaas =
        modules.swap_remove(modules.iter().position(|jaas| jaas.module.ends_with(class)).unwrap_or(0));
    for value in jaas.options.values_mut() {
        *value = properties.resolve("the JAAS file", &properties.with_system_properties(value))?;
    }
    Ok(jaas)
}
