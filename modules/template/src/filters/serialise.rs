//! To and from JSON and YAML.

use std::fmt::Write;
use std::sync::Arc;

use gatewright_data::yaml::{self, Flow, Style};
use gatewright_data::{Error, Kind, Map, Source, Value};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::{self, Term};
use crate::{Scope, limits};

pub(super) const FILTERS: Table<Filter> = &[
    ("to_json", to_json),
    ("to_nice_json", to_nice_json),
    ("tojson", to_html_safe_json),
    ("from_json", from_json),
    ("to_yaml", |input, args| {
        to_yaml(&input, args, 2, Flow::Leaves)
    }),
    ("to_nice_yaml", |input, args| {
        to_yaml(&input, args, 4, Flow::Never)
    }),
    ("from_yaml", |input, args| match input.as_str() {
        Some(text) => read_yaml(yaml::parse_noting_duplicates(text, &Source::new("")), args),
        None => Ok(input),
    }),
    ("from_yaml_all", |input, args| match input.as_str() {
        Some(text) => read_yaml(yaml::parse_all(text, &Source::new("")), args),
        None if input.is_null() => Ok(Vec::new().into()),
        None => Ok(input),
    }),
];

/// The settings of Python's `json.dumps`, and what has been written.
struct Json {
    indent: Option<Arc<str>>,
    sort_keys: bool,
    is_ascii: bool,
    /// Between items, and after a key.
    separators: [Arc<str>; 2],
    out: String,
}

impl Json {
    fn new(indent: Option<Term>, sort_keys: bool) -> Result<Self> {
        let spaces = |width: i128| " ".repeat(width.clamp(0, 1024) as usize).into();
        let indent = indent.map(|it| it.integer().map(spaces).or_else(|_| it.string()));
        let comma = if indent.is_some() { "," } else { ", " };
        Ok(Self {
            indent: indent.transpose()?,
            sort_keys,
            is_ascii: true,
            separators: [comma.into(), ": ".into()],
            out: String::new(),
        })
    }

    fn dump(mut self, input: &Term, args: &mut Args) -> Result<String> {
        self.is_ascii = args.flag_or("ensure_ascii", true)?;
        if let Some(separators) = args.optional("separators") {
            let [comma, colon] = <[Term; 2]>::try_from(separators.items()?)
                .map_err(|_| EvalError::new("`separators` is a pair, such as (',', ':')"))?;
            self.separators = [comma.string()?, colon.string()?];
        }
        // Vault values are always written opened, and nothing is marked as unsafe.
        args.named("vault_to_text");
        args.named("preprocess_unsafe");
        self.write(&input.measured_value()?, 0)?;
        limits::make_text(self.out.len()).map(|()| self.out)
    }

    fn write(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value.kind() {
            Kind::List(items) => {
                let entries = items.iter().map(|item| (None, item));
                self.collection(['[', ']'], entries.collect(), depth)?;
            }
            Kind::Map(map) => {
                let mut entries: Vec<_> = map.iter().map(|(key, it)| (Some(key), it)).collect();
                if self.sort_keys {
                    entries.sort_by_cached_key(|(key, _)| key.map(Value::to_json_key));
                }
                self.collection(['{', '}'], entries, depth)?;
            }
            Kind::Float(float) if !float.is_finite() => {
                self.out
                    .push_str(&float.to_string().replace("inf", "Infinity"));
            }
            Kind::Bytes(_) => self.write(&term::printed(value)?.as_ref().into(), depth)?,
            Kind::Str(_) if !self.is_ascii => drop(write!(self.out, "{}", value.to_json())),
            _ => self.out.push_str(&value.to_python_json()),
        }
        limits::check_text(self.out.len())
    }

    fn collection(
        &mut self,
        [open, close]: [char; 2],
        entries: Vec<(Option<&Value>, &Value)>,
        depth: usize,
    ) -> Result<()> {
        let [comma, colon] = self.separators.clone();
        self.out.push(open);
        for (index, (key, item)) in entries.iter().enumerate() {
            self.out.push_str(if index > 0 { &comma } else { "" });
            self.start_line(depth + 1);
            if let Some(key) = key {
                self.write(&key.to_json_key().into(), depth)?;
                self.out.push_str(&colon);
            }
            self.write(item, depth + 1)?;
        }
        if !entries.is_empty() {
            self.start_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn start_line(&mut self, depth: usize) {
        if let Some(indent) = &self.indent {
            self.out.extend(["\n", &indent.repeat(depth)]);
        }
    }
}

fn to_json(input: Term, args: &mut Args) -> Result<Term> {
    let json = Json::new(args.optional("indent"), args.flag("sort_keys")?)?;
    Ok(json.dump(&input, args)?.into())
}

fn to_nice_json(input: Term, args: &mut Args) -> Result<Term> {
    let indent = args.given("indent").unwrap_or_else(|| 4_i64.into());
    let indent = Some(indent).filter(|indent| !indent.is_null());
    let mut json = Json::new(indent, args.flag_or("sort_keys", true)?)?;
    // Ansible takes no notice of them here.
    args.named("separators");
    json.separators = [",".into(), ": ".into()];
    Ok(json.dump(&input, args)?.into())
}

fn to_html_safe_json(input: Term, args: &mut Args) -> Result<Term> {
    let json = Json::new(args.optional("indent"), true)?.dump(&input, args)?;
    let escape = |json: String, it: char| json.replace(it, &format!("\\u{:04x}", u32::from(it)));
    Ok("<>&'".chars().fold(json, escape).into())
}

fn from_json(input: Term, _: &mut Args) -> Result<Term> {
    let text = input.string()?;
    limits::spend(text.len() / 16)?;
    let json: serde_json::Value = serde_json::from_str(&text)
        .map_err(|error| EvalError::new(format!("the text is not JSON: {error}")))?;
    let value = Value::from(json);
    if has_rounded_number(&value) {
        return read(yaml::parse(&text, &Source::new("")));
    }
    Ok(value.into())
}

/// serde makes a float of an integer beyond 64 bits, such as an IPv6 address or a serial number.
/// The YAML reader is slower, and keeps it whole.
fn has_rounded_number(value: &Value) -> bool {
    match value.kind() {
        Kind::List(items) => items.iter().any(has_rounded_number),
        Kind::Map(map) => map.values().any(has_rounded_number),
        Kind::Float(number) => number.abs() >= i64::MAX as f64,
        _ => false,
    }
}

fn to_yaml(input: &Term, args: &mut Args, indent: usize, flow: Flow) -> Result<Term> {
    let style = Style {
        indent: args.size_or("indent", indent)?,
        flow: match args.named("default_flow_style") {
            None => flow,
            Some(given) if given.is_null() => Flow::Leaves,
            Some(given) if given.truth()? => Flow::Always,
            Some(_) => Flow::Never,
        },
        width: match args.named("width").filter(|width| !width.is_null()) {
            Some(width) if width.float()? < 0.0 => usize::MAX,
            Some(width) => width.float()? as usize,
            None => 80,
        },
        sort_keys: args.flag_or("sort_keys", true)?,
        explicit_start: args.flag("explicit_start")?,
        explicit_end: args.flag("explicit_end")?,
        ascii: !args.flag_or("allow_unicode", true)?,
        quote: args.text_or("default_style", "")?.chars().next(),
        ..Style::default()
    };
    let text = yaml::write(&sealed_again(&input.measured_value()?, args.scope), &style);
    limits::make_text(text.len())?;
    Ok(text.into())
}

/// As in Ansible, an inline vault value is written to YAML encrypted.
fn sealed_again(value: &Value, scope: &Scope) -> Value {
    match value.kind() {
        Kind::List(items) => items.iter().map(|it| sealed_again(it, scope)).collect(),
        Kind::Map(map) => {
            let entries = map
                .iter()
                .map(|(key, it)| (key.clone(), sealed_again(it, scope)));
            entries.collect::<Map>().into()
        }
        Kind::Str(text) => match scope.templar.envelope_of(text) {
            Some(envelope) => Kind::Sealed(envelope).into(),
            None => value.clone(),
        },
        _ => value.clone(),
    }
}

fn read_yaml(
    parsed: std::result::Result<yaml::Parsed<impl Into<Value>>, Error>,
    args: &Args,
) -> Result<Term> {
    for duplicate in parsed.iter().flat_map(|parsed| &parsed.duplicates) {
        let message = format!("`from_yaml`, {}", at_its_line(duplicate));
        args.scope.templar.warn(Error::new(message));
    }
    read(parsed.map(|parsed| parsed.content.into()))
}

fn at_its_line(error: &Error) -> String {
    let line = error.origin.as_ref().map_or(0, |origin| origin.line());
    format!("at line {line} of the text: {}", error.message)
}

/// What was parsed is data, and its places are not in any file.
fn read(parsed: std::result::Result<Value, Error>) -> Result<Term> {
    let value = parsed.map_err(|error| EvalError::new(at_its_line(&error)))?;
    Ok(as_data(&value)?.into())
}

fn as_data(value: &Value) -> Result<Value> {
    limits::spend(1)?;
    match value.kind() {
        Kind::List(items) => items.iter().map(as_data).collect(),
        Kind::Map(map) => {
            let entry = |(key, item)| Ok((as_data(key)?, as_data(item)?));
            let map: Result<Map> = map.iter().map(entry).collect();
            map.map(Value::from)
        }
        // Data must not get a vault value opened on its behalf.
        Kind::Sealed(envelope) => Ok(Arc::clone(envelope).into()),
        scalar => Ok(scalar.clone().into()),
    }
}
