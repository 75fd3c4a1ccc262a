//! Sums up what the latest values amount to, where they are compared as rows.

use super::rows::{RowState, SeenNames};
use crate::input::expect::state::ExpectedState;
use crate::model::{DifferingField, Mismatch, Mismatches, Place, RowFacts, SAMPLE, Undecoded};

#[derive(Debug, Clone, Default)]
pub(super) struct RowTally {
    pub facts: RowFacts,
    pub seen: SeenNames,
    /// Keys that the comparison of keys counted as matched, but whose value is a delete event or cannot be decoded.
    pub not_matched: u64,
}

impl RowTally {
    /// Takes a live key that the assertion speaks of. `number` is its number in the expected state.
    pub fn add(&mut self, expected: &ExpectedState, state: &RowState, number: Option<usize>, place: Place) {
        let is_expected = number.is_some_and(|number| expected.write(number).value.is_some());
        let note = |kind: &mut Mismatches| {
            kind.count += 1;
            if kind.sample.len() < SAMPLE {
                kind.sample.push(Mismatch { number, places: vec![place], ..Mismatch::default() });
            }
        };
        if state.is_delete_event && !is_expected {
            note(&mut self.facts.delete_events);
            self.not_matched += u64::from(number.is_some());
        }
        if !state.unavailable.is_empty() {
            note(&mut self.facts.unavailable);
            self.facts.unavailable_fields.extend(state.unavailable.iter().cloned());
        }
        if state.is_undecoded && is_expected {
            self.facts.undecoded += 1;
            self.not_matched += 1;
        }
        self.facts.compared += u64::from(is_expected && !state.is_delete_event && !state.is_undecoded);
        for (name, is_null) in &state.differing {
            let field = self.facts.fields.entry(name.clone()).or_default();
            field.rows += 1;
            field.rows_with_value += u64::from(!is_null);
        }
    }

    pub fn note_undecoded(&mut self, partition: i32, undecoded: Option<Undecoded>) {
        self.facts.first_undecoded =
            self.facts.first_undecoded.take().or(undecoded.map(|one| (partition, one)));
    }

    pub fn merge(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.facts, &other.facts);
        for (ours, theirs) in
            [(&mut ours.delete_events, &theirs.delete_events), (&mut ours.unavailable, &theirs.unavailable)]
        {
            ours.count += theirs.count;
            ours.sample.extend(theirs.sample.iter().take(SAMPLE - ours.sample.len()).cloned());
        }
        for (name, DifferingField { rows, rows_with_value, .. }) in &theirs.fields {
            let field = ours.fields.entry(name.clone()).or_default();
            field.rows += rows;
            field.rows_with_value += rows_with_value;
        }
        ours.unavailable_fields.extend(theirs.unavailable_fields.iter().cloned());
        ours.compared += theirs.compared;
        ours.undecoded += theirs.undecoded;
        ours.first_undecoded = ours.first_undecoded.take().or_else(|| theirs.first_undecoded.clone());
        self.seen.merge(&other.seen);
        self.not_matched += other.not_matched;
    }

    /// `numbers` are the keys of the file that are live in the topic.
    pub fn finish(mut self, expected: &ExpectedState, numbers: impl Iterator<Item = usize>) -> RowFacts {
        self.facts.unknown_name = self.seen.unknown(expected);
        let has_differing_columns = !self.facts.fields.is_empty() && !expected.reading.columns.is_empty();
        for row in numbers.take_while(|_| has_differing_columns).filter_map(|number| expected.row(number)) {
            for (name, _) in expected.cells(row).filter(|(_, cell)| cell.is_none()) {
                self.facts.fields.get_mut(name).into_iter().for_each(|field| field.null_rows += 1);
            }
        }
        self.facts
    }
}
