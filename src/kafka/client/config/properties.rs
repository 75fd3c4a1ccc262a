//! Properties files in Java's and kcat's syntax, and the references to secrets in their values.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use java_properties::PropertiesIter;

use super::{ConfigError, ConfigResult, Secret, java, login, redact, tls};
use crate::text;

/// A store with every public CA in it takes a quarter of a megabyte.
const LARGEST_FILE: u64 = 4 << 20;
const SECURITY_PREFIXES: [&str; 6] = ["security.", "ssl.", "sasl.", "enable.ssl.", "enable.sasl.", "https."];
const ALIASES: [(&str, &str); 4] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];
/// A file with one of these is kcat's or librdkafka's, where a backslash is an ordinary character.
const LITERAL_SIGNS: [&str; 5] =
    ["sasl.username", "sasl.password", "sasl.mechanisms", "ssl.ca.location", "ssl.key.location"];
const JAVA_SIGNS: [&str; 2] = ["sasl.jaas.config", "ssl.truststore.location"];
/// A command may well pass settings on to another Kafka client.
const COMMANDS: [&str; 2] = ["sasl.oauthbearer.token.command", "sasl.kerberos.kinit.cmd"];

/// Settings given one by one. Of two with one key, the later wins.
#[derive(Debug, Clone, Default)]
pub(crate) struct Overrides(Vec<(String, Secret)>);

impl Overrides {
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.trim(), value.expose()))
    }

    /// Reads `key=value` pairs.
    pub fn parse(pairs: &[String]) -> ConfigResult<Self> {
        let pairs = pairs.iter().zip(1..).map(|(pair, place)| {
            pair.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or(ConfigError::Override(place))
        });
        pairs.collect()
    }
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Overrides {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        self.0.extend(pairs.into_iter().map(|(key, value)| (key.into(), Secret(value.into()))));
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Overrides {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut overrides = Self::default();
        overrides.extend(pairs);
        overrides
    }
}

#[derive(Clone, Default)]
pub(super) struct Properties {
    settings: BTreeMap<String, String>,
    /// Java's system properties.
    system: BTreeMap<String, String>,
}

impl Properties {
    pub fn read(path: &Path) -> ConfigResult<Self> {
        let bytes = read_file("the client settings", path)?;
        let properties =
            Self::parse(&bytes).map_err(|line| ConfigError::Syntax { path: path.to_owned(), line })?;
        match properties.settings.keys().any(|key| key.trim_end_matches('{') == "KafkaClient") {
            true => Err(ConfigError::JaasForSettings(path.to_owned())),
            false => Ok(properties),
        }
    }

    /// An error is the number of the line at fault.
    pub fn parse(bytes: &[u8]) -> Result<Self, usize> {
        let marked = Encoding::for_bom(bytes).is_some();
        let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
        let text = text::decode_all(bytes, encoding).replace("\r\n", "\n").replace('\r', "\n");
        if let Some(at) = text.find('\0') {
            return Err(text[..at].matches('\n').count() + 1);
        }
        let lines = || text.lines().filter_map(|line| line.split_once('='));
        let has = |signs: &[&str]| lines().any(|(key, _)| signs.contains(&key.trim()));
        let mut properties = Self::default();
        if has(&LITERAL_SIGNS) && !has(&JAVA_SIGNS) {
            for (line, number) in text.lines().map(str::trim).zip(1usize..) {
                if !line.is_empty() && !line.starts_with(['#', '!']) {
                    let (key, value) = line.split_once('=').ok_or(number)?;
                    properties.set(key, value);
                }
            }
            return Ok(properties);
        }
        for (key, value) in parse_java(&text)? {
            properties.set(&key, &value);
        }
        // Java reads these files as Latin-1, and the password that works is the one that Java sends.
        if !marked && !bytes.is_ascii() {
            let as_java = parse_java(&encoding_rs::mem::decode_latin1(bytes))?;
            properties.settings.extend(as_java.into_iter().filter(|(key, _)| key == "sasl.jaas.config"));
        }
        Ok(properties)
    }

    pub fn apply(&mut self, overrides: &Overrides) {
        overrides.0.iter().for_each(|(key, value)| self.set(key, value.expose()));
    }

    pub fn apply_java_options(&mut self, options: &str) {
        self.system.extend(
            java::system_properties(options).map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
    }

    pub fn system_property(&self, name: &str) -> Option<&str> {
        self.system.get(name).map(String::as_str)
    }

    /// Fills in `${name}`, as Java does in a JAAS file.
    pub fn with_system_properties(&self, text: &str) -> String {
        self.system
            .iter()
            .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let key = key.trim();
        let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name);
        self.settings.insert(key.to_owned(), value.trim().to_owned());
    }

    /// The settings with this prefix, without it. Those that start with one of `shared` need not have it.
    pub fn under(&self, prefix: &str, shared: &[&str]) -> Self {
        let is_shared =
            |key: &str| shared.iter().chain(&["config.providers."]).any(|start| key.starts_with(start));
        let shared =
            self.settings.iter().filter(|(key, _)| is_shared(key)).map(|(key, value)| (&**key, value));
        let own = self.settings.iter().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value)));
        let settings = shared.chain(own).map(|(key, value)| (key.to_owned(), value.clone())).collect();
        Self { settings, system: self.system.clone() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn take_raw(&mut self, key: &str) -> Option<String> {
        self.settings.remove(key)
    }

    /// A setting with its references filled in. An empty one counts as not set.
    pub fn take(&mut self, key: &str) -> ConfigResult<Option<String>> {
        let value = self.take_raw(key).filter(|value| !value.is_empty());
        value.map(|value| self.resolve(key, &value)).transpose()
    }

    pub fn take_one_of(
        &mut self,
        key: &'static str,
        allowed: &[&'static str],
    ) -> ConfigResult<Option<&'static str>> {
        let Some(value) = self.take(key)? else { return Ok(None) };
        match allowed.iter().find(|name| name.eq_ignore_ascii_case(&value)) {
            Some(name) => Ok(Some(name)),
            None => Err(ConfigError::Value { key, allowed: format!("one of {}", allowed.join(", ")) }),
        }
    }

    /// The security settings that have a value and have not been taken.
    pub fn security_keys(&self) -> impl Iterator<Item = &str> {
        let set = self.settings.iter().filter(|(_, value)| !value.is_empty());
        set.map(|(key, _)| key.as_str()).filter(|key| is_security(key))
    }

    /// A stray backslash, or line breaks that became spaces, make one setting part of another's value. From there
    /// a password could reach a broker's log as a client id, or the DNS as a host name.
    pub fn refuse_joined_lines(&self) -> ConfigResult<()> {
        let others = ["security.protocol", "bootstrap.servers", "sasl.oauthbearer.client.secret"];
        let names = || {
            others.iter().chain(tls::KEYS).chain(login::KEYS).chain(ALIASES.iter().map(|(alias, _)| alias))
        };
        for (key, value) in self.settings.iter().filter(|(key, _)| !COMMANDS.contains(&key.as_str())) {
            let start = |name: &'static str| {
                let is_set =
                    |(at, _): &(usize, &str)| value[at + name.len()..].starts_with(['=', ':', ' ', '\t']);
                value.match_indices(name).find(is_set).map(|(at, _)| (at, name))
            };
            // An OAuth login has options of these names, for its identity provider.
            let is_oauth = key == "sasl.jaas.config" && value.contains("OAuthBearerLoginModule");
            let others = names().copied().filter(|name| !(is_oauth && name.starts_with("ssl.")));
            if let Some((_, next)) = others.filter_map(start).min() {
                // A line of a PEM key can pass for a name, and has no dot.
                let key = Some(redact::name(key)).filter(|name| name.trim_end_matches('.').contains('.'));
                return Err(ConfigError::JoinedLines {
                    key: key.unwrap_or_else(|| "a setting".to_owned()),
                    next,
                });
            }
        }
        Ok(())
    }

    /// Consumer, serializer and other settings are ignored. A security setting never is, even misspelt.
    pub fn refuse_unknown_security_settings(&self) -> ConfigResult<()> {
        let known = || ["security.protocol"].iter().chain(tls::KEYS).chain(login::KEYS);
        for (key, value) in &self.settings {
            if value.is_empty() || known().any(|known| known == key) || login::is_passed_on(key) {
                continue;
            }
            let spelt = key.to_ascii_lowercase().replace(['_', '-'], ".");
            let near = known().filter(|known| known.len().abs_diff(spelt.len()) <= 2);
            let nearest = near.map(|known| (strsim::osa_distance(known, &spelt), known)).min();
            let hint = match nearest {
                Some((0..=2, known)) => format!("Did you mean {known}?"),
                _ if is_security(&spelt) => {
                    "Remove it, or see docs/connecting.md for what is read.".to_owned()
                }
                _ => continue,
            };
            return Err(ConfigError::UnknownSetting { key: redact::name(key), hint });
        }
        Ok(())
    }

    /// Fills in `${env:NAME}`, `${file:PATH}`, `${file:PATH:KEY}` and `${dir:PATH:NAME}`, as Kafka's
    /// configuration providers do. Anything else in braces is text.
    pub fn resolve(&self, key: &str, value: &str) -> ConfigResult<String> {
        self.substitute(key, value, |_, _, found| found)
    }

    /// `fill` gets the text so far, a reference and its value, and gives what takes the reference's place.
    pub fn substitute(
        &self,
        key: &str,
        value: &str,
        mut fill: impl FnMut(&str, &str, String) -> String,
    ) -> ConfigResult<String> {
        let mut resolved = String::new();
        let mut rest = value;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((reference, after)) = after.split_once('}')
        {
            resolved += before;
            let filled = self.look_up(key, reference)?.map(|found| fill(&resolved, reference, found));
            resolved += &filled.unwrap_or_else(|| format!("${{{reference}}}"));
            rest = after;
        }
        Ok(resolved + rest)
    }

    fn look_up(&self, key: &str, reference: &str) -> ConfigResult<Option<String>> {
        let Some((provider, target)) = reference.split_once(':') else { return Ok(None) };
        let class = self.settings.get(&format!("config.providers.{provider}.class"));
        let unset = |target: String| ConfigError::Reference { key: key.to_owned(), target };
        let whole = |path: &Path| {
            let bytes = read_file(&format!("the file for {key},"), path)?;
            Ok(text::decode_all(&bytes, UTF_8).trim_end_matches(['\r', '\n']).to_owned())
        };
        let kind = class.and_then(|class| class.rsplit('.').next()).unwrap_or(provider);
        let value = match (kind, target.split_once(':')) {
            ("env" | "EnvVarConfigProvider", _) => std::env::var(target)
                .map_err(|_| unset(format!("the environment variable {}", redact::name(target)))),
            ("file" | "FileConfigProvider", None) => whole(Path::new(target)),
            ("file" | "FileConfigProvider", Some((path, name))) => Self::read(Path::new(path))?
                .take_raw(name)
                .ok_or_else(|| unset(format!("{} in {path}", redact::name(name)))),
            ("dir" | "directory" | "DirectoryConfigProvider", Some((path, name))) => {
                whole(&Path::new(path).join(name))
            }
            _ if class.is_some() => Err(ConfigError::UnknownSetting {
                key: format!("config.providers.{provider}.class"),
                hint: "It is Java code. Refer to the secret as ${env:NAME} or ${file:PATH}.".to_owned(),
            }),
            _ => return Ok(None),
        };
        value.map(Some)
    }
}

pub(super) fn is_security(key: &str) -> bool {
    SECURITY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn parse_java(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut pairs = Vec::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8)
        .read_into(|key, value| pairs.push((key, value)))
        .map_err(|error| error.line_number().unwrap_or(1))?;
    Ok(pairs)
}

/// `-` is standard input.
pub(super) fn read_file(what: &str, path: &Path) -> ConfigResult<Vec<u8>> {
    let read = || {
        let file: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
            return Err(io::Error::other(format!("it is larger than {}", crate::text::size(LARGEST_FILE))));
        }
        Ok(bytes)
    };
    read().map_err(|cause| ConfigError::Read { what: what.to_owned(), path: path.to_owned(), cause })
}
