//! An id in each form that a topic can hold it in.

use super::absent::absent;
use super::expected::expect;
use super::*;
use crate::input::expect::KeyEncoding;
use crate::keys::decode::tests::{Known, framed};
use crate::keys::{KeyList, Matching};
use crate::model::Absent;
use crate::reference::NewRecord;

fn topic_of(records: impl IntoIterator<Item = NewRecord>) -> ReferenceSource {
    let source = cluster(1, 1, &[]);
    source.world().write("t", 0, |log| log.append(records)).unwrap();
    source
}

fn with_keys(keys: &[&[u8]]) -> ReferenceSource {
    topic_of(keys.iter().map(|key| NewRecord::new(key, "v")))
}

fn with_registry() -> VerifyOptions {
    let mut options = at_once();
    options.check.registry = Some(std::sync::Arc::new(Known));
    options
}

/// `status cause`, and the codes of any warnings.
fn status(source: &ReferenceSource, id: &str, matching: &Matching, options: &VerifyOptions) -> String {
    let listed = absent(&[id], false).absent.unwrap();
    let absent = Some(Absent { list: listed.list.matched_by(matching), ..listed });
    let report = run(source, &Assertions { absent, ..Assertions::default() }, options);
    match &report.check.topics[0].assertions.erasure.as_ref().unwrap().keys[..] {
        [key] => format!("{} {}", key.status.into_str(), key.places[0].reason.code()),
        _ if codes(&report).contains(&"part-of-key") => "absent, with a warning".to_owned(),
        _ => "absent".to_owned(),
    }
}

#[test]
fn each_row_of_the_table_of_matches() {
    const UUID: &str = "123e4567-e89b-42d3-a456-426614174000";
    let window = [&42_i64.to_be_bytes()[..], &1_700_000_000_000_i64.to_be_bytes(), &[0; 4]].concat();
    let binary = uuid::Uuid::parse_str(UUID).unwrap();
    let (in_uuid, upper) = (format!("user:{UUID}"), UUID.to_uppercase());
    let cases: &[(&str, &[&[u8]], &str)] = &[
        ("42", &[br#"{"id":42}"#], "live not-deleted"),
        ("42", &[&framed(1, b"T")], "live not-deleted"),
        ("42", &[&42_i32.to_be_bytes()], "live not-deleted"),
        ("42", &[&window], "live not-deleted"),
        (UUID, &[binary.as_bytes()], "live not-deleted"),
        (r#"{"id":42} (Avro, schema 1)"#, &[&framed(1, b"T")], "live not-deleted"),
        (r#"{"id":42}"#, &[&framed(1, b"T")], "unknown lookalike-key"),
        ("42", &[b"0042"], "unknown lookalike-key"),
        (UUID, &[upper.as_bytes()], "unknown lookalike-key"),
        ("ann@example.com", &[b"Ann@Example.com"], "unknown lookalike-key"),
        ("zo\u{eb}", &["zoe\u{308}".as_bytes()], "unknown lookalike-key"),
        ("42", &[b"customer:42"], "unknown part-of-key"),
        ("42", &[&framed(3, b"\x0eT")], "unknown part-of-key"),
        (UUID, &[in_uuid.as_bytes()], "unknown part-of-key"),
        ("u1001|2026-01-02", &[b"u1001"], "unknown part-of-key"),
        ("alice", &[b"alice:settings", b"bob"], "absent, with a warning"),
        ("42", &[b"\x01\x02\x03"], "unknown undecoded-keys"),
        ("42", &[&framed(9, b"T")], "unknown undecoded-keys"),
        ("0x0102ab", &[b"\x01\x02\xab"], "live not-deleted"),
        ("0x0102AB", &[b"\x01\x02\xab"], "unknown undecoded-keys"),
        ("42 (long)", &[b"\x01\x02\x03"], "unknown undecoded-keys"),
        (
            "42",
            &[b"142", b"customer:420", br#"{"id":4.42}"#, &framed(1, b"V"), &framed(3, b"\x0eV")],
            "absent",
        ),
        ("12", &[b"order:2026-12-01", b"2026-01-01T12:00:00Z"], "absent"),
        ("4567", &[b"user:0000aaaa-4567-42d3-a456-426614174000"], "absent"),
        ("alice", &[b"Alice"], "absent"),
        (UUID, &[&[b"H", UUID.as_bytes()].concat()], "unknown lookalike-key"),
        ("123456", &[b"\x08\xc0\xc4\x07"], "unknown lookalike-key"),
        ("u10042", &[b"\x0a\x06u10042"], "unknown lookalike-key"),
        ("42", &[&[300_i64.to_be_bytes(), 42_i64.to_be_bytes()].concat()], "unknown undecoded-keys"),
        ("4", &[&framed(100_001, b"\xc0\x8d\xb7\x014")], "unknown undecoded-keys"),
        ("42", &["42€".as_bytes(), "ノ42".as_bytes()], "absent"),
    ];
    for (id, keys, expected) in cases {
        assert_eq!(
            status(&with_keys(keys), id, &Matching::default(), &with_registry()),
            *expected,
            "{id} in {keys:?}"
        );
    }
}

#[test]
fn the_flags_settle_a_part() {
    let field = |name: &str| Matching { fields: vec![vec![name.into()]], ..Matching::default() };
    let pattern = Matching { pattern: Some("customer:(.*)".parse().unwrap()), ..Matching::default() };
    let exact = Matching { is_exact: true, ..Matching::default() };
    let cases: [(&[&[u8]], _, _); 7] = [
        (&[br#"{"id":"customer:42"}"#], field("id"), "unknown part-of-key"),
        (&[br#"{"tenant":7,"id":42}"#], field("id"), "live not-deleted"),
        (&[br#"{"tenant":42,"id":7}"#], field("id"), "absent"),
        (&[br#"{"tenant":42,"id":7}"#], field("misspelt"), "unknown part-of-key"),
        (&[b"customer:42"], pattern.clone(), "live not-deleted"),
        (&[b"customer:7", b"order:42"], pattern, "absent, with a warning"),
        (&[br#"{"id":42}"#, b"\x01\x02\x03"], exact, "absent"),
    ];
    for (keys, matching, expected) in cases {
        assert_eq!(status(&with_keys(keys), "42", &matching, &at_once()), expected, "{keys:?}");
    }
}

#[test]
fn an_id_that_only_looks_like_a_keys_bytes_earns_no_pass() {
    for (ids, encoding, key) in [
        (["42", "50000000"], KeyEncoding::Long, &framed(9, b"\x0eT")[..]),
        (["7", "50000000"], KeyEncoding::Long, b"50000000"),
        (["42", "0xab12"], KeyEncoding::default(), b"\x01\x02\x03"),
    ] {
        let list = KeyList::typed(ids, encoding).unwrap();
        let assertions =
            Assertions { absent: Some(Absent { list, require_absent: false }), ..Assertions::default() };
        assert_eq!(run(&with_keys(&[key]), &assertions, &at_once()).outcome(), Outcome::Unknown, "{ids:?}");
    }
}

#[test]
fn an_id_in_another_record_is_live_until_that_record_is_replaced() {
    let both = Matching { in_values: true, in_headers: true, ..Matching::default() };
    let order = || NewRecord::new("order-1", r#"{"customer":42}"#);
    for (records, expected) in [
        (vec![order()], "live in-value"),
        (vec![order(), NewRecord::new("order-1", "{}")], "pending in-value"),
        (vec![NewRecord::new("order-1", "{}").header("by", "42")], "live in-header"),
        (vec![NewRecord::new("order-1", [1, 2, 3])], "unknown undecoded-keys"),
        (vec![NewRecord::new("order-1", r#"{"customer":421}"#)], "absent"),
    ] {
        let source = topic_of(records);
        assert_eq!(status(&source, "42", &both, &at_once()), expected);
        assert_eq!(status(&source, "42", &Matching::default(), &at_once()), "absent");
    }
}

#[test]
fn one_live_key_among_many_deleted_ones_of_an_id_is_kept() {
    let window = |n: i64| [&b"42"[..], &(1_700_000_000_000 + n).to_be_bytes()].concat();
    let records = (0..100)
        .map(|n| if n == 50 { NewRecord::new(window(n), "v") } else { NewRecord::tombstone(window(n)) });
    assert_eq!(status(&topic_of(records), "42", &Matching::default(), &at_once()), "live not-deleted");
}

#[test]
fn an_expected_state_names_keys_by_their_ids() {
    let outcome = |keys: &[&[u8]], writes: &[&str], subset| {
        let mut assertions = expect(writes, false);
        assertions.expect.as_mut().unwrap().subset = subset;
        run(&with_keys(keys), &assertions, &with_registry()).outcome()
    };
    assert_eq!(
        outcome(&[&framed(1, b"T"), &framed(3, b"\x0eT")], &["42=v", r#"{"id": 42, "tenant": 7}=v"#], false),
        Outcome::Passed
    );
    assert_eq!(outcome(&[&framed(1, b"T")], &["42"], true), Outcome::Failed);
    assert_eq!(outcome(&[b"customer:42"], &["42"], true), Outcome::Unknown);
    assert_eq!(outcome(&[&framed(9, b"T")], &["42"], true), Outcome::Unknown);
    assert_eq!(outcome(&[&framed(9, b"T")], &["42=v"], false), Outcome::Unknown);
    assert_eq!(outcome(&[b"customer:43"], &["42"], true), Outcome::Passed);
}

#[test]
fn check_deep_finds_a_delete_that_missed_by_its_form() {
    let long_name = [&b"\x90\x03"[..], &[b'a'; 200]].concat();
    let enveloped = br#"{"schema":{"type":"struct"},"payload":{"id":42}}"#;
    let cases: [(&[u8], &[u8], bool); 8] = [
        (&framed(1, b"T"), &framed(2, b"T"), true),
        (&framed(1, b"\x80\x80\x02"), &framed(2, b"\x80\x80\x02"), true),
        (&framed(1, b"T"), b"T", true),
        (&framed(1, b"T"), br#"{"id":42}"#, true),
        (enveloped, br#"{"id":42}"#, true),
        (&framed(1, b"T"), &framed(2, b"V"), false),
        (br#"{"order":42}"#, br#"{"id":42}"#, false),
        (&framed(7, &long_name), &framed(8, &long_name), true),
    ];
    for (i, (written, deleted, is_missed)) in cases.into_iter().enumerate() {
        // The registry does not know the last case's schemas.
        for mut options in [at_once(), with_registry()].into_iter().take(if i == 7 { 1 } else { 2 }) {
            options.check.deep = true;
            let source = topic_of([NewRecord::new(written, "v"), NewRecord::tombstone(deleted)]);
            let check = observe::check(&source, &Selection::of("t"), &options.check).unwrap();
            let found = check.findings().any(|finding| finding.code.into_str() == "lookalike-key");
            assert_eq!(found, is_missed, "{written:?} {deleted:?} {:?}", options.check.registry);
        }
    }
}
