//! A rule's parameters, and the options of iptables that they stand for.

use gatewright_api::{Failure, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::IpVersion;
use crate::exclusive;
use crate::selection::Selection;
use crate::step::Words;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Rule {
    /// The protocol, by name or number.
    protocol: Option<String>,
    /// The address or network that a packet comes from.
    source: Option<String>,
    /// The address or network that it goes to.
    destination: Option<String>,
    /// The range of addresses that it comes from, as `FIRST-LAST`.
    src_range: Option<String>,
    /// The range of addresses that it goes to.
    dst_range: Option<String>,
    /// The interface that it arrives on.
    in_interface: Option<String>,
    /// The interface that it leaves by.
    out_interface: Option<String>,
    /// The port that it comes from, or a range as `FIRST:LAST`.
    source_port: Option<String>,
    /// The port or range that it goes to.
    destination_port: Option<String>,
    /// A list of ports or ranges that it may go to.
    #[serde(default)]
    destination_ports: Selection,
    /// The TCP flags that it has.
    tcp_flags: Option<TcpFlags>,
    /// `match` takes only packets that open a TCP connection, and `negate` only the others.
    #[schemars(extend("default" = "ignore"))]
    syn: Syn,
    /// The ICMP type, by name or number.
    icmp_type: Option<String>,
    /// A list of states that its connection may be in, such as `ESTABLISHED`.
    #[serde(default)]
    ctstate: Selection,
    /// The user that sent it.
    uid_owner: Option<String>,
    /// The group that sent it.
    gid_owner: Option<String>,
    /// An ipset that has its address.
    match_set: Option<String>,
    /// Which of its addresses `match_set` is about: `src`, `dst`, or several with commas between.
    match_set_flags: Option<String>,
    /// The highest average rate of matches, such as `5/minute`.
    limit: Option<String>,
    /// How many packets may match at once before `limit` holds.
    limit_burst: Option<String>,
    /// Extensions to load by name. Those that other parameters need are loaded anyway.
    #[serde(default, rename = "match")]
    extensions: Vec<String>,
    /// What becomes of the packet: a target such as `ACCEPT`, or a chain.
    jump: Option<String>,
    /// A chain to go on in, with no return to this one.
    goto: Option<String>,
    /// The answer that a rejected packet gets. It implies `jump: REJECT`.
    reject_with: Option<String>,
    /// The text before each line of the log. It implies `jump: LOG`.
    log_prefix: Option<String>,
    /// The log's level, by name or number. It implies `jump: LOG`.
    log_level: Option<String>,
    /// For `DNAT`: the new destination.
    to_destination: Option<String>,
    /// For `SNAT`: the new source.
    to_source: Option<String>,
    /// For `REDIRECT` and `MASQUERADE`: the new port or range.
    to_ports: Option<String>,
    /// For `TEE`: the address that gets a copy.
    gateway: Option<String>,
    /// The DSCP value to set. It implies `jump: DSCP`.
    set_dscp_mark: Option<String>,
    /// The DSCP class to set, in place of `set_dscp_mark`.
    set_dscp_mark_class: Option<String>,
    /// A comment. It is part of the rule: one with another comment is another rule.
    comment: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct TcpFlags {
    /// The flags to look at.
    flags: Vec<String>,
    /// Those of them that must be set.
    flags_set: Vec<String>,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Syn {
    Ignore,
    Match,
    Negate,
}

impl Words {
    /// `FLAG VALUE`, or `! FLAG VALUE` for a value that starts with `!`.
    fn test(self, flag: &str, value: &Option<String>) -> Self {
        match value.as_deref().and_then(|value| value.strip_prefix('!')) {
            Some(negated) => self.word("!").word(flag).word(negated),
            None => self.option(flag, value.as_ref()),
        }
    }

    /// `-m NAME`, if the rule has a use for that extension.
    fn load(self, is_needed: bool, name: &str) -> Self {
        self.option("-m", is_needed.then_some(name))
    }
}

fn with_commas(selection: &Selection) -> Option<String> {
    let items = selection.items();
    (!items.is_empty()).then(|| items.join(","))
}

impl Rule {
    pub(super) fn validate(&self) -> Result<()> {
        if self.match_set.is_some() != self.match_set_flags.is_some() {
            let failure = Failure::new("`match_set` and `match_set_flags` need each other");
            return Err(failure.remedy("give both, or neither"));
        }
        if self.set_dscp_mark.is_some() && self.set_dscp_mark_class.is_some() {
            return Err(exclusive("set_dscp_mark", "set_dscp_mark_class"));
        }
        Ok(())
    }

    /// To iptables, the same extensions in another order are another rule. This order makes the
    /// rules that Ansible makes, so that each program finds the other's.
    pub(super) fn words(&self, family: IpVersion) -> Words {
        let basics = Words::default()
            .test("-p", &self.protocol)
            .test("-s", &self.source)
            .test("-d", &self.destination);
        let named = (self.extensions.iter()).fold(basics, |words, name| words.load(true, name));
        named
            .all(self.flags())
            .all(self.target())
            .all(self.route())
            .all(self.connection())
            .all(self.rate_and_owner())
            .all(self.icmp(family))
            .load(self.comment.is_some(), "comment")
            .option("--comment", self.comment.as_ref())
    }

    fn flags(&self) -> Words {
        match &self.tcp_flags {
            Some(TcpFlags { flags, flags_set }) => {
                Words::of(["--tcp-flags", &flags.join(","), &flags_set.join(",")])
            }
            None => Words::default(),
        }
    }

    fn target(&self) -> Words {
        let implied = [
            (&self.log_prefix, "LOG"),
            (&self.log_level, "LOG"),
            (&self.reject_with, "REJECT"),
            (&self.set_dscp_mark, "DSCP"),
            (&self.set_dscp_mark_class, "DSCP"),
        ];
        let implied =
            (implied.into_iter()).find_map(|(given, name)| given.as_ref().and(Some(name)));
        Words::default()
            .option("-j", self.jump.as_deref().or(implied))
            .option("--gateway", self.gateway.as_ref())
            .option("--log-prefix", self.log_prefix.as_ref())
            .option("--log-level", self.log_level.as_ref())
            .option("--reject-with", self.reject_with.as_ref())
            .option("--set-dscp", self.set_dscp_mark.as_ref())
            .option("--set-dscp-class", self.set_dscp_mark_class.as_ref())
            .option("--to-destination", self.to_destination.as_ref())
            .option("--to-source", self.to_source.as_ref())
            .option("-g", self.goto.as_ref())
    }

    fn route(&self) -> Words {
        let ports = with_commas(&self.destination_ports);
        Words::default()
            .load(ports.is_some(), "multiport")
            .option("--dports", ports)
            .test("-i", &self.in_interface)
            .test("-o", &self.out_interface)
            .test("--source-port", &self.source_port)
            .test("--destination-port", &self.destination_port)
            .option("--to-ports", self.to_ports.as_ref())
            .when(self.syn == Syn::Negate, "!")
            .when(self.syn != Syn::Ignore, "--syn")
    }

    fn connection(&self) -> Words {
        let lacks = |name: &str| !self.extensions.iter().any(|loaded| loaded == name);
        let states = with_commas(&self.ctstate);
        let uses_state = !lacks("state") && lacks("conntrack");
        let state_flag = if uses_state { "--state" } else { "--ctstate" };
        let needs_conntrack = states.is_some() && lacks("state") && lacks("conntrack");
        let has_range = self.src_range.is_some() || self.dst_range.is_some();
        Words::default()
            .load(needs_conntrack, "conntrack")
            .option(state_flag, states)
            .load(has_range && lacks("iprange"), "iprange")
            .test("--src-range", &self.src_range)
            .test("--dst-range", &self.dst_range)
            .load(self.match_set.is_some() && lacks("set"), "set")
            .test("--match-set", &self.match_set)
            .all(&self.match_set_flags)
    }

    fn rate_and_owner(&self) -> Words {
        Words::default()
            .load(self.limit.is_some() || self.limit_burst.is_some(), "limit")
            .option("--limit", self.limit.as_ref())
            .option("--limit-burst", self.limit_burst.as_ref())
            .load(self.uid_owner.is_some(), "owner")
            .test("--uid-owner", &self.uid_owner)
            .load(self.gid_owner.is_some(), "owner")
            .test("--gid-owner", &self.gid_owner)
    }

    fn icmp(&self, family: IpVersion) -> Words {
        let flag = match family {
            IpVersion::Ipv6 => "--icmpv6-type",
            _ => "--icmp-type",
        };
        Words::default().test(flag, &self.icmp_type)
    }
}
