//! Why a request failed, in words that name the cause and the next step.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;

use super::config::Address;
use crate::{Error, ErrorKind, text};

pub(crate) type ClientResult<T> = Result<T, ClientError>;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("{address} {fault}\n{}", fault.next_step())]
    Bootstrap { address: Address, fault: Fault },
    #[error("broker {id} at its advertised address {address} {fault}\n{}", fault.next_step_for_broker())]
    Broker { id: i32, address: Address, fault: Fault },
    #[error(
        "broker {0} is not in the cluster's list of running brokers\nStart it, or wait for it to rejoin."
    )]
    BrokerGone(i32),
    #[error("the broker has no version of the {0:?} request that cleanpoint speaks")]
    Unsupported(ApiKey),
    #[error("the cluster refused {what}; grant this login the ACL {acl}")]
    Denied { what: String, acl: String },
    #[error("the broker answered {api:?} with {}\nLook in the broker's log for the reason.", describe_code(*code))]
    Rejected { api: ApiKey, code: i16 },
    #[error(
        "the broker's answer to {0:?} left out what was asked for\nTry again, and look in the broker's log."
    )]
    Omitted(ApiKey),
    #[error("another producer took over the transactional id {0}\nLet it finish, or use another id.")]
    Fenced(String),
    #[error(transparent)]
    Transaction(#[from] super::transaction::TransactionError),
}

/// What went wrong on one connection. Each message continues a sentence that starts with the address.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not answer within {}", text::span(text::millis(*.0)))]
    Silent(Duration),
    #[error("closed the connection without answering")]
    Closed,
    #[error("cut its response short, after {received} of {size} bytes")]
    Truncated { received: usize, size: usize },
    #[error("sent a {0:?} response that is not valid")]
    Garbled(ApiKey),
    #[error("announced a response of {}, above the limit of {}", text::size(*size as u64), text::size(*limit as u64))]
    TooLarge { size: usize, limit: usize },
    #[error("does not speak the Kafka protocol: its answer began with \"{0}\"")]
    NotKafka(String),
    #[error("expects TLS, but the connection is plaintext")]
    ExpectsTls,
    #[error("expects a SASL login ({0}), but none is set")]
    ExpectsLogin(String),
    #[error("did not answer the TLS handshake, so it is probably a plaintext port")]
    NotTls,
    #[error("has a certificate from an unknown CA ({0})")]
    UnknownCa(String),
    #[error("has a certificate that was issued for another host name")]
    WrongHost,
    #[error("has a certificate that is not valid ({0})")]
    BadCertificate(String),
    #[error("wants a client certificate that it trusts ({0})")]
    ClientCertificate(String),
    #[error(
        "hung up once it had shown its certificate, so it probably wants a client certificate that it trusts"
    )]
    ClosedAfterCertificate,
    #[error("failed the TLS handshake: {0}")]
    Tls(String),
    #[error("takes no SASL login on this port")]
    NoLoginHere,
    #[error("does not offer the SASL mechanism {asked}, only {offered}")]
    Mechanism { asked: &'static str, offered: String },
    #[error("refused the user name or password: {0}")]
    WrongPassword(String),
    #[error("refused the token: {0}")]
    WrongToken(String),
    #[error("needs a token, but {0}")]
    NoToken(String),
    #[error("cannot be sent this request: {0}")]
    Unsendable(String),
}

impl Fault {
    /// Whether a new connection may fare better.
    pub fn is_transient(&self) -> bool {
        use Fault::*;
        matches!(self, Unreachable(_) | Silent(_) | Closed | Truncated { .. } | Garbled(_))
            || matches!(self, NotTls | ClosedAfterCertificate)
    }

    fn next_step(&self) -> &'static str {
        use Fault::*;
        match self {
            Unreachable(_) => "Check the address given with -b, and that a broker is running there.",
            Silent(_) => "Check that this is a Kafka port, or give a slow broker more time with --timeout.",
            Closed => "Check that this is a Kafka port, and that security.protocol matches its listener.",
            Truncated { .. } | Garbled(_) | TooLarge { .. } => {
                "Check the broker's log and any proxy on the way, then try again."
            }
            NotKafka(_) => "Give -b the port of a broker's listener, which is often 9092.",
            ExpectsTls => "Set security.protocol to SSL or SASL_SSL, with -F FILE or -X.",
            ExpectsLogin(_) => {
                "Set security.protocol to SASL_SSL or SASL_PLAINTEXT and give a login, with -F FILE or -X."
            }
            NotTls => "Use the broker's TLS port, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT.",
            UnknownCa(_) => "Name the CA with ssl.truststore.location or ssl.ca.location.",
            WrongHost => "Connect by a name that the certificate lists, or have this name added to it.",
            BadCertificate(_) => "Renew the broker's certificate, and check this machine's clock.",
            ClientCertificate(_) | ClosedAfterCertificate => {
                "Give one with ssl.keystore.location, or with ssl.certificate.location and ssl.key.location."
            }
            Tls(_) => "Compare the ssl.* settings with those of the broker's listener.",
            NoLoginHere => "Use the broker's SASL port, or set security.protocol to SSL or PLAINTEXT.",
            Mechanism { .. } => "Set sasl.mechanism to one that it offers.",
            WrongPassword(_) => "Check sasl.jaas.config, or sasl.username and sasl.password.",
            WrongToken(_) => "Check that the token is current, and meant for this cluster.",
            Unsendable(_) => "Shorten the names that were given.",
            NoToken(_) => {
                "Check the token's file or command, or the token endpoint with the client's id and secret."
            }
        }
    }

    fn next_step_for_broker(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::NotKafka(_) => {
                "Check that it is running, and that its advertised.listeners can be reached from here."
            }
            Self::Silent(_) | Self::Closed => {
                "Check the broker and the network to it, or allow more time with --timeout."
            }
            _ => self.next_step(),
        }
    }
}

impl ClientError {
    pub fn kind(&self) -> ErrorKind {
        use Fault::*;
        match self {
            Self::Bootstrap { fault, .. } | Self::Broker { fault, .. } => match fault {
                ExpectsLogin(_) | ClientCertificate(_) | WrongPassword(_) | WrongToken(_) => {
                    ErrorKind::Denied
                }
                NoToken(_) | Unsendable(_) => ErrorKind::Input,
                _ => ErrorKind::Connection,
            },
            Self::BrokerGone(_) | Self::Omitted(_) => ErrorKind::Connection,
            Self::Denied { .. } => ErrorKind::Denied,
            Self::Unsupported(_) | Self::Rejected { .. } | Self::Fenced(_) | Self::Transaction(_) => {
                ErrorKind::Refused
            }
        }
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Bootstrap { fault, .. } | Self::Broker { fault, .. } => Some(fault),
            _ => None,
        }
    }

    pub(super) fn is_transient(&self) -> bool {
        self.fault().is_some_and(Fault::is_transient)
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        Self::new(error.kind(), error)
    }
}

fn describe_code(code: i16) -> String {
    match ResponseError::try_from_code(code) {
        None | Some(ResponseError::Unknown(_)) => format!("error {code}"),
        Some(error) => format!("error {code} ({error:?})"),
    }
}
