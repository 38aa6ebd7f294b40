//! `quota`: a project's limits in Neutron, Nova and Cinder.

use gatewright_api::store::{Change, Field, Kind, Object, Plan, Planner, Presence, Wanted};
use gatewright_api::{About, Context, Failure, Fields, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::managed::Args;
use crate::lookup::{Lookup, LookupError};
use crate::modules::{OPENSTACK, with_notices};
use crate::store::quotas::{DEFAULTS, RESET};
use crate::store::{connect, service_of};

/// A quota's ID is its project's. An update that sets [`RESET`] restores the defaults.
pub(crate) static NETWORK_QUOTA: Kind = Kind {
    name: "network_quota",
    service: "network",
    path: "quotas",
    key: &["id"],
    fields: &[
        Field::new("id").parameter("project").fixed(),
        Field::new("network").parameter("networks"),
        Field::new("subnet").parameter("subnets"),
        Field::new("port").parameter("ports"),
        Field::new("router").parameter("routers"),
        Field::new("floatingip").parameter("floating_ips"),
        Field::new("security_group").parameter("security_groups"),
        Field::new("security_group_rule").parameter("security_group_rules"),
        Field::new("rbac_policy").parameter("rbac_policies"),
        Field::new("subnetpool").parameter("subnet_pools"),
        Field::new("loadbalancer").parameter("load_balancers"),
        Field::new("pool").parameter("pools"),
    ],
    ..Kind::NAMED
};

pub(crate) static COMPUTE_QUOTA: Kind = Kind {
    name: "compute_quota",
    service: "compute",
    path: "os-quota-sets",
    key: &["id"],
    fields: &[
        Field::new("id").parameter("project").fixed(),
        Field::new("cores"),
        Field::new("ram"),
        Field::new("instances"),
        Field::new("key_pairs"),
        Field::new("metadata_items"),
        Field::new("server_groups"),
        Field::new("server_group_members"),
        Field::new("fixed_ips"),
        Field::new("injected_files"),
        Field::new("injected_file_content_bytes"),
        Field::new("injected_file_path_bytes"),
    ],
    ..Kind::NAMED
};

pub(crate) static VOLUME_QUOTA: Kind = Kind {
    name: "volume_quota",
    service: "block-storage",
    path: "os-quota-sets",
    key: &["id"],
    fields: &[
        Field::new("id").parameter("project").fixed(),
        Field::new("volumes"),
        Field::new("gigabytes"),
        Field::new("per_volume_gigabytes"),
        Field::new("snapshots"),
        Field::new("backups"),
        Field::new("backup_gigabytes"),
        Field::new("groups"),
    ],
    ..Kind::NAMED
};

/// Sets a project's limits. -1 is no limit, and `state: absent` restores the defaults.
///
/// It asks only the services whose limits it is given. A limit for a service that the cloud lacks
/// is a warning.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Quota {
    /// The name or ID of the project.
    name: String,
    /// Networks.
    #[schemars(extend("x-aliases" = ["network"]))]
    networks: Option<i64>,
    /// Subnets.
    #[schemars(extend("x-aliases" = ["subnet"]))]
    subnets: Option<i64>,
    /// Ports.
    #[schemars(extend("x-aliases" = ["port"]))]
    ports: Option<i64>,
    /// Routers.
    #[schemars(extend("x-aliases" = ["router"]))]
    routers: Option<i64>,
    /// Floating IPs.
    #[schemars(extend("x-aliases" = ["floatingip", "network_floating_ips", "compute_floating_ips"]))]
    floating_ips: Option<i64>,
    /// Security groups.
    #[schemars(extend("x-aliases" = ["security_group"]))]
    security_groups: Option<i64>,
    /// Rules of security groups.
    #[schemars(extend("x-aliases" = ["security_group_rule"]))]
    security_group_rules: Option<i64>,
    /// RBAC policies.
    #[schemars(extend("x-aliases" = ["rbac_policy"]))]
    rbac_policies: Option<i64>,
    /// Subnet pools.
    #[schemars(extend("x-aliases" = ["subnetpool"]))]
    subnet_pools: Option<i64>,
    /// Load balancers, where Neutron itself has them.
    #[schemars(extend("x-aliases" = ["loadbalancer"]))]
    load_balancers: Option<i64>,
    /// Pools of load balancers, where Neutron itself has them.
    #[schemars(extend("x-aliases" = ["pool"]))]
    pools: Option<i64>,
    /// Virtual CPUs, in Nova.
    cores: Option<i64>,
    /// Memory in MiB, in Nova.
    ram: Option<i64>,
    /// Servers, in Nova.
    instances: Option<i64>,
    /// Key pairs of each user, in Nova.
    key_pairs: Option<i64>,
    /// Metadata items of each server, in Nova.
    metadata_items: Option<i64>,
    /// Server groups, in Nova.
    server_groups: Option<i64>,
    /// Servers in each server group, in Nova.
    server_group_members: Option<i64>,
    /// Fixed IPs, in an old Nova.
    fixed_ips: Option<i64>,
    /// Injected files, in Nova.
    injected_files: Option<i64>,
    /// Bytes of each injected file, in Nova.
    #[schemars(extend("x-aliases" = ["injected_file_size"]))]
    injected_file_content_bytes: Option<i64>,
    /// Bytes of an injected file's path, in Nova.
    #[schemars(extend("x-aliases" = ["injected_path_size"]))]
    injected_file_path_bytes: Option<i64>,
    /// Volumes, in Cinder.
    volumes: Option<i64>,
    /// GiB of volumes and snapshots, in Cinder.
    gigabytes: Option<i64>,
    /// GiB of each volume, in Cinder.
    per_volume_gigabytes: Option<i64>,
    /// Snapshots, in Cinder.
    snapshots: Option<i64>,
    /// Backups, in Cinder.
    backups: Option<i64>,
    /// GiB of backups, in Cinder.
    backup_gigabytes: Option<i64>,
    /// Volume groups, in Cinder.
    groups: Option<i64>,
}

impl Module for Quota {
    type Args = Args<Self>;

    const ABOUT: About = About {
        name: "quota",
        aliases: &["os_quota", "openstack.cloud.os_quota"],
        summary: "Set a project's limits",
        examples: "- openstack.cloud.quota: {cloud: admin, name: shop, networks: 5, cores: 40}",
        command_examples: "gatewright openstack quota --cloud admin --name shop --networks 5",
        returns: &[(
            "quotas",
            "The limits, under `network`, `compute` and `volume`, of the services that were asked.",
        )],
        ..OPENSTACK
    };

    fn check(args: &Args<Self>) -> Result<Vec<Failure>> {
        let given = Object::from(json!(args.own));
        let is_too_low = |name: &&String| given.get(name).as_i64().is_some_and(|it| it < -1);
        let Some(name) = given.0.keys().find(is_too_low) else {
            return Ok(Vec::new());
        };
        let failure = Failure::new(format!("`{name}` is below -1"));
        Err(failure
            .remedy("give a count, or -1 for no limit")
            .parameter(name))
    }

    async fn run(args: Args<Self>, context: &Context) -> Result<Outcome> {
        let (reconciler, lookup) = connect(&args.access, context).await?;
        let project = match lookup.project_id("name", &args.own.name, None).await {
            Err(LookupError::Missing(why)) if args.state == Presence::Absent => {
                return Ok(Outcome::ok().summary(why.to_string()).warn(why.to_string()));
            }
            project => project?,
        };
        let (wanted, lacking): (Vec<_>, Vec<_>) = wanted(&args)
            .into_iter()
            .partition(|it| lookup.has_service(service_of(it.kind)));
        let task = Task {
            project,
            wanted,
            lookup: &lookup,
        };
        let mut outcome = reconciler.converge(&task).await?;
        for wanted in lacking.iter().filter(|it| !it.fields.0.is_empty()) {
            let service = service_of(wanted.kind).name();
            outcome = outcome.warn(format!(
                "the cloud has no {service}, so its limits are not set"
            ));
        }
        Ok(with_notices(outcome, &args.access))
    }
}

/// What is wanted of each service that the task needs.
fn wanted(args: &Args<Quota>) -> Vec<Wanted> {
    let given = json!(args.own);
    let of_kind = |kind: &'static Kind| {
        let limits = kind
            .fields
            .iter()
            .map(|field| (field.name.into(), given[field.parameter].clone()));
        let limits =
            limits.filter(|(_, limit)| !limit.is_null() && args.state == Presence::Present);
        Wanted {
            kind,
            presence: args.state,
            fields: Object(limits.collect()),
        }
    };
    let mut all = Vec::from([&NETWORK_QUOTA, &COMPUTE_QUOTA, &VOLUME_QUOTA].map(of_kind));
    if all.iter().any(|wanted| !wanted.fields.0.is_empty()) {
        all.retain(|wanted| !wanted.fields.0.is_empty());
    }
    all
}

struct Task<'a> {
    project: String,
    wanted: Vec<Wanted>,
    lookup: &'a Lookup,
}

/// One service's limits, and its defaults if they were needed.
#[derive(Clone)]
struct Limits {
    kind: &'static Kind,
    now: Object,
    defaults: Object,
}

impl Planner for Task<'_> {
    type State = Vec<Limits>;

    async fn observe(&self) -> Result<Vec<Limits>> {
        let (reader, mut all) = (&self.lookup.reader, Vec::new());
        for Wanted { kind, presence, .. } in &self.wanted {
            // There is none for a project that is only planned.
            let own = reader.get(kind, &self.project).await?;
            let mut defaults = Object::default();
            if own.is_none() || *presence == Presence::Absent {
                defaults = reader.get(kind, DEFAULTS).await?.unwrap_or_default();
                defaults.set("id", self.project.as_str());
            }
            let now = own.unwrap_or_else(|| defaults.clone());
            all.push(Limits {
                kind,
                now,
                defaults,
            });
        }
        Ok(all)
    }

    fn plan(&self, all: &Vec<Limits>) -> Result<Plan> {
        let mut changes = Vec::new();
        for (wanted, Limits { now, defaults, .. }) in self.wanted.iter().zip(all) {
            let is_default = defaults
                .0
                .iter()
                .all(|(name, limit)| now.get(name) == limit);
            if wanted.presence == Presence::Present {
                changes.extend(wanted.change(Some(now))?);
            } else if !is_default {
                let reset = defaults.clone().with(RESET, Some(true));
                changes.push(Change::update(wanted.kind, now.clone(), reset));
            }
        }
        Ok(Plan::of(changes))
    }

    fn record(&self, all: &mut Vec<Limits>, made: &Change) {
        for limits in all.iter_mut().filter(|limits| limits.kind == made.kind) {
            limits.now = made
                .after
                .clone()
                .unwrap_or_else(|| limits.defaults.clone());
        }
    }

    fn explain(&self, change: &Change, failure: Failure) -> Failure {
        failure.during(self.subject(&change.kind.noun()))
    }

    fn describe(&self, before: &Vec<Limits>, made: &[Change], after: &Vec<Limits>) -> Outcome {
        let verdict = if made.is_empty() {
            "up to date"
        } else {
            "changed"
        };
        let mut outcome = Outcome::ok().summary(format!("{}: {verdict}", self.subject("quota")));
        let mut quotas = Fields::new();
        for (old, Limits { kind, now, .. }) in before.iter().zip(after) {
            let renamed = |name: &str| kind.field(name).map_or(name, |it| it.parameter).to_owned();
            let limits = now.0.iter().filter(|(name, _)| *name != "id");
            let limits = limits.map(|(name, limit)| (renamed(name), limit.clone()));
            quotas.insert(
                kind.name.trim_end_matches("_quota").into(),
                limits.collect(),
            );
            if old.now != *now {
                let change = Change::update(kind, old.now.clone(), now.clone());
                let name_of = |id: &str| self.lookup.name(id);
                outcome = outcome.diff(change.diff(self.subject(&kind.noun()), &name_of));
            }
        }
        outcome.with("quotas", quotas)
    }
}

impl Task<'_> {
    fn subject(&self, noun: &str) -> String {
        format!("{noun} of {}", self.lookup.name_or_id(&self.project))
    }
}
