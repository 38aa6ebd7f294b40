//! `iptables`: a rule, a chain or a policy of the running firewall. iptables itself compares rules.

mod rule;

use gatewright_api::host::Output;
use gatewright_api::{
    About, Applied, Context, Diff, Failure, Module, Outcome, Resource, Result, reconcile,
};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::rule::Rule;
use super::Presence;
use crate::exclusive;
use crate::step::{Words, attempt, perform, plain_name, refusal, tool};

pub(super) struct Iptables;

/// Adds or removes one rule of the host's running firewall, or manages a chain or its policy.
/// Nothing is saved for the next boot.
///
/// An address, interface, port, protocol or owner that starts with `!` matches everything else.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The table.
    #[schemars(extend("default" = "filter"))]
    table: Table,
    /// The chain. Only `flush` can do without one.
    chain: Option<String>,
    /// Whether the rule, or with no rule the chain, should exist.
    #[serde(default)]
    state: Presence,
    /// Where a new rule goes: last, or with `insert` at `rule_num`.
    #[schemars(extend("default" = "append"))]
    action: Action,
    /// With `action: insert`, the new rule's position. The first is 1.
    rule_num: Option<String>,
    /// A new rule's counters, as `PACKETS,BYTES`.
    set_counters: Option<String>,
    /// The firewall to change.
    #[schemars(extend("default" = "ipv4"))]
    ip_version: IpVersion,
    /// Remove every rule of the chain, or of the whole table. This always counts as a change.
    #[serde(default)]
    flush: bool,
    /// What becomes of a packet that no rule of a built-in chain decides.
    policy: Option<Policy>,
    /// With no rule given, make or remove the chain itself.
    #[serde(default)]
    chain_management: bool,
    /// The seconds to wait for another program's lock.
    wait: Option<String>,
    /// Has no effect: addresses are never resolved to names.
    #[serde(rename = "numeric")]
    _numeric: Option<bool>,
    #[serde(flatten)]
    rule: Rule,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Table {
    Filter,
    Nat,
    Mangle,
    Raw,
    Security,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Append,
    Insert,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum IpVersion {
    Ipv4,
    Ipv6,
    Both,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Policy {
    Accept,
    Drop,
    Queue,
    Return,
}

/// A choice as the task spells it, which is also how iptables does.
fn spelt(choice: impl Serialize) -> String {
    json!(choice).as_str().unwrap_or_default().to_owned()
}

impl Module for Iptables {
    type Args = Args;

    const ABOUT: About = About {
        name: "iptables",
        summary: "Manage a rule, chain or policy of the host's firewall",
        examples: "\
- name: Let the cluster reach Consul
  iptables:
    chain: INPUT
    protocol: tcp
    source: 192.0.2.0/24
    destination_ports: ['8300:8302', '8500']
    jump: ACCEPT
    comment: consul
",
        returns: &[
            ("rule", "The rule, as iptables' options."),
            ("table", "The value of `table`."),
            ("chain", "The value of `chain`."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        args.validate()?;
        let mut outcome = reconcile(&args, context).await?;
        if let Some(warning) = args.without_effect() {
            outcome = outcome.warn(warning);
        }
        let rule = Vec::from_iter(args.rule.words(args.ip_version)).join(" ");
        Ok(outcome.with_all(json!({
            "rule": rule,
            "table": args.table,
            "chain": args.chain,
            "state": args.state,
            "ip_version": args.ip_version,
            "flush": args.flush,
            "chain_management": args.chain_management,
            "wait": args.wait,
        })))
    }
}

impl Args {
    fn validate(&self) -> Result<()> {
        match &self.chain {
            Some(chain) => plain_name(chain, "chain")?,
            None if self.flush => {}
            None => {
                let failure = Failure::new("missing required arguments: chain");
                return Err(failure.remedy("add `chain`, or `flush: true`"));
            }
        }
        if self.flush && self.policy.is_some() {
            return Err(exclusive("flush", "policy"));
        }
        self.rule.validate()
    }

    fn position(&self) -> Option<&str> {
        self.rule_num.as_deref().filter(|number| !number.is_empty())
    }

    /// What the task says in vain. Ansible accepts such a task, so it is no error.
    fn without_effect(&self) -> Option<&'static str> {
        let has_rule = !self.rule.words(self.ip_version).is_empty();
        if has_rule && (self.flush || self.policy.is_some()) {
            return Some("a rule has no effect beside `flush` or `policy`: give it its own task");
        }
        let appends = self.state == Presence::Present && self.action == Action::Append;
        (appends && self.position().is_some()).then_some("`rule_num` needs `action: insert`")
    }

    /// A call of one family's program, with `verb` acting on the chain.
    fn call(&self, family: IpVersion, verb: &str) -> Words {
        let program = match family {
            IpVersion::Ipv6 => "ip6tables",
            _ => "iptables",
        };
        let wait = self.wait.as_ref().filter(|seconds| !seconds.is_empty());
        Words::of([program, "-t", &spelt(&self.table)])
            .option("-w", wait)
            .word(verb)
            .all(&self.chain)
    }

    /// The call that one family's firewall needs, if it needs any.
    async fn needed(&self, family: IpVersion, context: &Context) -> Result<Option<Words>> {
        let call = |verb| self.call(family, verb);
        if self.flush {
            return Ok(Some(call("-F")));
        }
        if let Some(policy) = self.policy.as_ref().map(spelt) {
            let is_set = self.policy_now(family, context).await? == policy;
            return Ok((!is_set).then(|| call("-P").word(policy)));
        }
        let rule = self.rule.words(family);
        if rule.is_empty() {
            return self.needed_for_chain(family, context).await;
        }
        let exists = ask(call("-C").all(rule.clone()), context).await?.is_some();
        let addition = match (self.state, exists, &self.action) {
            (Presence::Present, false, Action::Append) => call("-A"),
            (Presence::Present, false, Action::Insert) => call("-I").all(self.position()),
            (Presence::Absent, true, _) => return Ok(Some(call("-D").all(rule))),
            _ => return Ok(None),
        };
        // iptables takes counters only when it adds a rule.
        let counters = self.set_counters.as_ref();
        Ok(Some(addition.all(rule).option("-c", counters)))
    }

    async fn needed_for_chain(
        &self,
        family: IpVersion,
        context: &Context,
    ) -> Result<Option<Words>> {
        let exists = ask(self.call(family, "-S"), context).await?.is_some();
        let verb = match (self.state, exists) {
            (Presence::Present, false) => "-N",
            (Presence::Absent, true) => "-X",
            _ => return Ok(None),
        };
        if !self.chain_management {
            return Err(Failure::new("the task gives no rule")
                .remedy("describe one, or add `chain_management: true` to manage the chain"));
        }
        Ok(Some(self.call(family, verb)))
    }

    async fn policy_now(&self, family: IpVersion, context: &Context) -> Result<String> {
        let chain = self.chain.as_deref().unwrap_or_default();
        let listed = ask(self.call(family, "-S"), context).await?;
        let listed = listed.unwrap_or_default().stdout_text();
        let start = format!("-P {chain} ");
        match listed.lines().find_map(|line| line.strip_prefix(&start)) {
            Some(policy) => Ok(policy.to_owned()),
            None => Err(Failure::new(format!("the chain {chain} has no policy"))
                .remedy("name a built-in chain of the table, such as INPUT")
                .parameter("policy")),
        }
    }
}

/// What iptables says of a rule or chain, or `None` if there is no such thing.
async fn ask(question: Words, context: &Context) -> Result<Option<Output>> {
    let output = attempt(tool(question), context).await?;
    match output.code {
        0 => Ok(Some(output)),
        1 => Ok(None),
        2 if names_what_is_missing(&output.stderr_text(), context) => Ok(None),
        // Neither a mistyped rule nor a firewall that may not be read passes for an absent rule.
        _ => Err(refusal(&output, "looking in the firewall")),
    }
}

/// Whether iptables rejected a rule only for a chain or ipset that is not there, which no existing
/// rule can name. A rule can outlive its owner, who counts only where a check run has not made them.
fn names_what_is_missing(complaint: &str, context: &Context) -> bool {
    const MISSING: [&str; 4] = [
        "' does not exist",
        "' is not a chain",
        "Couldn't load target",
        " doesn't exist.",
    ];
    let lacks_owner = complaint.contains("owner: Bad value");
    MISSING.iter().any(|words| complaint.contains(words)) || (lacks_owner && context.is_check())
}

impl Resource for Args {
    /// The calls that have work to do.
    type State = Vec<Words>;
    type Step = Words;

    async fn observe(&self, context: &Context) -> Result<Vec<Words>> {
        let families = match self.ip_version {
            IpVersion::Both => vec![IpVersion::Ipv4, IpVersion::Ipv6],
            one => vec![one],
        };
        let mut calls = Vec::new();
        for family in families {
            calls.extend(self.needed(family, context).await?);
        }
        Ok(calls)
    }

    fn plan(&self, calls: &Vec<Words>) -> Result<Vec<Words>> {
        Ok(calls.clone())
    }

    async fn apply(
        &self,
        call: &Words,
        calls: Vec<Words>,
        context: &Context,
    ) -> Result<Applied<Vec<Words>>> {
        perform(tool(call.clone()), "changing the firewall", context).await?;
        Ok(Applied::Done(calls))
    }

    fn pretend(&self, _: &Words, calls: Vec<Words>) -> Vec<Words> {
        calls
    }

    fn describe(&self, _: &Vec<Words>, calls: &[Words], _: &Vec<Words>) -> Outcome {
        if calls.is_empty() {
            return Outcome::ok();
        }
        Outcome::ok().diff(Diff::Lines {
            subject: "firewall".into(),
            lines: calls.iter().cloned().map(shell::join).collect(),
        })
    }
}
