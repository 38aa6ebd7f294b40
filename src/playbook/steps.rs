//! Lists of tasks: blocks, imports, and includes once they are reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::actions::Control;
use super::keywords::Keywords;
use super::loader::{LoadError, Loader};
use super::role::{RoleRequest, RoleUse};
use super::task::Task;
use super::{list, mapping, module_defaults, one_or_many, unknown_keyword};

/// How deep files and roles may include or import one another.
const MAX_DEPTH: usize = 200;
/// How deep blocks may be nested, across all those files.
const MAX_BLOCK_DEPTH: usize = 500;
/// Keywords that apply to a task's result. An import has no result.
const RESULT_KEYWORDS: [&str; 8] = [
    "async",
    "changed_when",
    "delay",
    "failed_when",
    "poll",
    "register",
    "retries",
    "until",
];
const QUOTED_CHARS: usize = 30;
const BLOCK_PARTS: [&str; 4] = ["always", "block", "name", "rescue"];

#[derive(Clone)]
pub(crate) enum Step {
    Task(Arc<Task>),
    Block(Block),
    Role(Arc<RoleUse>, Vec<Step>),
}

#[derive(Clone)]
pub(crate) struct Block {
    pub(crate) body: Vec<Step>,
    pub(crate) rescue: Vec<Step>,
    pub(crate) always: Vec<Step>,
}

impl Step {
    /// Visits each task in the order written, saying whether it runs only after a failure.
    pub(crate) fn walk<'a>(
        steps: &'a [Self],
        rescuing: bool,
        visit: &mut impl FnMut(&'a Arc<Task>, bool),
    ) {
        for step in steps {
            match step {
                Self::Task(task) => visit(task, rescuing),
                Self::Role(_, steps) => Self::walk(steps, rescuing, visit),
                Self::Block(block) => {
                    Self::walk(&block.body, rescuing, visit);
                    Self::walk(&block.rescue, true, visit);
                    Self::walk(&block.always, rescuing, visit);
                }
            }
        }
    }
}

/// The handlers of one file or play. If two groups have the same name, the later one wins.
pub(crate) type Handlers = Vec<Arc<Task>>;

/// The handlers and roles found while loading steps, which the play must register.
#[derive(Default)]
pub(crate) struct HandlersAndRoles {
    pub(crate) handlers: Vec<Handlers>,
    pub(crate) roles: Vec<Arc<RoleUse>>,
}

/// The content of an include.
pub(crate) struct Included {
    /// The file's path or the role's name.
    pub(crate) name: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) found: HandlersAndRoles,
}

/// A position in a play: what its tasks inherit, and where they look for files.
#[derive(Clone, Default)]
pub(crate) struct Site {
    pub(super) keywords: Keywords,
    pub(crate) role: Option<Arc<RoleUse>>,
    /// The folders of the including files, starting with the playbook's.
    pub(super) folders: Vec<Arc<Path>>,
    /// The play's variables, as far as they are known without a host.
    pub(super) play_vars: Vec<Arc<Map>>,
    pub(crate) in_handlers: bool,
    /// How many blocks are around it.
    pub(super) blocks: usize,
}

impl Site {
    pub(crate) fn playbook_folder(&self) -> &Path {
        self.folders.first().map_or(Path::new("."), |folder| folder)
    }

    /// Where relative names are looked for: in the roles, beside the task, beside the playbook.
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        let roles = self
            .role
            .iter()
            .flat_map(|role| role.lineage())
            .map(|role| role.path.as_path());
        let beside = self.folders.last().map(|folder| &**folder);
        let mut path: Vec<_> = roles
            .chain(beside)
            .chain([self.playbook_folder()])
            .map(Path::to_owned)
            .collect();
        path.dedup();
        path
    }

    /// Finds a task file beside the including files, nearest first, or in the role.
    fn find_tasks(&self, name: &Value) -> Result<PathBuf, Error> {
        let beside = self
            .folders
            .iter()
            .skip(1)
            .rev()
            .map(|folder| folder.to_path_buf());
        let folders: Vec<_> = beside.chain(self.search_path()).collect();
        let file = name.to_string();
        let direct = folders
            .iter()
            .map(|folder| folder.join(&file))
            .find(|path| path.is_file());
        direct
            .map_or_else(|| crate::files::find(&folders, "tasks", &file), Ok)
            .map_err(|error| error.at(name.origin()))
    }

    /// As [`Self::find_tasks`], but an include in a role tries the role's top folder first.
    pub(crate) fn find_included(&self, name: &Value) -> Result<PathBuf, Error> {
        let kind = if self.in_handlers {
            "handlers"
        } else {
            "tasks"
        };
        let at_top = self
            .role
            .as_ref()
            .map(|role| role.path.join(kind).join(name.to_string()));
        at_top
            .filter(|path| path.is_file())
            .map_or_else(|| self.find_tasks(name), Ok)
    }

    pub(super) fn enter(&self, file: &Path) -> Result<Self, Error> {
        if self.folders.len() > MAX_DEPTH {
            let message =
                format!("includes, imports and roles are nested more than {MAX_DEPTH} deep");
            return Err(Error::new(message)
                .remedy(format!("check whether {} includes itself", file.display())));
        }
        let mut site = self.clone();
        site.folders.push(file.parent().unwrap_or(file).into());
        Ok(site)
    }
}

impl Loader {
    /// The site's keywords with those of `map` on top. Other keys are left to the caller.
    pub(super) fn inherit(&self, site: &Site, map: &Map) -> Result<Keywords, Error> {
        let mut keywords = site.keywords.clone();
        for (key, value) in map {
            keywords.take(key, value)?;
        }
        if let Some(defaults) = map.get("module_defaults") {
            module_defaults::check(defaults, self.catalog.modules)?;
        }
        if let Some(tags) = map.get("tags") {
            let tags = self.render_static(tags, site, &keywords)?;
            let names = one_or_many(&tags)
                .iter()
                .flat_map(one_or_many)
                .map(Value::to_string);
            for names in names {
                keywords
                    .tags
                    .extend(names.split(',').map(|name| name.trim().to_owned()));
            }
        }
        Ok(keywords)
    }

    pub(super) fn steps(
        &self,
        written: &Value,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Vec<Step>, LoadError> {
        let mut steps = Vec::new();
        let entries = list(written, "a list of tasks").map_err(|mut error| {
            // Do not quote a single word: it may be a password file that was named by mistake.
            let line = written.as_str().and_then(|text| text.lines().next());
            if let Some(line) = line.filter(|line| line.contains(' ') && line.len() <= 80) {
                error.message += &format!(": `{line}`");
            }
            error
        })?;
        for entry in entries.iter().filter(|entry| !entry.is_null()) {
            steps.extend(self.entry(entry, |entry| self.step(entry, site, found))?);
        }
        Ok(steps)
    }

    /// A task or a block, or the steps that an import names.
    fn step(
        &self,
        entry: &Value,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Vec<Step>, LoadError> {
        let map = mapping(entry, "a task")?;
        let keywords = self.inherit(site, map)?;
        let is_block = ["block", "rescue", "always"]
            .iter()
            .any(|part| map.contains(part));
        if is_block {
            let site = Site {
                keywords,
                blocks: site.blocks + 1,
                ..site.clone()
            };
            return Ok(vec![self.block(map, &site, found)?]);
        }
        let task = Task::read(entry, site, keywords, &self.catalog)?;
        self.count_task(&task)?;
        match task.action.control() {
            Some(Control::ImportTasks | Control::ImportRole) => {
                self.warn_of_unused_keywords(map, "an import", |key| {
                    RESULT_KEYWORDS.contains(&key)
                });
                self.import(&task, found)
            }
            _ => Ok(vec![Step::Task(Arc::new(task))]),
        }
    }

    fn block(
        &self,
        map: &Map,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Step, LoadError> {
        refuse_unknown_keys(map, "a block", &BLOCK_PARTS)?;
        if site.blocks > MAX_BLOCK_DEPTH {
            let message = format!("blocks are nested past the limit of {MAX_BLOCK_DEPTH} levels");
            return Err(Error::new(message)
                .remedy("check whether this file includes itself")
                .at(map.keys().next().and_then(Value::origin))
                .into());
        }
        let guards = map.entry("rescue").or(map.entry("always"));
        if let Some((key, _)) = guards.filter(|_| site.in_handlers || !map.contains("block")) {
            let place = if site.in_handlers {
                "among handlers"
            } else {
                "without `block`"
            };
            let remedy = "put it under a `block`; a handler can include a file that has one";
            return Err(Error::new(format!("`{key}` cannot be used {place}"))
                .remedy(remedy)
                .at(key.origin())
                .into());
        }
        let mut part = |name: &str| self.steps(map.get(name).unwrap_or(&Value::NULL), site, found);
        Ok(Step::Block(Block {
            body: part("block")?,
            rescue: part("rescue")?,
            always: part("always")?,
        }))
    }

    fn import(&self, task: &Task, found: &mut HandlersAndRoles) -> Result<Vec<Step>, LoadError> {
        self.count_import(task.origin.as_ref())?;
        let site = task.own_site();
        let mut arguments = Map::new();
        for layer in task.arguments.checked()? {
            arguments.overlay(mapping(
                &self.render_static(layer, &site, &site.keywords)?,
                "the arguments",
            )?);
        }
        if let Some(entry) = task.action.entry() {
            entry
                .validate(&arguments)
                .map_err(|failure| failure.error().clone().at(&task.origin))?;
        }
        if task.action.control() == Some(Control::ImportRole) {
            let request = RoleRequest::of_task(task, &arguments, !self.settings.private_role_vars);
            return self.role(&request, &site, found);
        }
        let file = site.find_tasks(arguments.get("file").unwrap_or(&Value::NULL));
        self.file_of_steps(&file.map_err(LoadError::missing)?, &site, found)
    }

    pub(super) fn file_of_steps(
        &self,
        file: &Path,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<Vec<Step>, LoadError> {
        let document = self.yaml(file)?;
        // Quote a sentence, but not a single word, which could be a password.
        if let Some(text) = document.as_str().filter(|text| text.contains(' ')) {
            let start: String = text.chars().take(QUOTED_CHARS).collect();
            let error = Error::new(format!(
                "the file holds no tasks, but the text `{start}...`"
            ));
            let error = error.remedy("write a list of tasks, each starting with `- `");
            return Err(error.at(document.origin()).into());
        }
        self.steps(&document, &site.enter(file)?, found)
    }

    pub(super) fn handlers(
        &self,
        written: &Value,
        site: &Site,
        found: &mut HandlersAndRoles,
    ) -> Result<(), LoadError> {
        let steps = self.steps(
            written,
            &Site {
                in_handlers: true,
                ..site.clone()
            },
            found,
        )?;
        let mut handlers = Vec::new();
        Step::walk(&steps, false, &mut |task, _| {
            handlers.push(Arc::clone(task))
        });
        found.handlers.push(handlers);
        Ok(())
    }

    /// Loads an include. Its `arguments` are already rendered, except `apply`.
    pub(crate) fn include(
        &self,
        task: &Task,
        arguments: &Map,
        loop_vars: &Arc<Map>,
    ) -> Result<Included, LoadError> {
        let mut site = Site {
            in_handlers: false,
            ..task.site.clone()
        };
        let own_vars = task.own_vars().iter();
        site.keywords
            .include_vars
            .extend(own_vars.chain([loop_vars]).cloned());
        site.keywords
            .collections
            .clone_from(&task.keywords.collections);
        if let Some(apply) = arguments.get("apply") {
            let apply = mapping(apply, "`apply`")?;
            refuse_unknown_keys(apply, "`apply`", &["name"])?;
            site.keywords = self.inherit(&site, apply)?;
        }
        self.reset_limits();
        let mut found = HandlersAndRoles::default();
        let (name, steps) = match arguments.get("file") {
            Some(name) => {
                let file = task.site.find_included(name).map_err(LoadError::missing)?;
                // A file with no tasks fails the host, not the run, as a missing file does.
                list(&self.yaml(&file)?, "a file of tasks").map_err(LoadError::missing)?;
                let steps = self.file_of_steps(&file, &site, &mut found)?;
                (file.display().to_string(), steps)
            }
            None => {
                // An include is private unless the user has set `private_role_vars` to false.
                let is_set = self.settings.provenance.contains_key("private_role_vars");
                let is_public = is_set && !self.settings.private_role_vars;
                let request = RoleRequest::of_task(task, arguments, is_public);
                let steps = self.role(&request, &site, &mut found)?;
                (request.name.to_string(), steps)
            }
        };
        Ok(Included { name, steps, found })
    }
}

/// Refuses a key that is neither inheritable nor one of `own`.
pub(super) fn refuse_unknown_keys(
    map: &Map,
    context: &str,
    own: &[&'static str],
) -> Result<(), Error> {
    let known = Keywords::names().chain(own.iter().copied());
    match map
        .keys()
        .find(|key| !known.clone().any(|name| key.as_str() == Some(name)))
    {
        Some(key) => Err(unknown_keyword(key, context, known)),
        None => Ok(()),
    }
}
