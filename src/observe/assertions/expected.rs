//! Joins the partitions' comparisons with the expected state. The scan keeps no key and no value, so the few that
//! are shown are fetched again.

use std::collections::HashMap;
use std::sync::Arc;

use super::Expect;
use crate::collect::diff::PartitionState;
use crate::collect::rows::RowComparer;
use crate::input::expect::state::{ExpectedState, ShownWrite};
use crate::keys::ShownKey;
use crate::keys::decode::Decoder;
use crate::model::{Diff, ExpectFacts, Mismatch, TopicFacts, ValueExcerpt};
use crate::source::Source;
use crate::{keys, scan, text};

pub(super) fn facts(
    source: &dyn Source,
    expect: &Expect,
    decoder: &Arc<Decoder<'_>>,
    topic: &TopicFacts,
    partitions: &[&PartitionState],
) -> ExpectFacts {
    let (state, compared) = (&expect.state, partitions.iter().map(|state| &state.partition));
    let is_complete = topic.is_complete() && compared.eq(&topic.subject.partitions);
    let outcome = is_complete.then(|| Diff::new(state, partitions)).transpose();
    let failure = outcome.as_ref().err().map(ToString::to_string);
    let mut diff = outcome.ok().flatten();
    if let Some(Diff { missing, unexpected, wrong, split, rows, .. }) = &mut diff {
        let of_rows = rows.iter_mut().flat_map(|rows| [&mut rows.delete_events, &mut rows.unavailable]);
        let live: Vec<_> =
            [unexpected, wrong, split].into_iter().chain(of_rows).flat_map(|kind| &mut kind.sample).collect();
        let numbers = live.iter().map(|one| one.number).chain(missing.sample.iter().map(|one| one.number));
        let shown = state.shown(&Vec::from_iter(numbers.flatten()));
        missing.sample.iter_mut().for_each(|mismatch| describe(mismatch, state, &shown, None));
        for mismatch in live {
            let place = mismatch.places[0];
            let leader = topic.primary(place.partition);
            let record = leader.and_then(|facts| {
                scan::record_at(source, &facts.replica, place.offset, |at| {
                    if let Some(line) = mismatch.number.filter(|_| state.compared.is_by_field()) {
                        mismatch.fields = RowComparer::new(state, Arc::clone(decoder))
                            .differences(at.value?, at.headers, line);
                    }
                    Some((at.key?.to_vec(), at.value?.to_vec()))
                })
            });
            describe(mismatch, state, &shown, record);
            let unlisted = mismatch
                .key
                .as_ref()
                .filter(|key| mismatch.number.is_none() && !decoder.is_plain_key(key, &[]));
            mismatch.decoded = unlisted.map(|key| ShownKey::of(decoder, key, &[]).text);
        }
    }
    let (shows_values, compares_json) = (state.rules.keep, state.rules.as_json);
    ExpectFacts {
        file: state.name.clone(),
        subset: expect.subset,
        shows_values,
        compares_json,
        has_deletes: state.deletes > 0,
        failure,
        is_keys_only: state.compared.keys_only,
        diff,
    }
}

/// `record` is the key and value that the topic holds.
fn describe(
    mismatch: &mut Mismatch,
    state: &ExpectedState,
    shown: &HashMap<usize, ShownWrite>,
    record: Option<(Vec<u8>, Vec<u8>)>,
) {
    let (key, found) = record.unzip();
    let shown = mismatch.number.and_then(|number| shown.get(&number));
    let kept = shown.and_then(|write| write.value.as_deref());
    let from = kept.zip(found.as_deref()).map_or(0, |(kept, found)| text::excerpt_start(kept, found));
    let dots = if from > 0 { "..." } else { "" };
    let excerpt = |value: Option<&[u8]>, bytes| ValueExcerpt {
        bytes,
        null_marker: None,
        looks_like_json: matches!(value, Some([b'{' | b'[', ..])),
        text: value
            .filter(|_| state.rules.keep)
            .map(|value| format!("{dots}{}", keys::display_value(&value[from..]))),
    };
    let write = mismatch.number.map(|number| state.write(number));
    mismatch.key = shown.map(|write| write.key.clone()).or(key);
    mismatch.line = write.map(|write| write.line);
    let null_marker = mismatch.number.and_then(|number| state.likely_null_marker(number));
    mismatch.expected = write
        .filter(|write| write.value.is_some())
        .map(|write| ValueExcerpt { null_marker, ..excerpt(kept, write.value_bytes as usize) });
    mismatch.found = found.map(|value| excerpt(Some(&value), value.len()));
}
