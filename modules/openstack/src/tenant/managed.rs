//! The module for any kind whose task names one object: find it, compare it, change it.

use std::marker::PhantomData;

use gatewright_api::store::{
    Change, Exclusion, Field, Kind, LoopItem, Object, Operation, Plan, Planner, Presence,
    Reconciler, Wanted,
};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::place::Place;
use super::result::returned;
use crate::config::{Access, Service};
use crate::lookup::{Lookup, LookupError, Scope, require_text};
use crate::modules::{Batched, run_alone, run_batch};
use crate::store::{in_parallel, is_secret, service_of};

/// A module's own parameters. Each one that is a field of the kind is wanted as it is given, or as
/// the IDs of the Neutron objects that it names.
pub(crate) trait Declared:
    DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static
{
    const KIND: &'static Kind;
    /// The result has the object under each of `returns`, and its ID under `id`.
    const ABOUT: About;

    /// Finds what is wrong with the parameters, with no I/O.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn place(&self, lookup: &Lookup) -> impl Future<Output = Result<Place, LookupError>> + Send {
        Place::by_key(Self::KIND, serde_json::json!(self), lookup)
    }

    /// Adds the fields that need a lookup or a conversion. Not called for `state: absent`.
    fn complete(
        &self,
        _wanted: &mut Object,
        _existing: Option<&Object>,
        _lookup: &Lookup,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn plan(&self, wanted: &Wanted, existing: Option<&Object>) -> Result<Plan> {
        Ok(Plan::of(wanted.change(existing)?))
    }

    /// Corrects the result of a task whose object exists.
    fn amend(&self, _outcome: &mut Outcome, _made: &[Change], _: &Lookup, _: &Context) {}
}

/// Refuses two parameters that exclude each other.
pub(crate) fn at_most_one_of(own: &impl Serialize, [first, second]: [&str; 2]) -> Result<()> {
    let given = serde_json::json!(own);
    if [first, second]
        .iter()
        .all(|name| !given[name].is_null() && given[name] != false)
    {
        let failure = Failure::new(format!("`{first}` and `{second}` are both given"));
        return Err(failure.remedy("give one of them").parameter(second));
    }
    Ok(())
}

/// `Entry::of::<Managed<Network>>()` is the module.
pub(crate) struct Managed<D>(PhantomData<D>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args<D> {
    #[serde(flatten)]
    pub(super) own: D,
    /// Whether it should exist.
    #[serde(default)]
    pub(super) state: Presence,
    #[serde(flatten)]
    pub(super) access: Access,
}

impl<D: Declared> Module for Managed<D> {
    type Args = Args<D>;

    const ABOUT: About = About {
        batches: true,
        ..D::ABOUT
    };

    fn check(args: &Args<D>) -> Result<Vec<Failure>> {
        if let Some(name) = serde_json::json!(args.own)["name"].as_str() {
            require_text("name", name)?;
        }
        for field in D::KIND.fields {
            if let Some(flag) = field.emptied_by {
                at_most_one_of(&args.own, [field.parameter, flag])?;
            }
        }
        args.own.check().map(|()| Vec::new())
    }

    async fn run(args: Args<D>, context: &Context) -> Result<Outcome> {
        run_alone(args, context).await
    }

    async fn run_batch(items: Vec<Args<D>>, context: &Context) -> Vec<Result<Outcome>> {
        run_batch(&items, context).await
    }
}

impl<D: Declared> Batched for Args<D> {
    fn access(&self) -> &Access {
        &self.access
    }

    async fn converge(
        items: &[Self],
        reconciler: &Reconciler,
        lookup: &Lookup,
        context: &Context,
    ) -> Result<Vec<Result<Outcome>>> {
        let tasks = Vec::from_iter(items.iter().map(|args| Task::item(args, lookup, context)));
        Ok(reconciler.converge_all(&in_parallel(tasks).await).await)
    }
}

pub(super) struct Task<'a, D> {
    own: &'a D,
    presence: Presence,
    place: Place,
    pub(super) lookup: &'a Lookup,
    context: &'a Context,
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) existing: Option<Object>,
    pub(super) wanted: Wanted,
    warnings: Vec<String>,
}

impl<'a, D: Declared> Task<'a, D> {
    /// An object that is to be absent from something that is gone is absent, so that a teardown
    /// can run twice.
    pub(super) async fn item(
        args: &'a Args<D>,
        lookup: &'a Lookup,
        context: &'a Context,
    ) -> LoopItem<Self> {
        match args.own.place(lookup).await {
            Ok(place) => LoopItem::Planner(Self {
                own: &args.own,
                presence: args.state,
                place,
                lookup,
                context,
            }),
            Err(LookupError::Missing(why)) if args.state == Presence::Absent => {
                let words = format!("{why}, so the {} is taken to be absent", D::KIND.noun());
                LoopItem::Decided(Ok(Outcome::ok().summary(&words).warn(words)))
            }
            Err(error) => LoopItem::Decided(Err(error.into())),
        }
    }

    async fn observe_at(&self, place: &Place) -> Result<State> {
        let (existing, warnings) = place.find(D::KIND, self.lookup).await?;
        let state = State {
            wanted: self.wanted(place, existing.as_ref()).await?,
            existing,
            warnings,
        };
        if let Some(existing) = &state.existing
            && self.context.diff
            && !self.plan(&state)?.is_empty()
        {
            self.lookup.learn_references(D::KIND, existing).await?;
        }
        Ok(state)
    }

    async fn wanted(&self, place: &Place, existing: Option<&Object>) -> Result<Wanted> {
        let mut fields = Object::default();
        if self.presence == Presence::Present {
            let given = serde_json::json!(self.own);
            let is_set_by_place = |field: &&Field| place.fields.has(field.name);
            for field in D::KIND
                .fields
                .iter()
                .filter(|field| !is_set_by_place(field))
            {
                if let Some(value) = self.value_of(field, &given, existing).await? {
                    fields.set(field.name, value);
                }
            }
            if existing.is_none() {
                fields.0.extend(place.new_fields(D::KIND)?.0);
            }
            self.own
                .complete(&mut fields, existing, self.lookup)
                .await?;
        }
        Ok(Wanted {
            kind: D::KIND,
            presence: self.presence,
            fields,
        })
    }

    /// What the task's parameters say of one field.
    async fn value_of(
        &self,
        field: &Field,
        given: &Json,
        existing: Option<&Object>,
    ) -> Result<Option<Json>> {
        if field.emptied_by.is_some_and(|flag| given[flag] == true) {
            // A list of links is emptied with `[]`, and a single value with null.
            return Ok(Some(
                field
                    .target()
                    .map_or(Json::Null, |_| Json::Array(Vec::new())),
            ));
        }
        let value = &given[field.parameter];
        match field.target() {
            _ if value.is_null() => Ok(None),
            None => Ok(Some(value.clone())),
            Some(target) if service_of(target) == Service::Network => {
                let project = existing.unwrap_or(&self.place.fields).text("project_id");
                let scope = Scope::ThenAll(project);
                let ids = self
                    .lookup
                    .ids_in_neutron(target, field.parameter, value, scope);
                Ok(Some(ids.await?))
            }
            Some(_) => Ok(None),
        }
    }

    /// As in `network alpha/web`, or a link's kind with the names of what it links.
    pub(super) fn subject(&self, object: Option<&Object>) -> String {
        let object = object.unwrap_or(&self.place.fields);
        let label = if D::KIND.key.contains(&"name") {
            self.lookup.label(object)
        } else {
            let fields = D::KIND.key.iter().filter_map(|name| D::KIND.field(name));
            let given = fields.filter(|field| !object.text(field.name).is_empty());
            let parts = given.map(|field| {
                let name = self.lookup.name_or_id(object.text(field.name));
                format!("{} {name}", field.parameter)
            });
            format!("({})", Vec::from_iter(parts).join(", "))
        };
        format!("{} {label}", D::KIND.noun())
    }

    fn verb(&self, made: &[Change], exists: bool) -> &'static str {
        let is = |operation| {
            let mut own = made.iter().filter(|change| change.kind == D::KIND);
            own.any(|change| change.operation() == operation)
        };
        let (done, planned) = match (made.is_empty(), exists) {
            (true, true) => return "up to date",
            (true, false) => return "absent",
            (false, false) => ("deleted", "would be deleted"),
            (false, true) if is(Operation::Create) => ("created", "would be created"),
            (false, true) => ("updated", "would be updated"),
        };
        if self.context.is_check() {
            planned
        } else {
            done
        }
    }
}

impl<D: Declared> Planner for Task<'_, D> {
    type State = State;

    async fn observe(&self) -> Result<State> {
        self.observe_at(&self.place).await
    }

    /// The network that a subnet or a port is in may have been a twin that is now withdrawn.
    async fn observe_again(&self) -> Result<State> {
        if self.presence == Presence::Absent {
            return self.observe().await;
        }
        self.observe_at(&self.own.place(self.lookup).await?).await
    }

    fn plan(&self, state: &State) -> Result<Plan> {
        let existing = state.existing.as_ref();
        let plan = self.own.plan(&state.wanted, existing);
        plan.map_err(|failure| failure.during(self.subject(existing)))
    }

    fn record(&self, state: &mut State, made: &Change) {
        state.existing.clone_from(&made.after);
        // No server gives a secret back, so it would be sent again.
        let wanted = &mut state.wanted.fields.0;
        wanted.retain(|name, _| !is_secret(D::KIND, name));
        self.lookup.note(D::KIND, made.after.as_slice());
    }

    fn exclusion(&self, state: &State, plan: &Plan) -> Option<Exclusion> {
        let object = state.existing.as_ref().unwrap_or(&self.place.fields);
        let only_creates = plan.changes().all(|change| change.before.is_none());
        Some(Exclusion {
            name: format!("{} {}", D::KIND.name, D::KIND.key_of(object)),
            server_checks: only_creates && D::KIND.service == "identity",
        })
    }

    fn names(&self, state: &State) -> Vec<String> {
        let mut names = Vec::new();
        for object in state.existing.iter().chain([&self.place.fields]) {
            names.push(D::KIND.id_of(object).to_lowercase());
            // A name may be sought in more than one project.
            if D::KIND.key.contains(&"name") {
                names.push(object.text("name").to_lowercase());
            } else {
                names.push(D::KIND.key_of(object));
            }
        }
        names
    }

    fn explain(&self, change: &Change, failure: Failure) -> Failure {
        let own = change.before.as_ref().filter(|_| change.kind == D::KIND);
        failure.during(self.subject(own))
    }

    fn describe(&self, before: &State, made: &[Change], after: &State) -> Outcome {
        let subject = self.subject(after.existing.as_ref().or(before.existing.as_ref()));
        let verb = self.verb(made, after.existing.is_some());
        let mut outcome = Outcome::ok().summary(format!("{subject}: {verb}"));
        outcome.warnings.clone_from(&after.warnings);
        for change in made {
            let name_of = |id: &str| self.lookup.name(id);
            let mut heading = subject.clone();
            if change.kind != D::KIND {
                heading += &format!(", {}", change.kind.noun());
            }
            outcome = outcome.diff(change.diff(heading, &name_of));
        }
        let Some(object) = &after.existing else {
            return outcome;
        };
        for (key, _) in D::ABOUT.returns {
            outcome = match *key {
                "id" => outcome.with(key, D::KIND.id_of(object)),
                _ => outcome.with(key, returned(D::KIND, object)),
            };
        }
        self.own
            .amend(&mut outcome, made, self.lookup, self.context);
        outcome
    }
}
