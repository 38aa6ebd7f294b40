//! A download's folder has a keeper on a channel of its own, which must end with the task.

use std::fs;

use serde_json::json;

use crate::site::{path_on, play, site, sudo_password};

#[test]
fn a_download_ends_and_leaves_nothing_where_sudo_needs_a_terminal() {
    let folder = path_on("node3", "/srv/terminal");
    fs::create_dir(&folder).unwrap();
    let tasks = json!([{
        "get_url": {
            "url": "file:///etc/hostname",
            "dest": "/srv/terminal/name",
            "tmp_dest": "/srv/terminal",
        },
        "become": true,
        "vars": {"ansible_user": "ttyonly", "ansible_become_password": sudo_password()},
    }]);
    play(&site(), "node3", &tasks).succeeds();
    assert_eq!(fs::read(folder.join("name")).unwrap(), b"node3\n");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}
