//! What a read finds out for `compact` and `erase`.

use std::sync::Arc;

use super::{Fenced, FoundKey};
use crate::Offset;

/// The superseded records of one replica.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Removable {
    pub below_fence: Fenced,
    /// A consumer that is past this offset has seen them all.
    pub highest: Option<Offset>,
}

/// A key in one replica that is certainly a listed id's own, and has a readable value.
#[derive(Debug, Clone)]
pub(crate) struct OwnKey {
    pub key: Arc<FoundKey>,
    pub schema_headers: Vec<(String, Vec<u8>)>,
    /// Of its latest record, if that has a value.
    pub live: Option<Offset>,
    /// Its last superseded or aborted value, and the offset that the cleaner has to reach to remove it.
    pub stale: Option<(Offset, Offset)>,
}
