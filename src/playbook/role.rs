//! Roles: each use with its parameters, its dependencies and the variables that it brings.

use std::path::PathBuf;
use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::keywords::{Keywords, variables};
use super::loader::{LoadError, Loader};
use super::steps::{HandlersAndRoles, Site, Step};
use super::task::Task;
use super::{list, mapping, one_or_many};

const FILE_CHOICES: [&str; 4] = ["tasks_from", "vars_from", "defaults_from", "handlers_from"];

/// One use of a role. Each list of variables is in order of rising precedence.
#[derive(Clone, Default)]
pub(crate) struct RoleUse {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) collection: Option<String>,
    /// The role that depends on this one, or includes it.
    pub(crate) parent: Option<Arc<RoleUse>>,
    pub(crate) is_dependency: bool,
    /// Uses with the same identity are duplicates, and only the first runs.
    pub(crate) identity: Arc<str>,
    pub(crate) allow_duplicates: bool,
    /// Whether the rest of the play sees its own defaults and variables.
    pub(crate) is_public: bool,
    pub(crate) own_defaults: Vec<Arc<Map>>,
    pub(crate) own_vars: Vec<Arc<Map>>,
    /// The variables that its tasks see, including those of its dependencies and parents.
    pub(crate) defaults: Vec<Arc<Map>>,
    pub(crate) vars: Vec<Arc<Map>>,
    pub(crate) parameters: Vec<Arc<Map>>,
}

impl RoleUse {
    /// This use, then its parents.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }

    /// The name without its collection or path.
    pub(crate) fn short_name(&self) -> &str {
        let in_collection = self
            .collection
            .as_ref()
            .and_then(|_| self.name.rsplit('.').next());
        in_collection.unwrap_or(&self.name)
    }
}

/// A reference to a role: an entry of `roles` or `dependencies`, or an include or import task.
#[derive(Default)]
pub(crate) struct RoleRequest {
    pub(crate) name: Value,
    /// The arguments of an include or import; `None` for an entry.
    options: Option<Map>,
    /// An entry's keywords.
    keywords: Map,
    parameters: Map,
    vars: Vec<Arc<Map>>,
    /// The `vars` of an include or import. Here they only distinguish one use from another.
    task_vars: Vec<Arc<Map>>,
    is_public: bool,
    is_dependency: bool,
}

impl RoleRequest {
    pub(super) fn of_task(task: &Task, arguments: &Map, public_by_default: bool) -> Self {
        Self {
            name: arguments
                .get("name")
                .or(arguments.get("role"))
                .cloned()
                .unwrap_or_default(),
            is_public: arguments
                .get("public")
                .and_then(Value::to_switch)
                .unwrap_or(public_by_default),
            options: Some(arguments.clone()),
            task_vars: task.own_vars().to_vec(),
            ..Self::default()
        }
    }

    pub(super) fn of_entry(entry: &Value, is_public: bool) -> Result<Self, Error> {
        let Some(map) = entry.as_map() else {
            return Ok(Self {
                name: entry.clone(),
                is_public,
                ..Self::default()
            });
        };
        let name = map
            .get("role")
            .or(map.get("name"))
            .or(map.get("src"))
            .ok_or_else(|| {
                Error::new("the entry names no role")
                    .remedy("add `role: NAME`")
                    .at(entry.origin())
            })?;
        let mut request = Self {
            name: name.clone(),
            is_public,
            ..Self::default()
        };
        for (key, value) in map {
            match key.as_str().unwrap_or_default() {
                "role" | "name" => {}
                "vars" => request.vars = variables(value)?,
                name if name != "notify" && Keywords::names().any(|known| known == name) => {
                    request.keywords.insert(key.clone(), value.clone());
                }
                _ => {
                    request.parameters.insert(key.clone(), value.clone());
                }
            }
        }
        Ok(request)
    }

    fn option(&self, name: &str) -> Option<&Value> {
        self.options
            .as_ref()?
            .get(name)
            .filter(|value| !value.is_null())
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.option(name).and_then(Value::to_switch)
    }

    fn identity(&self, path: &std::path::Path) -> Arc<str> {
        let sorted = |map: &Map| {
            let mut entries: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{key}={}", value.repr()))
                .collect();
            entries.sort();
            entries
        };
        let files = FILE_CHOICES.map(|choice| self.option(choice).map(Value::to_string));
        let conditions = ["when", "tags"].map(|name| self.keywords.get(name).map(Value::to_string));
        let vars: Vec<_> = self
            .vars
            .iter()
            .chain(&self.task_vars)
            .map(|vars| sorted(vars))
            .collect();
        let parts = (
            path,
            self.options.is_some(),
            files,
            conditions,
            sorted(&self.parameters),
            vars,
        );
        format!("{parts:?}").into()
    }
}

impl Loader {
    /// The steps of a role's dependencies, then its own.
    pub(super) fn role(
        &self,
        request: &RoleRequest,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Vec<Step>, LoadError> {
        let mut site = Site {
            keywords: self.inherit(site, &request.keywords)?,
            ..site.clone()
        };
        let (mut role, meta) = self.read_role(request, &site)?;
        site = site.enter(&role.path.join("tasks/main.yml"))?;
        site.keywords.collections = meta
            .get("collections")
            .map(one_or_many)
            .unwrap_or_default()
            .iter()
            .map(Value::to_string)
            .collect();
        self.add_plugins_of(&role.path);

        let known_roles = found.roles.len();
        let dependencies = meta.get("dependencies").unwrap_or(&Value::NULL);
        let mut steps = Vec::new();
        site.role = Some(Arc::new(with_layers(&role, request, &[])));
        for entry in list(dependencies, "`dependencies`")? {
            steps.extend(self.entry(entry, |entry| {
                let request = RoleRequest {
                    is_dependency: true,
                    ..RoleRequest::of_entry(entry, request.is_public)?
                };
                self.dependency(&request, &site, found)
            })?);
        }
        role = with_layers(
            &role,
            request,
            found.roles.get(known_roles..).unwrap_or_default(),
        );
        let role = Arc::new(role);
        site.role = Some(Arc::clone(&role));
        found.roles.push(Arc::clone(&role));

        if let Some(file) =
            self.role_file(&role.path, "handlers", request.option("handlers_from"))?
        {
            self.handlers(&self.yaml(&file)?, &site.enter(&file)?, found)?;
        }
        let mut own = Vec::from_iter(self.argument_check(request, &role, &meta, &site)?);
        if let Some(file) = self.role_file(&role.path, "tasks", request.option("tasks_from"))? {
            own.extend(self.file_of_steps(&file, &site, found)?);
        }
        steps.push(Step::Role(role, own));
        Ok(steps)
    }

    fn dependency(
        &self,
        request: &RoleRequest,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Vec<Step>, LoadError> {
        self.count_import(request.name.origin())?;
        let name = request.name.to_string();
        let dependents = site.role.iter().flat_map(|role| role.lineage());
        let mut chain = dependents.scan(true, |linked, role| {
            std::mem::replace(linked, role.is_dependency).then_some(role)
        });
        if chain.any(|role| role.name == name) {
            let error = Error::new(format!("the role `{name}` depends on itself"));
            return Err(error
                .remedy("break the circle of `dependencies`")
                .at(request.name.origin())
                .into());
        }
        self.role(request, site, found)
    }

    /// The role with its own files' variables, and its `meta/main.yml`.
    fn read_role(&self, request: &RoleRequest, site: &Site) -> Result<(RoleUse, Map), LoadError> {
        let name = self.render_static(&request.name, site, &site.keywords)?;
        let located = self.find_role(&name, site).map_err(LoadError::missing)?;
        let meta = match self
            .role_file(&located.path, "meta", None)?
            .map(|file| self.yaml(&file))
            .transpose()?
        {
            Some(meta) if !meta.is_null() => mapping(&meta, "a role's meta/main.yml")?.clone(),
            _ => Map::new(),
        };
        let repeats = meta
            .get("allow_duplicates")
            .and_then(Value::to_switch)
            .unwrap_or(false);
        let role = RoleUse {
            identity: request.identity(&located.path),
            allow_duplicates: request
                .switch("allow_duplicates")
                .unwrap_or(repeats || request.options.is_some()),
            own_defaults: self.role_variables(
                &located.path,
                "defaults",
                request.option("defaults_from"),
            )?,
            own_vars: self.role_variables(&located.path, "vars", request.option("vars_from"))?,
            is_public: request.is_public,
            is_dependency: request.is_dependency,
            parent: site.role.clone(),
            name: located.name,
            path: located.path,
            collection: located.collection,
            ..RoleUse::default()
        };
        Ok((role, meta))
    }

    /// The task that checks a role's variables against its argument spec, if it has one.
    fn argument_check(
        &self,
        request: &RoleRequest,
        role: &RoleUse,
        meta: &Map,
        site: &Site,
    ) -> Result<Option<Step>, LoadError> {
        let mut files = ["yml", "yaml"]
            .iter()
            .map(|ending| role.path.join("meta/argument_specs").with_extension(ending));
        let specs = match files.find(|file| file.is_file()) {
            Some(file) => self.yaml(&file)?.get("argument_specs").cloned(),
            None => meta.get("argument_specs").cloned(),
        };
        let entry_point = request
            .option("tasks_from")
            .map_or_else(|| "main".to_owned(), Value::to_string);
        let spec = specs.as_ref().and_then(|specs| specs.get(&entry_point));
        let Some(spec) = spec
            .filter(|spec| spec.is_truthy() && request.switch("rolespec_validate") != Some(false))
        else {
            return Ok(None);
        };
        let about = spec
            .get("short_description")
            .map(|about| format!(" - {about}"))
            .unwrap_or_default();
        let options = spec.get("options").filter(|options| !options.is_null());
        let context = Map::from_iter([
            ("type", Value::from("role")),
            ("name", role.name.as_str().into()),
            ("argument_spec_name", entry_point.as_str().into()),
            ("path", role.path.as_path().into()),
        ]);
        let arguments = Map::from_iter([
            (
                "argument_spec",
                options.cloned().unwrap_or_else(|| Map::new().into()),
            ),
            ("provided_arguments", request.parameters.clone().into()),
            ("validate_args_context", context.into()),
        ]);
        let task = Map::from_iter([
            (
                "name",
                Value::from(format!(
                    "Validating arguments against arg spec '{entry_point}'{about}"
                )),
            ),
            ("ansible.builtin.validate_argument_spec", arguments.into()),
        ]);
        let mut keywords = site.keywords.clone();
        keywords.tags.push("always".to_owned());
        let task = Task::read(
            &Value::from(task).at(spec.origin().cloned()),
            site,
            keywords,
            &self.catalog,
        )?;
        Ok(Some(Step::Task(Arc::new(task))))
    }
}

fn with_layers(role: &RoleUse, request: &RoleRequest, below: &[Arc<RoleUse>]) -> RoleUse {
    let dependencies = || below.iter().filter(|role| role.is_dependency);
    let inherited = |pick: fn(&RoleUse) -> &Vec<Arc<Map>>| {
        role.parent
            .as_deref()
            .map(pick)
            .cloned()
            .unwrap_or_default()
    };
    let their_defaults = dependencies()
        .flat_map(|role| role.own_defaults.clone())
        .collect();
    let their_vars = dependencies()
        .flat_map(|role| role.own_vars.clone())
        .collect();
    RoleUse {
        defaults: [
            their_defaults,
            inherited(|role| &role.defaults),
            role.own_defaults.clone(),
        ]
        .concat(),
        vars: [
            inherited(|role| &role.vars),
            their_vars,
            role.own_vars.clone(),
            request.vars.clone(),
        ]
        .concat(),
        parameters: [
            inherited(|role| &role.parameters),
            vec![Arc::new(request.parameters.clone())],
        ]
        .concat(),
        ..role.clone()
    }
}
