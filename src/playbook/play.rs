//! A play: its hosts, its settings, its variables and its three lists of tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Map, Origin, Value};

use super::keywords::{Keyword, Keywords, variables};
use super::loader::{LoadError, Loader};
use super::role::{RoleRequest, RoleUse};
use super::steps::{Handlers, HandlersAndRoles, Site, Step};
use super::task::Task;
use super::{list, mapping, one_or_many, unknown_keyword};

const OWN_KEYWORDS: [&str; 19] = [
    "fact_path",
    "force_handlers",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "handlers",
    "hosts",
    "max_fail_percentage",
    "name",
    "order",
    "post_tasks",
    "pre_tasks",
    "roles",
    "serial",
    "strategy",
    "tasks",
    "user",
    "vars_files",
    "vars_prompt",
];
const NOT_FOR_PLAYS: [&str; 4] = ["delegate_facts", "delegate_to", "notify", "when"];
const PROMPT_KEYS: [&str; 9] = [
    "confirm",
    "default",
    "encrypt",
    "name",
    "private",
    "prompt",
    "salt",
    "salt_size",
    "unsafe",
];

pub(crate) struct Play {
    /// The play as written, for its own keywords, which are rendered when it starts.
    written: Map,
    pub(crate) origin: Option<Origin>,
    pub(crate) site: Site,
    pub(crate) vars: Vec<Arc<Map>>,
    pub(crate) vars_files: Vec<VarsFile>,
    pub(crate) prompts: Vec<Prompt>,
    /// The task that gathers facts, where the play does.
    pub(crate) gathering: Arc<Task>,
    /// `pre_tasks`, roles with `tasks`, and `post_tasks`. Handlers run after each.
    pub(crate) sections: [Vec<Step>; 3],
    pub(crate) handlers: Vec<Handlers>,
    /// Every role that is known before the play runs, each after its dependencies.
    pub(crate) roles: Vec<Arc<RoleUse>>,
}

/// An entry of `vars_files`.
pub(crate) struct VarsFile {
    /// The first of these that exists is read.
    pub(crate) names: Vec<Value>,
    /// The file and its content at load time, where it is the same for every host.
    pub(crate) fixed: Option<(PathBuf, Arc<Map>)>,
}

/// An entry of `vars_prompt`.
pub(crate) struct Prompt {
    pub(crate) name: String,
    pub(crate) options: Map,
}

impl Play {
    pub(crate) fn keyword(&self, name: &str) -> Option<&Value> {
        self.written.get(name).filter(|value| !value.is_null())
    }

    pub(crate) fn tags(&self) -> &[String] {
        &self.site.keywords.tags
    }

    /// Visits each task that is known before the play runs, handlers aside.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Arc<Task>, bool)) {
        self.sections
            .iter()
            .for_each(|steps| Step::walk(steps, false, visit));
    }
}

impl Loader {
    /// `inherited` holds the keywords of the enclosing `import_playbook` entries.
    pub(super) fn play(
        &self,
        entry: &Value,
        folder: &Path,
        inherited: &Keywords,
    ) -> Result<Play, LoadError> {
        let map = mapping(entry, "a play")?;
        check_keywords(map).map_err(|error| error.at(entry.origin()))?;
        let part = |name: &str| map.get(name).unwrap_or(&Value::NULL);
        let vars = [variables(part("vars"))?, inherited.vars.clone()].concat();
        let mut site = Site {
            folders: vec![folder.into()],
            play_vars: vars.clone(),
            ..Site::default()
        };
        let vars_files = self.vars_files(part("vars_files"), &mut site)?;
        site.keywords = self.play_keywords(map, &site, inherited)?;

        let mut found = HandlersAndRoles::default();
        let mut main = Vec::new();
        for role in list(part("roles"), "`roles`")? {
            main.extend(self.entry(role, |role| {
                let request = RoleRequest::of_entry(role, !self.settings.private_role_vars)?;
                self.role(&request, &site, &mut found)
            })?);
        }
        let public = || found.roles.iter().filter(|role| role.is_public);
        let defaults = public()
            .flat_map(|role| role.own_defaults.clone())
            .collect();
        site.play_vars = [
            defaults,
            site.play_vars,
            public().flat_map(|role| role.own_vars.clone()).collect(),
        ]
        .concat();
        let before = self.steps(part("pre_tasks"), &site, &mut found)?;
        main.extend(self.steps(part("tasks"), &site, &mut found)?);
        let after = self.steps(part("post_tasks"), &site, &mut found)?;
        let mut handler_site = site.clone();
        handler_site.keywords.when.clear();
        self.handlers(part("handlers"), &handler_site, &mut found)?;
        Ok(Play {
            gathering: Arc::new(self.gathering(entry, &site)?),
            prompts: one_or_many(part("vars_prompt"))
                .iter()
                .map(prompt)
                .collect::<Result<_, _>>()?,
            written: map.clone(),
            origin: entry.origin().cloned(),
            sections: [before, main, after],
            handlers: found.handlers,
            roles: found.roles,
            site,
            vars,
            vars_files,
        })
    }

    fn play_keywords(
        &self,
        map: &Map,
        site: &Site,
        inherited: &Keywords,
    ) -> Result<Keywords, Error> {
        let mut inheritable = map.clone();
        inheritable.remove("vars");
        let connection = inheritable.remove("connection");
        let mut keywords = Keywords::default();
        keywords.when.clone_from(&inherited.when);
        keywords.tags.clone_from(&inherited.tags);
        keywords.set(Keyword::PlayConnection, connection.unwrap_or_default());
        keywords.set(
            Keyword::RemoteUser,
            map.get("user").cloned().unwrap_or_default(),
        );
        self.inherit(
            &Site {
                keywords,
                ..site.clone()
            },
            &inheritable,
        )
    }

    /// Reads the `vars_files` whose names need no host, so that imports can use them and a bad file
    /// stops the run before its first change.
    fn vars_files(&self, written: &Value, site: &mut Site) -> Result<Vec<VarsFile>, LoadError> {
        let mut entries = Vec::new();
        for names in one_or_many(written).iter().map(one_or_many) {
            let mut rendered = names
                .iter()
                .map_while(|name| self.render_static(name, site, &site.keywords).ok());
            let search = site.search_path();
            let file = rendered
                .find_map(|name| crate::files::find(&search, "vars", &name.to_string()).ok());
            let read = |_: &Value| file.as_ref().map(|it| self.variables_file(it)).transpose();
            let content = self.entry(written, read)?;
            site.play_vars.extend(content.clone());
            let fixed = file
                .zip(content)
                .filter(|_| !names.iter().any(Value::is_template));
            entries.push(VarsFile {
                names: names.to_vec(),
                fixed,
            });
        }
        Ok(entries)
    }

    fn gathering(&self, play: &Value, site: &Site) -> Result<Task, Error> {
        let settings = &self.settings;
        let subset = settings.gather_subset.as_ref();
        let subset = subset.map(|names| names.iter().map(String::as_str).collect::<Value>());
        let timeout = settings
            .gather_timeout
            .map(|limit| Value::from(limit.as_secs() as usize));
        let options = [
            ("gather_subset", subset),
            ("gather_timeout", timeout),
            ("fact_path", None),
        ];
        let arguments = options
            .into_iter()
            .filter_map(|(name, setting)| Some((name, play.get(name).cloned().or(setting)?)));
        let task = Map::from_iter([
            ("name", Value::from("Gathering Facts")),
            (
                "ansible.builtin.gather_facts",
                arguments.collect::<Map>().into(),
            ),
        ]);
        let mut keywords = site.keywords.clone();
        if keywords.tags.is_empty() {
            keywords.tags.push("always".to_owned());
        }
        keywords.set(Keyword::RunOnce, false.into());
        Task::read(
            &Value::from(task).at(play.origin().cloned()),
            site,
            keywords,
            &self.catalog,
        )
    }
}

fn check_keywords(map: &Map) -> Result<(), Error> {
    let known = Keywords::names()
        .filter(|name| !NOT_FOR_PLAYS.contains(name))
        .chain(OWN_KEYWORDS);
    if let Some(key) = map
        .keys()
        .find(|key| !known.clone().any(|name| key.as_str() == Some(name)))
    {
        return Err(unknown_keyword(key, "a play", known));
    }
    if !map.get("hosts").is_some_and(Value::is_truthy) {
        return Err(Error::new("the play has no `hosts`")
            .remedy("add `hosts: all`, or a pattern of your own"));
    }
    Ok(())
}

fn prompt(entry: &Value) -> Result<Prompt, Error> {
    let options = mapping(entry, "an entry of `vars_prompt`")?;
    if let Some(key) = options
        .keys()
        .find(|key| !PROMPT_KEYS.contains(&key.to_string().as_str()))
    {
        return Err(unknown_keyword(key, "`vars_prompt`", PROMPT_KEYS));
    }
    let name = options.get("name").ok_or_else(|| {
        Error::new("the prompt names no variable")
            .remedy("add `name`")
            .at(entry.origin())
    })?;
    Ok(Prompt {
        name: name.to_string(),
        options: options.clone(),
    })
}
