//! What release 0.1.0 promised, from files that no tool updates.

use std::fs;
use std::path::PathBuf;

use super::project_file;

pub fn file(name: &str) -> PathBuf {
    project_file("tests/data/released/0.1.0").join(name)
}

pub fn lines(name: &str) -> Vec<String> {
    let text = fs::read_to_string(file(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert!(!text.is_empty(), "{name} is empty");
    text.lines().map(str::to_owned).collect()
}

/// Asserts that a [`shape`](super::shape) has each field of the release's report, with the same type. A field
/// that was null or an empty list there may hold anything.
#[track_caller]
pub fn assert_fields_stay(report: &str, shape: &str) {
    let is_kept = |field: &String| {
        let mut rests = shape.lines().filter_map(|line| line.strip_prefix(field.as_str()));
        rests.any(|rest| rest.is_empty() || rest.starts_with([':', '.', '[']))
    };
    let mut lost = lines(&format!("json/{report}.txt"));
    lost.retain(|field| !is_kept(field));
    assert!(lost.is_empty(), "the JSON of {report} has lost or retyped {lost:#?}");
}
