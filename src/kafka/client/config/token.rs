//! OAUTHBEARER tokens from a file or a command.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use encoding_rs::UTF_8;
use serde_json::Value;

use super::shell::ShellLine;
use super::{Secret, redact};
use crate::{Millis, text};

const LARGEST_TOKEN: u64 = 256 << 10;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TokenSource {
    File(PathBuf),
    Command(ShellLine),
}

pub(crate) struct Token {
    pub value: Secret,
    /// Known for a JWT.
    pub expires: Option<Millis>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the token file {} cannot be read: {cause}", redact::path(path))]
    File { path: PathBuf, cause: io::Error },
    #[error("the token command cannot be run: {0}")]
    Start(#[from] io::Error),
    #[error("the token command failed ({0})")]
    Failed(ExitStatus),
    #[error("the token command did not finish within {}", text::span(text::millis(COMMAND_TIMEOUT)))]
    Slow,
    #[error("what was read is neither a token nor JSON with an access_token or token field")]
    Malformed,
}

impl TokenSource {
    /// Blocks while a command runs.
    pub fn read(&self) -> Result<Token, TokenError> {
        let bytes = match self {
            Self::File(path) => std::fs::File::open(path)
                .and_then(read_limited)
                .map_err(|cause| TokenError::File { path: path.clone(), cause })?,
            Self::Command(line) => run(line)?,
        };
        Token::parse(&bytes).ok_or(TokenError::Malformed)
    }
}

impl Token {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = (bytes.len() as u64 <= LARGEST_TOKEN).then(|| text::decode_all(bytes, UTF_8))?;
        let text = text.trim();
        let value = match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => {
                fields.get("access_token").or(fields.get("token"))?.as_str()?.to_owned()
            }
            _ => text.to_owned(),
        };
        let is_token = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        is_token.then(|| Self { expires: expiry(&value), value: Secret(value) })
    }

    pub fn time_left(&self) -> Option<Duration> {
        let left = self.expires?.saturating_sub(jiff::Timestamp::now().as_millisecond());
        Some(Duration::from_millis(left.try_into().unwrap_or(0)))
    }
}

fn expiry(jwt: &str) -> Option<Millis> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?.get("exp")?.as_f64()?;
    Some((seconds * 1000.0) as Millis)
}

fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(LARGEST_TOKEN + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The command's standard error is the user's own, so that its complaints are seen.
fn run(line: &ShellLine) -> Result<Vec<u8>, TokenError> {
    let deadline = Instant::now() + COMMAND_TIMEOUT;
    let mut child = line.command().stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (sender, output) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        std::thread::spawn(move || sender.send(read_limited(stdout)));
    }
    let output = output.recv_timeout(COMMAND_TIMEOUT);
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(output.map_err(|_| TokenError::Slow)??),
            Some(status) => return Err(TokenError::Failed(status)),
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(5)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Err(TokenError::Slow);
            }
        }
    }
}
