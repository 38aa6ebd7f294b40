//! `list`, `show` and `delete`, against the real servers.

use crate::real::{self, lab, rules};
use crate::support::Ran;

fn admin(line: &str) -> Ran {
    real::scratch().run_line(&format!("openstack {line} --cloud admin"))
}

#[test]
fn a_group_is_shown_and_deleted_only_under_a_name_that_is_clear() {
    lab("add-group alpha/seen-web");
    lab("add-group beta/seen-web");
    lab("add-rule alpha/seen-web protocol=tcp ports=22 remote=beta/seen-web");
    let project = format!("{} (alpha)", lab("id alpha").trim());
    admin("security-group list").succeeds().says("seen-web");
    let shown = admin("security-group show alpha/seen-web").succeeds();
    shown.says(&project).says("beta/seen-web");
    admin("security-group show seen-web")
        .exits(2)
        .says("beta/seen-web");
    admin("security-group show alpha/unseen")
        .exits(2)
        .says("was not found");

    let group = admin("security-group show alpha/seen-web --json").json();
    let rule = group["security_group"]["security_group_rules"][0]["id"]
        .as_str()
        .unwrap();
    admin(&format!("security-group-rule delete {rule}")).succeeds();
    assert_eq!(rules("alpha/seen-web"), [""; 0]);

    admin("security-group delete beta/seen-web").succeeds();
    admin("security-group delete seen-web")
        .exits(2)
        .says("write `alpha/seen-web`");
    admin("security-group delete alpha/seen-web --check").says("would change");
    admin("security-group delete alpha/seen-web").succeeds();
    admin("security-group list").succeeds().hides("seen-web");
}

#[test]
fn each_kind_is_listed_shown_and_deleted_by_its_id() {
    let made = [
        ("identity-domain", "--name seen-domain"),
        ("project", "--name seen-project"),
        ("identity-user", "--name seen-user"),
        ("identity-group", "--name seen-group"),
        ("identity-role", "--name seen-role"),
        ("group-assignment", "--user seen-user --group seen-group"),
        (
            "role-assignment",
            "--user seen-user --role seen-role --project seen-project",
        ),
        (
            "application-credential",
            "--name seen-credential --show-secrets",
        ),
        ("address-group", "--name seen-addresses"),
        ("network", "--name seen-network"),
        (
            "subnet",
            "--name seen-subnet --network seen-network --cidr 192.0.2.0/24",
        ),
        ("port", "--name seen-port --network seen-network"),
        ("router", "--name seen-router"),
    ];
    for (kind, flags) in made {
        admin(&format!("{kind} {flags}")).succeeds();
    }
    for (kind, _) in made.into_iter().rev() {
        let table = admin(&format!("{kind} list")).succeeds().stdout;
        let is_ours = |line: &&str| line.contains("seen-");
        let row = table
            .lines()
            .find(is_ours)
            .unwrap_or_else(|| panic!("{table}"));
        let id = row
            .split("  ")
            .filter(|cell| !cell.is_empty())
            .nth(1)
            .unwrap()
            .trim();
        admin(&format!("{kind} show '{id}'")).succeeds();
        admin(&format!("{kind} delete '{id}'"))
            .succeeds()
            .says("changed");
        admin(&format!("{kind} show '{id}'")).exits(2);
    }
}
