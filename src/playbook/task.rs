//! One task: its action, its arguments and its own keywords.

use std::sync::Arc;

use gatewright_data::{Error, Map, Origin, Value, nearest};

use super::actions::{Control, Meta};
use super::arguments::{Arguments, split_action};
use super::catalog::{Action, Catalog};
use super::keywords::{Keyword, Keywords};
use super::steps::Site;
use super::{mapping, module_defaults, one_or_many, unknown_keyword};

const OWN_KEYWORDS: [&str; 15] = [
    "action",
    "args",
    "async",
    "changed_when",
    "delay",
    "failed_when",
    "listen",
    "local_action",
    "loop",
    "loop_control",
    "name",
    "poll",
    "register",
    "retries",
    "until",
];

const INCLUDE_KEYWORDS: [&str; 16] = [
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "listen",
    "loop",
    "loop_control",
    "name",
    "no_log",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
];

const LOOP_CONTROLS: [&str; 7] = [
    "break_when",
    "extended",
    "extended_allitems",
    "index_var",
    "label",
    "loop_var",
    "pause",
];

pub(crate) struct Task {
    pub(crate) name: Option<Value>,
    /// The action as it is written.
    pub(crate) written: String,
    pub(crate) action: Action,
    pub(crate) arguments: Arguments,
    /// For [`Action::Templated`]: raw arguments, which cannot be parsed until the module is known.
    pub(crate) unsplit: Vec<Value>,
    pub(crate) origin: Option<Origin>,
    /// Its position and what it inherits. Includes are resolved from here.
    pub(crate) site: Site,
    /// The inherited keywords and its own.
    pub(crate) keywords: Keywords,
    pub(crate) register: Option<Value>,
    pub(crate) looping: Option<Loop>,
    pub(crate) retry: Option<Retry>,
    pub(crate) changed_when: Vec<Value>,
    pub(crate) failed_when: Vec<Value>,
    pub(crate) background: Option<Background>,
    pub(crate) listen: Vec<Value>,
}

pub(crate) struct Loop {
    /// The `NAME` of `with_NAME`.
    pub(crate) lookup: Option<String>,
    pub(crate) source: Value,
    pub(crate) control: Map,
}

pub(crate) struct Retry {
    pub(crate) until: Vec<Value>,
    pub(crate) retries: Option<Value>,
    pub(crate) delay: Option<Value>,
}

pub(crate) struct Background {
    pub(crate) limit: Value,
    pub(crate) poll: Option<Value>,
}

impl Task {
    /// `keywords` already include the task's own inheritable ones.
    pub(super) fn read(
        written: &Value,
        site: &Site,
        keywords: Keywords,
        catalog: &Catalog,
    ) -> Result<Self, Error> {
        let map = mapping(written, "a task")?;
        let given = |name: &str| map.get(name).filter(|value| !value.is_null()).cloned();
        let conditions = |name: &str| map.get(name).map(one_or_many).unwrap_or_default().to_vec();
        let (name, forms) = action_of(map, catalog).map_err(|error| error.at(written.origin()))?;
        let mut task = Self {
            name: given("name"),
            written: name.to_string(),
            action: catalog.resolve_in(&name, &collections(site, &keywords)),
            arguments: Arguments::default(),
            unsplit: Vec::new(),
            origin: written.origin().cloned(),
            site: site.clone(),
            keywords,
            register: given("register").map(variable_name).transpose()?,
            looping: loop_of(map)?,
            retry: (given("until").or(given("retries"))).map(|_| Retry {
                until: conditions("until"),
                retries: given("retries"),
                delay: given("delay"),
            }),
            changed_when: conditions("changed_when"),
            failed_when: conditions("failed_when"),
            background: given("async").map(|limit| Background {
                limit,
                poll: given("poll"),
            }),
            listen: conditions("listen"),
        };
        if map.contains("local_action") {
            task.keywords.set(Keyword::DelegateTo, "localhost".into());
        }
        task.take_arguments(given("args"), forms, catalog)?;
        task.check_keywords(map)?;
        Ok(task)
    }

    fn take_arguments(
        &mut self,
        args: Option<Value>,
        forms: Vec<Value>,
        catalog: &Catalog,
    ) -> Result<(), Error> {
        self.arguments.layers = module_defaults::select(self, &self.action, catalog)?;
        self.arguments.layers.extend(args);
        if matches!(self.action, Action::Templated(_)) {
            self.unsplit = forms;
            return Ok(());
        }
        for form in &forms {
            self.arguments.add_inline(form, &self.action)?;
        }
        if let Action::Control(Control::Meta, entry) = self.action {
            let meta = Meta::read(entry, &self.arguments.written());
            self.action =
                Action::Meta(meta.map_err(|failure| failure.error().clone().at(&self.origin))?);
        }
        Ok(())
    }

    /// For [`Action::Templated`]: the action that `name` gives, and its arguments.
    pub(crate) fn resolve(
        &self,
        name: &Value,
        catalog: &Catalog,
    ) -> Result<(Action, Arguments), Error> {
        let action = catalog.resolve_in(name, &self.collections());
        let mut layers = module_defaults::select(self, &action, catalog)?;
        layers.extend_from_slice(&self.arguments.layers);
        let mut arguments = Arguments {
            layers,
            parse_error: None,
        };
        for form in &self.unsplit {
            arguments.add_inline(form, &action)?;
        }
        Ok((action, arguments))
    }

    pub(super) fn collections(&self) -> Vec<String> {
        collections(&self.site, &self.keywords)
    }

    /// Refuses keywords that would have no effect on this kind of task.
    fn check_keywords(&self, map: &Map) -> Result<(), Error> {
        let refuse = |key: &Value, remedy: &str| {
            Err(
                Error::new(format!("`{key}` cannot be used on `{}`", self.written))
                    .remedy(remedy)
                    .at(key.origin()),
            )
        };
        let control = self.action.control();
        let includes = matches!(control, Some(Control::IncludeTasks | Control::IncludeRole));
        let imports = matches!(control, Some(Control::ImportTasks | Control::ImportRole));
        for (key, name) in map.keys().filter_map(|key| Some((key, key.as_str()?))) {
            let loops = name == "loop" || name.starts_with("with_");
            if name == "listen" && !self.site.in_handlers {
                return refuse(key, "only a handler can listen");
            } else if includes && is_keyword(name) && !loops && !INCLUDE_KEYWORDS.contains(&name) {
                return refuse(
                    key,
                    "put it under the include's `apply`, or on a block around it",
                );
            } else if imports && loops {
                return refuse(key, "use `include_tasks` or `include_role` to loop");
            }
        }
        Ok(())
    }

    pub(crate) fn role(&self) -> Option<&Arc<super::RoleUse>> {
        self.site.role.as_ref()
    }

    /// Its site plus its own keywords, which an import passes to the imported tasks.
    pub(crate) fn own_site(&self) -> Site {
        Site {
            keywords: self.keywords.clone(),
            ..self.site.clone()
        }
    }

    /// The `vars` that are written on the task itself.
    pub(super) fn own_vars(&self) -> &[Arc<Map>] {
        let inherited = self.site.keywords.vars.len();
        self.keywords.vars.get(inherited..).unwrap_or_default()
    }

    pub(crate) fn is_include(&self) -> bool {
        matches!(
            self.action.control(),
            Some(Control::IncludeTasks | Control::IncludeRole)
        )
    }

    /// Whether it sets a variable to itself, as roles do to show one in `hostvars`.
    pub(crate) fn sets_to_itself(&self, name: &str) -> bool {
        let layers = self.arguments.layers.iter();
        let written = layers.rev().find_map(|layer| layer.get(name)?.as_str());
        let inside = written.and_then(|text| text.trim().strip_prefix("{{")?.strip_suffix("}}"));
        self.action.control() == Some(Control::SetFact) && inside.map(str::trim) == Some(name)
    }

    /// Neither a `when` nor a loop can keep it from running.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.keywords.when.is_empty() && self.looping.is_none()
    }

    /// The heading before rendering and without the role's name.
    pub(crate) fn title(&self) -> Value {
        if let Some(name) = self.name.as_ref().filter(|name| name.is_truthy()) {
            return name.clone();
        }
        let arguments = self.arguments.written();
        match (
            self.action.control(),
            arguments.get("name").or(arguments.get("role")),
        ) {
            (Some(Control::IncludeRole), Some(role)) => format!("{} : {role}", self.written).into(),
            _ => self.written.as_str().into(),
        }
    }

    /// A title with the role's name in front, where Ansible puts it.
    pub(crate) fn heading(&self, title: &str) -> String {
        match self
            .role()
            .filter(|_| self.action.control() != Some(Control::IncludeRole))
        {
            Some(role) => format!("{} : {title}", role.name),
            None => title.to_owned(),
        }
    }
}

/// Where a short name is looked for first: the role's own collection, then those listed.
fn collections(site: &Site, keywords: &Keywords) -> Vec<String> {
    let own = site.role.as_ref().and_then(|role| role.collection.clone());
    own.into_iter()
        .chain(keywords.collections.iter().cloned())
        .collect()
}

fn keyword_names() -> impl Iterator<Item = &'static str> + Clone {
    Keywords::names().chain(OWN_KEYWORDS)
}

fn is_keyword(name: &str) -> bool {
    name.starts_with("with_") || keyword_names().any(|known| known == name)
}

/// The action's name, and the forms that hold its arguments.
fn action_of(map: &Map, catalog: &Catalog) -> Result<(Value, Vec<Value>), Error> {
    let is_action = |name: &str| name == "action" || name == "local_action";
    let candidates: Vec<_> = map
        .iter()
        .filter(|(key, _)| {
            key.as_str()
                .is_none_or(|name| is_action(name) || !is_keyword(name))
        })
        .collect();
    let is_known = |key: &Value| {
        key.as_str().is_some_and(is_action) || !matches!(catalog.resolve(key), Action::Missing(_))
    };
    match candidates.as_slice() {
        [] => Err(Error::new("the task names no module")
            .remedy("add one, and check the task's indentation")),
        [(key, written)] if key.as_str().is_some_and(is_action) => split_action(written),
        [(key, written)] => Ok(((*key).clone(), vec![(*written).clone()])),
        [(first, _), (second, _), ..] => {
            let keys = || candidates.iter().map(|(key, _)| *key);
            let misspelt = keys()
                .find(|key| !is_known(key) && nearest(&key.to_string(), keyword_names()).is_some());
            let stray = keys()
                .find(|key| !is_known(key))
                .filter(|_| keys().any(is_known));
            Err(match misspelt.or(stray) {
                Some(key) => unknown_keyword(key, "a task", keyword_names()),
                None => Error::new(format!(
                    "the task names two modules, `{first}` and `{second}`"
                ))
                .remedy("make two tasks, or indent a parameter under its module")
                .at(second.origin()),
            })
        }
    }
}

fn loop_of(map: &Map) -> Result<Option<Loop>, Error> {
    let mut loops = map.iter().filter_map(|(key, source)| {
        let name = key.as_str()?;
        let lookup = name.strip_prefix("with_");
        (lookup.is_some() || name == "loop" && !source.is_null()).then_some((key, lookup, source))
    });
    let control = match map.get("loop_control").filter(|control| !control.is_null()) {
        Some(control) => mapping(control, "`loop_control`")?.clone(),
        None => Map::new(),
    };
    if let Some(key) = control
        .keys()
        .find(|key| !LOOP_CONTROLS.contains(&key.to_string().as_str()))
    {
        return Err(unknown_keyword(key, "`loop_control`", LOOP_CONTROLS));
    }
    let Some((key, lookup, source)) = loops.next() else {
        return Ok(None);
    };
    if source.is_null() {
        return Err(Error::new(format!("`{key}` has no value"))
            .remedy("give it its items, and check their indentation")
            .at(key.origin()));
    }
    if let Some((second, ..)) = loops.next() {
        return Err(Error::new("the task has two loops")
            .remedy(format!("remove `{second}`"))
            .at(second.origin()));
    }
    Ok(Some(Loop {
        lookup: lookup.map(str::to_owned),
        source: source.clone(),
        control,
    }))
}

/// Refuses a name that no template could read.
pub(crate) fn variable_name(name: Value) -> Result<Value, Error> {
    let text = name.as_str().unwrap_or_default();
    let is_part = |character: char| character.is_alphanumeric() || character == '_';
    if text.starts_with(|character: char| !character.is_ascii_digit()) && text.chars().all(is_part)
    {
        return Ok(name);
    }
    Err(Error::new(format!("`{name}` is not a valid variable name"))
        .remedy("use letters, digits and underscores, and start with no digit")
        .at(name.origin()))
}
