//! What release 0.1.0 promised still holds. Its flags are checked in src/cli, the JSON of most commands in
//! `contract`, and what needs a broker in tests/live/released.rs.

mod api;
mod files;

use crate::support::*;

#[test]
fn every_finding_code_is_still_a_rule() {
    let report = cleanpoint(["rules"]).json().run().exits(0).json();
    let mut lost = released::lines("codes.txt");
    lost.retain(|code| !report["rules"].as_array().unwrap().iter().any(|rule| rule["code"] == **code));
    assert_eq!(lost, [""; 0]);
    released::assert_fields_stay("rules", &shape(&[report]));
}

#[test]
fn simulate_keeps_its_default_traffic() {
    let lines = released::lines("flags.txt");
    let defaults = lines.iter().filter_map(|line| line.strip_prefix("simulate ")?.split_once(" VALUE ="));
    let flags =
        defaults.filter(|(flag, _)| *flag != "--duration").map(|(flag, value)| format!("{flag}={value}"));
    let flags: Vec<_> = flags.collect();
    assert!(flags.contains(&"--rate=100".to_owned()), "{flags:?}");
    let simulate =
        |flags: &[String]| cleanpoint(["simulate", "--duration=10d"]).args(flags).json().run().exits(0);
    assert_eq!(simulate(&[]).json(), simulate(&flags).json());
}

#[test]
#[should_panic(expected = ".rules[].code: string")]
fn a_field_with_another_type_is_seen() {
    let changed = released::lines("json/rules.txt").join("\n").replace(".code: string", ".code: number");
    released::assert_fields_stay("rules", &changed);
}
