//! A loop whose items share round trips gives what its items give one by one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use crate::site::{listing, path_on, play, playbook, site, sudo_password};
use crate::support::Scratch;

const TEMPLATE: &str = "{{ 'none' if item == 'plain' else templates.dest | basename }}\n";

/// Each item's outcome as a letter: changed, ok, failed or skipped.
const EXPECTED: [(&str, &str); 9] = [
    ("folders", "ccocfccofo"),
    ("links", "cccocc"),
    ("modes", "coco"),
    ("copies", "cccfcofcco"),
    ("edits", "cccocc"),
    ("conditions", "ocs"),
    ("templates", "ccc"),
    ("removals", "co"),
    ("contents", "oooof"),
];

fn outcomes(items: &Json) -> String {
    let letter = |item: &Json| {
        let flags = [("failed", 'f'), ("skipped", 's'), ("changed", 'c')];
        let raised = flags.into_iter().find(|(flag, _)| item[flag] == true);
        raised.map_or('o', |(_, letter)| letter)
    };
    items.as_array().unwrap().iter().map(letter).collect()
}

/// The registered results and the files. A time limit on each item keeps them from sharing.
fn run(site: &Scratch, node: &str, variables: &Json, limit: u32) -> (Json, String) {
    site.write("variables.json", variables.to_string());
    let line =
        format!("play -i hosts -l {node} --diff -e @variables.json -e limit={limit} play.yml");
    site.run_line(&line).succeeds();
    let results = serde_json::from_str(&site.read("results.json")).unwrap();
    (results, listing(node, variables["top"].as_str().unwrap()))
}

fn compare(node: &str, variables: &Json) {
    let site = site();
    let play = std::fs::read(playbook("dependent_items.yml")).unwrap();
    site.write("play.yml", play).write("previous.j2", TEMPLATE);

    let (results, files) = run(&site, node, variables, 0);
    for (name, expected) in EXPECTED {
        assert_eq!(outcomes(&results[name]), expected, "{name}");
    }
    assert_eq!(
        outcomes(&results["many"]),
        format!("f{}oooo", "c".repeat(70))
    );
    let contents = ["A=1\nB=1\nC=1\n", "none\n", "plain\n", "reads\n"];
    for (index, content) in contents.into_iter().enumerate() {
        assert_eq!(
            results["contents"][index]["content"],
            STANDARD.encode(content)
        );
    }

    let (results_in_series, files_in_series) = run(&site, node, variables, 600);
    for (name, items) in results_in_series.as_object().unwrap() {
        assert_eq!(&results[name], items, "{name}");
    }
    assert_eq!(files, files_in_series);
}

#[test]
fn items_see_what_earlier_ones_did() {
    compare("node3", &json!({"top": "/srv/loops"}));
}

#[test]
fn items_see_what_earlier_ones_did_on_busybox() {
    compare("minimal", &json!({"top": "/srv/loops"}));
}

#[test]
fn items_see_what_earlier_ones_did_through_a_terminal() {
    let variables = json!({
        "top": "/srv/loops-on-terminal",
        "ansible_user": "ttyonly",
        "ansible_become": true,
        "ansible_become_password": sudo_password(),
    });
    compare("node3", &variables);
}

#[test]
fn hosts_that_edit_a_delegates_files_in_opposite_orders_lose_no_line() {
    let site = site();
    let play = "
- hosts: node1:node2
  gather_facts: false
  tasks:
    - lineinfile: {path: '/srv/shared-{{ item.0 }}', line: '{{ inventory_hostname }} {{ item.1 }}', create: true}
      loop: \"{{ (['a', 'b'] if inventory_hostname == 'node1' else ['b', 'a']) | product(range(5)) }}\"
      delegate_to: node3
";
    site.play(play, "-i hosts").succeeds();
    for name in ["/srv/shared-a", "/srv/shared-b"] {
        let text = std::fs::read_to_string(path_on("node3", name)).unwrap();
        assert_eq!(text.lines().count(), 10, "{text}");
    }
}

#[test]
fn a_lost_connection_repeats_no_item() {
    // The second item's validation ends the SSH session that carries the whole loop.
    let end_session = r#"sh -c 'echo "${0##*/}" >>/srv/validated; [ "${0##*/}" != lost-2 ] || {
        pid=$$; until grep -q ^sshd /proc/$pid/comm; do pid=$(cut -d" " -f4 /proc/$pid/stat); done
        kill -9 $pid; sleep 600; }' %s"#;
    let task = json!({
        "copy": {"dest": "/srv/lost-{{ item }}", "content": "text", "validate": end_session},
        "loop": [1, 2, 3],
    });
    let ran = play(&site(), "node3", &json!([task])).exits(4);
    ran.says("changed: [node3] => (item=1)")
        .says("may have run, so it was not sent again");
    let validated = std::fs::read_to_string(path_on("node3", "/srv/validated")).unwrap();
    assert_eq!(validated, "lost-1\nlost-2\n");
    assert!(!path_on("node3", "/srv/lost-2").exists());
}

#[test]
fn an_item_copies_what_an_earlier_one_wrote_on_the_controller() {
    // The link gives the folder one path on both ends, as when the host is the controller.
    let folder = path_on("node3", "/srv/chain");
    let tasks = json!([
        {"file": {"path": folder.parent(), "state": "directory"}},
        {"copy": {"dest": "/srv/chain/a", "content": "new"}},
        {"copy": {"dest": "/srv/chain/b", "content": "old"}},
        {"file": {"path": folder, "src": "/srv/chain", "state": "link"}},
        {
            "copy": {"src": folder.join("{{ item.0 }}"), "dest": folder.join("{{ item.1 }}")},
            "loop": [["a", "b"], ["b", "c"]],
        },
    ]);
    let site = site();
    std::fs::create_dir(&folder).unwrap();
    play(&site, "node3", &tasks).succeeds();
    assert_eq!(std::fs::read_to_string(folder.join("c")).unwrap(), "new");
}

#[test]
fn lookups_and_path_tests_see_what_earlier_items_wrote() {
    let folder = path_on("node3", "/srv/seen");
    let write = |name: &str, content: &str| {
        let copy = json!({"dest": format!("/srv/seen/{name}"), "content": content});
        json!({"copy": copy, "loop": ["a", "b", "c"], "vars": {"here": folder}})
    };
    let mut once = write("once", "{{ item }}");
    once["when"] = "(here ~ '/once') is not exists".into();
    let mut checked = write("checked", "{{ item }}");
    checked["vars"]["seen"] = "{{ lookup('file', here ~ '/checked') }}".into();
    checked["failed_when"] = "seen != item".into();
    let tasks = json!([
        {"copy": {"dest": "/srv/seen/", "src": "list"}},
        write("list", "{{ lookup('file', here ~ '/list') }},{{ item }}"),
        once,
        checked,
    ]);
    let site = site();
    site.write("list", "start");
    play(&site, "node3", &tasks).succeeds();
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    assert_eq!([read("list"), read("once")], ["start,a,b,c", "a"]);
}

#[test]
fn a_lookup_sees_what_earlier_items_wrote_beside_the_playbook() {
    let site = site();
    let play = "
- hosts: localhost
  gather_facts: false
  tasks:
    - lineinfile: {path: '{{ playbook_dir }}/list', regexp: ^start, line: \"{{ lookup('file', 'list') }},{{ item }}\"}
      loop: [a, b, c]
";
    site.write("list", "start\n").play(play, "").succeeds();
    assert_eq!(site.read("list"), "start,a,b,c\n");
}
