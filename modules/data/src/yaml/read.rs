//! Builds values from the parser's events: tags, anchors, merges and their limits.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};

use super::fault::{self, MAX_DEPTH};
use super::scalar;
use crate::{Error, Kind, Map, Origin, Source, Value};

/// How many values a file may hold once its aliases are expanded. An alias of a text counts once
/// more for each `TEXT_UNIT` bytes.
const MAX_VALUES: usize = 5_000_000;
const TEXT_UNIT: usize = 32;

/// What a text holds, and a warning for each key that a mapping has twice. The last value wins.
pub struct Parsed<T> {
    pub content: T,
    pub duplicates: Vec<Error>,
}

/// Reads a file of one document. An empty one is null.
pub fn parse(text: &str, source: &Arc<Source>) -> Result<Value, Error> {
    Ok(parse_noting_duplicates(text, source)?.content)
}

/// [`parse`], for what a person wrote and can be warned about.
pub fn parse_noting_duplicates(text: &str, source: &Arc<Source>) -> Result<Parsed<Value>, Error> {
    let Parsed {
        content,
        duplicates,
    } = parse_all(text, source)?;
    let mut documents = content.into_iter();
    let content = documents.next().unwrap_or_default();
    match documents.find(|document| !document.is_null()) {
        None => Ok(Parsed {
            content,
            duplicates,
        }),
        Some(second) => Err(Error::new("invalid YAML: the file holds a second document")
            .remedy("remove the `---` line above it, or move it to a file of its own")
            .at(second.origin())),
    }
}

/// Reads every document of a file.
pub fn parse_all(text: &str, source: &Arc<Source>) -> Result<Parsed<Vec<Value>>, Error> {
    if let Some(position) = text.find('\0') {
        let before = text.bytes().take(position);
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        return Err(Error::new("invalid YAML: the text holds a NUL byte")
            .remedy("remove it, and save the file as UTF-8")
            .at(&Origin::new(source, line, 0)));
    }
    let is_json = text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if !is_json {
        return Reader::new(text, source, false).documents();
    }
    // The YAML parser gives positions. The little JSON that is not YAML is read without them.
    let without_tabs = text.replace('\t', " ");
    let mut reader = Reader::new(&without_tabs, source, true);
    match reader.documents() {
        Err(error) if reader.values <= MAX_VALUES => {
            let json: serde_json::Value = serde_json::from_str(text).map_err(|_| error)?;
            let origin = Origin::new(source, 0, 0);
            Ok(Parsed {
                content: vec![Value::from(json).with_trust(true).at(origin)],
                duplicates: reader.duplicates,
            })
        }
        read => read,
    }
}

/// A value with the size and height that it has once its aliases are expanded.
#[derive(Clone)]
struct Node {
    value: Value,
    size: usize,
    height: usize,
}

/// What the children of a collection add up to.
#[derive(Default)]
struct Extent {
    size: usize,
    height: usize,
}

impl Extent {
    fn include(&mut self, child: Node) -> Value {
        self.size += child.size;
        self.height = self.height.max(child.height);
        child.value
    }

    fn around(self, value: Value) -> Node {
        Node {
            value,
            size: self.size + 1,
            height: self.height + 1,
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    source: &'a Arc<Source>,
    is_json: bool,
    anchors: HashMap<usize, Node>,
    values: usize,
    duplicates: Vec<Error>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, source: &'a Arc<Source>, is_json: bool) -> Self {
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        options.block_scalar_indent_at_least_one = true;
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            text,
            source,
            is_json,
            anchors: HashMap::new(),
            values: 0,
            duplicates: Vec::new(),
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Origin), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let origin = Origin::new(self.source, span.start.line(), span.start.col() + 1);
                Ok((event, origin))
            }
            Some(Err(error)) => Err(fault::explain(&error, self.text, self.source)),
            None => Ok((Event::stream_end(), Origin::new(self.source, 0, 0))),
        }
    }

    fn documents(&mut self) -> Result<Parsed<Vec<Value>>, Error> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => {
                    return Ok(Parsed {
                        content: documents,
                        duplicates: std::mem::take(&mut self.duplicates),
                    });
                }
                (event, origin) if event.is_node() => {
                    documents.push(self.node(&event, origin, 0)?.value);
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, event: &Event<'_>, origin: Origin, depth: usize) -> Result<Node, Error> {
        let built = self.build(event, depth);
        let mut node = built.map_err(|error| error.at(&origin))?;
        if node.value.origin().is_none() {
            node.value = node.value.at(origin);
        }
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn build(&mut self, event: &Event<'_>, depth: usize) -> Result<Node, Error> {
        if depth > MAX_DEPTH {
            return Err(fault::too_deep());
        }
        self.count(1)?;
        let tag = event.tag().map(tag_name);
        if let Some((text, style)) = event.scalar() {
            return Ok(Node {
                value: self.scalar(
                    text,
                    matches!(style, ScalarStyle::Plain { .. }),
                    tag.as_deref(),
                )?,
                size: 1 + text.len() / TEXT_UNIT,
                height: 0,
            });
        }
        let mut node = match event {
            Event::Alias { anchor_id, .. } => return self.alias(*anchor_id, depth),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            _ => return Err(Error::new("invalid YAML: a value is missing")),
        };
        match tag.as_deref() {
            None | Some("!" | "!!seq" | "!!map" | "!!python/dict") => {}
            Some("!unsafe") => node.value = node.value.with_trust(false),
            Some(other) => return Err(unknown_tag(other)),
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Node, Error> {
        let node = self.anchors.get(&anchor).ok_or_else(|| {
            Error::new("invalid YAML: an alias refers to a value that contains it")
                .remedy("move the alias out of the value that has the anchor")
        })?;
        if depth + node.height > MAX_DEPTH {
            return Err(fault::too_deep());
        }
        let node = node.clone();
        self.count(node.size)?;
        Ok(node)
    }

    fn count(&mut self, values: usize) -> Result<(), Error> {
        self.values += values;
        if self.values <= MAX_VALUES {
            return Ok(());
        }
        let message = format!(
            "the YAML, with any aliases expanded, is past the limit of {MAX_VALUES} values"
        );
        Err(Error::new(message).remedy("split the file, or put repeated data in a variable"))
    }

    fn list(&mut self, depth: usize) -> Result<Node, Error> {
        let mut extent = Extent::default();
        let mut items = Vec::new();
        loop {
            let (event, origin) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                items.shrink_to_fit();
                return Ok(extent.around(items.into()));
            }
            items.push(extent.include(self.node(&event, origin, depth)?));
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Error> {
        let mut extent = Extent::default();
        let (mut merged, mut own) = (Map::new(), Map::new());
        loop {
            let (event, origin) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                if !merged.is_empty() {
                    merged.extend(own);
                    own = merged;
                }
                let value = self.marked_json(&own).unwrap_or_else(|| own.into());
                return Ok(extent.around(value));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = extent.include(self.node(&event, origin, depth)?);
            check_key(&key)?;
            let (event, origin) = self.next()?;
            let value = extent.include(self.node(&event, origin, depth)?);
            if is_merge {
                merge(&mut merged, &value).map_err(|error| error.at(key.origin()))?;
            } else if own.insert(key.clone(), value).is_some() {
                self.duplicates.push(duplicate(&key));
            }
        }
    }

    /// JSON has no tags, so Ansible spells `!vault` and `!unsafe` as objects of one key.
    fn marked_json(&self, map: &Map) -> Option<Value> {
        if !self.is_json || map.len() != 1 {
            return None;
        }
        match map.get("__ansible_vault") {
            Some(envelope) => Some(Kind::Sealed(envelope.as_str()?.into()).into()),
            None => Some(map.get("__ansible_unsafe")?.with_trust(false)),
        }
    }

    fn scalar(&self, text: &str, is_plain: bool, tag: Option<&str>) -> Result<Value, Error> {
        let typed = match (is_plain, self.is_json) {
            (false, _) => None,
            (true, false) => scalar::typed(text),
            (true, true) => scalar::typed(text).or_else(|| text.parse().ok().map(Kind::Float)),
        };
        match tag {
            None => Ok(typed.map_or_else(|| Value::authored(text), Value::from)),
            Some("!unsafe") => Ok(typed.map_or_else(|| text.into(), Value::from)),
            Some("!" | "!!str" | "!!python/unicode") => Ok(Value::authored(text)),
            Some("!vault" | "!vault-encrypted") => Ok(Kind::Sealed(text.into()).into()),
            Some(tag) => converted(text, tag),
        }
    }
}

fn tag_name(tag: &Tag) -> String {
    match tag.suffix_in_namespace("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name}"),
        None => tag.original(),
    }
}

fn unknown_tag(tag: &str) -> Error {
    // What follows a stray `!` may be a password, so only the standard tags are named.
    let is_standard = matches!(tag, "!!set" | "!!omap" | "!!pairs");
    let named = if is_standard { tag } else { "at this place" };
    Error::new(format!("invalid YAML: the tag {named} is not supported"))
        .remedy("put a value that starts with `!` in quotes; the tags are !vault and !unsafe")
}

fn converted(text: &str, tag: &str) -> Result<Value, Error> {
    let plain = Value::from(scalar::typed(text).unwrap_or_else(|| Kind::Str(text.into())));
    let kind = match tag {
        "!!null" => Some(Kind::Null),
        "!!bool" => plain.to_switch().map(Kind::Bool),
        "!!int" => scalar::integer(text).map(Kind::Int),
        "!!float" => match plain.kind() {
            Kind::Float(_) => return Ok(plain),
            _ => plain.to_number().map(Kind::Float),
        },
        "!!timestamp" => scalar::timestamp(text).map(|iso| Kind::Date(iso.into())),
        "!!binary" => {
            let bytes = BASE64.decode(text.split_whitespace().collect::<String>());
            bytes.ok().map(|bytes| Kind::Bytes(bytes.into()))
        }
        _ => return Err(unknown_tag(tag)),
    };
    kind.map(Value::from).ok_or_else(|| {
        Error::new(format!("invalid YAML: the value is not a {tag}"))
            .remedy("correct the value, or remove the tag")
    })
}

fn duplicate(key: &Value) -> Error {
    Error::new(format!(
        "the key `{key}` is given twice, and its first value is lost"
    ))
    .remedy("join the two, or remove one; in a list, look for a missing `- `")
    .at(key.origin())
}

fn check_key(key: &Value) -> Result<(), Error> {
    let error = match key.kind() {
        Kind::Map(_) => fault::unquoted_template(),
        Kind::List(_) | Kind::Sealed(_) => {
            Error::new(format!("invalid YAML: a key is {}", key.type_name()))
                .remedy("write the key as text, in quotes")
        }
        _ => return Ok(()),
    };
    Err(error.at(key.origin()))
}

/// Of several mappings the first wins, so it is laid on last.
fn merge(merged: &mut Map, value: &Value) -> Result<(), Error> {
    let sources = value.as_list().unwrap_or(std::slice::from_ref(value));
    for source in sources.iter().rev() {
        merged.overlay(source.as_map().ok_or_else(|| {
            let found = source.type_name();
            Error::new(format!("invalid YAML: `<<` cannot merge {found}"))
                .remedy("give it a mapping, or a list of mappings")
        })?);
    }
    Ok(())
}
