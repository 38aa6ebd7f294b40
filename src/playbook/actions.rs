//! Actions that the runner performs itself. They are declared like modules.
#![expect(
    dead_code,
    reason = "the runner reads most arguments as values, to keep their trust"
)]

use std::sync::LazyLock;

use gatewright_api::{About, CheckMode, Entry, Property};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    AddHost,
    Assert,
    Debug,
    Fail,
    GroupBy,
    ImportRole,
    ImportTasks,
    IncludeRole,
    IncludeTasks,
    IncludeVars,
    Meta,
    SetFact,
    SetStats,
    ValidateArgumentSpec,
}

type Declaration = (Control, &'static str, fn(&'static str) -> Entry);

const DECLARED: [Declaration; 14] = [
    (Control::AddHost, "add_host", declare::<AddHost>),
    (Control::Assert, "assert", declare::<Assert>),
    (Control::Debug, "debug", declare::<Debug>),
    (Control::Fail, "fail", declare::<Fail>),
    (Control::GroupBy, "group_by", declare::<GroupBy>),
    (Control::ImportRole, "import_role", declare::<ImportRole>),
    (Control::ImportTasks, "import_tasks", declare::<ImportTasks>),
    (Control::IncludeRole, "include_role", declare::<IncludeRole>),
    (
        Control::IncludeTasks,
        "include_tasks",
        declare::<IncludeTasks>,
    ),
    (
        Control::IncludeVars,
        "include_vars",
        declare::<IncludeVarsArgs>,
    ),
    (Control::Meta, "meta", declare::<MetaArgs>),
    (Control::SetFact, "set_fact", declare::<SetFact>),
    (Control::SetStats, "set_stats", declare::<SetStats>),
    (
        Control::ValidateArgumentSpec,
        "validate_argument_spec",
        declare::<ValidateArgumentSpec>,
    ),
];

pub(crate) fn actions() -> &'static [Entry] {
    static ACTIONS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        DECLARED
            .iter()
            .map(|(_, name, declare)| declare(name))
            .collect()
    });
    &ACTIONS
}

pub(super) fn controls() -> impl Iterator<Item = (Control, &'static Entry)> {
    DECLARED.iter().map(|(control, ..)| *control).zip(actions())
}

impl Control {
    /// Whether it accepts any argument name, so that the spec cannot validate them.
    pub(crate) fn takes_any_argument(self) -> bool {
        matches!(self, Self::SetFact | Self::AddHost)
    }
}

trait Declared: JsonSchema + serde::de::DeserializeOwned {
    const SUMMARY: &str;
    const EXAMPLES: &str;
    const FREE_FORM: Option<&str> = None;
    const PROPERTIES: &[Property] = &[];
}

fn declare<Args: Declared>(name: &'static str) -> Entry {
    Entry::declare::<Args>(About {
        name,
        summary: Args::SUMMARY,
        examples: Args::EXAMPLES,
        free_form: Args::FREE_FORM,
        properties: Args::PROPERTIES,
        check_mode: CheckMode::Reads,
        ..About::BUILTIN
    })
}

/// Adds a host to the inventory for the rest of the run. Any other argument becomes one of its
/// variables. The task runs for the first host only.
#[derive(Deserialize, JsonSchema)]
struct AddHost {
    /// The host's name, optionally with `:port`.
    #[schemars(extend("x-aliases" = ["host", "hostname"]))]
    name: String,
    /// The groups that it joins.
    #[schemars(extend("x-aliases" = ["group", "groupname"]))]
    groups: Option<Vec<String>>,
}

impl Declared for AddHost {
    const SUMMARY: &str = "Add a host to the inventory in memory";
    const EXAMPLES: &str = "- add_host: {name: vm1, groups: fresh}\n";
    const PROPERTIES: &[Property] = &[Property::RunsOnce];
}

/// Fails unless every condition holds.
#[derive(Deserialize, JsonSchema)]
struct Assert {
    /// A condition, or a list of them, written as for `when`.
    that: Json,
    /// What to say on failure.
    #[schemars(extend("x-aliases" = ["msg"]))]
    fail_msg: Option<Json>,
    /// What to say on success.
    success_msg: Option<Json>,
    /// Print the status line alone.
    quiet: Option<bool>,
}

impl Declared for Assert {
    const SUMMARY: &str = "Check that conditions hold";
    const EXAMPLES: &str = "- assert: {that: groups.all | length > 0}\n";
}

/// Prints a message or a variable. It is the one task that shows a secret unmasked.
#[derive(Deserialize, JsonSchema)]
struct Debug {
    /// What to print.
    msg: Option<Json>,
    /// An expression to print, without `{{ }}`.
    var: Option<Json>,
    /// Skip the task unless the run has at least this many `-v`.
    verbosity: Option<u8>,
}

impl Declared for Debug {
    const SUMMARY: &str = "Print a message or a variable";
    const EXAMPLES: &str = "- debug: {var: inventory_hostname}\n";
}

/// Fails the host.
#[derive(Deserialize, JsonSchema)]
struct Fail {
    /// What to say.
    msg: Option<Json>,
}

impl Declared for Fail {
    const SUMMARY: &str = "Fail with a message";
    const EXAMPLES: &str = "- fail: {msg: no servers}\n  when: groups.all | length == 0\n";
}

/// Puts each host in a group for the rest of the run.
#[derive(Deserialize, JsonSchema)]
struct GroupBy {
    /// The group's name. Spaces become dashes.
    key: String,
    /// The groups that it is a child of.
    parents: Option<Vec<String>>,
}

impl Declared for GroupBy {
    const SUMMARY: &str = "Put hosts in groups by their variables";
    const EXAMPLES: &str = "- group_by: {key: servers}\n";
}

/// Reads a role when the playbook is loaded. This task's keywords apply to each of the role's.
#[derive(Deserialize, JsonSchema)]
struct ImportRole {
    /// The role's name or path.
    #[schemars(extend("x-aliases" = ["role"]))]
    name: String,
    /// The file in `tasks/` to use in place of `main`.
    tasks_from: Option<String>,
    /// The file in `vars/` to use in place of `main`.
    vars_from: Option<String>,
    /// The file in `defaults/` to use in place of `main`.
    defaults_from: Option<String>,
    /// The file in `handlers/` to use in place of `main`.
    handlers_from: Option<String>,
    /// Run the role even if it has run with these parameters. True unless set.
    allow_duplicates: Option<bool>,
    /// Show the role's defaults and variables to the rest of the play.
    public: Option<bool>,
    /// Check the role's argument specs. True unless set.
    rolespec_validate: Option<bool>,
}

impl Declared for ImportRole {
    const SUMMARY: &str = "Insert a role when the playbook is loaded";
    const EXAMPLES: &str = "- import_role: {name: consul}\n";
}

/// Reads a role when the task is reached. This task's keywords apply to it alone.
#[derive(Deserialize, JsonSchema)]
struct IncludeRole {
    #[serde(flatten)]
    role: ImportRole,
    /// Keywords for the role's tasks.
    apply: Option<serde_json::Map<String, Json>>,
}

impl Declared for IncludeRole {
    const SUMMARY: &str = "Run a role that is chosen at run time";
    const EXAMPLES: &str = "- include_role: {name: consul, tasks_from: acl}\n";
}

/// Reads tasks when the playbook is loaded. This task's keywords apply to each of them.
#[derive(Deserialize, JsonSchema)]
struct ImportTasks {
    /// The file of tasks.
    file: String,
}

impl Declared for ImportTasks {
    const SUMMARY: &str = "Insert tasks when the playbook is loaded";
    const EXAMPLES: &str = "- import_tasks: acl.yml\n";
    const FREE_FORM: Option<&str> = Some("file");
}

/// Reads tasks when this one is reached. Its keywords apply to it alone.
#[derive(Deserialize, JsonSchema)]
struct IncludeTasks {
    /// The file of tasks.
    file: String,
    /// Keywords for the included tasks.
    apply: Option<serde_json::Map<String, Json>>,
}

impl Declared for IncludeTasks {
    const SUMMARY: &str = "Run tasks that are chosen at run time";
    const EXAMPLES: &str = "- include_tasks: acl.yml\n";
    const FREE_FORM: Option<&str> = Some("file");
}

/// Loads variables from a file, or from each file of a folder in name order.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct IncludeVarsArgs {
    /// A YAML or JSON file, looked for in `vars/` too.
    pub(crate) file: Option<String>,
    /// A folder of such files.
    pub(crate) dir: Option<String>,
    /// Put the variables in one mapping of this name.
    pub(crate) name: Option<String>,
    /// How many levels of `dir` to read; 0 is all.
    #[schemars(extend("default" = 0))]
    pub(crate) depth: usize,
    /// Read only the files of `dir` whose name has a match of this regex.
    pub(crate) files_matching: Option<String>,
    /// Skip the files of `dir` whose name ends in a match of one of these regexes.
    #[serde(default)]
    pub(crate) ignore_files: Vec<String>,
    /// The endings of the files to read from `dir`.
    #[schemars(extend("default" = ["json", "yaml", "yml"]))]
    pub(crate) extensions: Vec<String>,
    /// Skip files with other endings, which are otherwise an error.
    #[serde(default)]
    pub(crate) ignore_unknown_extensions: bool,
    /// `merge` merges mappings into those that the host has already; `replace` is the default.
    #[schemars(extend("enum" = ["replace", "merge"]))]
    pub(crate) hash_behaviour: Option<String>,
}

impl Declared for IncludeVarsArgs {
    const SUMMARY: &str = "Load variables from files";
    const EXAMPLES: &str = "- include_vars: secrets.yml\n";
    const FREE_FORM: Option<&str> = Some("file");
}

/// Acts on the run itself.
#[derive(Deserialize, JsonSchema)]
struct MetaArgs {
    /// What to do.
    free_form: Meta,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
}

impl Meta {
    pub(super) fn read(
        entry: &Entry,
        arguments: &gatewright_data::Map,
    ) -> gatewright_api::Result<Self> {
        entry
            .parse::<MetaArgs>(arguments)
            .map(|arguments| arguments.free_form)
    }
}

impl Declared for MetaArgs {
    const SUMMARY: &str = "Flush handlers, end a play, or otherwise steer the run";
    const EXAMPLES: &str = "- meta: flush_handlers\n";
    const FREE_FORM: Option<&str> = Some("free_form");
}

/// Gives the host variables for the rest of the run: every argument but `cacheable` is one.
#[derive(Deserialize, JsonSchema)]
struct SetFact {
    /// Also keep them as facts, in the fact cache if there is one.
    cacheable: Option<bool>,
}

impl Declared for SetFact {
    const SUMMARY: &str = "Set variables of a host";
    const EXAMPLES: &str = "- set_fact: {cacheable: true, role: server}\n";
}

/// Collects figures, which the JSON output carries. With `show_custom_stats` in `ansible.cfg` they
/// are printed under the recap.
#[derive(Deserialize, JsonSchema)]
struct SetStats {
    /// The figures.
    data: serde_json::Map<String, Json>,
    /// Whether they are the host's, and not the run's.
    per_host: Option<bool>,
    /// Whether they add to earlier ones. True unless set.
    aggregate: Option<bool>,
}

impl Declared for SetStats {
    const SUMMARY: &str = "Report figures of the run";
    const EXAMPLES: &str = "- set_stats: {data: {tokens: 3}}\n";
}

/// Checks variables against an argument spec, as is done for a role that has one.
#[derive(Deserialize, JsonSchema)]
struct ValidateArgumentSpec {
    /// Each option with its `type`, `required`, `choices`, `elements` and `options`.
    argument_spec: serde_json::Map<String, Json>,
    /// Values to check in place of the variables of the same name.
    provided_arguments: Option<serde_json::Map<String, Json>>,
    /// What is being checked. It is returned as it is.
    validate_args_context: Option<serde_json::Map<String, Json>>,
}

impl Declared for ValidateArgumentSpec {
    const SUMMARY: &str = "Check variables against an argument spec";
    const EXAMPLES: &str = "- validate_argument_spec:\n    argument_spec: {port: {type: int}}\n";
}
