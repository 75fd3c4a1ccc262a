//! One logged-in connection, which carries one request at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader};
use kafka_protocol::protocol::Encodable;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::api::{self, Api, Versions};
use super::buffers::Buffers;
use super::config::{Address, Config};
use super::error::Fault;
use super::{field, sasl, tls};

const LARGEST_RESPONSE: usize = 1 << 30;
/// An ApiVersions response takes a few hundred bytes.
const LARGEST_GREETING: usize = 64 << 10;
/// Beyond this, a buffer grows only as bytes arrive.
const RESERVED_ON_TRUST: usize = 16 << 20;
/// Load balancers drop idle connections without a word, the quickest of them after four minutes.
const LONGEST_IDLE: Duration = Duration::from_secs(200);
/// No quota window is nearly this long.
const LONGEST_THROTTLE: Duration = Duration::from_secs(120);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// What every connection of a client is made from.
pub(super) struct Dialer {
    pub config: Config,
    pub buffers: Buffers,
    pub tokens: sasl::TokenCache,
}

pub(super) struct Connection {
    stream: Box<dyn Stream>,
    dialer: Arc<Dialer>,
    pub versions: Versions,
    last_id: i32,
    /// The end of the last exchange, or of the pause that a quota put after it.
    pub ready_at: Instant,
    login_ends: Option<Instant>,
    /// How long the broker may send nothing.
    pub patience: Duration,
}

impl Connection {
    pub async fn open(dialer: &Arc<Dialer>, address: &Address, patience: Duration) -> Result<Self, Fault> {
        let config = &dialer.config;
        let socket = timeout(patience, TcpStream::connect((address.host.as_str(), address.port)))
            .await
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(|error| Fault::Unreachable(error.to_string()))?;
        let stream: Box<dyn Stream> = match &config.tls {
            None => Box::new(socket),
            Some(settings) => {
                let handshake = tls::handshake(settings, &address.host, socket);
                Box::new(timeout(patience, handshake).await.map_err(|_| Fault::Silent(patience))??)
            }
        };
        let mut connection = Self {
            stream,
            dialer: dialer.clone(),
            versions: Versions::default(),
            last_id: 0,
            ready_at: Instant::now(),
            login_ends: None,
            patience,
        };
        let offers = match connection.exchange(&ApiVersionsRequest::default(), 0).await {
            // Older brokers refuse a client's certificate without sending the alert that says so.
            Err(Fault::Closed) if config.tls.is_some() => return Err(Fault::ClosedAfterCertificate),
            answer => answer?.api_keys,
        };
        connection.versions =
            offers.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
        if let Some(login) = &config.login {
            let started = Instant::now();
            let lifetime = sasl::log_in(&mut connection, login, &dialer.tokens).await?;
            connection.login_ends = lifetime.and_then(|lifetime| started.checked_add(lifetime / 5 * 4));
        }
        Ok(connection)
    }

    /// A connection whose login is about to lapse is replaced by a new one, which logs in afresh.
    pub fn is_fresh(&self) -> bool {
        let next_use = self.ready_at.max(Instant::now());
        self.ready_at.elapsed() < LONGEST_IDLE && self.login_ends.is_none_or(|end| next_use < end)
    }

    pub async fn exchange<A: Api>(&mut self, request: &A, version: i16) -> Result<A::Answer, Fault> {
        self.last_id = self.last_id.wrapping_add(1);
        let frame = self.encode(request, version).map_err(Fault::Unsendable)?;
        timeout(self.patience, self.stream.write_all(&frame))
            .await
            .map_err(|_| Fault::Silent(self.patience))?
            .map_err(|error| broken(&error))?;
        let frame = self.read_frame(A::KEY).await?;
        let (_, answer) = api::decode::<A>(frame, version)
            .filter(|(id, _)| *id == self.last_id)
            .ok_or(Fault::Garbled(A::KEY))?;
        let throttle = Duration::from_millis(u64::try_from(A::throttle_ms(&answer)).unwrap_or(0));
        self.ready_at = Instant::now() + throttle.min(LONGEST_THROTTLE);
        Ok(answer)
    }

    fn encode<A: Api>(&self, request: &A, version: i16) -> Result<Vec<u8>, String> {
        let mut frame = vec![0; 4];
        RequestHeader::default()
            .with_request_api_key(A::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.last_id)
            .with_client_id(Some(field(&self.dialer.config.client_id)))
            .encode(&mut frame, A::header_version(version))
            .and_then(|()| request.encode(&mut frame, version))
            .map_err(|error| error.to_string())?;
        let size = i32::try_from(frame.len() - 4).map_err(|error| error.to_string())?;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        Ok(frame)
    }

    async fn read_frame(&mut self, api: ApiKey) -> Result<Bytes, Fault> {
        let mut prefix = Vec::with_capacity(4);
        self.fill(&mut prefix, 4).await?;
        let size = prefix.iter().fold(0, |size, byte| size << 8 | usize::from(*byte));
        if api == ApiKey::ApiVersions && !(4..=LARGEST_GREETING).contains(&size) {
            return Err(match prefix[..] {
                // A TLS alert record.
                [0x15, 3, ..] => Fault::ExpectsTls,
                _ => Fault::NotKafka(prefix.escape_ascii().to_string()),
            });
        }
        if size > LARGEST_RESPONSE {
            return Err(Fault::TooLarge { size, limit: LARGEST_RESPONSE });
        }
        let mut buffer = self.dialer.buffers.take(size.min(RESERVED_ON_TRUST));
        match self.fill(&mut buffer, size).await {
            Ok(()) => Ok(self.dialer.buffers.lend(buffer)),
            Err(Fault::Closed) => Err(Fault::Truncated { received: buffer.len(), size }),
            Err(fault) => Err(fault),
        }
    }

    async fn fill(&mut self, buffer: &mut Vec<u8>, size: usize) -> Result<(), Fault> {
        while buffer.len() < size {
            let missing = size - buffer.len();
            if buffer.len() == buffer.capacity() {
                buffer.reserve_exact(missing.min(buffer.len()));
            }
            let mut rest = (&mut self.stream).take(missing as u64);
            match timeout(self.patience, rest.read_buf(buffer)).await {
                Err(_) => return Err(Fault::Silent(self.patience)),
                Ok(Err(error)) => return Err(broken(&error)),
                Ok(Ok(0)) => return Err(Fault::Closed),
                Ok(Ok(_)) => {}
            }
        }
        Ok(())
    }
}

fn broken(error: &io::Error) -> Fault {
    tls::late_refusal(error).unwrap_or(Fault::Closed)
}
