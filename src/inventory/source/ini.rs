//! INI inventories: `[group]`, `[group:vars]` and `[group:children]`.

use std::sync::Arc;

use gatewright_data::{Error, Map, Origin, Source, Value, shell};
use indexmap::IndexMap;

use super::{Reader, literal};
use crate::files::Files;
use crate::inventory::graph::{GroupId, UNGROUPED};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

/// A group that is referenced but has no hosts or children section yet.
struct Undeclared {
    first_use: Origin,
    parents: Vec<GroupId>,
}

struct IniReader<'a, 'b> {
    reader: &'a mut Reader<'b>,
    files: &'a Files,
    group: GroupId,
    section: Section,
    undeclared: IndexMap<String, Option<Undeclared>>,
}

impl Reader<'_> {
    pub(super) fn read_ini(
        &mut self,
        text: &str,
        source: &Arc<Source>,
        files: &Files,
    ) -> Result<(), Error> {
        let mut ini = IniReader {
            reader: self,
            files,
            group: UNGROUPED,
            section: Section::Hosts,
            undeclared: IndexMap::new(),
        };
        for (index, line) in text.split(['\n', '\r']).map(str::trim).enumerate() {
            if !line.is_empty() && !line.starts_with(['#', ';']) {
                let origin = Origin::new(source, index + 1, 0);
                ini.line(line, &origin).map_err(|error| error.at(&origin))?;
            }
        }
        ini.finish()
    }
}

impl IniReader<'_, '_> {
    fn line(&mut self, line: &str, origin: &Origin) -> Result<(), Error> {
        if let Some(heading) = heading(line) {
            return self.open(heading, origin);
        }
        match self.section {
            Section::Hosts => self.host(line, origin),
            Section::Vars => {
                check_variable_line(line)?;
                let pair = line.split_once('=').map(|(name, text)| (name, text.trim()));
                let (name, value) = self.variable(pair, origin).ok_or_else(|| {
                    Error::new("a line under `[group:vars]` has no `name=`")
                        .remedy("write it as `name=value`")
                })?;
                let vars = Map::from_iter([(name, value)]);
                self.reader.graph.set_group_vars(self.group, vars)
            }
            Section::Children => self.child(group_name(without_comment(line))?, origin),
        }
    }

    fn open(&mut self, heading: &str, origin: &Origin) -> Result<(), Error> {
        let (name, kind) = heading.split_once(':').unwrap_or((heading, "hosts"));
        self.section = match kind.trim() {
            "hosts" => Section::Hosts,
            "vars" => Section::Vars,
            "children" => Section::Children,
            other => {
                return Err(
                    Error::new(format!("the section [{heading}] is of an unknown kind"))
                        .remedy("write [group], [group:vars] or [group:children]")
                        .suggest(other, ["vars", "children"]),
                );
            }
        };
        let name = &*self.reader.graph.normalized_name(group_name(name)?);
        if self.section == Section::Vars && self.reader.graph.find_group(name).is_none() {
            self.expect(name, origin);
        }
        self.group = self.reader.graph.add_group(name);
        if self.section != Section::Vars {
            let pending = self.undeclared.get_mut(name).and_then(Option::take);
            for parent in pending.map(|group| group.parents).unwrap_or_default() {
                self.reader.graph.link(parent, self.group)?;
            }
        }
        Ok(())
    }

    fn expect(&mut self, name: &str, origin: &Origin) -> &mut Undeclared {
        let slot = self.undeclared.entry(name.to_owned()).or_default();
        slot.get_or_insert_with(|| Undeclared {
            first_use: origin.clone(),
            parents: Vec::new(),
        })
    }

    /// A child that is declared further down joins its parent there, which sets the hosts' order.
    fn child(&mut self, name: &str, origin: &Origin) -> Result<(), Error> {
        let (parent, name) = (self.group, &*self.reader.graph.normalized_name(name));
        match self.reader.graph.find_group(name) {
            Some(child) => self.reader.graph.link(parent, child).map(drop),
            None => {
                self.expect(name, origin).parents.push(parent);
                Ok(())
            }
        }
    }

    fn host(&mut self, line: &str, origin: &Origin) -> Result<(), Error> {
        let words = shell::split_without_comment(line)?;
        let Some((entry, pairs)) = words.split_first() else {
            return Ok(());
        };
        words.iter().try_for_each(|word| check_spaces(word))?;
        check_host(entry)?;
        let mut vars = Vec::new();
        for (index, pair) in pairs.iter().enumerate() {
            // The word is not quoted in the error: it may be the second half of a password.
            vars.push(self.variable(pair.split_once('='), origin).ok_or_else(|| {
                Error::new(format!(
                    "word {} of this host line is not `name=value`",
                    index + 2
                ))
                .remedy("quote a value that holds spaces, and put none around `=`")
            })?);
        }
        let vars = Arc::new(Map::from_iter(vars));
        self.reader.add_hosts(entry, self.group, vars, Some(origin))
    }

    fn variable(&self, pair: Option<(&str, &str)>, origin: &Origin) -> Option<(Value, Value)> {
        let (name, text) = pair?;
        let name = Some(name.trim()).filter(|name| !name.is_empty())?;
        let value = literal::parse(text).unwrap_or_else(|| Value::authored(text));
        if origin.is_encrypted() {
            self.files.mask_value(&value);
        }
        Some((
            Value::authored(name).at(origin.clone()),
            value.at(origin.clone()),
        ))
    }

    fn finish(self) -> Result<(), Error> {
        let mut groups = self.undeclared.iter();
        let Some((name, group)) = groups.find_map(|(name, slot)| Some((name, slot.as_ref()?)))
        else {
            return Ok(());
        };
        let graph = &*self.reader.graph;
        Err(
            Error::new(format!("the group `{name}` is used but never declared"))
                .remedy(format!("add a [{name}] section, even an empty one"))
                .suggest(name, graph.groups().map(|id| &*graph.group(id).name))
                .at(&group.first_use),
        )
    }
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

/// What is between a heading's brackets. `[a:c]-web` and `[::1]:22` are hosts.
fn heading(line: &str) -> Option<&str> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let rest = rest.trim_start();
    (rest.is_empty() || rest.starts_with(['#', ';'])).then_some(inside)
}

fn group_name(text: &str) -> Result<&str, Error> {
    let name = text.trim();
    if name.is_empty()
        || name.contains(|character: char| character.is_whitespace() || ":]".contains(character))
    {
        return Err(
            Error::new("a group's name is empty, or has a space, `:` or `]` in it")
                .remedy("write one name, of letters, digits and `_`"),
        );
    }
    Ok(name)
}

/// In `name: -o Key=value`, all before the `=` would be taken for the name.
fn check_variable_line(line: &str) -> Result<(), Error> {
    let name = line.split('=').next().unwrap_or_default();
    if name.contains(": ") || name.contains(":\t") {
        return Err(
            Error::new("this line is YAML, in an INI inventory").remedy("write it as `name=value`")
        );
    }
    Ok(())
}

/// A no-break space pasted from a web page looks like a separator, but is not one.
fn check_spaces(word: &str) -> Result<(), Error> {
    let is_odd_space = |character: char| character.is_whitespace() && !character.is_ascii();
    match word.split_once(is_odd_space) {
        Some((before, after))
            if !before.contains('=') || after.is_empty() || after.contains('=') =>
        {
            Err(
                Error::new("this line has a no-break space, which does not separate words")
                    .remedy("replace it with a plain space"),
            )
        }
        _ => Ok(()),
    }
}

fn check_host(entry: &str) -> Result<(), Error> {
    let (cause, remedy) = if entry == "---" || entry.ends_with(':') && !entry.ends_with("::") {
        (
            "this line is YAML, in an INI inventory",
            "keep each format in a file of its own",
        )
    } else if entry.contains('=') {
        (
            "a variable stands where a host should",
            "put it after a host, or under [group:vars]",
        )
    } else if entry.starts_with('[') && !entry.contains(':') {
        (
            "this section's heading is malformed",
            "write [group] alone on its line",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(cause).remedy(remedy))
}
