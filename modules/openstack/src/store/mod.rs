//! Keystone and Neutron as one store. A kind that is a plain collection needs nothing here; any
//! other has a [`Driver`] in `DRIVERS`.

pub(crate) mod address_groups;
mod assignments;
mod cache;
mod credentials;
mod domains;
mod in_use;
mod loops;
pub(crate) mod ports;
pub(crate) mod projects;
pub(crate) mod quotas;
mod rbac_policies;
mod read;
pub(crate) mod router_interfaces;
pub(crate) mod rules;
mod security_groups;
mod twins;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use gatewright_api::http::RequestError;
use gatewright_api::record::Meaning;
use gatewright_api::snapshot::Comparison;
use gatewright_api::store::{
    Caller, Change, Kind, Leftovers, Object, OnFailure, Query, Reader, Reconciler, Store, Written,
};
use gatewright_api::{About, Context, Entry, Failure, Fields, Result};
use gatewright_data::Map;

use crate::client::Cloud;
use crate::config::{Access, Service};
use crate::lookup::Lookup;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::tenant;
use crate::tenant::quota;
use crate::tenant::rbac_policy::{EVERYONE, is_shared_with};

/// The most requests that one task has under way at once.
pub(crate) const IN_PARALLEL: usize = 8;

/// An option of a query: what it finds is kept until the run changes a project, domain or role.
pub(crate) const REMEMBER: &str = "gatewright-remember";
/// An option of a query: if it finds twins that were just made, it waits for one to be withdrawn.
pub(crate) const AFTER_RACES: &str = "gatewright-after-races";

static DRIVERS: &[&dyn Driver] = &[
    &domains::Domains,
    &projects::Projects,
    &assignments::Assignments::Memberships,
    &assignments::Assignments::Grants,
    &credentials::Credentials,
    &security_groups::SecurityGroups,
    &rules::SecurityGroupRules,
    &rbac_policies::RbacPolicies,
    &ports::Subnets,
    &ports::Ports,
    &router_interfaces::RouterInterfaces,
    &address_groups::AddressGroups,
    &crate::access::FirewallGroups,
    &quotas::Quotas(&quota::NETWORK_QUOTA),
    &quotas::Quotas(&quota::COMPUTE_QUOTA),
    &quotas::Quotas(&quota::VOLUME_QUOTA),
];

pub(crate) static KINDS: &[&Kind] = &[
    &tenant::domain::DOMAIN,
    // Before projects, so that an undo restores a user after its default project.
    &tenant::user::USER,
    &tenant::project::PROJECT,
    &tenant::group::GROUP,
    &tenant::role::ROLE,
    &tenant::group_assignment::GROUP_ASSIGNMENT,
    &tenant::role_assignment::ROLE_ASSIGNMENT,
    &tenant::application_credential::APPLICATION_CREDENTIAL,
    &quota::NETWORK_QUOTA,
    &quota::COMPUTE_QUOTA,
    &quota::VOLUME_QUOTA,
    &tenant::network::NETWORK,
    &tenant::subnet::SUBNET,
    &tenant::router::ROUTER,
    &tenant::router_interfaces::ROUTER_INTERFACE,
    &tenant::port::PORT,
    &tenant::address_group::ADDRESS_GROUP,
    &SECURITY_GROUP,
    &SECURITY_GROUP_RULE,
    // Last, so that an undo shares a group before it restores the rules that name it.
    &tenant::rbac_policy::RBAC_POLICY,
];

/// For an undo.
pub(crate) async fn reconnect(arguments: &Map, context: &Context) -> Result<Reconciler> {
    let access = Entry::declare::<Access>(About::BUILTIN).parse(arguments)?;
    Ok(connect(&access, context).await?.0)
}

/// Logs in, unless this run already has. Only the reconciler can write.
pub(crate) async fn connect(access: &Access, context: &Context) -> Result<(Reconciler, Lookup)> {
    let cloud = Arc::new(Cloud::connect(access, context).await?);
    let api = Api {
        cloud: Arc::clone(&cloud),
        context: context.clone(),
        arguments: cloud_arguments(access, context).await?,
    };
    let reconciler = Reconciler::new(Arc::new(api), &context.run, context.mode);
    let lookup = Lookup::new(reconciler.reader(), cloud);
    Ok((reconciler, lookup))
}

/// What names the cloud, without the credentials that the task may have given.
async fn cloud_arguments(access: &Access, context: &Context) -> Result<Object> {
    let mut cloud = access.cloud.as_str().map(str::to_owned);
    if access.cloud.is_null() {
        cloud = context.host.environment().await?.get("OS_CLOUD").cloned();
    }
    Ok(Object::default()
        .with("cloud", cloud)
        .with("region_name", access.region_name.clone()))
}

pub(crate) struct Api {
    pub(crate) cloud: Arc<Cloud>,
    pub(crate) context: Context,
    arguments: Object,
}

impl Api {
    /// Writes changes of one kind.
    async fn write_alike(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written> {
        let Some(first) = changes.first() else {
            return Vec::new();
        };
        let plain = Plain(first.kind);
        let written = plain
            .or_own_driver()
            .write_all(self, changes, on_failure)
            .await;
        self.forget_after(changes);
        written
    }
}

/// How one kind differs from a plain collection. Each method's default is the plain way.
#[async_trait]
pub(crate) trait Driver: Sync {
    fn kind(&self) -> &'static Kind;

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        api.list(self.kind(), query).await
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        api.send(change).await
    }

    async fn write_all(&self, api: &Api, changes: &[Change], stop: OnFailure) -> Vec<Written> {
        let write = |change| async move {
            match self.write(api, change).await {
                Err(fault) => Err(api.conflict_if_referent_is_gone(change, fault).await),
                written => written,
            }
        };
        write_each(changes, stop, write).await
    }

    /// See [`Store::predict`].
    async fn predict(&self, _: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        if let Some(after) = &mut change.after {
            after.0.retain(|name, _| !is_secret(self.kind(), name));
        }
        Ok(Vec::new())
    }
}

struct Plain(&'static Kind);

impl Driver for Plain {
    fn kind(&self) -> &'static Kind {
        self.0
    }
}

impl Plain {
    fn or_own_driver(&self) -> &dyn Driver {
        let own = DRIVERS.iter().find(|driver| driver.kind() == self.0);
        own.copied().unwrap_or(self)
    }
}

/// Awaits independent requests, several at a time, and gives their results in order.
pub(crate) async fn in_parallel<Request: Future>(requests: Vec<Request>) -> Vec<Request::Output> {
    stream::iter(requests).buffered(IN_PARALLEL).collect().await
}

/// Writes each change by itself, several at a time.
pub(crate) async fn write_each<'a, Write: Future<Output = Written>>(
    changes: &'a [Change],
    on_failure: OnFailure,
    write: impl Fn(&'a Change) -> Write,
) -> Vec<Written> {
    let mut results: Vec<Written> = Vec::with_capacity(changes.len());
    for changes in changes.chunks(IN_PARALLEL) {
        let written = join_all(changes.iter().map(&write)).await;
        results.extend(written);
        if on_failure == OnFailure::Stop && results.iter().any(Result::is_err) {
            break;
        }
    }
    if let Some(fault) = results.iter().find(|result| result.is_err()).cloned() {
        results.resize(changes.len(), fault);
    }
    results
}

pub(crate) fn is_secret(kind: &Kind, field: &str) -> bool {
    kind.field(field).is_some_and(|field| field.is_secret)
}

pub(crate) fn service_of(kind: &Kind) -> Service {
    let services = [Service::Identity, Service::Compute, Service::BlockStorage];
    let mut named = services.into_iter();
    named
        .find(|service| service.service_type() == kind.service)
        .unwrap_or(Service::Network)
}

#[async_trait]
impl Store for Api {
    fn system(&self, kind: &Kind) -> String {
        self.cloud.server(service_of(kind)).unwrap_or_default()
    }

    async fn identity(&self) -> Result<String> {
        let [neutron, keystone] =
            [Service::Network, Service::Identity].map(|it| self.cloud.server(it));
        Ok(neutron.or(keystone).unwrap_or_default())
    }

    fn caller(&self) -> Caller {
        let token = &self.cloud.token;
        Caller {
            suite: "openstack",
            arguments: self.arguments.0.clone(),
            credentials: Some(token.secret.clone()),
            sees_all: token.is_admin && token.project_id().is_some(),
        }
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        KINDS
    }

    /// A network's `shared` and `router:external` are policies for every project.
    fn is_part_of_owner(&self, deletion: &Change) -> bool {
        deletion.text("object_type") == "network" && deletion.text("target_tenant") == EVERYONE
    }

    /// Keystone refuses what a caller may not read. Neutron says that it is not there.
    async fn require_visible(&self, change: &Change, _: &Fields) -> Result<()> {
        let (token, owner) = (&self.cloud.token, change.text("project_id"));
        let is_owned = service_of(change.kind) == Service::Network && !owner.is_empty();
        if token.is_admin || !is_owned || token.project_id() == Some(owner) {
            return Ok(());
        }
        let failure = Failure::new(format!(
            "this login cannot see project {owner}, which owns it"
        ));
        Err(failure.remedy("give --cloud for that project, or for an admin"))
    }

    async fn leftovers(&self, deletion: &Change, planned: &Reader) -> Result<Leftovers> {
        if *deletion.kind != tenant::project::PROJECT {
            return Ok(Leftovers::default());
        }
        projects::leftovers(self, deletion.id(), planned).await
    }

    async fn meaning(&self, comparison: &Comparison, real: &Reader) -> Result<Meaning> {
        let real = Lookup::new(real.clone(), Arc::clone(&self.cloud));
        crate::access::meaning(comparison, &real, &self.context).await
    }

    async fn unmanaged(
        &self,
        scope: &str,
        managed: &HashSet<String>,
        planned: &Reader,
    ) -> Result<Vec<String>> {
        let lookup = Lookup::new(planned.clone(), Arc::clone(&self.cloud));
        let project = lookup.project_id("--own", scope, None).await?;
        let mut groups = planned
            .find(&SECURITY_GROUP, &Query::all().with("project_id", project))
            .await?;
        // Neutron makes it, and it cannot be deleted.
        groups.retain(|it| it.text("name") != "default" && !managed.contains(it.text("id")));
        let line = |group: &Object| {
            format!(
                "security group {} ({})",
                lookup.label(group),
                group.text("id")
            )
        };
        let mut lines = Vec::from_iter(groups.iter().map(line));
        lines.sort();
        Ok(lines)
    }

    async fn find(&self, kind: &'static Kind, query: &Query) -> Result<Vec<Object>, RequestError> {
        if query.admits_nothing() {
            return Ok(Vec::new());
        }
        let plain = Plain(kind);
        let find = plain.or_own_driver().find(self, query);
        if has_option(query, REMEMBER) {
            return self.remembering(kind, query, find).await;
        }
        if has_option(query, AFTER_RACES) {
            let again = || plain.or_own_driver().find(self, query);
            return self.after_races(kind, again).await;
        }
        find.await
    }

    async fn write(&self, changes: &[Change], on_failure: OnFailure) -> Vec<Written> {
        if on_failure == OnFailure::Continue {
            return self.write_for_loop(changes).await;
        }
        let mut results: Vec<Written> = Vec::with_capacity(changes.len());
        for alike in changes.chunk_by(|first, next| first.kind == next.kind) {
            if let Some(failed) = results.iter().find(|result| result.is_err()) {
                results.resize(changes.len(), failed.clone());
                break;
            }
            results.extend(self.write_alike(alike, on_failure).await);
        }
        results
    }

    async fn affects_other_items(&self, change: &Change) -> bool {
        self.may_affect_other_items(change)
    }

    fn requests_at_once(&self) -> usize {
        IN_PARALLEL
    }

    async fn predict(&self, change: &mut Change, planned: &Reader) -> Result<Vec<Change>> {
        match &mut change.after {
            Some(after) => self.fill_owner(change.kind, after, None),
            None => {
                let lookup = Lookup::new(planned.clone(), Arc::clone(&self.cloud));
                in_use::refuse(change, &lookup).await?;
            }
        }
        let plain = Plain(change.kind);
        plain.or_own_driver().predict(self, change, planned).await
    }

    async fn would_see(
        &self,
        kind: &'static Kind,
        object: &Object,
        planned: &Reader,
    ) -> Result<bool> {
        let token = &self.cloud.token;
        let home = token.project_id().unwrap_or_default();
        let is_owned = service_of(kind) == Service::Network && object.has("project_id");
        if token.is_admin || !is_owned || object.text("project_id") == home {
            return Ok(true);
        }
        is_shared_with(kind, object, home, planned).await
    }
}

fn has_option(query: &Query, name: &str) -> bool {
    query.options.iter().any(|(given, _)| given == name)
}
