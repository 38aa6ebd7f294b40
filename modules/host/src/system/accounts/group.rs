use gatewright_api::host::Script;
use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Property, Resource, Result,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::GroupEntry;
use crate::step::{Reply, Words, flag, perform_and_read, plain_name, read, step, tool};
use crate::system::{Presence, compared};

pub(super) struct Group;

/// Makes, renumbers or removes a group of users.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The group's name.
    name: String,
    /// Whether it should exist.
    #[serde(default)]
    state: Presence,
    /// Its number.
    gid: Option<u32>,
    /// Take a new group's number from the system's range.
    #[serde(default)]
    system: bool,
    /// The lowest number that a new group may get.
    gid_min: Option<u32>,
    /// The highest number that a new group may get.
    gid_max: Option<u32>,
    /// Allow a `gid` that another group has.
    #[serde(default)]
    non_unique: bool,
    /// Remove it even if it is a user's primary group.
    #[serde(default)]
    force: bool,
    /// Look in /etc/group alone, and not in a directory service.
    #[serde(default)]
    local: bool,
}

impl Module for Group {
    type Args = Args;

    const ABOUT: About = About {
        name: "group",
        summary: "Manage a group of users",
        examples: "- name: Add the consul group\n  group:\n    name: consul\n    system: true\n",
        returns: &[
            ("name", "The group's name."),
            ("state", "The wanted state."),
            ("gid", "Its number, if it exists."),
            ("system", "The value of `system`, if it exists."),
        ],
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        plain_name(&args.name, "name")?;
        if args.non_unique && args.gid.is_none() {
            return Err(Failure::new("`non_unique` needs `gid`").parameter("non_unique"));
        }
        if args.local && args.gid_min.or(args.gid_max).is_some() {
            let message = "`gid_min` and `gid_max` cannot be used with `local`";
            return Err(Failure::new(message).parameter("local"));
        }
        gatewright_api::reconcile(&args, context).await
    }
}

#[derive(Clone)]
pub(super) struct State {
    group: Option<GroupEntry>,
    is_busybox: bool,
}

pub(super) enum GroupChange {
    Add,
    Renumber,
    Remove,
}

impl Args {
    fn reading(&self) -> Script {
        step!("entries.sh", "group.sh").args([flag(self.local), &self.name])
    }

    fn state_in(&self, reply: &Reply) -> State {
        State {
            group: GroupEntry::parse(reply.text("group")).filter(|it| it.name == self.name),
            is_busybox: reply.has("busybox"),
        }
    }
}

impl Resource for Args {
    type State = State;
    type Step = GroupChange;

    async fn observe(&self, context: &Context) -> Result<State> {
        let reply = read(self.reading(), "reading the groups", context).await?;
        Ok(self.state_in(&reply))
    }

    fn plan(&self, state: &State) -> Result<Vec<GroupChange>> {
        Ok(match (self.state, &state.group) {
            (Presence::Present, None) => vec![GroupChange::Add],
            (Presence::Present, Some(group)) if self.gid.is_some() && self.gid != group.gid => {
                vec![GroupChange::Renumber]
            }
            (Presence::Absent, Some(_)) => vec![GroupChange::Remove],
            _ => Vec::new(),
        })
    }

    async fn apply(
        &self,
        step: &GroupChange,
        state: State,
        context: &Context,
    ) -> Result<Applied<State>> {
        let numbered = |program| {
            Words::of([program])
                .option("-g", self.gid)
                .when(self.non_unique, "-o")
        };
        let words = match (step, state.is_busybox) {
            (GroupChange::Add, true) if self.gid_min.or(self.gid_max).is_none() => {
                numbered("addgroup").when(self.system, "-S")
            }
            (GroupChange::Add, _) => numbered("groupadd")
                .when(self.system, "-r")
                .joined("-KGID_MIN=", self.gid_min)
                .joined("-KGID_MAX=", self.gid_max),
            (GroupChange::Renumber, _) => numbered("groupmod"),
            (GroupChange::Remove, true) => Words::of(["delgroup"]),
            (GroupChange::Remove, false) => Words::of(["groupdel"]).when(self.force, "-f"),
        };
        let doing = format!("changing the group {}", self.name);
        let change = tool(words.word(&self.name));
        let reply = perform_and_read(change, self.reading(), &doing, context).await?;
        Ok(Applied::Done(self.state_in(&reply)))
    }

    fn pretend(&self, step: &GroupChange, state: State) -> State {
        let group = (!matches!(step, GroupChange::Remove)).then(|| GroupEntry {
            name: self.name.clone(),
            gid: self.gid,
            members: Vec::new(),
        });
        State { group, ..state }
    }

    fn describe(&self, before: &State, _: &[GroupChange], after: &State) -> Outcome {
        let shown = |state: &State| match state.group.as_ref().map(|group| group.gid) {
            Some(Some(gid)) => format!("state: present\ngid: {gid}\n"),
            Some(None) => "state: present\n".to_owned(),
            None => "state: absent\n".to_owned(),
        };
        let outcome = compared(format!("group {}", self.name), shown(before), shown(after))
            .with_all(json!({ "name": self.name, "state": self.state }));
        match after.group.as_ref().and_then(|group| group.gid) {
            Some(gid) => outcome.with("gid", gid).with("system", self.system),
            None => outcome,
        }
    }
}
