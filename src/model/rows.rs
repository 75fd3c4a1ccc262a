//! What `verify --expect` has found beyond keys, where it compares a topic with a table.

use std::collections::{BTreeMap, BTreeSet};

use super::{Mismatches, Undecoded};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct RowFacts {
    /// Expected rows that the topic has, and that could be decoded.
    pub compared: u64,
    /// By name.
    pub fields: BTreeMap<String, DifferingField>,
    /// Keys that should be gone, whose latest record is a delete event with a value. They count as unexpected.
    pub delete_events: Mismatches,
    /// Keys whose latest value has Debezium's placeholder in one of these fields.
    pub unavailable: Mismatches,
    pub unavailable_fields: BTreeSet<String>,
    /// Expected rows that the topic has, and that could not be decoded.
    pub undecoded: u64,
    /// With its partition.
    pub first_undecoded: Option<(i32, Undecoded)>,
    pub unknown_name: Option<UnknownName>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct DifferingField {
    /// In how many it differs, and for how many of those the file has a value.
    pub rows: u64,
    pub rows_with_value: u64,
    /// Compared rows in which the file has NULL, whether or not they differ.
    pub null_rows: u64,
}

/// In one row. `None` is NULL, or a field that is not there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FieldDifference {
    pub name: String,
    pub expected: Option<String>,
    pub found: Option<String>,
    /// The cell is not written as a database writes a value of the field's type.
    pub has_other_form: bool,
}

/// A name that no record has, with the fields that one does have.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UnknownName {
    #[error(
        "no record has the --value-path {path}\n{} Give one of those, or . for the whole value.",
        has("value", fields)
    )]
    Path { path: String, fields: Vec<String> },
    #[error(
        "no record and no column has the --ignore-field {path}\n{} Correct the name, or leave it out.",
        has("row", fields)
    )]
    Ignored { path: String, fields: Vec<String> },
    #[error(
        "no record has {} of the file: {}\n{} Check --value-path, rename a column, or leave it out with --ignore-field.",
        text::count(columns.len() as u64, "column"), list(columns), has("row", fields)
    )]
    Columns { columns: Vec<String>, fields: Vec<String> },
}

fn has(what: &str, fields: &[String]) -> String {
    match fields {
        [] => format!("The first {what} has no fields."),
        _ => format!("The first {what} has the fields {}.", list(fields)),
    }
}

fn list(names: &[String]) -> String {
    const MOST: usize = 30;
    let more = if names.len() > MOST { ", ..." } else { "" };
    text::printable(&names[..names.len().min(MOST)].join(", ")).into_owned() + more
}
