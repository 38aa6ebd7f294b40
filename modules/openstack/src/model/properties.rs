//! What holds for every rule and every list.

use std::collections::HashSet;

use gatewright_api::store::{Change, Plan};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value as Json, json};

use super::*;

/// Ways to write one thing.
type Spellings<T> = &'static [T];
type Range = (Option<i64>, Option<i64>);

const WITH_PORTS: &[Spellings<&str>] = &[
    &["tcp", "TCP", "6", "06", " tcp "],
    &["udp", "Udp", "17"],
    &["sctp", "132"],
];
const ICMP: [Spellings<&str>; 2] = [
    &["icmp", "ICMP", "1"],
    &["icmp", "1", "ipv6-icmp", "icmpv6", "58"],
];
const WITHOUT_PORTS: &[Spellings<&str>] =
    &[&["", "any", "ANY"], &["hopopt", "ip"], &["vrrp", "112"]];
const ALL_PORTS: Spellings<Range> = &[
    (None, None),
    (Some(-1), Some(-1)),
    (Some(1), Some(65535)),
    (Some(0), Some(65535)),
];
const PORTS: &[Spellings<Range>] = &[
    ALL_PORTS,
    &[(Some(22), Some(22))],
    &[(Some(1), Some(1023))],
    &[(Some(1024), Some(65535))],
];
const ICMP_TYPES: &[Spellings<Range>] = &[
    ALL_PORTS,
    &[(Some(0), None), (Some(0), Some(-1))],
    &[(Some(0), Some(0))],
];
const PREFIXES: [&[Spellings<&str>]; 2] = [
    &[
        &["", "0.0.0.0/0", "1.2.3.4/0"],
        &["10.1.0.0/16", "10.1.2.3/16", "10.1.0.0/255.255.0.0"],
        &["10.1.0.0", "10.1.0.0/32"],
        &["0.0.0.0"],
    ],
    &[
        &["", "::/0"],
        &["2001:db8::1", "2001:DB8:0:0::0001/128"],
        &["2001:db8::/32", "2001:db8::5/32"],
    ],
];

/// One meaning, as the spellings of each of its parts.
#[derive(Debug, Clone, PartialEq)]
struct Meaning {
    direction: Direction,
    family: Family,
    protocol: Spellings<&'static str>,
    ports: Spellings<Range>,
    prefix: Spellings<&'static str>,
}

impl Meaning {
    fn spelt(&self, [protocol, ports, prefix]: [Index; 3]) -> RuleFields {
        let given = |text: &&str| Some((*text).to_owned()).filter(|text| !text.is_empty());
        RuleFields {
            direction: self.direction,
            ether_type: self.family,
            protocol: given(protocol.get(self.protocol)),
            port_range_min: ports.get(self.ports).0,
            port_range_max: ports.get(self.ports).1,
            remote_ip_prefix: given(prefix.get(self.prefix)),
            ..RuleFields::default()
        }
    }
}

fn meaning() -> impl Strategy<Value = Meaning> {
    let direction = select(vec![Direction::Ingress, Direction::Egress]);
    let family = select(vec![(0, Family::V4), (1, Family::V6)]);
    (direction, family).prop_flat_map(|(direction, (version, family))| {
        let traffic = prop_oneof![
            (select(WITH_PORTS), select(PORTS)),
            (Just(ICMP[version]), select(ICMP_TYPES)),
            (select(WITHOUT_PORTS), Just(ALL_PORTS)),
        ];
        (traffic, select(PREFIXES[version])).prop_map(move |((protocol, ports), prefix)| Meaning {
            direction,
            family,
            protocol,
            ports,
            prefix,
        })
    })
}

fn wanted(fields: &RuleFields) -> WantedRule {
    fields.check().unwrap().complete().unwrap().clone()
}

/// Makes the changes as Neutron would.
fn apply<'a>(changes: impl Iterator<Item = &'a Change>, group: &mut Group) {
    for change in changes {
        let mut made = change.clone();
        if let Some(new) = &mut made.after {
            new.set("id", uuid::Uuid::new_v4().to_string());
        }
        group.record(&made);
    }
}

fn group_with(rules: &[WantedRule]) -> Group {
    let fields = json!({ "id": "1", "project_id": "p", "security_group_rules": [] });
    let mut group = Group::read(fields.into()).unwrap();
    let changes = Vec::from_iter(rules.iter().map(|wanted| wanted.creation(&group.label)));
    apply(changes.iter(), &mut group);
    group
}

fn list() -> impl Strategy<Value = Vec<WantedRule>> {
    let description = proptest::option::of(select(vec!["", "old", "new"]));
    let rule = (meaning(), any::<[Index; 3]>(), description);
    let rule = rule.prop_map(|(meaning, spelling, description)| WantedRule {
        description: description.map(str::to_owned),
        ..wanted(&meaning.spelt(spelling))
    });
    proptest::collection::vec(rule, 0..25)
}

/// The fields as a back end that normalises nothing would return them.
fn verbatim(fields: &RuleFields) -> Json {
    json!({
        "id": "1",
        "direction": fields.direction,
        "ethertype": fields.ether_type,
        "protocol": fields.protocol,
        "port_range_min": fields.port_range_min,
        "port_range_max": fields.port_range_max,
        "remote_ip_prefix": fields.remote_ip_prefix,
    })
}

fn meanings(group: &Group) -> HashSet<Rule> {
    group
        .rules
        .iter()
        .map(|stored| stored.rule.clone())
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_spelling_is_the_same_rule(meaning in meaning(), one: [Index; 3], other: [Index; 3]) {
        let (one, other) = (wanted(&meaning.spelt(one)), meaning.spelt(other));
        prop_assert_eq!(&one.rule, &wanted(&other).rule);
        prop_assert_eq!(&one.rule, &StoredRule::read(verbatim(&other), "p").unwrap().rule);
    }

    #[test]
    fn other_meanings_are_other_rules(one in meaning(), other in meaning(), how: [Index; 3]) {
        let is_same = wanted(&one.spelt(how)).rule == wanted(&other.spelt(how)).rule;
        prop_assert_eq!(is_same, one == other);
    }

    #[test]
    fn what_is_sent_means_what_was_asked(meaning in meaning(), how: [Index; 3]) {
        let asked = wanted(&meaning.spelt(how));
        let group = group_with(std::slice::from_ref(&asked));
        let stored = group.rules.iter().next().unwrap();
        prop_assert_eq!(&stored.rule, &asked.rule);
        prop_assert_eq!(stored.as_wanted(), asked);
    }

    #[test]
    fn applying_a_plan_leaves_nothing_to_plan(old in list(), new in list()) {
        let mut group = group_with(&old);
        let plan = RulePlan::new(&group, &new).append_to(Plan::default(), &group.label, None);
        apply(plan.unwrap().changes(), &mut group);
        prop_assert_eq!(RulePlan::new(&group, &new), RulePlan::default());
        let asked: HashSet<_> = new.into_iter().map(|wanted| wanted.rule).collect();
        prop_assert_eq!(meanings(&group), asked);
    }

    #[test]
    fn no_plan_opens_or_closes_what_was_not_asked(old in list(), new in list()) {
        let group = group_with(&old);
        let plan = RulePlan::new(&group, &new);
        let is_asked = |rule: &Rule| new.iter().any(|wanted| wanted.rule == *rule);
        for wanted in &plan.add {
            prop_assert!(is_asked(&wanted.rule) && !group.rules.allow(&wanted.rule));
        }
        for change in &plan.replace {
            prop_assert!(change.old.iter().all(|stored| stored.rule == change.new.rule));
            prop_assert!(change.new.description.is_some());
        }
        prop_assert!(plan.remove.iter().all(|stored| !is_asked(&stored.rule)));
    }

    #[test]
    fn a_list_that_fits_the_quota_gets_room(old in list(), new in list(), room in -3..8_i64) {
        let mut plan = RulePlan::new(&group_with(&old), &new);
        let (added, stale) = (plan.add.len() as i64, plan.remove.len() as i64);
        let first = plan.make_room("p", room).map(|first| first.len() as i64);
        prop_assert_eq!(first, (added - stale <= room).then_some((added - room).max(0)));
        prop_assert_eq!(plan.remove.len() as i64, stale - first.unwrap_or(0));
    }
}

#[test]
fn a_rule_that_would_be_wider_than_written_is_refused() {
    fn ports(protocol: Json, min: Json, max: Json) -> Json {
        json!({ "protocol": protocol, "port_range_min": min, "port_range_max": max })
    }
    let cases = [
        (ports(json!("any"), json!(80), json!(80)), "has no ports"),
        (ports(json!(null), json!(80), json!(80)), "has no ports"),
        (ports(json!("gre"), json!(80), json!(80)), "has no ports"),
        (ports(json!("tcp"), json!(80), json!(null)), "only one"),
        (ports(json!("tcp"), json!(-1), json!(80)), "only one"),
        (ports(json!("tcp"), json!(0), json!(80)), "0 is not a port"),
        (ports(json!("tcp"), json!(90), json!(80)), "is above"),
        (ports(json!("icmp"), json!(null), json!(0)), "has no type"),
        (ports(json!("icmp"), json!(300), json!(0)), "no ICMP type"),
        (json!({ "protocol": "" }), "`protocol` is empty"),
        (json!({ "protocol": "256" }), "not a protocol"),
        (json!({ "protocol": "ipv6-icmp" }), "only over IPv6"),
        (json!({ "remote_ip_prefix": "" }), "is empty"),
        (json!({ "remote_group": " " }), "is empty"),
        (json!({ "remote_address_group": "" }), "is empty"),
        (json!({ "remote_project": "beta" }), "needs `remote_group`"),
        (json!({ "remote_ip_prefix": "10/8" }), "not an address"),
        (json!({ "remote_ip_prefix": "010.0.0.1" }), "not an address"),
        (json!({ "remote_ip_prefix": "10.0.0.0/" }), "not an address"),
        (json!({ "remote_ip_prefix": "::/0" }), "IPv6 prefix"),
    ];
    for (fields, cause) in cases {
        let parsed: RuleFields = serde_json::from_value(fields.clone()).unwrap();
        let failure = parsed.check().unwrap_err().to_string();
        assert!(failure.contains(cause), "{fields}: {failure}");
    }
}

#[test]
fn zero_is_any_in_a_task_and_one_protocol_in_neutron() {
    let fields = RuleFields {
        protocol: Some("0".to_owned()),
        ..RuleFields::default()
    };
    assert_eq!(wanted(&fields).rule.protocol, Protocol::Any);
    let stored = StoredRule::read(verbatim(&fields), "p").unwrap();
    assert_eq!(stored.rule.protocol, Protocol::Number(0));
    assert_eq!(stored.as_wanted().protocol.as_deref(), Some("hopopt"));
}

#[test]
fn only_rules_that_leave_nothing_closed_cover_another() {
    // As `PROTOCOL MIN MAX PREFIX`.
    fn rule(line: &str) -> WantedRule {
        let words = Vec::from_iter(line.split(' '));
        wanted(&RuleFields {
            protocol: Some(words[0].to_owned()),
            port_range_min: words[1].parse().ok(),
            port_range_max: words[2].parse().ok(),
            remote_ip_prefix: words.get(3).map(|prefix| (*prefix).to_owned()),
            ..RuleFields::default()
        })
    }
    let cases: [(&str, &[&str], usize); 12] = [
        ("tcp 22 22", &["tcp 1 1024", "tcp 80 80", "udp - -"], 1),
        ("tcp 22 22", &["any - -", "tcp - -", "hopopt - -"], 3),
        ("tcp 22 22", &["tcp 22 22 10.0.0.0/8", "tcp 23 99"], 0),
        (
            "tcp 22 22",
            &["tcp - - 0.0.0.0/1", "any - - 128.0.0.0/1"],
            2,
        ),
        ("tcp 22 22 10.1.0.0/16", &["tcp 22 22 10.0.0.0/8"], 1),
        ("tcp 20 25", &["tcp 1 22", "tcp 23 30"], 2),
        ("tcp 20 25", &["tcp 1 22", "tcp 24 30"], 0),
        ("tcp - -", &["tcp 1 99", "tcp 100 65535"], 2),
        ("any - -", &["tcp - -", "udp - -"], 0),
        ("icmp 8 0", &["icmp 8 -", "icmp 0 -", "icmp 3 8"], 1),
        ("icmp 8 -", &["icmp 8 0"], 0),
        ("dccp 5 5", &["dccp 9 9"], 1),
    ];
    for (removed, others, count) in cases {
        let others = Vec::from_iter(others.iter().map(|line| rule(line).rule));
        let found = rule(removed).rule.covered_by(others.iter());
        assert_eq!(found.len(), count, "{removed} beside {others:?}");
    }
}
