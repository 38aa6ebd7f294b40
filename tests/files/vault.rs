use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::support::eventually;
use crate::support::{BINARY, Scratch};
use crate::{ansible, as_people_save};

const PLAIN: &str = "greeting: héllo\n";

/// A folder with two passwords and `secret.yml`, encrypted as `ops@pw`.
fn encrypted() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("pw", "first password\n")
        .write("pw2", "second password\r\n");
    scratch.write("secret.yml", PLAIN);
    scratch
        .run_line("vault encrypt --vault-id ops@pw secret.yml")
        .succeeds();
    scratch
}

fn view(scratch: &Scratch, words: &str) -> String {
    scratch
        .run_line(&format!("vault view --vault-id {words}"))
        .succeeds()
        .stdout
}

fn mode(scratch: &Scratch, name: &str) -> u32 {
    scratch.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn ansible_reads_what_we_write() {
    let scratch = encrypted();
    let read = |line| ansible(&scratch, line).stdout;
    assert_eq!(read("ansible-vault view --vault-id pw secret.yml"), PLAIN);
    scratch
        .run_line("vault rekey --vault-id pw --new-vault-id pw2 secret.yml")
        .succeeds();
    assert_eq!(read("ansible-vault view --vault-id pw2 secret.yml"), PLAIN);
    let line = "vault encrypt_string --vault-id pw -n token 'a b' --output inline.yml";
    scratch.run_line(line).succeeds();
    let shown = read("ansible localhost --vault-id pw -e @inline.yml -m debug -a var=token");
    assert!(shown.contains(r#""token": "a b""#), "{shown}");
}

#[test]
fn we_read_what_ansible_writes() {
    let scratch = encrypted();
    let binary: Vec<u8> = (0..=255).collect();
    scratch.write("data", &binary);
    ansible(&scratch, "ansible-vault encrypt --vault-id prod@pw2 data");
    scratch
        .run_line("vault decrypt --vault-id pw --vault-id pw2 data")
        .succeeds();
    assert_eq!(fs::read(scratch.path("data")).unwrap(), binary);
    assert_eq!(mode(&scratch, "data"), 0o600);
}

#[test]
fn a_vault_and_its_password_open_however_they_were_saved() {
    let scratch = encrypted();
    scratch.write("marked", "\u{feff}first password\r\n");
    for saved in as_people_save(&scratch.read("secret.yml")) {
        assert_eq!(view(scratch.write("saved", saved), "marked saved"), PLAIN);
    }
}

#[test]
fn a_vault_that_ansible_made_with_a_marked_password_file_opens() {
    let scratch = encrypted();
    scratch
        .write("marked", "\u{feff}first password\r\n")
        .write("theirs", PLAIN);
    ansible(&scratch, "ansible-vault encrypt --vault-id marked theirs");
    assert_eq!(view(&scratch, "marked theirs"), PLAIN);
}

#[test]
fn one_bad_file_leaves_every_file_as_it_was() {
    let scratch = encrypted();
    scratch.write("plain.yml", PLAIN);
    let before = scratch.read("secret.yml");
    for (line, cause) in [
        ("decrypt secret.yml plain.yml", "plain.yml is not encrypted"),
        (
            "encrypt plain.yml secret.yml",
            "secret.yml is already encrypted",
        ),
        (
            "rekey --new-vault-id pw2 secret.yml nosuch",
            "nosuch: it does not exist",
        ),
        ("encrypt --vault-id dev@pw2 plain.yml", "--encrypt-vault-id"),
        ("create secret.yml", "already exists"),
    ] {
        scratch
            .run_line(&format!("vault {line} --vault-id pw"))
            .exits(1)
            .says(cause);
        assert_eq!(scratch.read("secret.yml"), before);
        assert_eq!(scratch.read("plain.yml"), PLAIN);
        assert_eq!(scratch.folder().read_dir().unwrap().count(), 4);
    }
}

#[test]
fn a_write_that_is_cut_short_leaves_the_vault_and_no_plain_text() {
    let scratch = encrypted();
    scratch.write("large", PLAIN.repeat(1000));
    scratch
        .run_line("vault encrypt --vault-id pw large")
        .succeeds();
    let before = scratch.read("large");
    let mut command = scratch.program("prlimit");
    command.args(["--fsize=1000", "--core=0", BINARY]);
    command.args(["vault", "decrypt", "--vault-id", "pw", "large"]);
    assert_ne!(scratch.finish(command, "").code, 0);
    assert_eq!(scratch.read("large"), before);
    eventually("the drafts are removed", || {
        scratch.folder().read_dir().unwrap().count() == 4
    });
}

#[test]
fn editing_keeps_the_label_the_mode_and_the_link() {
    let scratch = encrypted().env("EDITOR", "sed -i 's/héllo/good bye/'");
    fs::set_permissions(scratch.path("secret.yml"), Permissions::from_mode(0o640)).unwrap();
    symlink("secret.yml", scratch.path("link")).unwrap();
    scratch
        .run_line("vault edit --vault-id pw2 --vault-id pw link")
        .succeeds();
    assert_eq!(view(&scratch, "pw secret.yml"), "greeting: good bye\n");
    let edited = scratch.read("secret.yml");
    assert!(edited.starts_with("$ANSIBLE_VAULT;1.2;AES256;ops\n"));
    assert_eq!(mode(&scratch, "secret.yml"), 0o640);
    scratch
        .run_line("vault edit --vault-id pw secret.yml")
        .succeeds();
    assert_eq!(scratch.read("secret.yml"), edited);
}

#[test]
fn create_saves_only_what_a_successful_editor_wrote() {
    let scratch = encrypted().env("EDITOR", "./editor");
    scratch.write_executable("editor", "#!/bin/sh\necho typed >\"$1\"; [ -e succeed ]");
    scratch
        .run_line("vault create --vault-id pw new.yml")
        .exits(1)
        .says("left alone");
    assert!(!scratch.path("new.yml").exists());
    scratch
        .write("succeed", "")
        .run_line("vault create --vault-id pw new.yml")
        .succeeds();
    assert_eq!(view(&scratch, "pw new.yml"), "typed\n");
}

#[test]
fn being_killed_in_the_editor_leaves_no_plain_text() {
    let scratch = encrypted().env("EDITOR", "./editor");
    scratch.write_executable(
        "editor",
        "#!/bin/sh\nprintf %s \"$1\" >seen; kill -KILL $PPID",
    );
    scratch
        .run_line("vault edit --vault-id pw secret.yml")
        .exits(137);
    let copy = scratch.read("seen");
    eventually("the copy is removed", || {
        !Path::new(&copy).parent().unwrap().exists()
    });
    assert_eq!(view(&scratch, "pw secret.yml"), PLAIN);
}

#[test]
fn a_client_script_is_told_the_label() {
    let scratch = encrypted();
    let client = "#!/bin/sh\n[ \"$*\" = '--vault-id ops' ] && cat pw";
    scratch.write_executable("keyring-client.sh", client);
    assert_eq!(view(&scratch, "ops@keyring-client.sh secret.yml"), PLAIN);
    let ran = scratch.run_line("vault view --vault-id dev@keyring-client.sh secret.yml");
    ran.exits(1).says("keyring-client.sh failed");
}

#[test]
fn stdin_is_encrypted_and_decrypted_byte_for_byte() {
    let scratch = encrypted();
    let pipe = |verb, input: &str| {
        let command = scratch.command(&["vault", verb, "--vault-id", "pw"]);
        scratch.finish(command, input).succeeds().stdout
    };
    assert_eq!(pipe("decrypt", &pipe("encrypt", "a\r\nb")), "a\r\nb");
    let pasted = pipe("encrypt_string", "value").replace("!vault |\n", "");
    assert_eq!(pipe("decrypt", &pasted), "value");
}

#[test]
fn a_wrong_password_is_named_and_not_shown() {
    let ran = encrypted().run_line("vault view --vault-id pw2 secret.yml");
    insta::assert_snapshot!(ran.hides("second password").snapshot());
}
