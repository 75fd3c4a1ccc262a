//! The routes. They answer from the last result, so no client waits for the cluster, nor the agent for a client.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::history::History;
use super::{Status, json, metrics, page};
use crate::text;

/// A connection beyond this many closes the oldest one, so that idle connections cannot shut Prometheus out.
const MOST_CONNECTIONS: usize = 256;
/// A connection serves one request, and holds its answer in memory until then.
const LONGEST_CONNECTION: Duration = Duration::from_secs(60);
const LARGEST_REQUEST: usize = 32 << 10;
const HTML: &str = "text/html; charset=utf-8";
const PLAIN: &str = "text/plain; charset=utf-8";

type Response = hyper::Response<Full<Bytes>>;

pub(super) struct Published {
    status: Status,
    since: Instant,
    metrics: Bytes,
    json: OnceLock<Bytes>,
    /// Each result hands it on to the next.
    history: Arc<Mutex<History>>,
}

impl Published {
    pub fn new(status: Status) -> Arc<Self> {
        Self::with_history(status, Arc::default())
    }

    pub fn replace(channel: &watch::Sender<Arc<Self>>, status: Status) {
        let history = Arc::clone(&channel.borrow().history);
        channel.send_replace(Self::with_history(status, history));
    }

    /// Metrics are rendered here, so that a scrape only copies them.
    fn with_history(status: Status, history: Arc<Mutex<History>>) -> Arc<Self> {
        history.lock().record(&status);
        let metrics = metrics::render(&status).into();
        Arc::new(Self { status, since: Instant::now(), metrics, json: OnceLock::new(), history })
    }
}

pub(super) async fn serve(listener: TcpListener, published: watch::Receiver<Arc<Published>>) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let accepted = listener.accept().await;
        connections.retain(|connection| !connection.is_finished());
        // An error here is most often a want of file descriptors.
        if connections.len() == MOST_CONNECTIONS || accepted.is_err() {
            connections.pop_front().inspect(JoinHandle::abort);
        }
        match accepted {
            Ok((stream, _)) => connections.push_back(tokio::spawn(converse(stream, published.clone()))),
            Err(error) => {
                tracing::debug!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, published: watch::Receiver<Arc<Published>>) {
    let service = service_fn(|request: hyper::Request<_>| {
        let latest = Arc::clone(&published.borrow());
        async move { Ok::<_, Infallible>(answer(request.method().clone(), request.uri().clone(), latest).await) }
    });
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(LARGEST_REQUEST);
    // A client that hangs up or dawdles is no news.
    let _ = tokio::time::timeout(LONGEST_CONNECTION, server.serve_connection(TokioIo::new(stream), service))
        .await;
}

async fn answer(method: Method, uri: Uri, latest: Arc<Published>) -> Response {
    if method != Method::GET && method != Method::HEAD {
        let mut refusal = response(StatusCode::METHOD_NOT_ALLOWED, PLAIN, "Only GET and HEAD are served.\n");
        refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return refusal;
    }
    match uri.path() {
        "/metrics" => {
            response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", latest.metrics.clone())
        }
        "/healthz" => response(StatusCode::OK, PLAIN, "ok\n"),
        "/ready" if latest.status.is_ready => response(StatusCode::OK, PLAIN, "ready\n"),
        "/ready" => {
            let reason = latest.status.outage.as_deref().unwrap_or("the first scan is under way");
            response(StatusCode::SERVICE_UNAVAILABLE, PLAIN, text::one_line(reason) + "\n")
        }
        "/api/v1/report" => {
            let render = move || latest.json.get_or_init(|| json::render(&latest.status).into()).clone();
            off_thread(move || response(StatusCode::OK, "application/json", render())).await
        }
        "/" => off_thread(move || show_page(&latest, uri.query().unwrap_or_default())).await,
        "/runbook" => response(StatusCode::OK, HTML, page::RUNBOOK.as_str()),
        _ => response(
            StatusCode::NOT_FOUND,
            PLAIN,
            "The routes are /, /runbook, /metrics, /api/v1/report, /healthz and /ready.\n",
        ),
    }
}

fn show_page(latest: &Published, query: &str) -> Response {
    let now = latest.status.at.saturating_add(text::millis(latest.since.elapsed()));
    let page = page::Page::with_history(&latest.status, &latest.history.lock(), query, now);
    let code = if page.is_found() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    response(code, HTML, page.to_string())
}

async fn off_thread(render: impl FnOnce() -> Response + Send + 'static) -> Response {
    let failed =
        |_| response(StatusCode::INTERNAL_SERVER_ERROR, PLAIN, "The agent's log says what went wrong.\n");
    tokio::task::spawn_blocking(render).await.unwrap_or_else(failed)
}

fn response(code: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = code;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, page::POLICY.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
