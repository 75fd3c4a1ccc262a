//! The style and the script, which are part of each page, and the policy that lets nothing else run.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) const STYLE: &str = include_str!("browser/page.css");
pub(super) const SCRIPT: &str = include_str!("browser/page.js");

/// The content security policy. The page may ask its own agent for newer figures, and load nothing else.
pub(crate) static POLICY: LazyLock<String> = LazyLock::new(|| {
    // A browser hashes the text with its line ends normalised, and a checkout on Windows may have changed them.
    let hash = |text: &str| BASE64_STANDARD.encode(openssl::sha::sha256(text.replace('\r', "").as_bytes()));
    format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; img-src data:; \
         form-action 'self'; base-uri 'none'",
        hash(STYLE),
        hash(SCRIPT)
    )
});
