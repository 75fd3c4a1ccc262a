//! The rules of docs/architecture.md that the compiler cannot enforce.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::*;

/// A module may import only those before it.
const ORDER: [&str; 24] = [
    "text",
    "error",
    "signals",
    "prefetch",
    "memory",
    "files",
    "kafka",
    "keys",
    "registry",
    "model",
    "reference",
    "source",
    "scan",
    "input",
    "collect",
    "diagnose",
    "observe",
    "nudge",
    "cure",
    "output",
    "agent",
    "commands",
    "cli",
    "testing",
];
/// The rules are pure, so they import nothing that can read or write.
const FOR_DIAGNOSE: [&str; 4] = ["text", "keys", "model", "diagnose"];

/// Every file below `directory`, with its text.
fn files(directory: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        None => files(&path),
        Some(extension) if extension == "rs" => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        Some(_) => Vec::new(),
    };
    paths.flat_map(read).collect()
}

fn source() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let named =
        |(path, text): (PathBuf, String)| (path.strip_prefix(&root).unwrap().display().to_string(), text);
    files(&root).into_iter().map(named).collect()
}

/// The code that ships, without comments. A test may set its scene with any module.
fn product() -> impl Iterator<Item = (String, String)> {
    let for_tests = Regex::new(r"(?ms)^#\[cfg\(test\)\]\nmod tests \{.*|//.*?$").unwrap();
    let ships = |path: &str| {
        !["tests", "properties/", "lib.rs", "main.rs", "fuzzing.rs"]
            .iter()
            .any(|part| path.starts_with(part) || path.contains(&format!("/{part}")))
    };
    let all = source().into_iter().filter(move |(path, _)| ships(path));
    all.map(move |(path, text)| (path, for_tests.replace_all(&text, "").into_owned()))
}

/// What a file takes from the crate's other modules, and may not.
fn against_the_arrows(path: &str, code: &str) -> Vec<String> {
    let module = path.split(['/', '.']).next().unwrap();
    let rank =
        ORDER.iter().position(|name| *name == module).unwrap_or_else(|| panic!("give {module} a place"));
    let allowed = if module == "diagnose" { &FOR_DIAGNOSE[..] } else { &ORDER[..=rank] };
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let from_root = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let named = from_root
        .captures_iter(code)
        .flat_map(|found| found.get(1).unwrap().as_str().split(|c: char| !c.is_alphanumeric()));
    named
        .filter(|name| ORDER.contains(name) && !allowed.contains(name))
        .map(|name| format!("{path} imports {name}"))
        .collect()
}

#[test]
fn no_module_imports_against_the_arrows() {
    let wrong: Vec<_> = product().flat_map(|(path, code)| against_the_arrows(&path, &code)).collect();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn each_way_to_write_such_an_import_is_seen() {
    for code in
        ["use crate::source::Source;", "use crate::{Millis,\n source};", "super::super::source::open()"]
    {
        assert_eq!(against_the_arrows("diagnose/key.rs", code), ["diagnose/key.rs imports source"]);
    }
    assert_eq!(
        against_the_arrows("scan/mod.rs", "use crate::{observe, source};"),
        ["scan/mod.rs imports observe"]
    );
}

/// The constructor is private to `diagnose`. This covers the other ways.
#[test]
fn no_finding_is_built_or_edited_outside_diagnose() {
    let touches = Regex::new(
r"Finding \{\s*(\w+[:,]|\.\.)|&mut (Vec<|\[)?Finding|findings\.(push|extend|retain|insert|remove|clear|iter_mut)|&mut [\w.]*findings|finding\.\w+ \+?= ",
).unwrap();
    let outside = product().filter(|(path, _)| !path.starts_with("diagnose/") && path != "model/finding.rs");
    let wrong: Vec<_> = outside
        .filter_map(|(path, code)| Some(format!("{path}: {}", touches.find(&code)?.as_str())))
        .collect();
    assert_eq!(wrong, [""; 0]);
    assert!(product().any(|(path, code)| path.starts_with("diagnose/") && touches.is_match(&code)));
}

#[test]
fn every_rule_has_an_example_beside_it() {
    let rules = source().into_iter().filter(|(_, text)| text.contains(": Rule = Rule {"));
    let examples: String =
        rules.filter_map(|(_, text)| Some(text.split_once("mod tests {")?.1.to_lowercase())).collect();
    let manual = cleanpoint(["rules"]).json().run().json();
    let codes: Vec<_> =
        manual["rules"].as_array().unwrap().iter().map(|rule| rule["code"].as_str().unwrap()).collect();
    let lacking: Vec<_> = codes
        .iter()
        .filter(|code| {
            !examples.contains(&format!("code::{},", code.replace('-', "")))
                && !examples.contains(&format!("code::{})", code.replace('-', "")))
        })
        .collect();
    assert_eq!((lacking, codes.is_empty()), (Vec::new(), false));
}
