//! `--missed`: the keys whose delete went to another partition, or had other bytes.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringTreemap;

use crate::collect::own_keys::KeysAt;
use crate::keys::{KeyList, Matching};
use crate::model::{Absent, Replica};
use crate::observe::{self, CheckOptions, Selection};
use crate::source::Source;
use crate::{Offset, Result, scan};

/// By topic and partition: the offsets of the values that a delete missed.
pub(crate) type MissedValues = BTreeMap<String, BTreeMap<i32, RoaringTreemap>>;

#[derive(Debug, thiserror::Error)]
#[error("cannot look for missed deletes in all of {topic}: {reason}")]
struct Incomplete {
    topic: String,
    reason: String,
}

crate::error::always_of_kind!(Incomplete, Connection);

/// Finds the values that a delete missed. Also gives their keys, if there are any, as a list matched by exact bytes.
pub(super) fn find(
    source: &dyn Source,
    selection: &Selection,
    check: &CheckOptions,
) -> Result<(MissedValues, Option<Absent>)> {
    let check = CheckOptions { compare_keys: true, deep: true, all_replicas: false, ..check.clone() };
    let (subjects, _) = observe::select(source, selection, &check.assume)?.all_or_error()?;
    let (mut missed, mut keys) = (MissedValues::new(), BTreeSet::new());
    for read in observe::observe_in_turn(source, subjects, &check, |_| ()) {
        let (facts, values) = (&read.facts, &read.facts.keys.missed_values);
        let incomplete = |reason: String| Incomplete { topic: facts.name().to_owned(), reason };
        if !facts.is_complete() || facts.keys.were_too_many {
            let usual = "a batch is damaged, or its keys do not fit --memory-limit; `cleanpoint check --deep` says which";
            return Err(
                incomplete(facts.unread.first().map_or(usual, |unread| &unread.reason).to_owned()).into()
            );
        }
        let mut jobs = observe::jobs(source, &facts.subject, &check);
        jobs.retain(|job| values.contains_key(&job.replica.partition));
        let collect = |replica: &Replica| KeysAt {
            offsets: values[&replica.partition].iter().map(|offset| offset as Offset).collect(),
            keys: Vec::new(),
        };
        for scanned in scan::scan(source, &jobs, &check.budget, collect) {
            keys.extend(scanned.map_err(|error| incomplete(error.to_string()))?.output);
        }
        if !values.is_empty() {
            missed.insert(facts.name().to_owned(), values.clone());
        }
    }
    let list = (!keys.is_empty())
        .then(|| KeyList::of("the missed deletes", keys.iter().map(Vec::as_slice)))
        .transpose()?;
    let exact = Matching { is_exact: true, ..Matching::default() };
    Ok((missed, list.map(|list| Absent { list: list.matched_by(&exact), require_absent: false })))
}
