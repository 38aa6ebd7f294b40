//! Names and contents are data, with GNU's utilities and with busybox.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value as Json, json};

use crate::site::{BOTH_KINDS, path_on, play, playbook, site};

const NAMES: [&str; 6] = [
    "-rf",
    "-",
    " two  words ",
    "it's \"$(touch surprise)\" `x` *",
    "line\nbreak\n",
    r"back\slash %s é",
];

#[test]
fn every_file_module_takes_any_name() {
    let site = site();
    site.write("names.json", json!({ "names": NAMES }).to_string());
    let line = format!(
        "play -i hosts -l node3,minimal -e @names.json {}",
        playbook("odd_names.yml")
    );
    site.run_line(&line).succeeds();
    let again = site.run_line(&line).succeeds();
    for node in BOTH_KINDS {
        assert_eq!(again.recap(node, "changed"), 0, "{again}");
        for name in NAMES {
            let folder = path_on(node, "/srv/names").join(name);
            assert_eq!(
                fs::read_to_string(folder.join(name)).unwrap(),
                "new\nadded\n"
            );
            assert_eq!(
                fs::read_link(folder.join("link")).unwrap().as_os_str(),
                name
            );
            assert_eq!(fs::read_dir(folder).unwrap().count(), 3);
        }
    }
}

#[test]
fn a_relative_path_with_a_leading_dash_is_no_option() {
    let tasks = json!([
        {"copy": {"dest": "-n", "content": "text\n", "mode": "0600"}},
        {"lineinfile": {"path": "-n", "line": "more"}},
        {"file": {"path": "--help", "state": "directory"}},
        {"copy": {"src": "-n", "dest": "--help", "remote_src": true}},
        {"file": {"path": "-n", "state": "absent"}},
    ]);
    for node in BOTH_KINDS {
        play(&site(), node, &tasks).succeeds();
        assert_eq!(
            fs::read(path_on(node, "/root/--help/-n")).unwrap(),
            b"text\nmore\n"
        );
        assert!(!path_on(node, "/root/-n").exists());
    }
}

#[test]
fn names_that_are_not_utf8_survive_trees_and_archives() {
    let (site, name) = (site(), OsStr::from_bytes(b"caf\xe9\n\x81"));
    fs::create_dir(site.path("tree")).unwrap();
    fs::write(site.path("tree").join(name), "text").unwrap();
    let mut tar = site.program("tar");
    tar.args(["-cf", "tree.tar", "tree"]);
    site.finish(tar, "").succeeds();
    let tasks = json!([
        {"copy": {"src": "tree/", "dest": "/srv/bytes/sent"}},
        {"copy": {"src": "/srv/bytes/sent/", "dest": "/srv/bytes/copied", "remote_src": true}},
        {"unarchive": {"src": "tree.tar", "dest": "/srv/bytes", "owner": "app"}},
        {"file": {"path": "/srv/bytes", "recurse": true, "owner": "app"}},
        {"find": {"paths": "/srv/bytes", "recurse": true}, "register": "found"},
        {"assert": {"that": "found.matched == 3"}},
    ]);
    for node in BOTH_KINDS {
        play(&site, node, &tasks).succeeds();
        for folder in ["sent", "copied", "tree"] {
            let path = path_on(node, "/srv/bytes").join(folder).join(name);
            assert_eq!(fs::read(&path).unwrap(), b"text");
            assert_eq!(path.metadata().unwrap().uid(), 2007);
        }
        let again = play(&site, node, &tasks).succeeds();
        assert_eq!(again.recap(node, "changed"), 0, "{again}");
    }
}

#[test]
fn a_tar_archive_whose_first_name_starts_like_a_zip_is_unpacked() {
    let site = site();
    let mut tar = site.write("PKG-INFO", "text").program("tar");
    tar.args(["-cf", "package.tar", "PKG-INFO"]);
    site.finish(tar, "").succeeds();
    let tasks = json!([{"unarchive": {"src": "package.tar", "dest": "/srv"}}]);
    play(&site, "node3", &tasks).succeeds();
    assert_eq!(
        fs::read(path_on("node3", "/srv/PKG-INFO")).unwrap(),
        b"text"
    );
}

/// Small files are read by the shell, middling ones share a request, and large ones stream.
#[test]
fn every_byte_arrives_and_comes_back_at_every_size() {
    let cycle = |first: u8, size| (first..=255).cycle().take(size).collect::<Vec<u8>>();
    let contents = [
        cycle(1, 600),
        cycle(0, 600),
        cycle(0, 70_000),
        cycle(0, 1_100_000),
        b"\n \\\n\n".to_vec(),
        Vec::new(),
    ];
    let (site, mut tasks) = (site(), Vec::new());
    for (index, content) in contents.iter().enumerate() {
        site.write(&format!("content{index}"), content);
        let path = format!("/srv/content{index}");
        let edited = format!("{path}.edited");
        tasks.extend([
            json!({"copy": {"src": format!("content{index}"), "dest": path}}),
            json!({"fetch": {"src": path, "dest": "back"}}),
            json!({"copy": {"src": path, "dest": edited, "remote_src": true, "force": false}}),
            json!({"lineinfile": {"path": edited, "line": "top", "insertbefore": "BOF"}}),
        ]);
    }
    let tasks = Json::from(tasks);
    play(&site, "node3,minimal", &tasks).succeeds();
    let again = play(&site, "node3,minimal", &tasks).succeeds();
    for node in BOTH_KINDS {
        assert_eq!(again.recap(node, "changed"), 0, "{again}");
        for (index, content) in contents.iter().enumerate() {
            let back = fs::read(site.path(&format!("back/{node}/srv/content{index}"))).unwrap();
            assert!(back == *content, "{node}: content {index}");
            let edited = fs::read(path_on(node, &format!("/srv/content{index}.edited"))).unwrap();
            assert!(
                edited == [b"top\n", &content[..]].concat(),
                "{node}: edit {index}"
            );
        }
    }
}

#[test]
fn busybox_is_enough_for_commands_facts_and_waiting() {
    let line = format!("play -i hosts -l minimal {}", playbook("busybox.yml"));
    site().run_line(&line).succeeds();
}
