//! `reach`: whether one end can connect to another, and why.

use std::ops::RangeInclusive;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{QUESTION, Source};
use crate::access::addresses::FAMILIES;
use crate::access::ends::Party;
use crate::access::question::{Question, Verdict};
use crate::access::traffic::{self, TCP, Traffic, UDP};
use crate::model::{Family, Protocol};

pub(crate) struct Reach;

/// Says whether one end can open a connection to another, and by which rules. It follows ports,
/// addresses, routers and NAT, and it sends no packet. Under `--check` it sees what earlier tasks
/// would have done.
///
/// `internet` is every public address that is not the cloud's own. It gets in by a floating IP, a
/// port forwarding, a port on an external network, or routed IPv6. Without `from`, it also stands
/// for the ports that come in through the external network as it does.
///
/// A group with no ports is judged as a port that has only this group, and a path. If a rule
/// depends on that port's address, the answer is `unknown`.
///
/// An address or a network stands for the ports that have it, as a fixed or floating IP. An address
/// of a subnet that no port has is a port with no filter. Any other is outside the cloud.
///
/// Without `backend`, the answer is `unknown` if it depends on one of these: address pairs of a
/// remote group's ports, which count as members on iptables and OVS; protocol `0`, which is every
/// protocol on iptables; the ports of `dccp` and `udplite`, which only iptables heeds; a stateless
/// group, which OVS treats as stateful.
///
/// Neutron's lists cannot decide these, so they are always `unknown`: a provider network's routers,
/// a route through a server or with no route back, a second external network, address scopes, a
/// firewall group, an SR-IOV or bare-metal port, a virtual address, and a forwarded range of ports.
///
/// The answer leaves out DHCP and ICMPv6, some of which every driver passes whatever the rules say.
/// A load balancer counts as the ports that it has: ask about each leg. The iptables driver is
/// taken to heed remote address groups, which those from before 2024 do not.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// Who connects: `PROJECT/GROUP`, `port:NAME_OR_ID`, an address, a network, or `internet`. Left
    /// out, the question is who can reach `to`.
    from: Option<String>,
    /// To whom, in the same forms. Left out, the question is what `from` can reach.
    to: Option<String>,
    /// A name such as tcp, udp or icmp, or a number. Left out, it is every protocol, or with `port`
    /// both tcp and udp.
    protocol: Option<String>,
    /// The receiver's port, or a range such as 8300-8302. For icmp it is the type.
    port: Option<String>,
    /// The only IP version to ask about.
    #[schemars(extend("x-aliases" = ["ethertype"]))]
    ether_type: Option<Family>,
    /// Fail on any other verdict, `partly` and `unknown` too.
    expect: Option<Expectation>,
    #[serde(flatten)]
    source: Source,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Expectation {
    Allowed,
    Denied,
}

impl Module for Reach {
    type Args = Args;

    const ABOUT: About = About {
        name: "reach",
        summary: "Ask who can reach what, and by which rules",
        examples: "\
- name: The database is not exposed
  gatewright.cloud.reach:
    cloud: admin
    from: internet
    to: pay/db
    expect: denied
",
        command_examples: "\
gatewright openstack reach --cloud admin --from shop/web --to pay/db --protocol tcp --port 5432
gatewright openstack reach --snapshot cloud.json --from internet --protocol tcp --port 22",
        returns: &[
            (
                "verdict",
                "`allowed` if all that was asked passes, `denied` if none does, `partly`, or `unknown`.",
            ),
            (
                "flows",
                "What passes: each has `from`, `to`, `path`, `traffic`, `ranges`, and the rules as \
                 `egress` and `ingress`.",
            ),
            (
                "blocked",
                "The pairs between which nothing passes, each with the `reason`.",
            ),
            ("unknown", "Why some of the answer cannot be known."),
            (
                "notes",
                "What was assumed, such as a port for a group that has none.",
            ),
        ],
        ..QUESTION
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        if args.from.is_none() && args.to.is_none() {
            return Err(Failure::new("neither `from` nor `to` is given").remedy(
                "give one or both; `audit --html` shows who reaches whom in the whole cloud",
            ));
        }
        args.traffic(Family::V4)?;
        Ok(Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let families = FAMILIES.into_iter();
        let families = families.filter(|it| args.ether_type.is_none_or(|only| only == *it));
        let traffic = families.map(|family| Ok((family, args.traffic(family)?)));
        let traffic: Vec<_> = traffic.collect::<Result<_>>()?;
        let (_, cloud) = args.source.read(context).await?;
        let from = Party::resolve(&cloud, args.from.as_deref());
        let to = Party::receiver(&cloud, args.to.as_deref());
        let question = Question {
            from: from.map_err(|failure| failure.parameter("from"))?,
            to: to.map_err(|failure| failure.parameter("to"))?,
            traffic,
        };
        question.check()?;
        let (answer, heading) = (question.answer(&cloud), question.heading());
        let outcome = Outcome::ok().with_all(json!(answer));
        let outcome = outcome.summary(answer.text(&heading));
        let expected = args.expect.map(|it| match it {
            Expectation::Allowed => Verdict::Allowed,
            Expectation::Denied => Verdict::Denied,
        });
        match expected {
            Some(expected) if expected != answer.verdict => {
                let message = format!(
                    "{heading}: expected {expected}, but it is {}",
                    answer.verdict
                );
                Err(Failure::new(message).after(outcome))
            }
            _ => Ok(outcome),
        }
    }
}

impl Args {
    fn traffic(&self, family: Family) -> Result<Traffic> {
        let ports = self.port.as_deref().map(port_range).transpose()?;
        let protocol = self
            .protocol
            .as_deref()
            .map(|it| Protocol::parse(it, family));
        let number = match (protocol.unwrap_or(Protocol::Any), &ports) {
            (Protocol::Any, None) => return Ok(traffic::all()),
            (Protocol::Any, Some(ports)) => {
                return Ok(traffic::ports(TCP, ports.clone()) | traffic::ports(UDP, ports.clone()));
            }
            (Protocol::Number(number), _) => number,
            (unknown, _) => {
                return Err(Failure::new(format!("`{unknown}` is not a protocol"))
                    .remedy("give a name such as tcp, udp or icmp, or a number up to 255")
                    .parameter("protocol"));
            }
        };
        let Some(ports) = ports else {
            return Ok(traffic::protocol(number));
        };
        match (u8::try_from(*ports.start()), u8::try_from(*ports.end())) {
            _ if traffic::has_ports(number) => Ok(traffic::ports(number, ports)),
            (Ok(first), Ok(last)) if traffic::is_icmp(number) => {
                Ok(traffic::icmp_types(number, first..=last))
            }
            _ => Err(
                Failure::new(format!("{} has no such port", Protocol::Number(number)))
                    .remedy("leave out `port`, or for icmp give a type up to 255")
                    .parameter("port"),
            ),
        }
    }
}

fn port_range(text: &str) -> Result<RangeInclusive<u16>> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(
            Failure::new(format!("`{text}` is not a port or a range of ports"))
                .remedy("write it as 443 or 8300-8302, with numbers up to 65535")
                .parameter("port"),
        ),
    }
}
