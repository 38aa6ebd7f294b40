//! Inventory scripts: `--list`, then `--host NAME` for each host unless `_meta` has the variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Map, Source, Value, text, yaml};
use indexmap::IndexSet;

use super::{Reader, mapping, name_in, variables};
use crate::files;
use crate::inventory::graph::HostId;

impl Reader<'_> {
    pub(super) fn read_script(&mut self, path: &Path) -> Result<(), Error> {
        let listing = ask(path, &["--list"])?;
        let mut hosts = IndexSet::new();
        for (name, content) in listing.iter() {
            if name.as_str() != Some("_meta") {
                self.script_group(name, content, &mut hosts)?;
            }
        }
        let hostvars = listing.get("_meta").and_then(|meta| meta.get("hostvars"));
        let hostvars = hostvars.map(variables).transpose()?;
        for host in hosts {
            let name = &*self.graph.host(host).name;
            let vars = match &hostvars {
                Some(hostvars) => variables(hostvars.get(name).unwrap_or(&Value::NULL))?,
                None => ask(path, &["--host", name])?,
            };
            self.graph.set_host_vars(host, &vars);
        }
        Ok(())
    }

    fn script_group(
        &mut self,
        name: &Value,
        content: &Value,
        seen: &mut IndexSet<HostId>,
    ) -> Result<(), Error> {
        let group = self.graph.add_group(name_in(name)?);
        let (hosts, vars, children) = match content.as_map() {
            None => (list(Some(content))?, None, &[][..]),
            Some(map) if map.is_empty() => return Ok(()),
            Some(map)
                if ["hosts", "vars", "children"]
                    .iter()
                    .any(|key| map.contains(key)) =>
            {
                (
                    list(map.get("hosts"))?,
                    map.get("vars"),
                    list(map.get("children"))?,
                )
            }
            // The oldest form: a host and its variables, in a group of the same name.
            Some(_) => (std::slice::from_ref(name), Some(content), &[][..]),
        };
        for name in hosts {
            let host = self.graph.add_host(name_in(name)?, self.file.as_ref())?;
            self.graph.join(host, group);
            seen.insert(host);
        }
        if let Some(vars) = vars {
            self.graph
                .set_group_vars(group, Map::clone(&*variables(vars)?))?;
        }
        for name in children {
            let child = self.graph.add_group(name_in(name)?);
            self.graph.link(group, child)?;
        }
        Ok(())
    }
}

fn list(value: Option<&Value>) -> Result<&[Value], Error> {
    let Some(value) = value.filter(|value| value.is_truthy()) else {
        return Ok(&[]);
    };
    value.as_list().ok_or_else(|| {
        Error::new(format!(
            "a group's hosts or children are {}",
            value.type_name()
        ))
        .remedy("have the script print a list of names")
        .at(value.origin())
    })
}

fn ask(script: &Path, arguments: &[&str]) -> Result<Arc<Map>, Error> {
    let output = files::output_of(script, arguments)?;
    // Line numbers count in the output, so its source must not be taken for the script's file.
    let name = format!(
        "the output of `{} {}`",
        script.display(),
        arguments.join(" ")
    );
    let name = PathBuf::from(name);
    let output = text::decode(&output, &name)?;
    let remedy = "have the script print one JSON object, and all else to stderr";
    let is_unanswered_host = output.trim().is_empty() && arguments.contains(&"--host");
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&output)
        && !is_unanswered_host
    {
        return Err(Error::new(format!("{} is not JSON: {error}", name.display())).remedy(remedy));
    }
    mapping(
        &yaml::parse(&output, &Source::new(name))?,
        "the output",
        remedy,
    )
}
