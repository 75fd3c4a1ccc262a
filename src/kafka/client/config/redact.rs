//! What an error may repeat of a setting. A slip in a file can put a secret into any name, path or value, so
//! text is repeated only where it has the form of what was asked for.

use std::path::Path;

const EXTENSIONS: [&str; 16] = [
    "cer",
    "cfg",
    "conf",
    "config",
    "crl",
    "crt",
    "jks",
    "json",
    "jwt",
    "key",
    "p12",
    "pem",
    "pfx",
    "properties",
    "token",
    "txt",
];

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

/// The name of a setting or variable, without whatever has run into it.
pub(super) fn name(text: &str) -> String {
    let mut end = text.find(|c| !is_name_char(c)).unwrap_or(text.len());
    // With its `=` missing, a secret follows the name of its setting directly.
    for word in [".password", ".secret", ".passphrase"] {
        end = end.min(text.find(word).map_or(end, |at| at + word.len()));
    }
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

/// A path that could not be read. It may be the key, token or settings that belong in the file.
pub(super) fn path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = text.chars().all(|c| is_name_char(c) || "/~".contains(c));
    let has_extension = path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known));
    let starts_in_directory = path.ancestors().skip(1).any(|dir| dir.parent().is_some() && dir.is_dir());
    match path.exists() || is_plain && (has_extension || starts_in_directory) {
        true => text.into_owned(),
        false => "(not shown: it does not look like a path, and may be a secret)".to_owned(),
    }
}

/// `None` unless it is the name of a class in a package.
pub(super) fn java_class(text: &str) -> Option<&str> {
    let (package, class) = text.rsplit_once('.')?;
    let is_identifier = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c));
    let is_package = package.split('.').all(is_identifier) && !package.contains(char::is_uppercase);
    (is_package && is_identifier(class) && class.starts_with(char::is_uppercase)).then_some(text)
}

/// librdkafka quotes these settings when it cannot use them, so its message ends at their name.
pub(super) fn librdkafka_message(message: &str) -> String {
    let quoted = ["sasl.oauthbearer.config", "sasl.kerberos.kinit.cmd", "Kerberos ticket refresh failed"];
    let end = quoted.iter().filter_map(|name| Some(message.find(name)? + name.len())).min();
    message[..end.unwrap_or(message.len())].to_owned()
}
