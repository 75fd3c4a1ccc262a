//! `diff`: compare the latest value of each key in a source topic and its copy, while both are written to.

pub(crate) mod flags;
mod report;
#[cfg(test)]
pub(crate) mod tests;

use enum_map::EnumMap;

use crate::diagnose::mirror::{self, MirrorReport};
use crate::model::{Origin, Side};
use crate::observe::mirror::{MirrorOptions, MirrorTopic};
use crate::observe::{self, CheckOptions, Selection};
use crate::source::Source;
use crate::{Error, ErrorKind, Result};

/// One of the two topics, as the user has named it. Both sets of options draw on one budget.
#[derive(Clone, Copy)]
pub(crate) struct NamedTopic<'a> {
    pub source: &'a dyn Source,
    pub options: &'a CheckOptions,
    pub name: &'a str,
}

#[derive(Debug, thiserror::Error)]
enum DiffError {
    #[error("the {}: {}", .0.into_str(), .1)]
    OnSide(Side, Error),
    #[error(
        "the copy: {0}\nFor the copy, -b, -F and -X are --to-bootstrap-server, --to-command-config and --to-command-property."
    )]
    ReachingCopy(Error),
    #[error(
        "the source and the copy are the same topic, {0}, which would always agree with itself\nName the copy with \
         --to-topic, or its cluster with --to-bootstrap-server."
    )]
    SameTopic(String),
}

pub(crate) fn diff(named: EnumMap<Side, NamedTopic<'_>>, options: MirrorOptions) -> Result<MirrorReport> {
    let select = |side: Side| {
        let NamedTopic { source, options, name } = named[side];
        let selected = observe::select(source, &Selection::of(name), &options.assume);
        let (mut subjects, _) = selected.and_then(observe::Selected::all_or_error).map_err(on(side))?;
        Ok::<_, Error>(MirrorTopic { source, options, subject: subjects.swap_remove(0) })
    };
    let (source, copy) = (select(Side::Source)?, select(Side::Copy)?);
    if is_same_topic(&source, &copy) {
        return Err(Error::new(ErrorKind::Input, DiffError::SameTopic(source.subject.topic.name)));
    }
    Ok(mirror::judge(observe::mirror::observe(EnumMap::from_array([source, copy]), options)?))
}

/// Says which side an error is about.
fn on(side: Side) -> impl Fn(Error) -> Error {
    move |error| match (side, error.kind()) {
        // The error's advice names the source's flags, so the copy's flags are added.
        (Side::Copy, kind @ (ErrorKind::Connection | ErrorKind::Denied)) => {
            Error::new(kind, DiffError::ReachingCopy(error))
        }
        (_, kind) => Error::new(kind, DiffError::OnSide(side, error)),
    }
}

/// Whether both sides name one topic. A cluster has many addresses, and test clusters often share a cluster id, so
/// where the addresses differ, both the cluster's id and the topic's id are compared.
fn is_same_topic(source: &MirrorTopic<'_>, copy: &MirrorTopic<'_>) -> bool {
    let (ours, theirs) = (source.source.cluster(), copy.source.cluster());
    let is_same_place = match (&ours.origin, &theirs.origin) {
        (Origin::Directory(a), Origin::Directory(b)) => a.canonicalize().ok() == b.canonicalize().ok(),
        (Origin::Brokers { bootstrap: a, .. }, Origin::Brokers { bootstrap: b, .. }) => {
            let ids = source.subject.topic.id.zip(copy.subject.topic.id);
            a == b || (ours.id.is_some() && ours.id == theirs.id && ids.is_none_or(|(a, b)| a == b))
        }
        _ => std::ptr::eq(ours, theirs),
    };
    is_same_place && source.subject.topic.name == copy.subject.topic.name
}
