//! Routes requests to brokers over a pool of connections, and retries what a new connection may cure.
//!
//! A broker answers a connection's requests in turn, so each request in flight has a connection of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::api::{Api, Versions};
use super::config::{Address, Config};
use super::connection::{Connection, Dialer};
use super::error::{ClientError, ClientResult, Fault};
use super::outage::Outages;
use super::sasl;

const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const LONGEST_BACKOFF: Duration = Duration::from_millis(500);
/// How long one address has to connect before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);
/// Enough to keep those of a scan that fetches ahead.
const MOST_IDLE_CONNECTIONS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Any,
    Broker(i32),
}

pub(crate) struct Reply<T> {
    pub answer: T,
    pub version: i16,
    /// From the request's first byte to the answer's last, without connecting or waiting out a quota.
    pub took: Duration,
}

pub(crate) struct Client {
    dialer: Arc<Dialer>,
    brokers: Mutex<BTreeMap<i32, Address>>,
    idle: Mutex<HashMap<Address, Vec<Connection>>>,
    outages: Outages,
}

impl Client {
    pub fn new(config: Config) -> Self {
        let dialer = Dialer { config, buffers: Default::default(), tokens: Default::default() };
        Self {
            dialer: dialer.into(),
            brokers: Mutex::default(),
            idle: Mutex::default(),
            outages: Outages::default(),
        }
    }

    pub fn config(&self) -> &Config {
        &self.dialer.config
    }

    pub fn timeout(&self) -> Duration {
        self.dialer.config.timeout()
    }

    pub fn broker_ids(&self) -> Vec<i32> {
        self.brokers.lock().keys().copied().collect()
    }

    /// First contact: learns the brokers, and returns the cluster's id and the versions that it offers.
    pub async fn greet(&self) -> ClientResult<(Option<String>, Versions)> {
        self.knock(|patience| self.try_greeting(patience)).await
    }

    /// First contact that asks for nothing but versions, which a broker lists before any login.
    pub async fn versions(&self) -> ClientResult<Versions> {
        Ok(self.knock(|patience| self.lease(Target::Any, patience)).await?.1.versions)
    }

    async fn knock<T, F: Future<Output = ClientResult<T>>>(
        &self,
        ask: impl Fn(Duration) -> F,
    ) -> ClientResult<T> {
        let deadline = Instant::now() + self.dialer.config.first_contact();
        let mut backoff = FIRST_BACKOFF;
        loop {
            let patience = deadline.saturating_duration_since(Instant::now()).max(self.timeout() / 2);
            match ask(patience).await {
                Err(error) if error.is_transient() && Instant::now() + backoff < deadline => {}
                result => return result,
            }
            sleep(backoff).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    async fn try_greeting(&self, patience: Duration) -> ClientResult<(Option<String>, Versions)> {
        let (address, connection) = self.lease(Target::Any, patience).await?;
        let versions = connection.versions.clone();
        let asked = self.send(Target::Any, address.clone(), connection, &brokers_only(), i16::MAX).await;
        // A SASL listener lists its versions to anyone, then hangs up on whoever has not logged in.
        if let Err(ClientError::Bootstrap { fault: Fault::Closed, .. }) = &asked
            && self.dialer.config.login.is_none()
            && let Ok(connection) = Connection::open(&self.dialer, &address, patience).await
            && let Some(offered) = sasl::mechanisms(connection).await
        {
            return Err(ClientError::Bootstrap { address, fault: Fault::ExpectsLogin(offered) });
        }
        let answer = asked?.answer;
        self.learn(&answer);
        Ok((answer.cluster_id.map(|id| id.to_string()), versions))
    }

    /// Asks for metadata, and notes where the brokers are.
    pub async fn metadata(&self, request: &MetadataRequest) -> ClientResult<MetadataResponse> {
        let answer = self.call(Target::Any, request).await?;
        self.learn(&answer);
        Ok(answer)
    }

    pub async fn call<A: Api>(&self, target: Target, request: &A) -> ClientResult<A::Answer> {
        Ok(self.call_up_to(target, request, i16::MAX).await?.answer)
    }

    /// Sends the request in a version no newer than `ceiling`, until it is answered or the timeout is spent.
    pub async fn call_up_to<A: Api>(
        &self,
        target: Target,
        request: &A,
        ceiling: i16,
    ) -> ClientResult<Reply<A::Answer>> {
        let deadline = self.outages.deadline(target, self.timeout())?;
        // The first attempt leaves time for another, since a stalled connection seldom recovers.
        let mut patience = self.timeout() / 3;
        let mut backoff = FIRST_BACKOFF;
        let mut refreshed = Ok(());
        if matches!(target, Target::Broker(id) if !self.brokers.lock().contains_key(&id)) {
            self.refresh_brokers(patience).await?;
        }
        loop {
            let error = match self.attempt(target, request, ceiling, patience).await {
                Err(error) if error.is_transient() => error,
                result => return result,
            };
            if Instant::now() >= deadline {
                // Where no other broker answered either, the next call need not find that out again.
                if let Err(error) = refreshed {
                    self.give_up(Target::Any, deadline, error);
                }
                return Err(self.give_up(target, deadline, error));
            }
            sleep_until(deadline.min(Instant::now() + backoff)).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
            if target != Target::Any {
                // The broker may have left the cluster, or come back at another address.
                refreshed = self.refresh_brokers(self.timeout() / 8).await;
            }
            patience = deadline.saturating_duration_since(Instant::now()).max(self.timeout() / 15);
        }
    }

    fn give_up(&self, target: Target, deadline: Instant, mut error: ClientError) -> ClientError {
        if let ClientError::Bootstrap { fault, .. } | ClientError::Broker { fault, .. } = &mut error
            && let Fault::Silent(waited) = fault
        {
            *waited = self.timeout();
        }
        self.outages.failed(target, deadline - self.timeout(), &error);
        error
    }

    /// One try at a request that the broker holds for `wait`. Its failure counts against no other call.
    pub async fn call_once<A: Api>(
        &self,
        target: Target,
        request: &A,
        ceiling: i16,
        wait: Duration,
    ) -> ClientResult<Reply<A::Answer>> {
        let left = self.outages.deadline(target, self.timeout())?.saturating_duration_since(Instant::now());
        let (address, connection) = self.lease(target, left.min(self.timeout() / 4) + wait).await?;
        self.send(target, address, connection, request, ceiling).await
    }

    async fn attempt<A: Api>(
        &self,
        target: Target,
        request: &A,
        ceiling: i16,
        patience: Duration,
    ) -> ClientResult<Reply<A::Answer>> {
        let started = Instant::now();
        let result = match self.lease(target, patience).await {
            Ok((address, connection)) => self.send(target, address, connection, request, ceiling).await,
            Err(error) => Err(error),
        };
        match &result {
            Err(error) if error.is_transient() => self.outages.failed(target, started, error),
            _ => self.outages.answered(target),
        }
        result
    }

    async fn send<A: Api>(
        &self,
        target: Target,
        address: Address,
        mut connection: Connection,
        request: &A,
        ceiling: i16,
    ) -> ClientResult<Reply<A::Answer>> {
        let version = connection.versions.agree::<A>(ceiling).ok_or(ClientError::Unsupported(A::KEY))?;
        if connection.ready_at > Instant::now() {
            sleep_until(connection.ready_at).await;
        }
        let started = Instant::now();
        let answer = connection.exchange(request, version).await;
        let took = started.elapsed();
        let mut idle = self.idle.lock();
        match answer {
            Ok(answer) => {
                let idle = idle.entry(address).or_default();
                if idle.len() < MOST_IDLE_CONNECTIONS {
                    idle.push(connection);
                }
                Ok(Reply { answer, version, took })
            }
            Err(fault) => {
                // Whatever broke this connection has probably broken the others.
                idle.remove(&address);
                Err(blame(target, address, fault))
            }
        }
    }

    async fn lease(&self, target: Target, patience: Duration) -> ClientResult<(Address, Connection)> {
        let addresses = self.addresses(target)?;
        for address in &addresses {
            if let Some(mut connection) = self.take_idle(address) {
                connection.patience = patience;
                return Ok((address.clone(), connection));
            }
        }
        self.dial(target, addresses, patience).await
    }

    fn take_idle(&self, address: &Address) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let idle = idle.get_mut(address)?;
        idle.retain(Connection::is_fresh);
        idle.pop()
    }

    /// The first of these addresses to connect. Where none does, the most telling fault.
    async fn dial(
        &self,
        target: Target,
        addresses: Vec<Address>,
        patience: Duration,
    ) -> ClientResult<(Address, Connection)> {
        let deadline = Instant::now() + patience;
        let mut waiting = addresses.into_iter().enumerate().peekable();
        let mut dialing = FuturesUnordered::new();
        let mut faults = Vec::new();
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            if let Some((place, address)) = waiting.next_if(|(place, _)| *place == 0 || left > HEAD_START) {
                dialing.push(async move {
                    (place, Connection::open(&self.dialer, &address, left).await, address)
                });
            }
            tokio::select! {
                outcome = dialing.next() => match outcome {
                    Some((_, Ok(connection), address)) => return Ok((address, connection)),
                    Some((place, Err(fault), address)) => faults.push((place, address, fault)),
                    None => break,
                },
                () = sleep(HEAD_START), if waiting.peek().is_some() => {}
            }
        }
        let telling = faults.into_iter().min_by_key(|(place, _, fault)| (fault.is_transient(), *place));
        Err(telling.map_or(ClientError::BrokerGone(-1), |(_, address, fault)| blame(target, address, fault)))
    }

    fn addresses(&self, target: Target) -> ClientResult<Vec<Address>> {
        let brokers = self.brokers.lock();
        let bootstrap = &self.dialer.config.bootstrap;
        match target {
            Target::Broker(id) => Ok(vec![brokers.get(&id).ok_or(ClientError::BrokerGone(id))?.clone()]),
            Target::Any => {
                let others = brokers.values().filter(|address| !bootstrap.contains(address));
                Ok(bootstrap.iter().chain(others).cloned().collect())
            }
        }
    }

    async fn refresh_brokers(&self, patience: Duration) -> ClientResult<()> {
        self.learn(&self.attempt(Target::Any, &brokers_only(), i16::MAX, patience).await?.answer);
        Ok(())
    }

    fn learn(&self, metadata: &MetadataResponse) {
        // A broker that is starting up lists nobody.
        if metadata.brokers.is_empty() {
            return;
        }
        let listed = metadata.brokers.iter().filter_map(|broker| {
            let address = Address { host: broker.host.to_string(), port: broker.port.try_into().ok()? };
            Some((broker.node_id.0, address))
        });
        *self.brokers.lock() = listed.collect();
    }
}

fn brokers_only() -> MetadataRequest {
    MetadataRequest::default().with_topics(Some(Vec::new())).with_allow_auto_topic_creation(false)
}

fn blame(target: Target, address: Address, fault: Fault) -> ClientError {
    match target {
        Target::Any => ClientError::Bootstrap { address, fault },
        Target::Broker(id) => ClientError::Broker { id, address, fault },
    }
}
