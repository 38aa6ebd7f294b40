//! The `router` module: the router itself, and then the subnets that it joins.

use gatewright_api::store::{
    Change, Exclusion, Field, Kind, LoopItem, Object, Plan, Planner, Presence, Query,
};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use serde::{Deserialize, Serialize};

use super::address::{address, same_meaning};
use super::managed::{self, Args, Declared, Managed, Task};
use super::network::NETWORK;
use super::router::{ROUTER, Router};
use super::subnet::SUBNET;
use crate::lookup::{Scope, require_text};
use crate::modules::with_notices;
use crate::store::connect;

/// One address of one of a router's ports.
#[rustfmt::skip]
pub(crate) static ROUTER_INTERFACE: Kind = Kind {
    name: "router_interface",
    service: "network",
    key: &["router_id", "subnet_id"],
    fields: &[
        Field::new("router_id").parameter("router").belongs_to(&ROUTER),
        Field::new("subnet_id").parameter("subnet").refers_to(&SUBNET).fixed(),
        Field::new("ip_address").parameter("portip").fixed(),
    ],
    takes_addresses: true,
    ..Kind::NAMED
};

#[derive(Deserialize, Serialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a subnet, or a mapping of `subnet`, `net` and `portip`"
)]
pub(super) enum Interface {
    Subnet(String),
    Detailed {
        subnet: String,
        net: Option<String>,
        portip: Option<String>,
    },
}

impl Interface {
    /// Its subnet, network and address.
    fn parts(&self) -> (&String, Option<&String>, Option<&String>) {
        match self {
            Self::Subnet(subnet) => (subnet, None, None),
            Self::Detailed {
                subnet,
                net,
                portip,
            } => (subnet, net.as_ref(), portip.as_ref()),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (subnet, _, given) = self.parts();
        require_text("interfaces", subnet)?;
        given.map_or(Ok(()), |text| address("interfaces", text).map(drop))
    }
}

pub(super) struct RouterModule;

impl Module for RouterModule {
    type Args = Args<Router>;

    const ABOUT: About = <Router as Declared>::ABOUT;

    fn check(args: &Self::Args) -> Result<Vec<Failure>> {
        Managed::<Router>::check(args)
    }

    async fn run(args: Self::Args, context: &Context) -> Result<Outcome> {
        let (reconciler, lookup) = connect(&args.access, context).await?;
        let outcome = match Task::item(&args, &lookup, context).await {
            LoopItem::Planner(router) => {
                reconciler
                    .converge(&WithInterfaces {
                        args: &args,
                        router,
                    })
                    .await?
            }
            LoopItem::Decided(result) => result?,
        };
        Ok(with_notices(outcome, &args.access))
    }
}

struct WithInterfaces<'a> {
    args: &'a Args<Router>,
    router: Task<'a, Router>,
}

#[derive(Clone)]
struct State {
    router: managed::State,
    held: Vec<Object>,
    /// `None` leaves them alone.
    wanted: Option<Vec<Object>>,
}

impl WithInterfaces<'_> {
    async fn resolve(&self, given: &[Interface], scope: Scope<'_>) -> Result<Vec<Object>> {
        let lookup = self.router.lookup;
        let mut wanted = Vec::new();
        // Those on one network, or on none that is named, are sought together.
        for alike in given.chunk_by(|first, next| first.parts().1 == next.parts().1) {
            let mut among = Query::all();
            if let Some(name) = alike.first().and_then(|first| first.parts().1) {
                let network = lookup
                    .in_neutron(&NETWORK, "interfaces", name, scope)
                    .await?;
                among = among.with("network_id", network.text("id"));
            }
            let names = Vec::from_iter(alike.iter().map(|it| it.parts().0.clone()));
            let subnets = lookup.all_in_neutron(&SUBNET, "interfaces", &names, scope, among);
            for (given, subnet) in alike.iter().zip(subnets.await?) {
                let interface = Object::default().with("subnet_id", Some(subnet.text("id")));
                let interface = interface.with("ip_address", given.parts().2.cloned());
                if !wanted.contains(&interface) {
                    wanted.push(interface);
                }
            }
        }
        Ok(wanted)
    }
}

impl Planner for WithInterfaces<'_> {
    type State = State;

    async fn observe(&self) -> Result<State> {
        let (router, lookup) = (self.router.observe().await?, self.router.lookup);
        let wanted = match (self.args.state, &self.args.own.interfaces) {
            (Presence::Absent, _) => Some(Vec::new()),
            (Presence::Present, None) => None,
            (Presence::Present, Some(given)) => {
                let owned = router.existing.as_ref().unwrap_or(&router.wanted.fields);
                Some(self.resolve(given, self.args.own.scope(owned)).await?)
            }
        };
        let mut held = Vec::new();
        if let (Some(existing), Some(_)) = (&router.existing, &wanted) {
            let of_router = Query::all().with("router_id", existing.text("id"));
            held = lookup.reader.find(&ROUTER_INTERFACE, &of_router).await?;
            let subnets = held.iter().map(|it| it.text("subnet_id").to_owned());
            lookup.learn(&SUBNET, subnets.collect()).await?;
        }
        Ok(State {
            router,
            held,
            wanted,
        })
    }

    fn plan(&self, state: &State) -> Result<Plan> {
        let own = self.router.plan(&state.router)?;
        let (Some(router), Some(wanted)) = (&state.router.existing, &state.wanted) else {
            return Ok(own);
        };
        let serves = |held: &Object, wanted: &Object| {
            same_meaning(&held.clone().into(), &wanted.clone().into())
        };
        let stale = state
            .held
            .iter()
            .filter(|held| !wanted.iter().any(|it| serves(held, it)));
        let mut removals =
            Vec::from_iter(stale.map(|it| Change::delete(&ROUTER_INTERFACE, it.clone())));
        if self.args.state == Presence::Absent {
            let deletion = own.changes().cloned().collect();
            return Ok(Plan::default().then_all_or_none([removals, deletion]));
        }
        // One at a time: Neutron locks the router for each.
        let mut plan = own;
        for new in wanted
            .iter()
            .filter(|it| !state.held.iter().any(|held| serves(held, it)))
        {
            let in_the_way =
                removals.extract_if(.., |old| old.get("subnet_id") == new.get("subnet_id"));
            let new = new.clone().with("router_id", Some(router.text("id")));
            let addition = vec![Change::create(&ROUTER_INTERFACE, new)];
            plan = plan.then_all_or_none([in_the_way.collect(), addition]);
        }
        Ok(plan.then(removals))
    }

    fn record(&self, state: &mut State, made: &Change) {
        if *made.kind == ROUTER {
            return self.router.record(&mut state.router, made);
        }
        state.held.retain(|held| held.text("id") != made.id());
        state.held.extend(made.after.clone());
    }

    fn exclusion(&self, state: &State, plan: &Plan) -> Option<Exclusion> {
        self.router.exclusion(&state.router, plan)
    }

    fn explain(&self, change: &Change, failure: Failure) -> Failure {
        self.router.explain(change, failure)
    }

    fn describe(&self, before: &State, made: &[Change], after: &State) -> Outcome {
        self.router.describe(&before.router, made, &after.router)
    }
}
