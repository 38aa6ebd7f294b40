//! The expected values are what PyYAML gives.

use proptest::prelude::*;
use serde_json::json;

use crate::{Error, Kind, Source, Value};

fn read(text: &str) -> Result<Value, Error> {
    super::parse(text, &Source::new("f.yml"))
}

fn refusal(text: &str) -> String {
    let error = read(text).unwrap_err();
    format!("{error} | {}", error.remedy.as_ref().unwrap())
}

#[test]
fn plain_scalars_are_typed_as_in_yaml_1_1() {
    for (written, printed) in [
        (
            "[yes, Off, y, nO, ~, Null]",
            "[True, False, 'y', 'nO', None, None]",
        ),
        (
            "[0644, 0x1F, 0b11, 1_000, -1:30, +5]",
            "[420, 31, 3, 1000, -90, 5]",
        ),
        (
            "[089, 0o17, 1e3, 1.0e3, 1:60, 0:30]",
            "['089', '0o17', '1e3', '1.0e3', '1:60', '0:30']",
        ),
        (
            "[1.10, 1., .5, 1.0e+3, 1:30.5, -.inf]",
            "[1.1, 1.0, 0.5, 1000.0, 90.5, -inf]",
        ),
        (
            "[1.2.3, -.5, ., 10.0.0.0/8]",
            "['1.2.3', '-.5', '.', '10.0.0.0/8']",
        ),
        ("[!!str 5, !!int '7', !!float 2, '5']", "['5', 7, 2.0, '5']"),
    ] {
        assert_eq!(read(written).unwrap().to_string(), printed);
    }
}

#[test]
fn dates_are_given_in_iso_form() {
    for (written, iso) in [
        ("2024-02-29", "2024-02-29"),
        (
            "2001-12-14 21:59:43.10 -5",
            "2001-12-14T21:59:43.100000-05:00",
        ),
        ("2001-1-2t3:04:05Z", "2001-01-02T03:04:05+00:00"),
    ] {
        assert_eq!(read(written).unwrap().kind(), &Kind::Date(iso.into()));
    }
    assert_eq!(read("2024-3-1").unwrap().as_str(), Some("2024-3-1"));
}

#[test]
fn own_keys_beat_merges_and_the_first_merge_beats_the_next() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b], '<<': 4}";
    let merged = read(text).unwrap().get("c").unwrap().to_string();
    assert_eq!(merged, "{'x': 1, 'z': 2, 'y': 3, '<<': 4}");
}

#[test]
fn only_the_authors_plain_text_is_a_template() {
    let value = read("a: '{{ x }}'\nb: !unsafe {c: ['{{ x }}']}\nd: !vault x").unwrap();
    let inner = &value.get("b").unwrap().get("c").unwrap().as_list().unwrap()[0];
    assert!(value.get("a").unwrap().is_template() && !inner.is_template());
    assert_eq!(inner.origin().unwrap().to_string(), "f.yml:2:17");
    assert_eq!(value.get("d").unwrap().kind(), &Kind::Sealed("x".into()));
}

#[test]
fn json_is_read_as_json() {
    let value = read("{\n\t\"n\"\n\t:\t1e3,\n\t\"s\": \"\\ud83d\\ude00\\/\"\n}").unwrap();
    assert_eq!(value.to_json(), json!({"n": 1000.0, "s": "😀/"}));
}

#[test]
fn common_slips_are_named() {
    for (text, named) in [
        ("a:\n\tb: 1", "a tab is used for indentation"),
        (
            "a: 1\nb: {{ x }}",
            "f.yml:2:5: invalid YAML: a value that starts with `{{`",
        ),
        ("- b: {{ x }}/y", "put the whole value in quotes"),
        ("a: echo b: c", "put a value that holds `: ` in quotes"),
        ("a: \"C:\\dir\"", "use single quotes"),
        ("a: *.example.org", "quote a value that starts with `*`"),
        (
            "a: 1\n---\nb: 2",
            "f.yml:3:1: invalid YAML: the file holds a second",
        ),
        ("a: 1\nb:\u{a0}c: d: e", "this line has a no-break space"),
        (
            "a:\u{a0}1\n\nb: 2",
            "f.yml:1: invalid YAML: this line has a no-break",
        ),
        ("a: &a [*a]", "an alias refers to a value that contains it"),
    ] {
        assert!(refusal(text).contains(named), "{}", refusal(text));
    }
}

#[test]
fn an_error_does_not_quote_a_password() {
    for value in [
        "!hunter2",
        "*hunter2",
        "!h!hunter2 x",
        "\"hunter2",
        "@hunter2",
        "!!hunter2",
    ] {
        assert!(!refusal(&format!("password: {value}")).contains("hunter2"));
    }
}

#[test]
fn aliases_cannot_outgrow_the_limits() {
    let chain = |levels: usize, body: fn(usize) -> String| {
        let links = (1..levels).map(|level| format!("- &a{level} [{}]\n", body(level - 1)));
        format!("- &a0 x\n{}", links.collect::<String>())
    };
    let wide = chain(30, |below| format!("*a{below}, ").repeat(9));
    assert!(refusal(&wide).contains("past the limit of 5000000 values"));
    let deep = chain(200, |below| format!("*a{below}"));
    assert!(refusal(&deep).contains("limit of 128 levels"));
    assert!(refusal(&"[".repeat(100_000)).contains("limit of 128 levels"));
}

const PIECES: &[&str] = &[
    "a", "é", "0", "1:2", ".", "_", "e+", ": ", "- ", "\n", "  ", "\t", "[", "]", "{", "}", ", ",
    "'", "\"", "\\", "&a ", "*a", "<<", "|", ">-", "#", "? ", "---", "!unsafe ", "!!int ", "\r",
];

fn any_json() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(|number| json!(number)),
        any::<Option<bool>>().prop_map(|flag| json!(flag)),
        "(?s).{0,8}".prop_map(|text| json!(text)),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| json!(items)),
            prop::collection::btree_map(".{0,4}", inner, 0..4).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_text_is_read_or_refused_with_a_place_and_a_remedy(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..16),
    ) {
        match read(&pieces.concat()) {
            Ok(value) => prop_assert!(value.is_null() || value.origin().is_some()),
            Err(error) => prop_assert!(error.origin.is_some() && error.remedy.is_some()),
        }
    }

    #[test]
    fn integers_read_back_in_every_base(number in any::<u64>()) {
        let sixties = format!("{}:{:02}", u128::from(number) + 1, number % 60);
        let text = format!("[{number}, 0{number:o}, 0x{number:x}, 0b{number:b}, {sixties}]");
        let total = (u128::from(number) + 1) * 60 + u128::from(number % 60);
        let expected = format!("[{number}, {number}, {number}, {number}, {total}]");
        prop_assert_eq!(read(&text).unwrap().to_string(), expected);
    }

    #[test]
    fn json_reads_back(item in any_json()) {
        let json = json!([item]);
        prop_assert_eq!(read(&format!("{json:#}")).unwrap().to_json(), json);
    }
}

#[test]
fn a_key_given_twice_is_noted_and_one_that_overrides_a_merge_is_not() {
    let text = "base: &b {port: 1}\nrule:\n  <<: *b\n  port: 22\n  port: 80\n";
    let parsed = super::parse_noting_duplicates(text, &Source::new("f.yml")).unwrap();
    assert_eq!(
        parsed.content.get("rule").unwrap().to_string(),
        "{'port': 80}"
    );
    let warnings: Vec<_> = parsed.duplicates.iter().map(Error::to_string).collect();
    assert_eq!(
        warnings,
        ["f.yml:5:3: the key `port` is given twice, and its first value is lost"]
    );
}
