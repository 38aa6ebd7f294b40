use std::collections::BTreeSet;
use std::path::Path;

use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Resource, Result, reconcile,
};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Presence, converge_text, joined, with_line};
use crate::step::{Reply, Words, flag, perform, read, step, tool};

const AT_BOOT: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

/// Loads or unloads a kernel module, now and optionally at every boot.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Modprobe {
    /// The module.
    name: String,
    /// Whether it should be loaded now.
    #[serde(default)]
    state: Presence,
    /// Its options, as `name=value` words. A module that is loaded already keeps its own.
    #[schemars(extend("default" = ""))]
    params: String,
    /// Whether it is loaded at boot, with `params`. `disabled` leaves those files alone.
    #[schemars(extend("default" = "disabled"))]
    persistent: Persistence,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Persistence {
    Disabled,
    Present,
    Absent,
}

impl Module for Modprobe {
    type Args = Self;

    const ABOUT: About = About {
        name: "modprobe",
        collection: "community.general",
        summary: "Load or unload a kernel module",
        examples: "- modprobe: {name: br_netfilter, persistent: present}",
        returns: &[("name", "The module."), ("params", "Its options.")],
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let is_part = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
        if !args.name.starts_with(char::is_alphanumeric) || !args.name.chars().all(is_part) {
            let failure = Failure::new(format!(
                "{:?} is not the name of a kernel module",
                args.name
            ));
            return Err(failure
                .remedy("give one that `modinfo` knows")
                .parameter("name"));
        }
        let reads_files = flag(args.persistent != Persistence::Disabled);
        let script = step!("modprobe.sh")
            .arg(args.name.replace('-', "_"))
            .arg(reads_files);
        let found = read(script, "reading the kernel's modules", context).await?;
        let kernel = Kernel {
            args: &args,
            is_loaded: found.has("loaded"),
        };
        let mut outcome = reconcile(&kernel, context).await?;
        if args.persistent != Persistence::Disabled {
            for folder in [AT_BOOT, OPTIONS] {
                let stored = args.store(folder, &found, context).await;
                outcome = joined(
                    outcome.clone(),
                    stored.map_err(|failure| failure.after(outcome))?,
                );
            }
        }
        Ok(outcome.with("name", args.name).with("params", args.params))
    }
}

/// The module in the running kernel, which is read together with its files.
struct Kernel<'a> {
    args: &'a Modprobe,
    is_loaded: bool,
}

impl Resource for Kernel<'_> {
    type State = bool;
    /// The words for `modprobe`.
    type Step = Vec<String>;

    async fn observe(&self, _: &Context) -> Result<bool> {
        Ok(self.is_loaded)
    }

    fn plan(&self, is_loaded: &bool) -> Result<Vec<Vec<String>>> {
        let name = self.args.name.clone();
        Ok(match (self.args.state, is_loaded) {
            (Presence::Present, false) => {
                vec![[vec![name], shell::split(&self.args.params)?].concat()]
            }
            (Presence::Absent, true) => vec![vec!["-r".to_owned(), name]],
            _ => Vec::new(),
        })
    }

    async fn apply(
        &self,
        words: &Vec<String>,
        was_loaded: bool,
        context: &Context,
    ) -> Result<Applied<bool>> {
        let doing = format!("modprobe {}", self.args.name);
        perform(tool(Words::of(["modprobe"]).all(words)), &doing, context).await?;
        Ok(Applied::Done(!was_loaded))
    }

    fn describe(&self, _: &bool, _: &[Vec<String>], _: &bool) -> Outcome {
        Outcome::ok()
    }
}

impl Modprobe {
    /// What a line says of this module: its options, or in a list for the boot, its name.
    fn settings_in<'a>(&'a self, line: &'a str) -> Vec<&'a str> {
        let is_it = |word: &str| word.replace('-', "_") == self.name.replace('-', "_");
        let words: Vec<_> = line
            .split(['#', ';'])
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        match words.as_slice() {
            [name] if is_it(name) => vec![&self.name],
            ["options", name, options @ ..] if is_it(name) => options.to_vec(),
            _ => Vec::new(),
        }
    }

    /// Unless the folder's files say what is wanted, comments their lines out and adds ours.
    async fn store(&self, folder: &str, found: &Reply, context: &Context) -> Result<Outcome> {
        let (wanted, prefix): (Vec<_>, _) = match (&self.persistent, folder) {
            (Persistence::Present, AT_BOOT) => (vec![self.name.as_str()], String::new()),
            (Persistence::Present, _) => (
                self.params.split_whitespace().collect(),
                format!("options {} ", self.name),
            ),
            _ => Default::default(),
        };
        let files = || {
            found
                .sections()
                .filter(|(path, _)| path.starts_with(folder))
        };
        let settings_of = |text| str::lines(text).flat_map(|line| self.settings_in(line));
        let present: BTreeSet<_> = files().flat_map(|(_, text)| settings_of(text)).collect();
        let mut outcome = Outcome::ok();
        if present == BTreeSet::from_iter(wanted.iter().copied()) {
            return Ok(outcome);
        }
        let own = format!("{folder}/{}.conf", self.name);
        let stale = files()
            .filter(|(_, text)| settings_of(text).next().is_some())
            .map(|(path, _)| path);
        for path in stale
            .chain((!wanted.is_empty()).then_some(&*own))
            .collect::<BTreeSet<_>>()
        {
            let edit = |text: Option<&str>| {
                let mark = |line| {
                    if self.settings_in(line).is_empty() {
                        ""
                    } else {
                        "#"
                    }
                };
                let lines = text.unwrap_or_default().split_inclusive('\n');
                let kept = lines.flat_map(|line| [mark(line), line]).collect();
                let added = wanted
                    .iter()
                    .filter(|_| path == own)
                    .map(|it| format!("{prefix}{it}\n"));
                Some(added.fold(kept, with_line))
            };
            outcome = joined(
                outcome,
                converge_text(Path::new(path), false, edit, context).await?,
            );
        }
        Ok(outcome)
    }
}
