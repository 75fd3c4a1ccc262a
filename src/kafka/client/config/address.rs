//! Brokers' addresses, as people and other tools write them.

use std::fmt;
use std::net::Ipv6Addr;

use super::{ConfigError, ConfigResult, PROTOCOLS};

const DEFAULT_PORT: u16 = 9092;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

pub(super) fn parse_list(list: &str, protocol: &'static str) -> ConfigResult<Vec<Address>> {
    let entries = list.split([',', ' ', '\t', '\n']).filter(|entry| !entry.is_empty());
    let parsed = entries.zip(1..).map(|(entry, place)| parse(entry, place, protocol));
    let addresses = parsed.collect::<ConfigResult<Vec<_>>>()?;
    if addresses.is_empty() { Err(ConfigError::NoBootstrap) } else { Ok(addresses) }
}

fn parse(entry: &str, place: usize, protocol: &'static str) -> ConfigResult<Address> {
    let (scheme, rest) = entry.split_once("://").unwrap_or(("", entry));
    // Any other scheme is a listener's name, which says nothing.
    if let Some(scheme) = PROTOCOLS[1..].iter().find(|known| known.eq_ignore_ascii_case(scheme))
        && *scheme != protocol
    {
        return Err(ConfigError::Scheme { scheme, protocol });
    }
    host_and_port(rest.trim_end_matches('/')).ok_or(ConfigError::Address(place))
}

fn host_and_port(text: &str) -> Option<Address> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok().filter(|port| *port != 0)?),
        _ => (text, DEFAULT_PORT),
    };
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.strip_suffix(']').filter(|host| host.parse::<Ipv6Addr>().is_ok())?,
        None if !host.is_empty()
            && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b)) =>
        {
            host
        }
        None => return None,
    };
    Some(Address { host: host.to_owned(), port })
}
