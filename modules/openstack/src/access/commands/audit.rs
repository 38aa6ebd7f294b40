//! `openstack_audit`: what is wrong with a cloud's groups and ports.

use gatewright_api::audit::{self, Options};
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{QUESTION, Source};
use crate::access::audit::{CHECKS, matrix, run};

pub(crate) struct Audit;

/// Finds sensitive ports that are open to the world, rules and groups that have no effect, and
/// ports that escape their groups. Under `--check` it sees what earlier tasks would have done.
///
/// `open-to-world` (high): every public address is admitted to a sensitive port, by a range, any
/// protocol, two halves, an address group, IPv6, or a remote group with a wide address pair. It
/// counts the group's ports and floating IPs, and is reported even if there are none yet. The
/// sensitive ports are those of SSH, Telnet, RDP, VNC, SMB, Docker, etcd, Consul, PostgreSQL,
/// MySQL, SQL Server, Oracle, MongoDB, Redis, Cassandra, Elasticsearch and memcached.
///
/// `wide-address-pair` (medium; high if wider than /8): an allowed address pair is wider than /16
/// (IPv6: /48), or holds the port's whole subnet.
///
/// `no-port-security` (medium): nothing filters a port, other than a router's or a DHCP server's.
///
/// `admits-nobody` (medium): a rule's remote group has ports, and none has a path without NAT.
///
/// `shared-with-all` (medium): every project may put its ports in a group.
///
/// `shadowed-rule` (low): the group's other rules cover a rule, singly or together. All that are
/// reported can be deleted together.
///
/// `unused-group` (low): no port has the group. A project's `default` is not reported.
///
/// `duplicate-name` (low): two groups of one project have the same name.
///
/// `orphan` (low): a group's project no longer exists.
///
/// A cell of the HTML matrix, like a line of `diff`, is what some port of one group can send to
/// some port of another. It is listed under the group whose rule admits it, and what the whole
/// internet can send is listed only for `internet`. A rule that admits over 256 ports by address is
/// shown by its remote, not group by group.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    #[serde(flatten)]
    options: Options,
    #[serde(flatten)]
    source: Source,
}

impl Module for Audit {
    type Args = Args;

    const ABOUT: About = About {
        name: "openstack_audit",
        summary: "Find what is wrong with the security groups and ports",
        examples: "\
- name: Nothing sensitive is open to the world
  gatewright.cloud.openstack_audit:
    cloud: admin
    fail_on: high
",
        command_examples: "\
gatewright openstack audit --cloud admin --fail-on high
gatewright openstack audit --snapshot cloud.json --waivers waivers.yml --html audit.html",
        returns: audit::RETURNS,
        ..QUESTION
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (snapshot, cloud) = args.source.read(context).await?;
        let (findings, unknown) = run(&cloud, &snapshot);
        let audit = audit::Audit {
            snapshot: &snapshot,
            checks: &CHECKS,
            findings,
            unknown,
        };
        args.options.report(audit, || matrix(&cloud), context)
    }
}
