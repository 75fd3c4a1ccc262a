//! The fields of JSON reports, without their values.

use std::collections::BTreeSet;

use serde_json::Value;

/// Every path in some JSON documents, with its type where it is not null.
pub fn shape(documents: &[Value]) -> String {
    fn walk(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
        let kind = match value {
            // Causes are values, and the list of codes pins them.
            Value::Object(_) if path.ends_with("_by_cause") => ": map",
            Value::Object(fields) => {
                return fields.iter().for_each(|(name, v)| walk(&format!("{path}.{name}"), v, lines));
            }
            Value::Array(items) if !items.is_empty() => {
                return items.iter().for_each(|v| walk(&format!("{path}[]"), v, lines));
            }
            Value::Array(_) => "[]",
            Value::Null => "",
            Value::Bool(_) => ": bool",
            Value::Number(_) => ": number",
            Value::String(_) => ": string",
        };
        lines.insert(format!("{path}{kind}"));
    }
    let mut lines = BTreeSet::new();
    documents.iter().for_each(|document| walk("", document, &mut lines));
    let is_refined = |line: &String| {
        [":", "."].iter().any(|next| lines.iter().any(|other| other.starts_with(&format!("{line}{next}"))))
    };
    lines.iter().filter(|line| !is_refined(line)).cloned().collect::<Vec<_>>().join("\n")
}
