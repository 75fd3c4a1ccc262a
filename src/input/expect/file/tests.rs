use std::io::Cursor;

use super::Wanted::{Keys, KeysAndValues};
use super::*;
use crate::input::expect::state::{ExpectedState, ValueRules};
use crate::keys::KeyList;

/// The rows as `key=value`, with `key` alone for a delete, or else the error.
fn rows_with(
    options: &FileOptions,
    name: &str,
    bytes: impl AsRef<[u8]>,
    wanted: Wanted,
) -> Result<String, String> {
    let mut rows = Vec::new();
    let show =
        |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned);
    let outcome = read(name, bytes.as_ref(), options, wanted, |row| {
        let value = row.value.filter(|_| wanted != Wanted::Keys);
        rows.push(show(row.key) + &value.map(|value| format!("={}", show(value))).unwrap_or_default());
        Ok(())
    });
    outcome.map(|_| rows.join(" ")).map_err(|error| error.to_string())
}

fn rows(name: &str, bytes: impl AsRef<[u8]>, wanted: Wanted) -> Result<String, String> {
    rows_with(&FileOptions::default(), name, bytes, wanted)
}

/// The same text as different programs save it.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        text.trim_end_matches('\n').into(),
        text.replace('\n', "\r").into(),
        text.replacen('\n', "\r\n\n   \n", 2).into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        windows.into(),
    ]
}

#[test]
fn every_layout_of_a_state_reads_the_same() {
    for text in [
        "key,value\n007,1.50\nzoë,\"a,b;\"\"c\"\"\"\nbob,\n",
        "Key ;VALUE\n007;1.50\nzoë;\"a,b;\"\"c\"\"\"\nbob;\n;\n",
        "sep=;\nCustomers;;\n\"value\";\"key\";\"note\"\n1.50;007;x\n\"a,b;\"\"c\"\"\";zoë;\n;bob;;\n",
        "# Exported: today\n# By: me\nkey, value\n007, 1.50\nzoë, \"a,b;\"\"c\"\"\"\nbob, \n",
        "Exported\ttoday\n\t\nkey\tvalue\n007\t1.50\nzoë\ta,b;\"c\"\nbob\t\n",
        "Key Base64,value_base64\nMDA3,MS41MA==\nem/Dqw,YSxiOyJjIg==\nYm9i,\n",
        "007\t1.50\nzoë\ta,b;\"c\"\nbob\t\n",
        "{\"key\":\"007\",\"value\":1.50}\n{\"key\":\"zo\\u00eb\",\"payload\":\"a,b;\\\"c\\\"\"}\n{\"value\":\"\",\"key_base64\":\"Ym9i\"}\n",
        "[\n {\n  \"key\": \"007\", \"x\": {\"}\": 1},\n  \"value\": \"1.50\"\n },\n {\"key\":\"zoë\",\"value\":\"a,b;\\\"c\\\"\"}, {\"key\":\"bob\",\"value\":\"\"}\n]\n",
    ] {
        for saved in savings(text) {
            assert_eq!(
                rows("-", saved, KeysAndValues).as_deref(),
                Ok("007=1.50 zoë=a,b;\"c\" bob="),
                "{text}"
            );
        }
    }
}

#[test]
fn every_layout_of_a_key_list_reads_the_same() {
    for (name, text) in [
        ("keys.txt", "007\nzoë\n#1\n"),
        ("keys.txt", "007 \n zoë\t\n#1\u{a0}\n"),
        ("-", "[\"007\", \"zoë\",\"#1\"]\n"),
        ("-", "[\n  \"007\",\n  \"zoë\",\n  \"#1\"\n]\n"),
        ("keys.json", "\"007\"\n\"zoë\"\n\"#1\"\n"),
        ("keys.txt", "007\nzoë\n\nkey\n#1\n"),
        ("keys.txt", "KEY\n007\nzoë\n#1\n"),
        ("keys.csv", "\"007\",\n\"zoë\",\n\"#1\",\n"),
        ("keys.csv", "Erasure requests\n\nkey\n007\nzoë\n#1\n"),
        ("keys.csv", "ticket;key\n1;007\n2;zoë\n3;#1\n"),
        ("keys.jsonl", "{\"key\":\"007\"}\n{\"key\":\"zoë\"}\n{\"key_base64\":\"IzE=\"}\n"),
        ("-", "{\"key\":\"007\",\"value\":null}\n{\"key\":\"zoë\",\"value\":\"\"}\n{\"key\":\"#1\"}\n"),
    ] {
        for saved in savings(text) {
            assert_eq!(rows(name, saved, Keys).as_deref(), Ok("007 zoë #1"), "{text}");
        }
    }
}

#[test]
fn a_table_that_a_sql_client_drew_gives_its_rows() {
    for text in [
        "+-----+\n| id  |\n+-----+\n| 501 |\n| a|b |\n+-----+\n2 rows in set (0.00 sec)\n",
        "+-----+\n| 501 |\n| a|b |\n+-----+\n",
        "shop=# select id from erased;\n id  \n-----\n 501\n a|b\n(2 rows)\n\nTime: 0.4 ms\n",
        "┌─────┐\n│ id  │\n├─────┤\n│ 501 │\n│ a|b │\n└─────┘\n",
        "| id |\n|:---|\n| 501 |\n| a|b |\n",
        " 501\n-----\n a|b\n",
    ] {
        assert_eq!(rows("-", text, Keys).as_deref(), Ok("501 a|b"), "{text}");
    }
    assert_eq!(rows("-", "ann\n---\nbo\n", Keys).unwrap(), "ann --- bo");
    let wide = " n | user_id \n---+---------\n 1 | u1\n 2 | u2\n(2 rows)\n";
    assert!(rows("-", wide, Keys).unwrap_err().contains("line 1: the row has several columns"));
    assert_eq!(rows_with(&column("user_id"), "-", wide, Keys).unwrap(), "u1 u2");
    assert!(
        rows_with(&column("user_id"), "-", format!("{wide}u3\n"), Keys).unwrap_err().contains("line 6: ")
    );
}

fn column(name: &str) -> FileOptions {
    FileOptions { key_column: Some(name.into()), ..FileOptions::default() }
}

#[test]
fn a_column_is_a_field_of_json() {
    for (name, text) in [
        ("_id", "{\"_id\":\"a\",\"key\":\"x\"}\n{\"_id\":{\"$oid\":\"7\"}}\n"),
        ("user.id", "[{\"user\":{\"id\":\"a\"}},{\"user.id\":7}]"),
    ] {
        assert_eq!(rows_with(&column(name), "-", text, Keys).as_deref(), Ok("a 7"), "{text}");
    }
    let lacking = rows_with(&column("_id"), "-", "{\"_id\":1}\n{\"id\":2}\n", Keys).unwrap_err();
    assert!(lacking.contains("line 2: the object has no field \"_id\""), "{lacking}");
    let both = FileOptions { value_column: Some("plan".into()), ..column("id") };
    assert_eq!(rows_with(&both, "-", "{\"id\":1,\"plan\":\"free\"}", KeysAndValues).unwrap(), "1=free");
}

#[test]
fn a_dump_is_split_where_its_tool_put_the_separator() {
    for (text, expected) in [
        ("user:1#{\"a\":1}\nuser:2#x#y\n", r#"user:1={"a":1} user:2=x#y"#),
        (
            "a:{\"colour\":\"#fff\"}\n% Reached end of topic t [0] at offset 1: exiting\n",
            r##"a={"colour":"#fff"}"##,
        ),
        ("{\"id\":1}:{\"a\":2}\n", r#"{"id":1}={"a":2}"#),
        (
            "CreateTime:17\tPartition:0\tOffset:3\tNO_HEADERS\ta\t1\t2\nProcessed a total of 1 messages\n",
            "a=1\t2",
        ),
        ("Offset:3\t1\n", "Offset:3=1"),
    ] {
        assert_eq!(rows("-", text, KeysAndValues).as_deref(), Ok(expected));
    }
    for not_a_dump in ["partition: 0\noffset: 1\n", "a{\"b\":1}\n", "a,1\n"] {
        assert!(rows("-", not_a_dump, KeysAndValues).unwrap_err().contains("line 1: the line has no tab"));
    }
}

#[test]
fn json_keys_are_not_taken_for_json_lines() {
    assert_eq!(rows("-", "{\"id\":1}\t{\"a\":2}\n", KeysAndValues).unwrap(), r#"{"id":1}={"a":2}"#);
    assert_eq!(rows("-", "{\"id\":1,\"b\":2}\n[\"c\",{}]\n", Keys).unwrap(), r#"{"id":1,"b":2} ["c",{}]"#);
}

#[test]
fn kcat_output_keeps_its_raw_bytes() {
    let kcat = b"{\"topic\":\"j\",\"key\":\"\xff\\u0001\",\"payload\":\"\xfe\\\"\"}\n{\"key\":\"\xfd\",\"payload\":null}\n";
    assert_eq!(rows("-", kcat, KeysAndValues).unwrap(), r#"\xff\x01=\xfe\" \xfd"#);
}

#[test]
fn only_a_stated_marker_deletes() {
    let marked = |marker: &str| FileOptions { null_marker: Some(marker.into()), ..FileOptions::default() };
    let table = "key,value\na,NULL\nb,\nc,\"\"\nd,\"x\r\ny\"\n";
    assert_eq!(rows("-", table, KeysAndValues).unwrap(), "a=NULL b= c= d=x\r\ny");
    assert_eq!(rows_with(&marked("NULL"), "-", table, KeysAndValues).unwrap(), "a b= c= d=x\r\ny");
    assert_eq!(rows_with(&marked(""), "-", table, KeysAndValues).unwrap(), "a=NULL b c= d=x\r\ny");
    let colons = FileOptions { key_separator: Some("::".into()), ..marked("-") };
    assert_eq!(rows_with(&colons, "-", "a::1::2\nb::-\n c::\"\n", KeysAndValues).unwrap(), "a=1::2 b  c=\"");
}

#[test]
fn options_settle_what_detection_refuses() {
    let exact = FileOptions { format: FileFormat::Lines, ..FileOptions::default() };
    assert_eq!(rows_with(&exact, "k.csv", "a,b\nkey\n c\n", Keys).unwrap(), "a,b key  c");
    let ids = FileOptions {
        key_column: Some("customer_id".into()),
        key_encoding: KeyEncoding::Int,
        ..Default::default()
    };
    assert_eq!(rows_with(&ids, "-", "Mail,Customer ID\nx,65\n", Keys).unwrap(), "\0\0\0A");
}

#[test]
fn a_broken_or_ambiguous_file_is_refused_with_its_line_and_cause() {
    let cases: [(&str, &[u8], Wanted, &str); 35] = [
        ("f", b"", Keys, "f: it names no key"),
        ("f", b"key,value\r\n\r\n", KeysAndValues, "f: it names no key"),
        ("f", b"[]", KeysAndValues, "f: it names no key"),
        ("f", b"PK\x03\x04", Keys, "f: this is a workbook"),
        ("f", b"a\nzo\xeb\n", Keys, "line 2: the text is not UTF-8"),
        ("f", b"{\"key\":\"zo\xeb\",\"value\":\"\"}", KeysAndValues, "line 1: the text is not UTF-8"),
        ("f", b"key,value\nb ,1\n", KeysAndValues, "line 2: the key has white space"),
        ("f", "a\u{a0}b".as_bytes(), Keys, "line 1: the key holds a no-break space"),
        ("f", "zoe\u{308}".as_bytes(), Keys, "line 1: the key holds an accent"),
        ("f", b"a\n\x1b[32mb\n", Keys, "line 2: the key holds a tab or another control"),
        ("f", b"key\n1.23457E+11\n", Keys, "line 2: the key is a number that a spreadsheet has rounded"),
        ("f", b"1\n1.2e+18\n", Keys, "line 2: the key is a number that"),
        ("f", b"[1, 1.2E18]", Keys, "line 1: the key is a number that"),
        ("f", b"[\"a\", null]", Keys, "line 1: the key is missing"),
        ("f", b"[{\"id\": 1}]", Keys, "line 1: the object has no field \"key\""),
        ("f", b"ObjectId('507f')\n", Keys, "line 1: the key is wrapped in ObjectId"),
        ("f", b"{\"key\":\"a\",\"value_size\":1}", KeysAndValues, "without --meta-only"),
        ("f", b"a\nkey\nb\n", Keys, "line 2: this looks like a header row"),
        ("f", b"customer_id,email\n1,a@b\n", Keys, "line 1: the row has several columns"),
        ("f.csv", b"1;x\n", Keys, "line 1: the row has several columns"),
        ("f", b"{\"key\":\"a\"}\n", Keys, "line 1: this could be a JSON key"),
        ("f.csv", b"id,value\na,1\n", KeysAndValues, "names the columns \"key\" and \"value\""),
        ("f", b"key,Key,value\n", KeysAndValues, "line 1: two columns are named key"),
        ("f", b"key,value\na,1,2\n", KeysAndValues, "line 2: the row has 3 columns"),
        ("f", b"key,value\na\n", KeysAndValues, "line 2: the row has 1 column"),
        ("f", b"key,value\n,1\n", KeysAndValues, "line 2: the key is missing"),
        ("f", b"key,value\na,\"1\nb,2\n", KeysAndValues, "line 2: a quoted field is never closed"),
        ("f", b"key,value\na,\"1\"2\n", KeysAndValues, "line 2: a quoted field goes on"),
        ("f", b"a\t1\nb 2\n", KeysAndValues, "line 2: the line has no tab"),
        ("f", b"{\"key\":\"a\"}\n", KeysAndValues, "line 1: the value is missing"),
        ("f", b"{\"key\":null,\"payload\":\"a\"}\n", KeysAndValues, "line 1: the key is missing"),
        ("f", b"\n{\"key\":\"a\",\"value\":1,}\n", KeysAndValues, "line 2: the JSON is not valid"),
        (
            "f",
            b"{\"key\":\"a\",\"value\":1}\n{\"key\":\"b\",\"val",
            KeysAndValues,
            "line 2: a string is not closed",
        ),
        ("f", b"[{\"key\":\"a\",\"value\":1},\n", KeysAndValues, "line 1: the array is not closed"),
        (
            "f",
            b"{\"key\":\"a\",\"value\":1}\n% Reached end\n",
            KeysAndValues,
            "line 2: this is not a JSON object",
        ),
    ];
    for (name, bytes, wanted, message) in cases {
        let error = rows(name, bytes, wanted).unwrap_err();
        assert!(error.contains(message), "{}: {error}", bytes.escape_ascii());
    }
}

#[test]
fn limits_are_refused_by_name() {
    let endless = Input::new("f", std::io::repeat(b'a'));
    let error = KeyList::read(endless, &FileOptions::default()).unwrap_err();
    assert!(error.to_string().starts_with("f, line 1: the record is longer than 64.0 MiB"), "{error}");

    let deep = format!("{{\"key\":\"a\",\"value\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let read = |as_json| {
        let input = Input::new("f", Cursor::new(deep.clone()));
        ExpectedState::read(input, &FileOptions::default(), ValueRules { as_json, keep: false })
    };
    assert!(read(true).unwrap_err().to_string().contains("line 1: the value nests deeper than 128"));
    assert_eq!(read(false).unwrap().write(0).value_bytes, 200_000);
}

#[test]
fn a_list_counts_each_key_once_and_has_the_digest_of_its_file() {
    let list = KeyList::read(Input::new("f", &b"a\nb\na\n"[..]), &FileOptions::default()).unwrap();
    assert_eq!((list.len(), list.key(1), list.line(1)), (2, &b"b"[..], 2));
    assert_eq!(list.sha256.unwrap(), "c9cec88805eba4528d8ff787705e91790705fa8f3f2f54c15418996a2a0bab92");
}
