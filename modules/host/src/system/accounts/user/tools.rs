//! The commands that carry out a step, for shadow's tools or for busybox's.

use gatewright_api::host::Script;
use gatewright_api::{Failure, Result, Secret};

use super::account::{AGES, Account, State, UserChange};
use super::args::Args;
use crate::step::{Words, step, tool};

impl Args {
    pub(super) fn scripts(&self, step: UserChange, state: &State) -> Result<Vec<Script>> {
        let want = self.wanted(state);
        let named = |words: Words| vec![tool(words.word(&self.name))];
        let have = match (step, &state.account) {
            (UserChange::Add, _) => return Ok(self.add(&want, state)),
            (_, Some(have)) => have,
            (_, None) => return Err(Failure::new(format!("the user {} is gone", self.name))),
        };
        let ids = [have.entry.uid, have.entry.gid].map(|id| id.unwrap_or_default().to_string());
        Ok(match step {
            UserChange::Modify if state.is_busybox && have.entry == want.entry => {
                let joined = want.groups.difference(&have.groups);
                let left = have.groups.difference(&want.groups);
                let joined = joined.map(|group| tool(["addgroup", &self.name, group]));
                let left = left.map(|group| tool(["delgroup", &self.name, group]));
                joined.chain(left).collect()
            }
            UserChange::Add | UserChange::Modify => named(self.usermod(have, &want)),
            UserChange::SetPassword => {
                let line = format!("{}:{}\n", self.name, want.password.expose());
                vec![tool(["chpasswd", "-e"]).input(line)]
            }
            UserChange::SetAges => {
                let ages = AGES.iter().zip(want.ages);
                let options =
                    ages.flat_map(|((_, flag), days)| [flag.to_string(), days.to_string()]);
                named(Words::of(["chage"]).all(options))
            }
            UserChange::MakeHome if state.has_home => Vec::new(),
            UserChange::MakeHome => {
                let script = step!("make_home.sh")
                    .args([&have.entry.home, &ids.join(":")])
                    .arg(self.skeleton.as_deref().unwrap_or("/etc/skel"))
                    .arg(self.umask.as_deref().unwrap_or_default());
                vec![script]
            }
            // The home that a new account got, or that was moved, may have come with a key.
            UserChange::MakeKey if state.key.is_some() && !self.force => Vec::new(),
            UserChange::MakeKey => vec![self.make_key(have, &ids.join(":"))],
            UserChange::Remove if state.is_busybox => {
                named(Words::of(["deluser"]).when(self.remove, "--remove-home"))
            }
            UserChange::Remove => named(
                Words::of(["userdel"])
                    .when(self.force, "-f")
                    .when(self.remove, "-r"),
            ),
        })
    }

    fn add(&self, want: &Account, state: &State) -> Vec<Script> {
        let home = self.home.as_ref().filter(|_| self.create_home);
        let parent = home.and_then(|home| std::path::Path::new(home).parent()?.to_str());
        let parent = parent.filter(|parent| !parent.is_empty());
        let mut scripts = Vec::from_iter(parent.map(|it| tool(["mkdir", "-p", "--", it])));
        let needs_shadow = self.non_unique
            || self.uid_min.or(self.uid_max).is_some()
            || self.umask.is_some()
            || self.seuser.is_some();
        if state.is_busybox && !needs_shadow {
            scripts.push(tool(self.adduser(state).word(&self.name)));
            let groups = want.groups.iter();
            scripts.extend(groups.map(|group| tool(["addgroup", &self.name, group])));
        } else {
            scripts.push(tool(self.useradd(want, state).word(&self.name)));
        }
        scripts
    }

    fn useradd(&self, want: &Account, state: &State) -> Words {
        let has_namesake = self.group.is_none() && state.group(&self.name).is_some();
        Words::of(["useradd"])
            .option("-u", self.uid)
            .when(self.non_unique && self.uid.is_some(), "-o")
            .option("-g", self.group.as_ref())
            .when(has_namesake, "-N")
            .option("-G", Some(group_list(want)).filter(|list| !list.is_empty()))
            .option("-c", self.comment.as_ref())
            .option("-d", self.home.as_ref())
            .option("-s", self.shell.as_ref())
            .option("-Z", self.seuser.as_ref())
            .word(if self.create_home { "-m" } else { "-M" })
            .option("-k", self.skeleton.as_ref().filter(|_| self.create_home))
            .when(self.system, "-r")
            .joined("-KUMASK=", &self.umask)
            .joined("-KUID_MIN=", self.uid_min)
            .joined("-KUID_MAX=", self.uid_max)
    }

    fn adduser(&self, state: &State) -> Words {
        let group = self.group.as_ref().and_then(|group| state.group(group));
        Words::of(["adduser", "-D"])
            .option("-u", self.uid)
            .option("-G", group.map(|group| &group.name))
            .option("-g", self.comment.as_ref())
            .option("-h", self.home.as_ref())
            .option("-s", self.shell.as_ref())
            .option("-k", self.skeleton.as_ref())
            .when(!self.create_home, "-H")
            .when(self.system, "-S")
    }

    fn usermod(&self, have: &Account, want: &Account) -> Words {
        fn new<T: PartialEq>(have: T, want: T) -> Option<T> {
            (have != want).then_some(want)
        }
        let (old, entry) = (&have.entry, &want.entry);
        let joined = want.groups.difference(&have.groups).cloned();
        let groups = if self.append {
            Vec::from_iter(joined).join(",")
        } else {
            group_list(want)
        };
        let regroups = have.groups != want.groups;
        Words::of(["usermod"])
            .option("-u", new(old.uid, entry.uid).flatten())
            .when(self.non_unique && old.uid != entry.uid, "-o")
            .option("-g", new(old.gid, entry.gid).flatten())
            .when(regroups && self.append, "-a")
            .option("-G", regroups.then_some(groups))
            .option("-c", new(&old.comment, &entry.comment))
            .option("-d", new(&old.home, &entry.home))
            .when(self.move_home && old.home != entry.home, "-m")
            .option("-s", new(&old.shell, &entry.shell))
    }

    /// The key's file, relative to the home unless it is absolute.
    pub(super) fn key_file(&self) -> String {
        let usual = || format!(".ssh/id_{}", self.ssh_key_type);
        self.ssh_key_file.clone().unwrap_or_else(usual)
    }

    pub(super) fn key_path(&self, account: &Account) -> String {
        let path = std::path::Path::new(&account.entry.home).join(self.key_file());
        path.to_string_lossy().into_owned()
    }

    fn make_key(&self, account: &Account, owner: &str) -> Script {
        let passphrase = self.ssh_key_passphrase.as_ref().map_or("", Secret::expose);
        let bits = self.ssh_key_bits.filter(|bits| *bits > 0);
        step!("make_key.sh")
            .args([&self.key_path(account), owner])
            .arg(self.ssh_key_comment.as_deref().unwrap_or_default())
            .args(Words::of(["-t", &self.ssh_key_type]).option("-b", bits))
            .input(format!("{passphrase}\n{passphrase}\n"))
    }
}

fn group_list(account: &Account) -> String {
    Vec::from_iter(account.groups.clone()).join(",")
}
