//! Users, groups and their keys.

mod authorized_key;
mod getent;
mod group;
mod user;

use gatewright_api::Entry;

pub(super) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<authorized_key::AuthorizedKey>(),
        Entry::of::<getent::Getent>(),
        Entry::of::<group::Group>(),
        Entry::of::<user::User>(),
    ]
}

/// A line of the group database.
#[derive(Debug, Clone, PartialEq, Eq)]
struct GroupEntry {
    name: String,
    /// Unknown for a group that check mode only pretends to make.
    gid: Option<u32>,
    members: Vec<String>,
}

impl GroupEntry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(':');
        Some(Self {
            name: fields.next()?.to_owned(),
            gid: Some(fields.nth(1)?.parse().ok()?),
            members: fields.next()?.split(',').map(str::to_owned).collect(),
        })
    }
}

/// A line of the passwd database.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct UserEntry {
    uid: Option<u32>,
    gid: Option<u32>,
    comment: String,
    home: String,
    shell: String,
}

impl UserEntry {
    /// The entry of `name`. A lookup of digits may answer with another user's.
    fn find(name: &str, lines: &str) -> Option<Self> {
        let fields: Vec<_> = lines.lines().next()?.split(':').collect();
        let [found, _, uid, gid, comment, home, shell] = fields[..] else {
            return None;
        };
        (found == name).then(|| Self {
            uid: uid.parse().ok(),
            gid: gid.parse().ok(),
            comment: comment.to_owned(),
            home: home.to_owned(),
            shell: shell.to_owned(),
        })
    }
}
