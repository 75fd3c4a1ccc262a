//! One HTTP request, with a deadline and a cap on the answer. It follows no redirect and uses no proxy, so it
//! reaches only the address that it is given.

use std::time::Instant;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::{Request, StatusCode, Uri, header};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::{Tls, tls};
use crate::text;

const LARGEST_ANSWER: usize = 2 << 20;

/// Completes the server's name. None holds anything that the server sent, which could repeat a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HttpError {
    #[error("cannot be reached: {0}")]
    Unreachable(#[from] std::io::Error),
    #[error("{0}")]
    Tls(String),
    #[error("did not answer in time; --timeout allows more")]
    Slow,
    #[error("does not answer in HTTP; check http:// or https://, and the port")]
    NotHttp,
    #[error("cannot be sent this login, which has characters that HTTP does not allow")]
    Unsendable,
    #[error("sent more than the limit of {}", text::size(LARGEST_ANSWER as u64))]
    TooLarge,
}

pub(crate) struct Call<'a> {
    /// Its path is not used.
    pub server: &'a Uri,
    pub path: &'a str,
    pub headers: &'a [(&'static str, String)],
    /// With one, it is a POST.
    pub form: Option<String>,
    pub tls: Option<&'a Tls>,
    /// Their names, for an error.
    pub tls_settings: &'static str,
    pub deadline: Instant,
}

impl Call<'_> {
    pub fn send(self) -> Result<(StatusCode, Bytes), HttpError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let answer =
            runtime.block_on(async { tokio::time::timeout_at(self.deadline.into(), self.connect()).await });
        // A name lookup that hangs must not keep the caller.
        runtime.shutdown_background();
        answer.unwrap_or(Err(HttpError::Slow))
    }

    async fn connect(&self) -> Result<(StatusCode, Bytes), HttpError> {
        let host = self.server.host().unwrap_or_default().trim_matches(['[', ']']);
        let tls = self.tls.filter(|_| self.server.scheme_str() == Some("https"));
        let port = self.server.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        let socket = TcpStream::connect((host, port)).await?;
        let Some(tls) = tls else { return self.exchange(socket).await };
        let secured = tls::handshake(tls, host, socket).await;
        self.exchange(
            secured.map_err(|fault| HttpError::Tls(format!("{fault}; check {}", self.tls_settings)))?,
        )
        .await
    }

    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(StatusCode, Bytes), HttpError> {
        let host = self.server.authority().map_or("", |authority| authority.as_str());
        let request = match self.form {
            Some(_) => {
                Request::post(self.path).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            }
            None => Request::get(self.path),
        };
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.header(header::HOST, host).header(header::ACCEPT, "application/json, */*");
        let request = request.body(Full::<Bytes>::from(self.form.clone().unwrap_or_default()));
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(|_| HttpError::NotHttp)?;
        tokio::spawn(connection);
        let response = sender.send_request(request.map_err(|_| HttpError::Unsendable)?).await;
        let (head, body) = response.map_err(|_| HttpError::NotHttp)?.into_parts();
        match Limited::new(body, LARGEST_ANSWER).collect().await {
            Ok(body) => Ok((head.status, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(HttpError::TooLarge),
            Err(_) => Err(HttpError::NotHttp),
        }
    }
}

/// A part of a path, a query or a form.
pub(crate) fn escaped(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// What a message calls a server. Its path may hold a secret.
pub(crate) fn name(what: &str, url: &Uri) -> String {
    format!("{what} at {}", url.authority().map_or("", |authority| authority.as_str()))
}
