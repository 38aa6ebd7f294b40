//! Template files: their settings, their `#jinja2:` line and the variables that describe them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use gatewright_api::{TemplateOptions, accounts};
use gatewright_data::{Kind, Map, Origin, Value};
use jiff::Timestamp;

use super::engine::{Output, Piece};
use super::error::{EvalError, Result, TemplateError};
use super::scope::{Caller, evaluate_within_limits};
use super::{Scope, limits, term};
use gatewright_project::files::Document;

const HEADER: &str = "#jinja2:";

impl Scope {
    pub fn render_file(
        &self,
        path: &Path,
        options: &TemplateOptions,
    ) -> std::result::Result<String, TemplateError> {
        let file = Value::NULL.at(Origin::file(path));
        evaluate_within_limits(&file, || {
            let value = self.run_file(path, options, Map::new(), Caller::Module)?;
            let value = value.into_value()?;
            limits::walk_value(&value)?;
            if value.is_null() {
                return Ok(String::new());
            }
            Ok(Piece::Value(value).text()?.into_owned())
        })
    }

    pub(super) fn run_file(
        &self,
        path: &Path,
        options: &TemplateOptions,
        extra: Map,
        caller: Caller,
    ) -> Result<Output> {
        let files = &self.templar.files;
        let Document { text, source } = files.document(path)?;
        let mut options = options.clone();
        let (header, body) = read_header(&text, &mut options)
            .map_err(|error| error.at(Some(&Origin::file(path))))?;
        let mut variables = self.describe(path, &options);
        variables.overlay(&extra);
        // Neither changes how the file is compiled.
        (options.source, options.destination) = (None, None);
        let engine = self.templar.engine();
        let options = Arc::new(options);
        let scope = self.inside_file(path, variables, caller);
        let output = engine.run_file(&scope, path, body, header, options)?;
        if source.is_encrypted() {
            files.mask_text(&output.text()?);
        }
        Ok(output)
    }

    fn describe(&self, path: &Path, options: &TemplateOptions) -> Map {
        let host = rustix::system::uname();
        let host = host.nodename().to_string_lossy();
        let full_path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let metadata = path.metadata().ok();
        let owner = metadata.as_ref().map(|found| user_name(found.uid()));
        let modified = metadata.and_then(|found| found.modified().ok());
        let modified = modified.and_then(|time| Timestamp::try_from(time).ok());
        let modified = term::to_zoned(modified.unwrap_or_else(Timestamp::now), false);

        let mut variables = Map::new();
        if self.variables.get("ansible_managed").is_none() {
            let banner = self.templar.settings.ansible_managed.as_str();
            let banner = banner_template(&term::strftime(banner, &modified));
            variables.insert("ansible_managed", Value::authored(banner));
        }
        variables.insert("template_host", &*host);
        let written = options.source.as_deref().map_or(path, Path::new);
        variables.insert("template_path", written);
        variables.insert("template_fullpath", full_path.as_path());
        variables.insert("template_destpath", options.destination.clone());
        variables.insert("template_uid", owner);
        variables.insert("template_mtime", term::Moment::local(&modified));
        variables.insert("template_run_date", term::Moment::now(false));
        variables
    }
}

/// The setting is a Python format: it has three fields, and doubled braces stand for single ones.
fn banner_template(format: &str) -> String {
    const PARTS: [(&str, &str); 5] = [
        ("{{", "{"),
        ("}}", "}"),
        ("{host}", "{{ template_host }}"),
        ("{uid}", "{{ template_uid }}"),
        ("{file}", "{{ template_path }}"),
    ];
    let (mut template, mut rest) = (String::new(), format.chars());
    loop {
        let part = PARTS
            .iter()
            .find_map(|(part, meaning)| Some((rest.as_str().strip_prefix(part)?, meaning)));
        if let Some((after, meaning)) = part {
            template.push_str(meaning);
            rest = after.chars();
        } else if let Some(letter) = rest.next() {
            template.push(letter);
        } else {
            return template;
        }
    }
}

fn user_name(id: u32) -> Value {
    let account = accounts::find(|account| account.id == id);
    account.map_or(Kind::Int(id.into()).into(), |found| found.name.into())
}

/// What the `#jinja2:` line says beyond the options that a task can give too.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Header {
    /// It is not part of the text, but counts in line numbers.
    pub(super) lines: usize,
    pub(super) keeps_last_newline: bool,
}

/// Applies the settings of a `#jinja2:` line, and gives the text after it.
pub(super) fn read_header<'t>(
    text: &'t str,
    options: &mut TemplateOptions,
) -> Result<(Header, &'t str)> {
    let Some(rest) = text.strip_prefix(HEADER) else {
        return Ok((Header::default(), text));
    };
    let (line, body) = rest.split_once('\n').unwrap_or((rest, ""));
    let mut header = Header {
        lines: 1,
        ..Header::default()
    };
    for setting in line.split(',').filter(|text| !text.trim().is_empty()) {
        let (name, written) = setting.split_once(':').unwrap_or((setting, ""));
        apply(name.trim(), written.trim(), options, &mut header).map_err(|error| {
            error.remedy("write it as `#jinja2: trim_blocks: False, lstrip_blocks: True`")
        })?;
    }
    Ok((header, body))
}

fn apply(
    name: &str,
    written: &str,
    options: &mut TemplateOptions,
    header: &mut Header,
) -> Result<()> {
    let bad = |what: &str| EvalError::new(format!("in the `{HEADER}` line, `{name}` {what}"));
    let unquoted = ['"', '\''].into_iter().find_map(|quote| {
        let inside = written.strip_prefix(quote)?.strip_suffix(quote)?;
        Some(super::engine::unescape(inside))
    });
    // In Python any quoted word is true, even "False".
    let switch = match &unquoted {
        Some(text) => Some(!text.is_empty()),
        None => Value::from(written).to_switch(),
    };
    let switch = switch.ok_or_else(|| bad("must be True or False"));
    let text = unquoted.ok_or_else(|| bad("must be in quotes"));
    match name {
        "trim_blocks" => options.trim_blocks = Some(switch?),
        "lstrip_blocks" => options.lstrip_blocks = Some(switch?),
        "keep_trailing_newline" => header.keeps_last_newline = switch?,
        _ => *text_option(name, options).ok_or_else(|| bad("is not supported"))? = Some(text?),
    }
    Ok(())
}

pub(super) const TEXT_OPTIONS: [&str; 7] = [
    "newline_sequence",
    "block_start_string",
    "block_end_string",
    "variable_start_string",
    "variable_end_string",
    "comment_start_string",
    "comment_end_string",
];

pub(super) fn text_option<'o>(
    name: &str,
    options: &'o mut TemplateOptions,
) -> Option<&'o mut Option<String>> {
    let fields = [
        &mut options.newline_sequence,
        &mut options.block_start_string,
        &mut options.block_end_string,
        &mut options.variable_start_string,
        &mut options.variable_end_string,
        &mut options.comment_start_string,
        &mut options.comment_end_string,
    ];
    let mut named = TEXT_OPTIONS.into_iter().zip(fields);
    named.find_map(|(known, field)| (known == name).then_some(field))
}
