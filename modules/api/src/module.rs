//! What a module is, and how the front doors call one without knowing its types.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use gatewright_data::Map;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::spec::Spec;
use crate::store::{Kind, Reconciler};
use crate::{Context, Failure, Fields, Outcome, Result, pipeline};

pub trait Module: 'static {
    /// The one declaration of the parameters; see [`crate::spec`]. Its doc comment is the
    /// module's description, and the fields' are the parameters' help.
    type Args: DeserializeOwned + JsonSchema + Send + Sync;

    const ABOUT: About;

    /// Whether the module has a [`Module::start`] of its own.
    const STARTS: bool = false;

    /// Finds what is wrong with the arguments, with no I/O. It comes before every run, and `lint`
    /// calls it too. `Ok` has the hazards: what will work, and may not be meant.
    fn check(_args: &Self::Args) -> Result<Vec<Failure>> {
        Ok(Vec::new())
    }

    fn run(args: Self::Args, context: &Context) -> impl Future<Output = Result<Outcome>> + Send;

    /// Runs the items of a loop together, if [`About::batches`]. There is one result for each
    /// item, and they and the final state equal those of running the items in order.
    fn run_batch(
        items: Vec<Self::Args>,
        context: &Context,
    ) -> impl Future<Output = Vec<Result<Outcome>>> + Send {
        async move {
            let mut results = Vec::with_capacity(items.len());
            for args in items {
                results.push(Self::run(args, context).await);
            }
            results
        }
    }

    /// For `async`: leaves the work running on the host as a job that ends at `limit`, and gives
    /// its `ansible_job_id` and `results_file`. The `async_status` module collects the result.
    fn start(
        _args: Self::Args,
        _limit: Duration,
        _context: &Context,
    ) -> impl Future<Output = Result<Outcome>> + Send {
        let message = format!("{} cannot run in the background", Self::ABOUT.name);
        let remedy = "remove `async`, or do the work with `command` or `shell`";
        std::future::ready(Err(Failure::new(message).remedy(remedy)))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct About {
    /// The short name. The module also answers to `COLLECTION.NAME`.
    pub name: &'static str,
    pub collection: &'static str,
    /// Further names, short or full: `os_security_group`, `ansible.builtin.systemd_service`.
    pub aliases: &'static [&'static str],
    /// The `module_defaults` groups that cover it, such as `openstack.cloud.openstack`.
    pub groups: &'static [&'static str],
    /// The only parameters that it takes from those groups, if not all.
    pub group_parameters: Option<&'static [&'static str]>,
    /// One line, without a full stop.
    pub summary: &'static str,
    /// A YAML list of tasks.
    pub examples: &'static str,
    /// Examples of the one-shot command, one on each line.
    pub command_examples: &'static str,
    /// Each return value with its meaning.
    pub returns: &'static [(&'static str, &'static str)],
    pub check_mode: CheckMode,
    /// The parameter that takes text written straight after the module's name.
    pub free_form: Option<&'static str>,
    /// Whether [`Module::run_batch`] is faster than a plain loop.
    pub batches: bool,
    pub shorthands: &'static [Shorthand],
    /// The parameter that names a template file, which the module renders.
    pub template_parameter: Option<&'static str>,
    pub properties: &'static [Property],
    /// For a module that returns a secret which the server gives out only once: the parameters
    /// that keep it. `lint` warns if none is set and no later task stores the result.
    pub secret_kept_by: &'static [&'static str],
    /// How the names of its environment variables start, such as `OS_`. The credentials among
    /// them are masked as soon as a host's facts show them.
    pub environment_prefix: Option<&'static str>,
}

impl About {
    /// The base for `..About::BUILTIN`.
    pub const BUILTIN: Self = Self {
        name: "",
        collection: "ansible.builtin",
        aliases: &[],
        groups: &[],
        group_parameters: None,
        summary: "",
        examples: "",
        command_examples: "",
        returns: &[],
        check_mode: CheckMode::Predicts,
        free_form: None,
        batches: false,
        shorthands: &[],
        template_parameter: None,
        properties: &[],
        secret_kept_by: &[],
        environment_prefix: None,
    };

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.collection, self.name)
    }

    pub fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }
}

/// What the runner and the reports must know of a module, so that they need not know its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// It runs for the first host of a batch alone.
    RunsOnce,
    /// When it is delegated, it also needs [`Context::play_host`].
    UsesPlayHost,
    /// It gathers the facts that `environment` may read, and that are too many to print.
    GathersFacts,
    /// It gives these facts. A name that ends in `_` stands for all that start so.
    SetsFacts(&'static [&'static str]),
    /// `gatewright run` shows its output and exit code in place of its result.
    RunsCommand,
    /// It takes a `jid`, and tells how that background job is doing.
    ReportsOnJobs,
    /// The `diff` of its registered result is a list, not one mapping.
    ListsDiffs,
    /// It ends in one [`crate::reconcile`], so a loop's items may run in a [`pipeline`]. The reads
    /// that its `observe` awaits together share a round trip.
    Pipelined,
}

/// What a module does in check mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckMode {
    /// It says what it would change.
    Predicts,
    /// It only ever reads, and runs as usual.
    Reads,
    /// It predicts where it can, and else returns [`Outcome::skipped`].
    Partial,
    /// It is not called, and the task is skipped.
    Skips,
}

/// A flag of the one-shot command that stands for parameters, as `--port 80-81` does.
#[derive(Debug, Clone, Copy)]
pub struct Shorthand {
    pub flag: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    pub expand: fn(&str) -> Result<Map>,
}

/// Modules that have one-shot commands under one word, as in `gatewright consul policy`.
pub struct Suite {
    pub name: &'static str,
    pub summary: &'static str,
    pub listings: Vec<crate::Listing>,
    pub modules: Vec<Entry>,
    /// Commands that are no tasks, such as `export`. They print their outcome's summary.
    pub tools: Vec<Entry>,
    pub kinds: &'static [&'static Kind],
    /// Connects as a one-shot command with these arguments would.
    pub connect: for<'a> fn(&'a Map, &'a Context) -> BoxFuture<'a, Result<Reconciler>>,
}

/// A module with its types erased.
pub struct Entry {
    pub about: About,
    spec: OnceLock<Spec>,
    make_spec: fn() -> Spec,
    check: fn(Fields) -> Result<Vec<Failure>>,
    run: for<'a> fn(Fields, &'a Context) -> BoxFuture<'a, Result<Outcome>>,
    starts: bool,
    start: for<'a> fn(Fields, Duration, &'a Context) -> BoxFuture<'a, Result<Outcome>>,
    run_batch: RunBatch,
}

type RunBatch = for<'a> fn(Vec<Result<Fields>>, &'a Context) -> BoxFuture<'a, Vec<Result<Outcome>>>;

/// The result of a call, and the arguments as Ansible's `invocation.module_args` gives them.
pub struct Called {
    pub result: Result<Outcome>,
    pub module_args: Option<Json>,
}

impl Entry {
    pub fn of<M: Module>() -> Self {
        Self {
            about: M::ABOUT,
            spec: OnceLock::new(),
            make_spec: Spec::of::<M::Args>,
            check: |fields| M::check(&typed(fields)?),
            run: |fields, context| {
                Box::pin(async move { M::run(checked::<M>(fields)?, context).await })
            },
            starts: M::STARTS,
            start: |fields, limit, context| {
                Box::pin(async move { M::start(checked::<M>(fields)?, limit, context).await })
            },
            run_batch: |items, context| Box::pin(run_valid_items::<M>(items, context)),
        }
    }

    /// An action that the runner carries out itself: documented and validated here, never called.
    pub fn declare<Args: DeserializeOwned + JsonSchema>(about: About) -> Self {
        fn refusal() -> Result<Outcome> {
            Err(Failure::new(
                "this action runs only as a task of a playbook",
            ))
        }
        Self {
            about,
            spec: OnceLock::new(),
            make_spec: Spec::of::<Args>,
            check: |fields| typed::<Args>(fields).map(|_| Vec::new()),
            run: |_, _| Box::pin(async { refusal() }),
            starts: false,
            start: |_, _, _| Box::pin(async { refusal() }),
            run_batch: |items, _| {
                Box::pin(async move { items.iter().map(|_| refusal()).collect() })
            },
        }
    }

    /// The typed arguments of a declared action.
    pub fn parse<Args: DeserializeOwned>(&self, arguments: &Map) -> Result<Args> {
        typed(
            self.spec()
                .coerce(self.about.name, arguments, &crate::Secrets::default())?,
        )
    }

    pub fn spec(&self) -> &Spec {
        self.spec.get_or_init(self.make_spec)
    }

    /// Checks rendered arguments without running anything, and gives their hazards.
    pub fn validate(&self, arguments: &Map) -> Result<Vec<Failure>> {
        (self.check)(
            self.spec()
                .coerce(self.about.name, arguments, &crate::Secrets::default())?,
        )
    }

    /// Validates rendered arguments and runs the module.
    pub async fn call(&self, arguments: &Map, context: &Context) -> Called {
        let (fields, module_args) = self.accept(arguments, context);
        let result = match fields {
            Err(failure) => Err(failure),
            Ok(_) if context.is_check() && self.about.check_mode == CheckMode::Skips => Ok(
                Outcome::skipped(format!("{} does not run in check mode", self.about.name)),
            ),
            Ok(fields)
                if self.about.has(Property::Pipelined)
                    && context.host.pipeline_item().is_none() =>
            {
                self.run_as_pipeline(fields, context).await
            }
            Ok(fields) => (self.run)(fields, context).await,
        };
        Called {
            result,
            module_args,
        }
    }

    /// Runs a lone task as a pipeline's only item.
    async fn run_as_pipeline(&self, fields: Fields, context: &Context) -> Result<Outcome> {
        let (mut fields, mut result) = (Some(fields), None);
        let start = |host| {
            let fields = fields.take()?;
            let context = Context {
                host,
                ..context.clone()
            };
            Some(async move { (self.run)(fields, &context).await }.boxed())
        };
        pipeline::run(&context.host, start, |outcome| result = Some(outcome)).await;
        result.unwrap_or_else(|| Err(Failure::new("the task gave no result")))
    }

    /// Whether [`Entry::start`] can leave this module running on the host.
    pub fn can_start(&self) -> bool {
        self.starts
    }

    /// [`Entry::call`] in the background; see [`Module::start`]. Check mode starts no job, and
    /// gives the module's prediction.
    pub async fn start(&self, arguments: &Map, limit: Duration, context: &Context) -> Called {
        if context.is_check() {
            return self.call(arguments, context).await;
        }
        let (fields, module_args) = self.accept(arguments, context);
        let result = match fields {
            Ok(fields) => (self.start)(fields, limit, context).await,
            Err(failure) => Err(failure),
        };
        Called {
            result,
            module_args,
        }
    }

    /// [`Entry::call`] for each item of a loop, in order, as one batch.
    pub async fn call_batch(&self, items: &[&Map], context: &Context) -> Vec<Called> {
        let (fields, shown): (Vec<_>, Vec<_>) =
            items.iter().map(|item| self.accept(item, context)).unzip();
        let results = (self.run_batch)(fields, context).await;
        results
            .into_iter()
            .zip(shown)
            .map(|(result, module_args)| Called {
                result,
                module_args,
            })
            .collect()
    }

    fn accept(&self, arguments: &Map, context: &Context) -> (Result<Fields>, Option<Json>) {
        let fields = self
            .spec()
            .coerce(self.about.name, arguments, &context.run.secrets);
        let shown = fields
            .as_ref()
            .ok()
            .map(|fields| self.spec().module_args(fields));
        (fields, shown)
    }
}

async fn run_valid_items<M: Module>(
    items: Vec<Result<Fields>>,
    context: &Context,
) -> Vec<Result<Outcome>> {
    let mut valid = Vec::new();
    let verdicts: Vec<Result<()>> = items
        .into_iter()
        .map(|fields| checked::<M>(fields?).map(|args| valid.push(args)))
        .collect();
    let mut results = M::run_batch(valid, context).await.into_iter();
    let mut next = || {
        results
            .next()
            .unwrap_or_else(|| Err(Failure::new("the batch gave this item no result")))
    };
    verdicts
        .into_iter()
        .map(|verdict| verdict.and_then(|()| next()))
        .collect()
}

fn checked<M: Module>(fields: Fields) -> Result<M::Args> {
    let args = typed(fields)?;
    M::check(&args)?;
    Ok(args)
}

fn typed<Args: DeserializeOwned>(fields: Fields) -> Result<Args> {
    serde_path_to_error::deserialize(Json::Object(fields)).map_err(|error| {
        let failure = Failure::new(error.inner().to_string());
        match error.path().iter().next() {
            Some(name) => failure
                .during(format_args!("`{}`", error.path()))
                .parameter(&name.to_string()),
            None => failure,
        }
    })
}
