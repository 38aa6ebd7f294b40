//! Commands on the controller, which take another way than those of a host, behave alike.

use serde_json::json;

use crate::site::{Site, login, prints, with};

#[test]
fn a_command_behaves_the_same_here_and_on_a_host() {
    let hosts = json!({"here": {"ansible_connection": "local"}, "there": login("node1", "deploy")});
    let odd = "it's \"$HOME\" `id` \\ \n é";
    let long = "x".repeat(110_000);
    let tasks = json!([
        with(prints(r#"printf %s "$ODD""#, odd), json!({"environment": {"ODD": odd}})),
        prints("env | grep -ci 'gatewright_step\\|^gw_'; true", "0"),
        prints("cat", ""),
        prints("(sleep 20; echo late) & echo early", "early"),
        prints(&format!("printf {long} | wc -c"), "110000"),
        with(prints("wc -c", "300001"), json!({"args": {"stdin": "y".repeat(300_000)}})),
        with(prints("echo unread", "unread"), json!({"args": {"stdin": "y".repeat(300_000)}})),
        {
            "shell": "seq 100000; seq 50000 >&2; kill -9 $$",
            "register": "killed",
            "failed_when": "[killed.rc, killed.stdout_lines | length, killed.stderr_lines[-1]]
                            != [137, 100000, '50000']",
        },
    ]);
    Site::new(hosts).play(tasks, "").succeeds();
}
