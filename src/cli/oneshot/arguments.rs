//! Flags, files and the environment, turned into the arguments that a task would have.

use std::cell::Cell;
use std::path::Path;

use clap::ArgMatches;
use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_api::{Entry, Result};
use gatewright_data::{Error, Map, Source, Value, text, yaml};

use super::flags::{self, kebab};
use crate::{files, vault};

pub(super) fn collect(suite: &str, entry: &Entry, matches: &ArgMatches) -> Result<Map> {
    let given = FlagReader {
        suite,
        spec: entry.spec(),
        matches,
        has_read_stdin: Cell::new(false),
    };
    let mut arguments = Map::new();
    for parameter in &given.spec.parameters {
        let value = if parameter.shape.holds_secret() {
            given.secret(parameter)?
        } else {
            given.plain(parameter)?
        };
        arguments.extend(value.map(|value| (&*parameter.name, value.with_trust(false))));
    }
    for shorthand in entry.about.shorthands {
        for word in given.words(&flags::shorthand_id(shorthand)) {
            let expanded = (shorthand.expand)(word);
            let expanded =
                expanded.map_err(|error| error.during(format!("--{}", shorthand.flag)))?;
            for (name, value) in expanded {
                add(&mut arguments, &name.to_string(), value, shorthand.flag)?;
            }
        }
    }
    Ok(arguments)
}

/// Adds what a shorthand stands for. Lists grow; anything else may be given only once.
fn add(arguments: &mut Map, name: &str, value: Value, flag: &str) -> Result<(), Error> {
    let value = match arguments
        .get(name)
        .map(|old| (old.as_list(), value.as_list()))
    {
        None => value,
        Some((Some(old), Some(new))) => [old, new].concat().into(),
        Some(_) => {
            let message = format!("--{flag} sets --{}, which is already given", kebab(name));
            return Err(Error::new(message).remedy("give only one of them, once"));
        }
    };
    arguments.insert(name, value);
    Ok(())
}

struct FlagReader<'a> {
    suite: &'a str,
    spec: &'a Spec,
    matches: &'a ArgMatches,
    has_read_stdin: Cell<bool>,
}

impl FlagReader<'_> {
    fn words(&self, id: &str) -> Vec<&str> {
        let words = self.matches.get_many::<String>(id).into_iter().flatten();
        words.map(String::as_str).collect()
    }

    fn plain(&self, parameter: &Parameter) -> Result<Option<Value>, Error> {
        let flag = format!("--{}", kebab(&parameter.name));
        let words = self.words(&parameter.name);
        let mut values = words
            .iter()
            .map(|word| self.word(&parameter.shape, word, &flag));
        if words.len() < 2 {
            return values.next().transpose();
        }
        let lists = values.collect::<Result<Vec<_>, _>>()?;
        let items = lists.iter().filter_map(Value::as_list).flatten();
        Ok(Some(items.cloned().collect()))
    }

    fn word(&self, shape: &Shape, word: &str, flag: &str) -> Result<Value, Error> {
        match word.strip_prefix('@') {
            Some(path) if !path.starts_with('@') => {
                let hint = |error: Error| match *shape {
                    Shape::Text => error.remedy(format!(
                        "{flag} @FILE reads a file; write @@ for a leading @"
                    )),
                    _ => error,
                };
                let bytes = self.read(path).map_err(hint)?;
                from_file(shape, bytes, path, flag)
            }
            _ if is_free_mapping(shape, word) && names_a_secret(word) => {
                Err(exposed(flag)
                    .remedy(format!("put the mapping in a file, and give {flag} @FILE")))
            }
            unescaped => inline(shape, unescaped.unwrap_or(word), flag),
        }
    }

    fn secret(&self, parameter: &Parameter) -> Result<Option<Value>, Error> {
        let variable = flags::variable(self.suite, parameter);
        let file_flag = flags::file_flag(self.spec, parameter).map(|name| format!("--{name}"));
        let ways = match &file_flag {
            Some(flag) => format!("give {flag} FILE, or set {variable}"),
            None => format!("set {variable}"),
        };
        let name = &parameter.name;
        if self.matches.contains_id(name) {
            return Err(exposed(&format!("--{}", kebab(name))).remedy(ways));
        }
        let path = file_flag.and_then(|flag| self.words(&flag).pop());
        let (content, source) = match (path, std::env::var_os(&variable)) {
            (Some(path), _) => (self.read(path)?, path),
            (None, Some(value)) if !value.is_empty() => (value.into_encoded_bytes(), &*variable),
            _ if parameter.required => {
                return Err(Error::new(format!("`{name}` is required")).remedy(ways));
            }
            _ => return Ok(None),
        };
        let content = text::with_lf(text::decode(&content, Path::new(source))?);
        match content.trim() {
            "" => Err(Error::new(format!("there is nothing in {source}"))
                .remedy(format!("put `{name}` in it"))),
            secret if parameter.shape == Shape::Secret => Ok(Some(secret.into())),
            _ => document(&parameter.shape, &content, source).map(Some),
        }
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        let content = match path {
            "-" if self.has_read_stdin.replace(true) => {
                let error = Error::new("two flags read stdin");
                return Err(error.remedy("give one of them a file"));
            }
            "-" => files::read_all(std::io::stdin())
                .map_err(|error| files::unreadable(Path::new("stdin"), &error))?,
            _ => files::read(Path::new(path))?,
        };
        if vault::is_vault(&content) {
            let remedy = format!("pipe `gatewright vault view {path}` in, and give - as the file");
            return Err(Error::new(format!("{path} is a vault")).remedy(remedy));
        }
        Ok(content)
    }
}

fn exposed(flag: &str) -> Error {
    Error::new(format!(
        "{flag} would show a secret to every user of this machine"
    ))
}

fn is_free_mapping(shape: &Shape, word: &str) -> bool {
    matches!(shape, Shape::Mapping(_)) || *shape == Shape::Any && word.trim_start().starts_with('{')
}

/// Whether a mapping with free keys, such as an auth method's `config`, has a secret's key.
fn names_a_secret(mapping: &str) -> bool {
    let mapping = mapping.replace(['"', '\'', ' '], "");
    let mut keys = mapping.split([':', '=']).rev().skip(1);
    keys.any(gatewright_api::is_secret_key)
}

/// An empty file is refused: it usually comes from a failed export or pipe, not a wish to clear.
fn from_file(shape: &Shape, bytes: Vec<u8>, path: &str, flag: &str) -> Result<Value, Error> {
    let content = match shape {
        Shape::Content if !bytes.is_empty() => return Ok(Value::from_bytes(bytes)),
        _ => text::with_lf(text::decode(&bytes, Path::new(path))?),
    };
    match shape {
        Shape::Text | Shape::Content if content.trim().is_empty() => {
            let source = if path == "-" { "stdin" } else { path };
            Err(Error::new(format!("there is nothing in {source}"))
                .remedy(format!("to give empty text, write {flag} ''")))
        }
        Shape::Text => Ok(content.into()),
        _ => document(shape, &content, path),
    }
}

/// A value written on the command line. Text stays text: `no` and `0644` are not read as YAML.
fn inline(shape: &Shape, word: &str, flag: &str) -> Result<Value, Error> {
    let is_flow = word.trim_start().starts_with(['{', '[']);
    let is_yaml = is_flow || word.contains(": ");
    match shape {
        Shape::List(_) if word.is_empty() => Ok(Vec::new().into()),
        Shape::List(_) | Shape::Any if is_flow => document(shape, word, flag),
        // Here a comma separates the fields of one item, as in `name=web,datacenters=a`.
        Shape::List(inner) if is_structured(inner) && (is_yaml || word.contains('=')) => {
            Ok(listed(inline(inner, word, flag)?))
        }
        Shape::List(inner) => {
            let items = word.split(',').map(|item| inline(inner, item.trim(), flag));
            items.collect()
        }
        Shape::Mapping(_) | Shape::Nested(_) if is_yaml => document(shape, word, flag),
        // `--policies web` for `{name: web}`. The spec itself reads `key=value`.
        Shape::Nested(spec) if !word.contains('=') && spec.parameter("name").is_some() => {
            Ok(Map::from_iter([("name", word)]).into())
        }
        _ => Ok(word.into()),
    }
}

fn document(shape: &Shape, text: &str, source: &str) -> Result<Value, Error> {
    let parsed = yaml::parse_noting_duplicates(text, &Source::new(source))?;
    parsed
        .duplicates
        .iter()
        .for_each(crate::report::print_warning);
    let value = parsed.content;
    match shape {
        // If an empty rules file meant "unset", the old rules would silently stay in force.
        _ if value.is_null() => Err(Error::new(format!("there is nothing in {source}"))
            .remedy("write [] or {} to give nothing")),
        Shape::List(_) => Ok(listed(value)),
        _ => Ok(value),
    }
}

fn is_structured(shape: &Shape) -> bool {
    matches!(shape, Shape::Mapping(_) | Shape::Nested(_) | Shape::Any)
}

fn listed(value: Value) -> Value {
    match value.as_list() {
        Some(_) => value,
        None => vec![value].into(),
    }
}
