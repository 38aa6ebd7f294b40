//! An account as it is and as it should be, and the steps between the two.

use std::collections::BTreeSet;
use std::fmt::Write;

use gatewright_api::{Failure, Result, Secret};

use super::args::{Args, UpdatePassword};
use crate::step::Reply;
use crate::system::Presence;
use crate::system::accounts::{GroupEntry, UserEntry};

const SECONDS_IN_A_DAY: f64 = 86400.0;

/// The fields of /etc/shadow that count days, in order, with chage's flag for each.
pub(super) const AGES: [(&str, &str); 5] = [
    ("password_expire_min", "-m"),
    ("password_expire_max", "-M"),
    ("password_expire_warn", "-W"),
    ("password_expire_account_disable", "-I"),
    ("expires", "-E"),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Account {
    pub(super) entry: UserEntry,
    pub(super) groups: BTreeSet<String>,
    pub(super) password: Secret,
    /// By [`AGES`]; -1 is no limit.
    pub(super) ages: [i64; 5],
}

#[derive(Clone)]
pub(in crate::system) struct State {
    pub(super) account: Option<Account>,
    /// Whether the account was missing when the task began.
    pub(super) is_new: bool,
    pub(super) groups: Vec<GroupEntry>,
    pub(super) has_home: bool,
    pub(super) lacks_shadow_line: bool,
    /// The public key and its fingerprint.
    pub(super) key: Option<(String, String)>,
    pub(super) is_busybox: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::system) enum UserChange {
    Add,
    Modify,
    SetPassword,
    SetAges,
    MakeHome,
    MakeKey,
    Remove,
}

impl Account {
    fn blank() -> Self {
        Self {
            entry: UserEntry::default(),
            groups: BTreeSet::new(),
            password: Secret::new("!"),
            ages: [-1; 5],
        }
    }

    /// The account for a diff, which says of the password only whether it is still `earlier`'s.
    pub(super) fn shown(&self, earlier: Option<&Self>) -> String {
        let entry = &self.entry;
        let number = |number: Option<u32>| number.map(|it| it.to_string()).unwrap_or_default();
        let is_new = earlier.is_some_and(|earlier| earlier.hash() != self.hash());
        let fields = [
            ("uid", number(entry.uid)),
            ("gid", number(entry.gid)),
            ("groups", Vec::from_iter(self.groups.clone()).join(",")),
            ("comment", entry.comment.clone()),
            ("home", entry.home.clone()),
            ("shell", entry.shell.clone()),
            ("password", if is_new { "(new)" } else { "" }.to_owned()),
            ("password_lock", self.is_locked().to_string()),
        ];
        let ages = AGES.iter().zip(self.ages).filter(|(_, days)| *days >= 0);
        let ages = ages.map(|((name, _), days)| (*name, days.to_string()));
        let mut shown = String::new();
        for (name, value) in fields.into_iter().chain(ages) {
            if !value.is_empty() {
                let _ = writeln!(shown, "{name}: {value}");
            }
        }
        shown
    }

    fn hash(&self) -> &str {
        self.password.expose().trim_start_matches('!')
    }

    fn is_locked(&self) -> bool {
        self.password.expose().starts_with('!')
    }
}

impl State {
    pub(super) fn parse(name: &str, reply: &Reply) -> Self {
        let lines = reply.text("groups").lines();
        let groups: Vec<_> = lines.filter_map(GroupEntry::parse).collect();
        let shadow: Vec<_> = reply.text("shadow").split(':').collect();
        let days = |index: usize| shadow.get(index + 3).and_then(|days| days.parse().ok());
        let joined = groups
            .iter()
            .filter(|group| group.members.iter().any(|member| member == name));
        let account = UserEntry::find(name, reply.text("passwd")).map(|entry| Account {
            entry,
            groups: joined.map(|group| group.name.clone()).collect(),
            password: Secret::new(shadow.get(1).copied().unwrap_or("x")),
            ages: std::array::from_fn(|index| days(index).unwrap_or(-1)),
        });
        let text = |section| reply.text(section).to_owned();
        Self {
            is_new: account.is_none(),
            account,
            groups,
            lacks_shadow_line: reply.has("no_shadow_line"),
            has_home: reply.has("home"),
            key: reply
                .has("public_key")
                .then(|| (text("public_key"), text("fingerprint"))),
            is_busybox: reply.has("busybox"),
        }
    }

    pub(super) fn group(&self, named: &str) -> Option<&GroupEntry> {
        let by_number = |gid: u32| self.groups.iter().find(|group| group.gid == Some(gid));
        let by_name = self.groups.iter().find(|group| group.name == named);
        by_name.or_else(|| by_number(named.parse().ok()?))
    }
}

impl Args {
    pub(super) fn listed_groups(&self) -> impl Iterator<Item = &str> {
        let entries = self.groups.iter().flatten();
        let names = entries.flat_map(|entry| entry.split(',')).map(str::trim);
        names.filter(|name| !name.is_empty())
    }

    pub(super) fn named_groups(&self) -> impl Iterator<Item = &str> {
        self.group
            .as_deref()
            .into_iter()
            .chain(self.listed_groups())
    }

    /// The account that the task asks for, given the one there is.
    pub(super) fn wanted(&self, state: &State) -> Account {
        let mut account = state.account.clone().unwrap_or_else(Account::blank);
        let entry = &mut account.entry;
        entry.uid = self.uid.or(entry.uid);
        let primary = self.group.as_ref().and_then(|group| state.group(group));
        entry.gid = primary.and_then(|group| group.gid).or(entry.gid);
        for (field, wanted) in [
            (&mut entry.comment, &self.comment),
            (&mut entry.home, &self.home),
            (&mut entry.shell, &self.shell),
        ] {
            if let Some(wanted) = wanted {
                field.clone_from(wanted);
            }
        }
        if self.groups.is_some() && !self.append {
            account.groups.clear();
        }
        let name_of = |named: &str| state.group(named).map_or(named, |it| &it.name).to_owned();
        account.groups.extend(self.listed_groups().map(name_of));
        account.password = self.wanted_password(&account, state.is_new);
        let ages = [
            self.password_expire_min,
            self.password_expire_max,
            self.password_expire_warn,
            self.password_expire_account_disable,
            self.expires
                .map(|at| (at / SECONDS_IN_A_DAY).floor() as i64),
        ];
        for (days, wanted) in account.ages.iter_mut().zip(ages) {
            *days = wanted.unwrap_or(*days).max(-1);
        }
        account
    }

    fn wanted_password(&self, account: &Account, is_new: bool) -> Secret {
        let applies = is_new || self.update_password == UpdatePassword::Always;
        let given = self.password.as_ref().map(Secret::expose);
        let differs = |given: &&str| is_new || given.trim_start_matches('!') != account.hash();
        let replacement = given.filter(|_| applies).filter(differs);
        let hash = replacement.unwrap_or(account.password.expose());
        Secret::new(match (self.password_lock, hash.strip_prefix('!')) {
            (Some(true), None) => format!("!{hash}"),
            // Unlocking a bare `!` would let anybody in with no password.
            (Some(false), Some(rest)) if !rest.is_empty() => rest.to_owned(),
            _ => hash.to_owned(),
        })
    }

    pub(super) fn steps(&self, state: &State, is_check: bool) -> Result<Vec<UserChange>> {
        if self.state == Presence::Absent {
            return Ok(state.account.iter().map(|_| UserChange::Remove).collect());
        }
        let is_new = state.is_new;
        let missing = self.named_groups().find(|it| state.group(it).is_none());
        // In check mode, an earlier task may only have pretended to make the group.
        if let Some(missing) = missing.filter(|_| !(is_check && is_new)) {
            return Err(Failure::new(format!("Group {missing} does not exist"))
                .remedy("make it first, with the `group` module"));
        }
        let have = state.account.clone().unwrap_or_else(Account::blank);
        let want = self.wanted(state);
        let differs = have.entry != want.entry || have.groups != want.groups;
        let needs_key = self.generate_ssh_key && (self.force || state.key.is_none());
        let needs_shadow_line = !is_new && state.lacks_shadow_line && self.expires.is_some();
        let steps = [
            (UserChange::Add, is_new),
            (UserChange::Modify, !is_new && differs),
            (UserChange::SetPassword, have.password != want.password),
            (
                UserChange::SetAges,
                have.ages != want.ages || needs_shadow_line,
            ),
            (
                UserChange::MakeHome,
                !is_new && self.create_home && !state.has_home,
            ),
            (UserChange::MakeKey, needs_key),
        ];
        let needed = steps.into_iter().filter(|(_, needed)| *needed);
        Ok(needed.map(|(step, _)| step).collect())
    }
}
