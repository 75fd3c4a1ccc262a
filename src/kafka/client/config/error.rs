//! What is wrong with a client's settings. No message repeats a value that could be a secret.

use std::io;
use std::path::PathBuf;

use super::redact;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error(
        "no cluster was named\nGive -b HOST:PORT, set bootstrap.servers in -F FILE, or read files with --data-dir."
    )]
    NoBootstrap,
    #[error(
        "entry {0} of -b or bootstrap.servers is not a broker's address\nWrite HOST:PORT, with commas between several."
    )]
    Address(usize),
    #[error(
        "the address asks for {scheme}, but security.protocol is {protocol}\nSet security.protocol={scheme}."
    )]
    Scheme { scheme: &'static str, protocol: &'static str },
    #[error("a timeout of zero leaves no time to answer\nGive one such as 15s.")]
    NoTime,
    #[error("cannot read {what} {}: {cause}\nCheck the path and its permissions.", redact::path(path))]
    Read { what: String, path: PathBuf, cause: io::Error },
    #[error("line {line} of {} is not a setting\nWrite one key=value on each line.", path.display())]
    Syntax { path: PathBuf, line: usize },
    #[error("setting number {0} has no key or no '='\nWrite -X key=value.")]
    Override(usize),
    #[error("the security setting {key} is not understood, so no connection is made\n{hint}")]
    UnknownSetting { key: String, hint: String },
    #[error(
        "the value of {key} runs on into the setting {next}\n\
         Put each setting on a line of its own, and remove any backslash from the end of its last line."
    )]
    JoinedLines { key: String, next: &'static str },
    #[error("the value of {key} is not understood\nUse {allowed}.")]
    Value { key: &'static str, allowed: String },
    #[error(
        "{0} is set, but security.protocol is not\nSet it to SSL, SASL_SSL, SASL_PLAINTEXT or PLAINTEXT."
    )]
    NoProtocol(String),
    #[error("{what} is missing\nSet {keys}.")]
    Missing { what: &'static str, keys: &'static str },
    #[error("{0} and {1} are both set\nKeep one of them.")]
    Conflict(&'static str, &'static str),
    #[error("{key} refers to {target}, which is not set\nSet it, or correct the reference.")]
    Reference { key: String, target: String },
    #[error("sasl.jaas.config {0}\nWrite it as: MODULE required username=\"NAME\" password=\"PASSWORD\";")]
    Jaas(&'static str),
    #[error(
        "the JAAS file {} {problem}\n\
         Write it as: KafkaClient {{ MODULE required username=\"NAME\" password=\"PASSWORD\"; }};",
        path.display()
    )]
    JaasFile { path: PathBuf, problem: &'static str },
    #[error(
        "{} is a JAAS file, and not the client's settings\n\
         Name it with -X java.security.auth.login.config=FILE, and set security.protocol and sasl.mechanism.",
        .0.display()
    )]
    JaasForSettings(PathBuf),
    #[error(
        "{0} is Java code, which cleanpoint cannot run\n\
         Set sasl.mechanism=OAUTHBEARER, and sasl.oauthbearer.token.command to a command that prints a token."
    )]
    JavaClass(String),
    #[error("{place} {problem}\n{}", problem.next_step())]
    Store { place: String, problem: StoreProblem },
    #[error(
        "OpenSSL refuses the TLS settings: {0}\nCheck the ssl.* settings, and that the key belongs to the certificate."
    )]
    Tls(String),
    #[error("{login} needs the librdkafka reader\nLeave out --reader wire.")]
    NeedsLibrdkafka { login: &'static str },
    #[error("this build has no {login}\nBuild cleanpoint with: cargo install --path . --features {feature}")]
    NeedsFeature { login: &'static str, feature: &'static str },
    #[error(
        "librdkafka cannot keep to {0}\nRemove the setting, or use a command and reader that do not need librdkafka."
    )]
    BeyondLibrdkafka(&'static str),
    #[error("librdkafka refuses the settings: {0}\nCorrect the sasl.* or ssl.* setting that it names.")]
    Librdkafka(String),
    #[error(
        "there is no token: {0}\nCheck the token's file or command, or the token endpoint with the client's id and secret."
    )]
    Token(#[from] super::token::TokenError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreProblem {
    #[error("is not a JKS, PKCS12 or PEM file, or is damaged")]
    Format,
    #[error("does not open with the password given")]
    Password,
    #[error("holds a private key that does not open with the password given")]
    KeyPassword,
    #[error("holds no certificate")]
    NoCertificate,
    #[error("holds no private key")]
    NoKey,
}

impl StoreProblem {
    fn next_step(&self) -> &'static str {
        match self {
            Self::Format | Self::NoCertificate => "Look at it with keytool -list or openssl x509.",
            Self::Password => "Check ssl.truststore.password or ssl.keystore.password.",
            Self::KeyPassword => "Check ssl.key.password.",
            Self::NoKey => "Name the file with this client's own key, not the one with the CA.",
        }
    }
}

impl From<openssl::error::ErrorStack> for ConfigError {
    fn from(stack: openssl::error::ErrorStack) -> Self {
        Self::Tls(crate::kafka::client::tls::reasons(&stack))
    }
}

crate::error::always_of_kind!(ConfigError, Input);
