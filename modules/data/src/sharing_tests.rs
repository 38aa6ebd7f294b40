//! Seeded properties: a collection that shares its items reads like one that was copied.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::lines::is_line_break;
use crate::{Kind, List, Map, Value, seeded};

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        8 => (0..60_i64).prop_map(Value::from),
        8 => "[a-cA]{1,3}".prop_map(Value::from),
        1 => (0..3_u8).prop_map(|number| Value::from(f64::from(number))),
        1 => Just(Value::authored("{{ x }}")),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((scalar(), inner), 0..3).prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

fn assert_reads_like(list: &List, expected: &[Value]) {
    assert_eq!(list.len(), expected.len());
    for index in 0..=expected.len() {
        assert_eq!(list.value_at(index).as_ref(), expected.get(index));
    }
    let copied = List::from(expected.to_vec());
    assert_eq!(list, &copied);
    assert_eq!(list.summary(), copied.summary());
    assert_eq!(list.as_slice(), expected);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn each_version_of_an_extended_list_keeps_its_items(
        start in vec(value(), 20..50),
        steps in vec((any::<prop::sample::Index>(), vec(value(), 0..3), vec(value(), 0..3)), 1..30),
    ) {
        let mut versions = vec![(Arc::new(List::from(start.clone())), start)];
        for (parent, front, back) in steps {
            let (list, items) = parent.get(&versions);
            list.index();
            let expected = [&front[..], items, &back].concat();
            versions.push((Arc::new(list.extended(front, back)), expected));
        }
        for (list, expected) in &versions {
            assert_reads_like(list, expected);
            let index = list.index();
            prop_assert!(expected.iter().all(|item| index.find_similar(item).is_some()));
            prop_assert!(index.find_similar(&"absent".into()).is_none());
            let copied = List::from(expected.clone());
            prop_assert_eq!(index.has_similar_items(), copied.index().has_similar_items());
        }
    }

    #[test]
    fn each_version_of_a_patched_mapping_keeps_its_entries_and_their_order(
        start in vec((scalar(), value()), 40..70),
        steps in vec((any::<prop::sample::Index>(), vec((scalar(), value()), 0..4)), 1..30),
    ) {
        let start = Map::from_iter(start);
        let mut versions = vec![(Arc::new(start.clone()), start)];
        for (parent, changes) in steps {
            let (map, mut expected) = parent.get(&versions).clone();
            expected.extend(changes.clone());
            versions.push((Arc::new(map.patched(changes)), expected));
        }
        for (map, expected) in &versions {
            prop_assert_eq!((map.len(), map.summary()), (expected.len(), expected.summary()));
            prop_assert!(expected.iter().all(|(key, item)| map.lookup(key) == Some(item)));
            prop_assert_eq!(map.get("a"), expected.get("a"));
            prop_assert!(map.iter().eq(expected));
            let (mut changed, mut expected) = (Map::clone(map), expected.clone());
            prop_assert_eq!(changed.remove("a"), expected.remove("a"));
            prop_assert_eq!(changed.summary(), expected.summary());
            prop_assert!(changed.into_iter().eq(expected));
        }
    }

    #[test]
    fn lines_that_wait_are_those_of_a_split(text in "[aé\r\n\x0c\u{2028}]{0,120}") {
        let joined = text.replace("\r\n", "\n");
        let mut expected: Vec<_> = joined.split_terminator(is_line_break).map(Value::from).collect();
        let lines = Arc::new(List::lines(&text.into()));
        assert_reads_like(&lines, &expected);
        expected.push("more".into());
        assert_reads_like(&lines.extended(Vec::new(), vec!["more".into()]), &expected);
    }
}

#[test]
fn what_a_template_can_find_equal_is_similar() {
    let json = |json: serde_json::Value| Value::from(json);
    for (item, wanted) in [
        (json(1.into()), json(true.into())),
        (json(0.into()), Kind::Float(-0.0).into()),
        (json("ÉA".into()), json("éa".into())),
        (
            json(serde_json::json!({"a": [1], "b": 2})),
            json(serde_json::json!({"b": 2.0, "a": [true]})),
        ),
    ] {
        let list = List::from(vec![item.clone()]);
        assert_eq!(list.index().find_similar(&wanted), Some(&item));
    }
}

#[test]
fn an_extended_list_shares_the_items_that_it_had() {
    let start = Arc::new((0..100_usize).map(Value::from).collect::<List>());
    let longer = Arc::new(start.extended(Vec::new(), vec!["a".into()]));
    let longest = longer.extended(Vec::new(), vec!["b".into()]);
    let first = longest.values().next().unwrap();
    assert!(std::ptr::eq(&*first, &start[0]));
}
