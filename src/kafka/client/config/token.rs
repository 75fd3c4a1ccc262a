//! OAUTHBEARER tokens from a file, a command or an identity provider.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use encoding_rs::UTF_8;
use serde_json::Value;

use super::issuer::Issuer;
use super::shell::ShellLine;
use super::{Secret, redact};
use crate::{Millis, text};

const LARGEST_TOKEN: u64 = 256 << 10;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TokenSource {
    Given(Secret),
    File(PathBuf),
    Command(ShellLine),
    Issuer(Arc<Issuer>),
}

pub(crate) struct Token {
    pub value: Secret,
    /// Known for a JWT, and where the JSON around it says.
    pub expires: Option<Millis>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the token file {} cannot be read: {cause}", redact::path(path))]
    File { path: PathBuf, cause: io::Error },
    #[error("the token command cannot be run: {0}")]
    Start(#[from] io::Error),
    #[error(
        "the token command uses pipes, variables or other syntax of a shell, and there is no sh to run it"
    )]
    NoShell,
    #[error("{0}")]
    Issuer(String),
    #[error("the token command failed ({0})")]
    Failed(ExitStatus),
    #[error("the token command did not finish within {}", text::span(text::millis(COMMAND_TIMEOUT)))]
    Slow,
    #[error("what was read is neither a token nor JSON with an access_token or token field")]
    Malformed,
}

impl TokenSource {
    /// Blocks while a command runs or a provider is asked.
    pub fn read(&self) -> Result<Token, TokenError> {
        self.read_by(
            Instant::now() + if let Self::Issuer(issuer) = self { issuer.timeout } else { COMMAND_TIMEOUT },
        )
    }

    /// The deadline is for a provider. A command has its own.
    pub fn read_by(&self, deadline: Instant) -> Result<Token, TokenError> {
        let bytes = match self {
            Self::Given(token) => token.expose().into(),
            Self::Issuer(issuer) => issuer.ask(deadline)?.into(),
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
        let (value, seconds) = match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => {
                let token = fields.get("access_token").or(fields.get("token"))?.as_str()?;
                (token.to_owned(), fields.get("expires_in").and_then(Value::as_i64))
            }
            _ => (text.to_owned(), None),
        };
        let stated =
            || Some(jiff::Timestamp::now().as_millisecond().saturating_add(seconds?.saturating_mul(1000)));
        let is_token = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        is_token.then(|| Self { expires: expiry(&value).or_else(stated), value: Secret(value) })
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
    let spawn = |mut command: Command| command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = match spawn(line.command()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            spawn(line.without_shell().ok_or(TokenError::NoShell)?)?
        }
        child => child?,
    };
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
