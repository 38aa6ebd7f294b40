use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use crate::as_people_save;
use crate::support::{Ran, Scratch};

fn with_settings(content: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("ansible.cfg", content)
        .write("hosts", "from-file");
    scratch
}

fn graph(scratch: &Scratch) -> Ran {
    scratch.run_line("inventory --graph")
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let scratch = with_settings("[defaults]\ninventory = hosts");
    scratch.write("other", "from-variable");
    graph(&scratch).succeeds().says("from-file");
    let scratch = scratch.env("ANSIBLE_INVENTORY", "other");
    graph(&scratch).says("from-variable").hides("from-file");
    let ran = scratch.run_line("inventory --graph -i from-flag,");
    ran.says("from-flag").hides("from-variable");
}

#[test]
fn paths_are_relative_to_the_file_and_may_hold_variables() {
    let scratch = Scratch::new()
        .env("ANSIBLE_CONFIG", "conf")
        .env("STAGE", "prod");
    scratch.write(
        "conf/ansible.cfg",
        "[defaults]\ninventory = a,\n  ../${STAGE}/b",
    );
    scratch.write("conf/a", "first").write("prod/b", "second");
    graph(&scratch).succeeds().says("first").says("second");
}

#[test]
fn the_file_as_people_save_it_reads_like_a_clean_one() {
    for saved in as_people_save("# ours\n[defaults]\nInventory: hosts ; usual\nforks=5\n") {
        graph(&with_settings(saved)).succeeds().says("from-file");
    }
}

#[test]
fn the_file_is_not_trusted_where_anyone_may_write() {
    let scratch = with_settings("[defaults]\ninventory = hosts");
    set_permissions(scratch.folder(), Permissions::from_mode(0o777)).unwrap();
    graph(&scratch).hides("from-file").says("anyone may write");
}

#[test]
fn a_setting_that_we_lack_or_cannot_read_is_refused_by_name() {
    let refusals = [
        "[defaults]\nerror_on_undefined_vars = false",
        "[defaults]\nfact_caching = redis",
        "[defaults]\nstrategy = debug",
        "[defaults]\nforks = 0",
        "[defaults]\nhost_key_checking = False # for the lab",
        "[defaults]\nforks = 1\nforks = 2",
        "[gatewright]\nrun_once = any",
        "[gatewright]\nrunonce = first-host",
        "forks = 1",
    ]
    .map(|settings| graph(&with_settings(settings)).exits(1).snapshot());
    insta::assert_snapshot!(
        refusals
            .join("\n")
            .replace("exit 1\n----- stderr -----\n", "")
    );
}

#[test]
fn settings_that_only_tune_ansible_are_accepted() {
    let settings = "[defaults]\ninventory = hosts\nhash_behaviour = replace\n\
        strategy = mitogen_linear\nretry_files_enabled = no\n[ssh_connection]\npipelining = True";
    assert_eq!(graph(&with_settings(settings)).succeeds().stderr, "");
}
