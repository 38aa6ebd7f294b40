//! The forms in which a task's arguments can be written.

use gatewright_api::{Entry, Failure};
use gatewright_data::{Error, Kind, Map, Origin, Value, key_value};

use super::catalog::Action;

/// The `k=v` words that are options in a command line. All others are part of the command.
const COMMAND_OPTIONS: [&str; 8] = [
    "chdir",
    "creates",
    "executable",
    "removes",
    "stdin",
    "stdin_add_newline",
    "strip_empty_ends",
    "warn",
];

/// Unrendered arguments.
#[derive(Debug, Clone, Default)]
pub(crate) struct Arguments {
    /// Mappings, or templates that give one. A later one wins: `module_defaults`, `args`, inline.
    pub(crate) layers: Vec<Value>,
    /// A parse error. It fails the task only when the task is reached.
    pub(crate) parse_error: Option<Error>,
}

impl Arguments {
    /// Adds what is written after the module's name.
    pub(crate) fn add_inline(&mut self, written: &Value, action: &Action) -> Result<(), Error> {
        match written.kind() {
            Kind::Null => Ok(()),
            Kind::Map(_) => {
                self.layers.push(written.clone());
                Ok(())
            }
            Kind::Str(_) => self.add_text(written, action),
            // The error about the missing module is more useful.
            _ if matches!(action, Action::Missing(_)) => Ok(()),
            _ => Err(Error::new(format!(
                "a module's arguments cannot be {}",
                written.type_name()
            ))
            .remedy("write a mapping or `key=value` text, and quote a word such as `true`")
            .at(written.origin())),
        }
    }

    fn add_text(&mut self, text: &Value, action: &Action) -> Result<(), Error> {
        if matches!(action, Action::Missing(_)) {
            return Ok(());
        }
        let free_form = action.entry().and_then(|entry| entry.about.free_form);
        let is_command = free_form == Some("cmd");
        let split = key_value::split(text, |key| !is_command || COMMAND_OPTIONS.contains(&key))?;
        let mut pairs = split.pairs;
        match (split.rest, free_form) {
            (None, _) => {}
            (Some(rest), Some(name)) => {
                pairs.insert(Value::from(name).at(text.origin().cloned()), rest);
            }
            (Some(rest), None) if rest.is_template() => self.layers.push(rest),
            (Some(_), None) => {
                let error = Error::new("the arguments have a word that is not `key=value`")
                    .remedy("quote a value that has spaces, or write the arguments as a mapping");
                self.parse_error = Some(error.at(text.origin()));
            }
        }
        self.layers
            .push(Value::from(pairs).at(text.origin().cloned()));
        Ok(())
    }

    /// The layers, or the parse error.
    pub(crate) fn checked(&self) -> Result<&[Value], Error> {
        self.parse_error.clone().map_or(Ok(&self.layers), Err)
    }

    /// The literal arguments, without layers that are a single template.
    pub(crate) fn written(&self) -> Map {
        let mut all = Map::new();
        self.layers
            .iter()
            .filter_map(Value::as_map)
            .for_each(|layer| all.overlay(layer));
        all
    }
}

/// Splits `action: module words`, or its mapping form, into the name and the argument forms.
pub(super) fn split_action(written: &Value) -> Result<(Value, Vec<Value>), Error> {
    let mut rest = written.as_map().cloned();
    let text = match &mut rest {
        Some(map) => map.remove("module").unwrap_or_default(),
        None => written.clone(),
    };
    let Some(line) = text
        .as_str()
        .map(str::trim_start)
        .filter(|line| !line.is_empty())
    else {
        return Err(Error::new("the action names no module")
            .remedy("write `action: MODULE key=value`, or give it a `module` key")
            .at(written.origin()));
    };
    let after_template = line
        .find("}}")
        .filter(|_| line.starts_with("{{"))
        .unwrap_or(0);
    let gap = line
        .char_indices()
        .find(|(at, character)| *at > after_template && character.is_whitespace());
    let (name, words) = line.split_at(gap.map_or(line.len(), |(at, _)| at));
    let part = |part: &str| {
        Value::from(part)
            .with_trust(text.is_trusted())
            .at(text.origin().cloned())
    };
    let nested = rest.as_mut().and_then(|map| map.remove("args"));
    let forms = [rest.map(Value::from), nested, Some(part(words))];
    Ok((part(name), forms.into_iter().flatten().collect()))
}

/// The argument that caused a module's failure, and where it is written.
pub(crate) fn failing_argument<'a>(
    failure: &Failure,
    entry: &Entry,
    arguments: &'a Map,
) -> Option<(&'a Value, Option<&'a Origin>)> {
    let wanted = failure.blamed_parameter()?;
    // `name[3]` means one entry of a list.
    let (wanted, index) = wanted.split_once('[').unwrap_or((wanted, ""));
    let mut names = entry.spec().parameter(wanted)?.names();
    let (key, value) = names.find_map(|name| arguments.entry(name))?;
    let index = index.trim_end_matches(']').parse::<usize>().ok();
    let item = index.and_then(|index| value.as_list()?.get(index));
    Some((
        item.unwrap_or(value),
        item.and_then(Value::origin).or(key.origin()),
    ))
}
