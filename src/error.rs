//! The error that leaves the library. Each module has its own typed error, and converts it to this one.

use std::fmt;

/// The result of anything that could not run.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something could not run. The message names the cause and the next step.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

/// What a caller has to put right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, setting or input file is not valid.
    Input,
    /// The cluster or data directory could not be reached or understood.
    Connection,
    /// The login was refused, or lacks an ACL.
    Denied,
    /// No such topic or partition.
    NotFound,
    /// The request is understood, but cannot be met safely or at all.
    Refused,
    /// The result could not be written.
    Output,
}

/// Converts a module's error, whose every case is of one kind.
macro_rules! always_of_kind {
    ($error:ty, $kind:ident) => {
        impl From<$error> for $crate::Error {
            fn from(error: $error) -> Self {
                Self::new($crate::ErrorKind::$kind, error)
            }
        }
    };
}
pub(crate) use always_of_kind;

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { kind, cause: Box::new(cause) }
    }

    /// What a caller has to put right.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
