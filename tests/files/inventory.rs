use std::fs::File;
use std::io::Read;

use gatewright_data::{Source, yaml};
use serde_json::json;

use crate::support::{Scratch, project_path};
use crate::{ansible, as_people_save};

fn sample() -> Scratch {
    let folder = project_path("fixtures/files/inventory");
    Scratch::new().env("ANSIBLE_INVENTORY", folder)
}

#[test]
fn the_listing_equals_ansibles() {
    let scratch = sample();
    for flags in [
        "--list",
        "--list site --limit web:!moved",
        "--host moved -e a=1",
    ] {
        let mut expected = ansible(&scratch, &format!("ansible-inventory {flags}")).json();
        if let Some(meta) = expected.get_mut("_meta") {
            meta.as_object_mut().unwrap().remove("profile");
        }
        let ours = scratch.run_line(&format!("inventory {flags}")).succeeds();
        assert_eq!(ours.json(), expected, "{flags}");
    }
}

#[test]
fn the_graph_and_the_yaml_equal_ansibles() {
    let scratch = sample();
    for flags in ["--graph", "--graph --vars zone", "--list --yaml"] {
        let expected = ansible(&scratch, &format!("ansible-inventory {flags}")).stdout;
        let ours = scratch.run_line(&format!("inventory {flags}")).succeeds();
        if flags.ends_with("--yaml") {
            // Ansible writes a value that hosts share once, with an anchor.
            let read = |text| yaml::parse(text, &Source::new(flags)).unwrap();
            assert_eq!(read(&ours.stdout), read(&expected));
        } else {
            assert_eq!(ours.stdout, expected, "{flags}");
        }
    }
}

#[test]
fn a_listing_read_as_an_inventory_gives_the_same_variables() {
    let scratch = sample();
    let vars = |source| {
        let line = format!("inventory {source} --host edge1");
        scratch.run_line(&line).succeeds().json()
    };
    scratch
        .run_line("inventory --list --yaml --output again.yml")
        .succeeds();
    scratch
        .run_line("inventory --list --output again.json")
        .succeeds();
    scratch.write_executable("again", "#!/bin/sh\ncat again.json\n");
    assert_eq!(vars("")["raw"], json!({"__ansible_unsafe": "{{ kept }}"}));
    assert_eq!(vars("-i again.yml"), vars(""));
    assert_eq!(vars("-i again"), vars(""));
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for name in ["10-hosts", "20-cloud.yml"] {
        let clean = sample_text(name);
        let listing = |content: &[u8]| {
            let scratch = Scratch::new();
            let ran = scratch
                .write(name, content)
                .run(&["inventory", "--list", "-i", name]);
            ran.succeeds().json()
        };
        for saved in as_people_save(&clean) {
            assert_eq!(listing(&saved), listing(clean.as_bytes()));
        }
    }
}

fn sample_text(name: &str) -> String {
    std::fs::read_to_string(project_path("fixtures/files/inventory").join(name)).unwrap()
}

#[test]
fn a_faulty_inventory_is_refused_with_its_place_and_cause() {
    let faults: &[(&str, &[u8])] = &[
        ("word", b"[web]\nw1 password=two words"),
        ("quote", b"w1 a='b"),
        ("kind", b"[web:var]"),
        ("heading", b"[web\nw1"),
        ("undeclared", b"[webservers]\n[webserver:vars]\na=1"),
        ("cycle", b"[a:children]\nb\n[b:children]\na"),
        ("backwards", b"w[5:1]"),
        ("vast", b"w[1:99999999999]"),
        ("product", b"w[1:1000]-[1:1000]"),
        ("latin", b"w1\nn\xe9"),
        ("list.yml", b"all:\n  hosts:\n    - w1"),
        ("tab.yml", b"all:\n\thosts:"),
        ("number.yml", b"all:\n  hosts:\n    010:"),
        ("plugin.yml", b"plugin: openstack.cloud.openstack"),
        ("hosts.toml", b"[web.hosts]"),
        ("script.sh", b"#!/bin/sh\necho '{}'"),
    ];
    // With Ansible installed, the plug-in would be run.
    let scratch = Scratch::new().env("PATH", "/nonexistent");
    let refusal = |(name, content): &(&str, &[u8])| {
        let ran = scratch
            .write(name, content)
            .run(&["inventory", "--list", "-i", name]);
        ran.exits(1)
            .snapshot()
            .replace("exit 1\n----- stderr -----\n", "")
    };
    insta::assert_snapshot!(faults.iter().map(refusal).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_failing_script_or_a_missing_source_stops_the_command() {
    let scratch = Scratch::new();
    scratch.write_executable("fails", "#!/bin/sh\necho no credentials >&2; exit 3");
    scratch.write_executable("chats", "#!/bin/sh\necho hello");
    let list = |source| scratch.run(&["inventory", "--list", "-i", source]).exits(1);
    list("fails").says("no credentials").says("exit status: 3");
    list("chats").says("is not JSON");
    list("web1").says("does not exist").says("needs a comma");
}

#[test]
fn an_empty_limit_file_does_not_mean_every_host() {
    let scratch = Scratch::new();
    scratch
        .write("none", "\n")
        .write("some hosts", "\u{feff}b\r\n");
    let graph = |limit| scratch.run(&["inventory", "-i", "a,b", "--graph", "-l", limit]);
    graph("@none").exits(1).says("leaves no hosts");
    graph("@some hosts").succeeds().says("--b").hides("--a");
}

#[test]
fn a_remark_in_a_limit_file_selects_nothing() {
    let scratch = Scratch::new();
    let graph = |content: &str| {
        scratch.write("batch", content);
        scratch.run_line("inventory -i a,b --graph -l @batch")
    };
    for content in ["a # not b", "a#b", "a ; not b", "# b\ra\r"] {
        graph(content).succeeds().says("--a").hides("--b");
    }
    graph("a\na (but not b )").exits(1).says("batch:2");
}

#[test]
fn a_key_given_twice_is_an_error_or_passed_over_if_the_settings_say_so() {
    let list = |setting: &str| {
        let scratch = Scratch::new().env("ANSIBLE_DUPLICATE_YAML_DICT_KEY", setting);
        scratch
            .write("hosts", "a")
            .write("group_vars/all.yml", "port: 1\nport: 2\n");
        scratch.run_line("inventory -i hosts --list")
    };
    list("warn").succeeds().says("`port` is given twice");
    list("error").exits(1).says("all.yml:2");
    list("ignore").succeeds().hides("twice");
}

#[test]
fn a_vault_is_needed_only_for_its_own_hosts() {
    let scratch = Scratch::new();
    scratch
        .write("hosts", "[dev]\nd1\n[prod]\np1")
        .write("pw", "password");
    scratch.write("group_vars/prod.yml", "key: value");
    scratch
        .run_line("vault encrypt --vault-id pw group_vars/prod.yml")
        .succeeds();
    scratch
        .run_line("inventory -i hosts --list -l dev")
        .succeeds()
        .says("d1");
    let ran = scratch.run_line("inventory -i hosts --list").exits(1);
    ran.says("group_vars/prod.yml").says("no vault password");
}

#[test]
fn variables_hidden_by_a_namesake_get_a_warning() {
    let scratch = Scratch::new();
    scratch
        .write("hosts", "w1")
        .write("group_vars/all.yml", "a: 1");
    scratch.write("group_vars/all/main.yml", "b: 2");
    let ran = scratch.run_line("inventory -i hosts --host w1").succeeds();
    assert_eq!(
        ran.says("not read, because `all` is beside them").json(),
        json!({"b": 2})
    );
}

#[test]
fn output_goes_into_a_pipe_and_does_not_replace_it() {
    let scratch = Scratch::new();
    let pipe = scratch.path("pipe");
    assert!(
        scratch
            .program("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    // Open for writing too, so that neither end waits for the other.
    let mut reader = File::options().read(true).write(true).open(&pipe).unwrap();
    scratch
        .run_line("inventory -i a, --graph --output pipe")
        .succeeds();
    assert!(!pipe.is_file());
    let mut start = [0; 5];
    reader.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"@all:");
}
