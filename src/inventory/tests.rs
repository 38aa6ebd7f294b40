use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

const SITE: &str = "
loose
[web]
w[3:4]
w1
[db]
d1
w1
::2
[empty]
[site:children]
db
web
";

struct Written {
    folder: tempfile::TempDir,
    settings: Settings,
}

impl Written {
    fn new(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings {
            inventory: vec![folder.path().join("hosts")],
            ..Settings::default()
        };
        let written = Self { folder, settings };
        written.write(text);
        written
    }

    fn write(&self, text: &str) {
        std::fs::write(self.folder.path().join("hosts"), text).unwrap();
    }

    fn load(&self) -> Result<Inventory, Error> {
        Inventory::load(&self.settings, &Files::default())
    }
}

fn selected(inventory: &Inventory, pattern: &str) -> Vec<String> {
    let hosts = inventory.select(pattern).unwrap().hosts.into_iter();
    hosts.map(|host| inventory.name(host).to_string()).collect()
}

fn variable(inventory: &Inventory, host: &str, name: &str) -> Option<Value> {
    let layers = inventory.try_layers(inventory.find(host)?).unwrap();
    layers
        .iter()
        .rev()
        .find_map(|layer| layer.get(name))
        .cloned()
}

#[test]
fn patterns_select_in_ansibles_order() {
    let inventory = Written::new(SITE).load().unwrap();
    for (pattern, hosts) in [
        ("all", "loose d1 w1 ::2 w3 w4"),
        ("!w3:web", "w4 w1"),
        ("&db, web", "w1"),
        ("site:!db", "w3 w4"),
        ("web[-1],web[0:1]", "w1 w3 w4"),
        ("web[1:]", "w4 w1"),
        ("~w[13]", "w3 w1"),
        ("w?", "w3 w4 w1"),
        ("::2", "::2"),
        ("empty", ""),
        ("localhost:d1", "localhost d1"),
    ] {
        assert_eq!(selected(&inventory, pattern).join(" "), hosts, "{pattern}");
    }
}

#[test]
fn what_plays_add_outlives_a_refresh_and_ids_stay() {
    let written = Written::new(SITE);
    let mut inventory = written.load().unwrap();
    let (loose, w1) = (inventory.find("loose").unwrap(), inventory.find("w1"));
    let port = Map::from_iter([("ansible_ssh_port", 2200_i64)]);
    let add = |inventory: &mut Inventory| inventory.add_host("new", &["web".into()], port.clone());
    assert_eq!(
        (add(&mut inventory), add(&mut inventory)),
        (Ok(true), Ok(false))
    );
    assert!(
        inventory
            .add_to_group(loose, "linux", &["os".into()])
            .unwrap()
    );
    written.write("first\nloose\n[web]\nw1\n[os:vars]\nkind=os\n[os]");
    inventory
        .refresh(&written.settings, &Files::default())
        .unwrap();
    assert_eq!(selected(&inventory, "all"), ["new", "first", "w1", "loose"]);
    assert_eq!((inventory.find("w1"), inventory.find("d1")), (w1, None));
    assert_eq!(inventory.group_names(loose).to_string(), "['linux', 'os']");
    assert_eq!(variable(&inventory, "loose", "kind"), Some("os".into()));
    assert_eq!(
        variable(&inventory, "new", "ansible_ssh_port"),
        Some(2200_i64.into())
    );
}

#[test]
fn an_address_alone_never_makes_a_listed_host_stand_for_localhost() {
    let inventory = Written::new("127.0.0.1:2200").load().unwrap();
    assert!(inventory.is_implicit(inventory.find("localhost").unwrap()));
    assert_eq!(
        variable(&inventory, "127.0.0.1", "ansible_connection"),
        None
    );
    let inventory = Written::new("127.0.0.1 ansible_connection=local")
        .load()
        .unwrap();
    assert_eq!(selected(&inventory, "localhost"), ["127.0.0.1"]);
}

const INI_PIECES: &[&str] = &[
    "a",
    "b",
    "é",
    "0",
    "9",
    "\n",
    "\n[",
    "]\n",
    ":vars",
    ":children",
    "[",
    "]",
    ":",
    " ",
    " x=",
    "'",
    "\"",
    "\\",
    "#",
    "{",
    "}",
    "(",
    ")",
    ",",
    ".",
    "_",
    "-",
    "all",
    "[1:3]",
    "0x",
    "\\u",
];
const PATTERN_PIECES: &[&str] = &[
    "web", "db", "w", "1", "é", "all", ":", ",", "!", "&", "~", "*", "?", "[", "]", "-", "(", " ",
];
const NAMES: &[&str] = &["web", "db", "site", "w1", "w*", "empty", "nosuch"];

fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

fn python_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<i64>>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        prop::num::f64::NORMAL.prop_map(Value::from),
        "[ -~\n\té]{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[a-c]", inner), 0..3)
                .prop_map(|map| Map::from_iter(map).into()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_file_is_refused_with_a_remedy_or_has_every_host_in_all(text in text_of(INI_PIECES)) {
        match Written::new(&text).load() {
            Ok(inventory) => {
                prop_assert_eq!(inventory.graph.members(ALL).len(), inventory.hosts().len());
            }
            Err(error) => prop_assert!(error.origin.is_some() && error.remedy.is_some()),
        }
    }

    #[test]
    fn an_ini_value_reads_back_what_python_prints(value in python_value()) {
        let text = format!("h\n[all:vars]\nv={}", value.repr());
        let inventory = Written::new(&text).load().unwrap();
        prop_assert_eq!(variable(&inventory, "h", "v"), Some(value));
    }

    #[test]
    fn no_pattern_gets_past_the_limit(pattern in text_of(PATTERN_PIECES)) {
        let mut inventory = Written::new(SITE).load().unwrap();
        inventory.set_limit("web:!w4").unwrap();
        let hosts = inventory.select(&pattern).map(|selection| selection.hosts);
        for host in hosts.unwrap_or_default() {
            prop_assert!(["w1", "w3"].contains(&&**inventory.name(host)));
        }
    }

    #[test]
    fn a_pattern_is_set_arithmetic_in_any_order(
        terms in prop::collection::vec(("[!&]?", prop::sample::select(NAMES)), 1..5),
    ) {
        let inventory = Written::new(SITE).load().unwrap();
        let set = |pattern: &str| BTreeSet::from_iter(selected(&inventory, pattern));
        let signed = |wanted: &'static str| {
            let chosen = terms.iter().filter(move |(sign, _)| sign == wanted);
            chosen.map(|(_, name)| set(name))
        };
        let union = signed("").reduce(|all, more| &all | &more).unwrap_or_else(|| set("all"));
        let common = signed("&").fold(union, |all, only| &all & &only);
        let expected = signed("!").fold(common, |all, without| &all - &without);
        let written: Vec<_> = terms.iter().map(|(sign, name)| format!("{sign}{name}")).collect();
        prop_assert_eq!(set(&written.join(":")), expected);
    }
}
