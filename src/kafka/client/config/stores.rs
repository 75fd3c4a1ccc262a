//! Certificates and keys from JKS, PKCS12 and PEM. The content decides which, since keytool writes PKCS12
//! even to a file named `.jks`.

use std::ptr::null_mut;

use foreign_types::ForeignType;
use jks::{KeyStore, KeyStoreError, KeyStoreOptions};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::error::StoreProblem::{self, *};

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JKS_DIGEST_BYTES: usize = 20;

pub(super) fn certificates(bytes: &[u8], password: Option<&str>) -> Result<Vec<X509>, StoreProblem> {
    let certificates = match kind(bytes) {
        Kind::Pem => X509::stack_from_pem(bytes).map_err(|_| Format)?,
        Kind::Jks => {
            let store = open_jks(bytes, password)?;
            let own = |alias: &str| store.get_private_key_entry_certificate_chain(alias).unwrap_or_default();
            let entries = store.aliases().into_iter().flat_map(|alias| {
                store
                    .get_trusted_certificate_entry(&alias)
                    .map_or_else(|_| own(&alias), |entry| vec![entry.certificate])
            });
            entries.map(|entry| der(&entry.content)).collect::<Result<_, _>>()?
        }
        Kind::Der => match der(bytes) {
            Ok(certificate) => vec![certificate],
            Err(_) => open_pkcs12(bytes, password)?.1,
        },
    };
    if certificates.is_empty() { Err(NoCertificate) } else { Ok(certificates) }
}

/// The first private key, and the certificates that are stored with it.
pub(super) fn key(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<(PKey<Private>, Vec<X509>), StoreProblem> {
    let key_password = key_password.or(password).unwrap_or_default();
    match kind(bytes) {
        Kind::Pem if memchr::memmem::find(bytes, b"PRIVATE KEY").is_none() => Err(NoKey),
        Kind::Pem if key_password.contains('\0') => Err(KeyPassword),
        Kind::Pem => {
            // With a passphrase given, even an empty one, OpenSSL does not prompt on the terminal.
            let key = PKey::private_key_from_pem_passphrase(bytes, key_password.as_bytes());
            let encrypted = memchr::memmem::find(bytes, b"ENCRYPTED").is_some();
            let key = key.map_err(|_| if encrypted { KeyPassword } else { Format })?;
            Ok((key, X509::stack_from_pem(bytes).map_err(|_| Format)?))
        }
        Kind::Jks => {
            let store = open_jks(bytes, Some(password.ok_or(Password)?))?;
            let alias =
                store.aliases().into_iter().find(|alias| store.is_private_key_entry(alias)).ok_or(NoKey)?;
            let entry =
                store.get_private_key_entry(&alias, key_password.as_bytes()).map_err(|_| KeyPassword)?;
            let chain = entry.certificate_chain.iter().map(|entry| der(&entry.content));
            let key = PKey::private_key_from_der(&entry.private_key).map_err(|_| Format)?;
            Ok((key, chain.collect::<Result<_, _>>()?))
        }
        Kind::Der => {
            let (key, certificates) = open_pkcs12(bytes, password)?;
            Ok((key.ok_or(NoKey)?, certificates))
        }
    }
}

enum Kind {
    Jks,
    Pem,
    /// PKCS12, or one bare certificate.
    Der,
}

fn kind(bytes: &[u8]) -> Kind {
    match bytes {
        _ if bytes.starts_with(&JKS_MAGIC) => Kind::Jks,
        _ if memchr::memmem::find(bytes, b"-----BEGIN ").is_some() => Kind::Pem,
        _ => Kind::Der,
    }
}

fn der(bytes: &[u8]) -> Result<X509, StoreProblem> {
    X509::from_der(bytes).map_err(|_| Format)
}

/// Its first key, and all its certificates.
fn open_pkcs12(
    bytes: &[u8],
    password: Option<&str>,
) -> Result<(Option<PKey<Private>>, Vec<X509>), StoreProblem> {
    let mut store = Pkcs12::from_der(bytes).map_err(|_| Format)?;
    let password = Some(password.unwrap_or_default()).filter(|text| !text.contains('\0')).ok_or(Password)?;
    // Java 8 and OpenSSL 1 encrypt certificates with RC2, which OpenSSL 3 keeps in this provider.
    let _legacy = Provider::try_load(None, "legacy", true);
    add_missing_mac(&mut store, password);
    let opened = store.parse2(password).map_err(|_| Password)?;
    Ok((opened.pkey, opened.cert.into_iter().chain(opened.ca.into_iter().flatten()).collect()))
}

/// Java opens a store that has no MAC, whatever the password. OpenSSL 3.0 takes the lack for a wrong password.
#[allow(unsafe_code)]
fn add_missing_mac(store: &mut Pkcs12, password: &str) {
    unsafe extern "C" {
        fn PKCS12_mac_present(store: *const openssl_sys::PKCS12) -> std::ffi::c_int;
    }
    let (store, text, length) = (store.as_ptr(), password.as_ptr().cast(), password.len() as i32);
    // SAFETY: both are borrowed for the calls, and a null salt and digest mean the defaults. Parsing shows a failure.
    unsafe {
        if PKCS12_mac_present(store) == 0 {
            openssl_sys::PKCS12_set_mac(store, text, length, null_mut(), 0, 1, null_mut());
        }
    }
}

/// As in Java, a store opens unchecked where no password is given.
fn open_jks(bytes: &[u8], password: Option<&str>) -> Result<KeyStore, StoreProblem> {
    let (body, digest) = bytes.split_last_chunk::<JKS_DIGEST_BYTES>().ok_or(Format)?;
    jks_lengths_hold(body).ok_or(Format)?;
    // The crate's own check fails on a password outside ASCII.
    if let Some(password) = password
        && openssl::sha::sha1(&[&utf16(password.as_bytes()), &b"Mighty Aphrodite"[..], body].concat())
            != *digest
    {
        return Err(Password);
    }
    let options = KeyStoreOptions {
        ordered_aliases: true,
        case_exact_aliases: true,
        password_bytes: utf16,
        ..Default::default()
    };
    let mut store = KeyStore::with_options(options);
    match store.load(bytes, b"") {
        Ok(()) | Err(KeyStoreError::InvalidDigest) => Ok(store),
        Err(_) => Err(Format),
    }
}

fn utf16(password: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(password).encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// The crate reserves memory for whatever counts a damaged file claims, so they are checked first.
fn jks_lengths_hold(mut rest: &[u8]) -> Option<()> {
    fn number(rest: &mut &[u8], width: usize) -> Option<usize> {
        Some(rest.split_off(..width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }
    fn skip(rest: &mut &[u8], width: usize) -> Option<()> {
        let length = number(rest, width)?;
        rest.split_off(..length).map(drop)
    }
    let rest = &mut rest;
    rest.split_off(..JKS_MAGIC.len())?;
    (number(rest, 4)? == 2).then_some(())?;
    for _ in 0..number(rest, 4)? {
        let has_key = number(rest, 4)? == 1;
        skip(rest, 2)?;
        // The top bits of the entry's date, which a damaged file could push past what a clock holds.
        (rest.split_off(..8)?[0] == 0).then_some(())?;
        let certificates = if has_key { skip(rest, 4).and_then(|()| number(rest, 4))? } else { 1 };
        (0..certificates).try_for_each(|_| skip(rest, 2).and_then(|()| skip(rest, 4)))?;
    }
    rest.is_empty().then_some(())
}
