//! Whom to trust and whom to claim to be, from Java's or librdkafka's `ssl.*` settings.

use std::path::{Path, PathBuf};

use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::{X509Lookup, X509Store, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509VerifyResult};

use super::error::StoreProblem;
use super::properties::{Properties, read_file};
use super::{ConfigError, ConfigResult, stores};

pub(super) const KEYS: &[&str] = &[
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
    "ssl.truststore.certificates",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.crl.location",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.keystore.type",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.endpoint.identification.algorithm",
    "enable.ssl.certificate.verification",
    "ssl.protocol",
    "ssl.enabled.protocols",
    "ssl.cipher.suites",
    "ssl.keymanager.algorithm",
    "ssl.trustmanager.algorithm",
    // These have no bearing on whom a client trusts.
    "ssl.client.auth",
    "ssl.secure.random.implementation",
];

#[derive(Clone)]
pub(crate) struct Tls {
    pub connector: SslConnector,
    pub verify_chain: bool,
    pub verify_host: bool,
    pub(super) trust: Trust,
    pub(super) revoked: Option<PathBuf>,
    /// The key, and its certificate followed by the issuers.
    pub(super) identity: Option<(PKey<Private>, Vec<X509>)>,
    pub(super) limits: Limits,
}

#[derive(Clone)]
pub(super) enum Trust {
    System,
    Directory(PathBuf),
    Certificates(Vec<X509>),
}

/// TLS 1.2 and 1.3 are both allowed unless a setting says otherwise. Older versions never are.
#[derive(Clone)]
pub(super) struct Limits {
    pub tls12: bool,
    pub tls13: bool,
    /// In OpenSSL's names.
    pub tls12_ciphers: Option<String>,
    pub tls13_ciphers: Option<String>,
}

impl Tls {
    pub(super) fn from_properties(properties: &mut Properties) -> ConfigResult<Self> {
        for key in ["ssl.truststore.type", "ssl.keystore.type"] {
            properties.take_one_of(key, &["JKS", "PKCS12", "PEM"])?;
        }
        for key in ["ssl.keymanager.algorithm", "ssl.trustmanager.algorithm"] {
            properties.take_one_of(key, &["PKIX", "SunX509", "NewSunX509", "X509"])?;
        }
        let verify_chain = properties
            .take_one_of("enable.ssl.certificate.verification", &["true", "false"])?
            != Some("false");
        let verify_host = verifies_host(properties)? && verify_chain;
        let trust = trust(properties)?;
        let revoked = properties.take("ssl.crl.location")?.map(PathBuf::from);
        let (identity, limits) = (identity(properties)?, limits(properties)?);

        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_verify(if verify_chain { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
        builder.set_cert_store(trust_store(&trust, revoked.as_deref())?);
        builder.set_min_proto_version(Some(if limits.tls12 {
            SslVersion::TLS1_2
        } else {
            SslVersion::TLS1_3
        }))?;
        builder.set_max_proto_version((!limits.tls13).then_some(SslVersion::TLS1_2))?;
        limits.tls12_ciphers.as_deref().map(|list| builder.set_cipher_list(list)).transpose()?;
        limits.tls13_ciphers.as_deref().map(|list| builder.set_ciphersuites(list)).transpose()?;
        if let Some((key, chain)) = &identity {
            builder.set_certificate(&chain[0])?;
            chain[1..].iter().try_for_each(|issuer| builder.add_extra_chain_cert(issuer.clone()))?;
            builder.set_private_key(key)?;
        }
        Ok(Self { connector: builder.build(), verify_chain, verify_host, trust, revoked, identity, limits })
    }
}

/// Java turns the check off with an empty value, and librdkafka with `none`.
fn verifies_host(properties: &mut Properties) -> ConfigResult<bool> {
    const KEY: &str = "ssl.endpoint.identification.algorithm";
    let Some(value) = properties.take_raw(KEY) else { return Ok(true) };
    match properties.resolve(KEY, &value)?.to_ascii_lowercase().as_str() {
        "https" => Ok(true),
        "" | "none" => Ok(false),
        _ => {
            Err(ConfigError::Value { key: KEY, allowed: "https, or none to accept any host name".to_owned() })
        }
    }
}

/// The one of `keys` that is set.
fn take_any(
    properties: &mut Properties,
    keys: &[&'static str],
) -> ConfigResult<Option<(&'static str, String)>> {
    let mut found: Option<(&str, String)> = None;
    for key in keys {
        match (properties.take(key)?, &found) {
            (Some(_), Some((other, _))) => return Err(ConfigError::Conflict(other, key)),
            (Some(value), None) => found = Some((*key, value)),
            (None, _) => {}
        }
    }
    Ok(found)
}

/// Opens the file that a `location` setting names, or the PEM text in any other.
fn open<T>(key: &str, value: &str, read: impl FnOnce(&[u8]) -> Result<T, StoreProblem>) -> ConfigResult<T> {
    let (place, bytes) = if key.ends_with(".location") {
        (format!("{key} {value}"), read_file(key, Path::new(value))?)
    } else {
        (key.to_owned(), refold_pem(value).into_bytes())
    };
    read(&bytes).map_err(|problem| ConfigError::Store { place, problem })
}

/// Continuation lines leave PEM text on one line, where OpenSSL wants each marker on its own.
fn refold_pem(text: &str) -> String {
    let text = text.replace("\\n", "\n");
    let parts = text.split("-----").map(|part| {
        if part.starts_with("BEGIN ") || part.starts_with("END ") {
            format!("-----{part}-----\n")
        } else if part.contains("Proc-Type") {
            part.trim_start().to_owned()
        } else {
            part.split_whitespace().flat_map(|line| [line, "\n"]).collect()
        }
    });
    parts.collect()
}

fn trust(properties: &mut Properties) -> ConfigResult<Trust> {
    let keys = ["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
    let password = properties.take("ssl.truststore.password")?;
    Ok(match take_any(properties, &keys)? {
        None => Trust::System,
        Some(("ssl.ca.location", path)) if path == "probe" => Trust::System,
        Some(("ssl.ca.location", path)) if Path::new(&path).is_dir() => Trust::Directory(path.into()),
        Some((key, value)) => {
            Trust::Certificates(open(key, &value, |bytes| stores::certificates(bytes, password.as_deref()))?)
        }
    })
}

fn trust_store(trust: &Trust, revoked: Option<&Path>) -> ConfigResult<X509Store> {
    let mut store = X509StoreBuilder::new()?;
    // As in Java, any trusted certificate ends a chain, be it a root or not.
    store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    let directories = match trust {
        Trust::Certificates(certificates) => {
            certificates.iter().try_for_each(|certificate| store.add_cert(certificate.clone()))?;
            Vec::new()
        }
        Trust::Directory(directory) => vec![directory.clone()],
        Trust::System => {
            let system = openssl_probe::probe();
            let bundle = system.cert_file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
            X509::stack_from_pem(&bundle)?
                .into_iter()
                .try_for_each(|certificate| store.add_cert(certificate))?;
            system.cert_dir
        }
    };
    for directory in directories {
        store.add_lookup(X509Lookup::hash_dir())?.add_dir(&directory.to_string_lossy(), SslFiletype::PEM)?;
    }
    if let Some(path) = revoked {
        read_file("ssl.crl.location", path)?;
        store.add_lookup(X509Lookup::file())?.load_crl_file(path, SslFiletype::PEM)?;
        store.set_flags(X509VerifyFlags::CRL_CHECK)?;
    }
    Ok(store.build())
}

fn identity(properties: &mut Properties) -> ConfigResult<Option<(PKey<Private>, Vec<X509>)>> {
    let of_key = ["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];
    let of_chain = ["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"];
    let (key_at, chain_at) = (take_any(properties, &of_key)?, take_any(properties, &of_chain)?);
    let (password, key_password) =
        (properties.take("ssl.keystore.password")?, properties.take("ssl.key.password")?);
    let Some((setting, value)) = key_at else {
        let missing = ConfigError::Missing {
            what: "the certificate's key",
            keys: "ssl.key.location or ssl.keystore.key",
        };
        return chain_at.map_or(Ok(None), |_| Err(missing));
    };
    let (key, mut pool) =
        open(setting, &value, |bytes| stores::key(bytes, password.as_deref(), key_password.as_deref()))?;
    if let Some((setting, value)) = chain_at {
        pool = open(setting, &value, |bytes| stores::certificates(bytes, None))?;
    }
    let own = pool
        .iter()
        .position(|certificate| certificate.public_key().is_ok_and(|public| public.public_eq(&key)));
    let mut next = Some(own.ok_or(ConfigError::Missing {
        what: "a certificate that matches the private key",
        keys: "ssl.certificate.location or ssl.keystore.certificate.chain",
    })?);
    // A store keeps its certificates in no order, and may hold others.
    let mut chain = Vec::new();
    while let Some(place) = next {
        let certificate = pool.swap_remove(place);
        next = pool
            .iter()
            .position(|issuer| *issuer != certificate && issuer.issued(&certificate) == X509VerifyResult::OK);
        chain.push(certificate);
    }
    Ok(Some((key, chain)))
}

fn limits(properties: &mut Properties) -> ConfigResult<Limits> {
    let newest = properties.take_one_of("ssl.protocol", &["TLS", "SSL", "TLSv1.2", "TLSv1.3"])?;
    let enabled = properties.take("ssl.enabled.protocols")?;
    let allows =
        |version| enabled.as_ref().is_none_or(|list| list.split(',').any(|entry| entry.trim() == version));
    let mut limits = Limits {
        tls12: allows("TLSv1.2"),
        tls13: allows("TLSv1.3") && newest != Some("TLSv1.2"),
        tls12_ciphers: None,
        tls13_ciphers: None,
    };
    let suites = properties.take("ssl.cipher.suites")?;
    if suites.as_ref().is_some_and(|list| list.contains('\0')) {
        return Err(ConfigError::Value { key: "ssl.cipher.suites", allowed: "cipher names".to_owned() });
    }
    match suites {
        // Java lists standard names, of which only those of TLS 1.2 have a key exchange before "WITH".
        Some(list) if list.starts_with("TLS_") => {
            let (old, new): (Vec<_>, Vec<_>) =
                list.split([',', ':']).map(str::trim).partition(|name| name.contains("_WITH_"));
            let old: Vec<_> = old.into_iter().map(openssl::ssl::cipher_name).collect();
            limits.tls12 &= !old.is_empty();
            limits.tls13 &= !new.is_empty();
            limits.tls12_ciphers = limits.tls12.then(|| old.join(":"));
            limits.tls13_ciphers = limits.tls13.then(|| new.join(":"));
        }
        list => limits.tls12_ciphers = list,
    }
    if !limits.tls12 && !limits.tls13 {
        let keys =
            "ssl.enabled.protocols, ssl.protocol and ssl.cipher.suites so that they allow TLSv1.2 or TLSv1.3";
        return Err(ConfigError::Missing { what: "a usable TLS version", keys });
    }
    Ok(limits)
}
