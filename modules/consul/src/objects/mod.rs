//! The one planner of policies, roles, tokens, auth methods and binding rules.

mod claims;
mod locator;

use std::marker::PhantomData;

use gatewright_api::store::{
    Change, Exclusion, Kind, LoopItem, Object, Operation, Plan, Planner, Presence, Query, Wanted,
};
use gatewright_api::{About, Context, Diff, Failure, Module, Outcome, Result, Secret, Status};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use claims::Claims;
use locator::Located;
pub(crate) use locator::Locator;

use crate::acl::{self, grants, render};
use crate::client::Access;
use crate::kinds::{AGENT_TOKEN, BINDING_RULE, TOKEN};
use crate::store::{Connection, Reading};
use crate::token_file::TokenFile;

const NAMELESS: &str = "a token with no `accessor_id`, `secret_id` or `description` cannot be \
                        found again, so every run makes a new one";

/// The arguments of a module that manages one object. [`Manage`] is that module.
pub(crate) trait Declared: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const ABOUT: About;

    fn access(&self) -> &Access;

    /// Checks the arguments, with no I/O.
    fn task(&self) -> Result<Task>;
}

pub(crate) struct Manage<Args>(PhantomData<Args>);

pub(crate) struct Task {
    pub(crate) wanted: Wanted,
    pub(crate) locator: Locator,
    /// Whether to make the object if it is missing.
    pub(crate) creates: bool,
    /// The file for a token's secret.
    pub(crate) save_to: Option<String>,
}

struct Managed<'a> {
    task: Task,
    reading: &'a Reading,
    context: &'a Context,
}

impl Task {
    pub(crate) fn new(
        kind: &'static Kind,
        locator: Locator,
        presence: Presence,
        fields: Object,
    ) -> Self {
        let wanted = Wanted {
            kind,
            presence,
            fields,
        };
        Self {
            wanted,
            locator,
            creates: true,
            save_to: None,
        }
    }

    /// For an object that has a name of its own.
    pub(crate) fn named(
        kind: &'static Kind,
        name: &str,
        presence: Presence,
        mut fields: Object,
    ) -> Result<Self> {
        require_text("name", name)?;
        fields.0.shift_insert(0, "Name".into(), name.into());
        Ok(Self::new(
            kind,
            Locator::Name(name.into()),
            presence,
            fields,
        ))
    }

    fn label(&self) -> String {
        self.locator.label(&self.wanted)
    }
}

pub(crate) fn require_text(parameter: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        return Err(Failure::new(format!("`{parameter}` is empty")).parameter(parameter));
    }
    Ok(())
}

impl<Args: Declared> Module for Manage<Args> {
    type Args = Args;

    const ABOUT: About = Args::ABOUT;

    fn check(args: &Args) -> Result<Vec<Failure>> {
        args.task().map(|_| Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let connection = Connection::open(args.access(), context).await?;
        let managed = Managed::new(&args, &connection, context)?;
        let file = TokenFile::open_to_save(managed.task.save_to.as_deref(), context).await?;
        let _turns = Claims::take_turns([&managed.task], context).await;
        let mut result = connection.reconciler.converge(&managed).await;
        if let Some(file) = file {
            result = result.and_then(|outcome| save_secret(outcome, file, context));
        }
        result.map_err(|failure| failure.during(managed.task.label()))
    }

    /// The items in a row that have one caller go together.
    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        let mut results = Vec::new();
        // A later item may act with the file that an earlier one saves.
        if items
            .iter()
            .any(|it| it.task().is_ok_and(|task| task.save_to.is_some()))
        {
            for args in items {
                results.push(Self::run(args, context).await);
            }
            return results;
        }
        for group in Vec::from_iter(items.chunk_by(|a, b| a.access() == b.access())) {
            let Some(first) = group.first() else { continue };
            match Connection::open_for_loop(first.access(), context).await {
                Ok(connection) => results.extend(run_group(group, &connection, context).await),
                Err(failure) => results.extend(vec![Err(failure); group.len()]),
            }
        }
        results
    }
}

fn save_secret(mut outcome: Outcome, mut file: TokenFile, context: &Context) -> Result<Outcome> {
    let token = outcome.fields.get("token");
    let saved = match token.and_then(|token| token["SecretID"].as_str()) {
        None => return Ok(outcome),
        Some(acl::HIDDEN) => Err(
            Failure::new("the task's token may not see the secret to save")
                .remedy("give a `token` with `acl:write`"),
        ),
        Some(secret) => file.save(&Secret::new(secret), None, context),
    };
    let saved = saved.map_err(|failure| failure.after(outcome.clone()))?;
    if saved.is_changed() {
        outcome.status = Status::Changed;
        outcome.summary = outcome
            .summary
            .map(|it| format!("{it}, saved in {}", file.name()));
    }
    outcome.warnings.extend(saved.warnings);
    Ok(outcome)
}

async fn run_group(
    items: &[impl Declared],
    connection: &Connection,
    context: &Context,
) -> Vec<Result<Outcome>> {
    let planners = Vec::from_iter(items.iter().map(|it| Managed::new(it, connection, context)));
    let tasks = Vec::from_iter(planners.iter().flatten().map(|managed| &managed.task));
    let _turns = Claims::take_turns(tasks, context).await;
    let planners = Vec::from_iter(planners.into_iter().map(LoopItem::from));
    let results = connection.reconciler.converge_all(&planners).await;
    let labelled = results.into_iter().zip(&planners).map(|pair| match pair {
        (Err(failure), LoopItem::Planner(managed)) => Err(failure.during(managed.task.label())),
        (result, _) => result,
    });
    labelled.collect()
}

impl<'a> Managed<'a> {
    fn new(args: &impl Declared, connection: &'a Connection, context: &'a Context) -> Result<Self> {
        let (task, reading) = (args.task()?, &connection.reading);
        for secret in acl::secrets_of(&task.wanted.fields) {
            context.run.secrets.conceal(secret);
        }
        Ok(Self {
            task,
            reading,
            context,
        })
    }

    /// Typed with nothing for a token to be or do, a command was meant to look.
    fn only_looks(&self) -> bool {
        let Wanted { kind, fields, .. } = &self.task.wanted;
        self.context.is_command()
            && **kind == TOKEN
            && fields.text("Description").is_empty()
            && !grants::gives_rights(fields)
    }

    fn creation(&self, mut change: Change) -> Result<Option<Change>> {
        match &self.task.locator {
            _ if !self.task.creates => return Ok(None),
            Locator::Nameless if self.only_looks() => {
                return Err(Failure::new("nothing says which token is meant").remedy(
                    "give its --description or --accessor-id; `gatewright consul export` shows them all",
                ));
            }
            _ if self.only_looks() => {
                let remedy = "to make it, give its --description or its rights";
                return Err(Failure::new("it does not exist").remedy(remedy));
            }
            locator => change.after.iter_mut().for_each(|new| locator.mark(new)),
        }
        Ok(Some(change))
    }

    fn warnings(&self, before: &Located, after: Option<&Object>) -> Vec<String> {
        let (kind, label) = (self.task.wanted.kind, self.task.label());
        let mut warnings = Vec::from_iter(before.duplicates.iter().map(|token| {
            let accessor = TOKEN.id_of(token);
            format!("{label}: its duplicate {accessor}, which an interrupted run made and never handed out, is removed")
        }));
        if matches!(self.task.locator, Locator::Nameless) {
            warnings.push(NAMELESS.to_owned());
        }
        let is_checked = self.context.is_check() && !self.reading.is_unreadable;
        for (noun, name) in after
            .filter(|_| is_checked)
            .iter()
            .flat_map(|it| grants::dangling(kind, it))
        {
            warnings.push(format!(
                "{noun} `{name}` does not exist: a real run fails here unless it is made first"
            ));
        }
        warnings
    }
}

impl Planner for Managed<'_> {
    type State = Located;

    async fn observe(&self) -> Result<Located> {
        let Task {
            wanted,
            locator,
            creates,
            ..
        } = &self.task;
        let will_create = wanted.presence == Presence::Present && *creates && !self.only_looks();
        let reader = &self.reading.reader;
        let mut found = locator.find(wanted, will_create, reader).await?;
        let is_reviewed = self.context.is_check() || self.context.diff;
        if is_reviewed
            && *wanted.kind == TOKEN
            && wanted.presence == Presence::Absent
            && found.object.is_some()
        {
            // A caller who may not ask the agent may still remove the token.
            found.agent_tokens = reader.find(&AGENT_TOKEN, &Query::all()).await.ok();
        }
        Ok(found)
    }

    fn managed_id(&self, found: &Located) -> Option<String> {
        Some(
            self.task
                .wanted
                .kind
                .id_of(found.object.as_ref()?)
                .to_owned(),
        )
    }

    fn plan(&self, found: &Located) -> Result<Plan> {
        if let Some(token) = &found.object {
            Claims::respect(&self.task, token, self.context)?;
        }
        let change = match acl::change(&self.task.wanted, found.object.as_ref())? {
            Some(change) if change.before.is_none() => self.creation(change)?,
            change => change,
        };
        let duplicates = found.duplicates.iter().cloned();
        let mut plan = Plan::of(duplicates.map(|token| Change::delete(&TOKEN, token)));
        if let Some(old) = &found.predecessor {
            plan = plan.then(acl::change(&self.task.wanted, Some(old))?);
        }
        Ok(plan.then(change))
    }

    fn record(&self, found: &mut Located, made: &Change) {
        match found
            .duplicates
            .iter()
            .position(|it| Some(it) == made.before.as_ref())
        {
            Some(place) => _ = found.duplicates.remove(place),
            None if made.before.is_some() && made.before == found.predecessor => {
                found.predecessor.clone_from(&made.after)
            }
            None => found.object.clone_from(&made.after),
        }
    }

    fn describe(&self, before: &Located, made: &[Change], after: &Located) -> Outcome {
        let (wanted, label, object) = (&self.task.wanted, self.task.label(), after.object.as_ref());
        let mut outcome = Outcome::ok().with(wanted.kind.name, object.cloned());
        outcome.warnings = self.warnings(before, object);
        if let Some(token) = object {
            Claims::make(&self.task, token, self.context);
        } else if wanted.presence == Presence::Present {
            let reason = format!("{label} does not exist, and `create` is false");
            outcome = outcome.with("msg", reason.as_str()).warn(reason);
            outcome.status = Status::Skipped;
            return self.reading.qualify(outcome);
        }
        let mut state = object.map_or("absent", |_| "up to date");
        if let Some(change) = made.last().filter(|_| made.len() > before.duplicates.len()) {
            state = match change.operation() {
                Operation::Create => "create",
                Operation::Update => "update",
                Operation::Delete => "remove",
            };
            let (before, after) = render::sides(wanted.kind, before.object.as_ref(), object);
            let subject = label.clone();
            outcome = outcome.with("operation", state).diff(Diff::Text {
                subject,
                before,
                after,
            });
        }
        if let (Some(token), Some(held)) = (&before.object, &before.agent_tokens) {
            outcome = with_agents_use(outcome, &label, token, held);
        }
        // `delete NAME` names a token by its accessor, and the user did so by its description.
        let removed = before.object.as_ref().filter(|_| object.is_none());
        let label = match (&self.task.locator, removed.map(|it| it.text("Description"))) {
            (Locator::Accessor(_), Some(text)) if !text.is_empty() => format!("{label} (`{text}`)"),
            _ => label,
        };
        self.reading
            .qualify(outcome.summary(summary(&label, state, object)))
    }

    /// The store settles a race for a rule too, but only by making one and removing it again.
    fn exclusion(&self, _: &Located, _: &Plan) -> Option<Exclusion> {
        (*self.task.wanted.kind == BINDING_RULE && !self.context.is_check()).then(|| Exclusion {
            name: "Consul's binding rules".to_owned(),
            server_checks: true,
        })
    }

    fn names(&self, found: &Located) -> Vec<String> {
        let objects = found.object.iter().chain([&self.task.wanted.fields]);
        if matches!(self.task.locator, Locator::Services) {
            return vec![self.task.label().to_lowercase()];
        }
        let fields: &[_] = if *self.task.wanted.kind == TOKEN {
            &["AccessorID", "SecretID", "Description"]
        } else if *self.task.wanted.kind == BINDING_RULE {
            // A rule may be found by its values, which any other rule of its method could have.
            &["AuthMethod"]
        } else {
            &["Name"]
        };
        let names = objects.flat_map(|object| fields.iter().map(|field| object.text(field)));
        names
            .filter(|name| !name.is_empty())
            .map(str::to_lowercase)
            .collect()
    }
}

/// Says whether the agent holds a token that is removed. Only its own file tells.
fn with_agents_use(outcome: Outcome, label: &str, token: &Object, held: &[Object]) -> Outcome {
    let slot = held
        .iter()
        .find(|it| it.get("Token") == token.get("SecretID"));
    match slot {
        Some(slot) => outcome.warn(format!(
            "{label} is in use: it is the agent's `{}` token",
            slot.text("Slot")
        )),
        None => outcome.diff(Diff::Lines {
            subject: label.to_owned(),
            lines: vec!["no agent is known to use it; only the task's own was asked".to_owned()],
        }),
    }
}

/// The secret in it is masked unless the user asks to see secrets.
fn summary(label: &str, what: &str, object: Option<&Object>) -> String {
    let Some(token) = object.filter(|it| it.has("AccessorID") && it.has("CreateIndex")) else {
        return format!("{label}: {what}");
    };
    let (accessor, secret) = (token.text("AccessorID"), token.text("SecretID"));
    format!("{label}: {what} (accessor {accessor}, secret {secret})")
}
