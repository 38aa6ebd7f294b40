//! Values from INI, properties and CSV files.

use gatewright_data::ini::Item;
use gatewright_data::regex::Flags;
use gatewright_data::{Error, Origin, Source};
use indexmap::IndexMap;

use super::{Lookup, each_with_options, files, size, switch};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::Term;

pub(super) const LOOKUPS: Table<Lookup> = &[
    ("ini", |terms, options| {
        each_with_options(&terms, &INI_OPTIONS, options, ini)
    }),
    ("csvfile", |terms, options| {
        let known = ["file", "col", "keycol", "delimiter", "default", "encoding"];
        each_with_options(&terms, &known, options, csv_file)
    }),
];

const INI_OPTIONS: [&str; 10] = [
    "file",
    "section",
    "type",
    "re",
    "default",
    "encoding",
    "case_sensitive",
    "allow_no_value",
    "allow_none",
    "interpolation",
];

/// The file that the options name, and its text.
fn read(options: &mut Args, default: &str) -> Result<(std::path::PathBuf, String)> {
    let path = files::find(options.scope, "files", &options.text_or("file", default)?)?;
    let (files, encoding) = (
        &options.scope.templar.files,
        options.text_or("encoding", "utf-8")?,
    );
    let text = match encoding.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "utf8sig" | "utf16" | "ascii" => files.text(&path)?,
        "latin1" | "iso88591" => files.bytes(&path)?.into_iter().map(char::from).collect(),
        _ => {
            return Err(EvalError::new(format!(
                "the encoding `{encoding}` is not supported"
            )));
        }
    };
    limits::spend(text.len() / 32)?;
    Ok((path, text))
}

fn csv_file(key: &str, options: &mut Args) -> Result<Vec<Term>> {
    let (path, text) = read(options, "ansible.csv")?;
    let (column, key_column) = (size(options, "col", 1)?, size(options, "keycol", 0)?);
    let default = options.optional("default");
    let delimiter = match options.text_or("delimiter", "TAB")?.as_bytes() {
        b"TAB" | b"\\t" => b'\t',
        [only] => *only,
        _ => return Err(EvalError::new("`delimiter` is one character, or `TAB`")),
    };
    let mut reader = csv::ReaderBuilder::new();
    reader
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter);
    let rows = reader.from_reader(text.as_bytes()).into_records();
    let Some(row) = rows.flatten().find(|row| row.get(key_column) == Some(key)) else {
        return Ok(default.into_iter().collect());
    };
    let missing = || {
        let line = row
            .position()
            .map_or(0, |position| position.line() as usize);
        let error = Error::new(format!("the row of `{key}` has no column {column}"));
        let error = error.remedy("columns count from 0; check `delimiter`");
        error.at(&Origin::new(&Source::new(&path), line, 0))
    };
    let cell = Term::from(row.get(column).ok_or_else(missing)?);
    options.scope.note_derived(&text, &cell);
    Ok(vec![cell])
}

type Section = IndexMap<String, Option<String>>;

/// How the lines are read.
struct Dialect {
    keeps_case: bool,
    allows_bare_keys: bool,
}

fn ini(key: &str, options: &mut Args) -> Result<Vec<Term>> {
    let (path, text) = read(options, "ansible.ini")?;
    let section = options.text_or("section", "global")?;
    let dialect = Dialect {
        keeps_case: switch(options, "case_sensitive", false)?,
        allows_bare_keys: switch(options, "allow_no_value", false)?
            | switch(options, "allow_none", false)?,
    };
    let opening = match &*options.text_or("type", "ini")? {
        "ini" => None,
        "properties" => Some(&*section),
        _ => return Err(EvalError::new("`type` is `ini` or `properties`")),
    };
    let mut sections = dialect.parse(&text, opening).map_err(|(line, cause)| {
        Error::new(cause).at(&Origin::new(&Source::new(&path), line, 0))
    })?;
    let mut entries = sections.get("DEFAULT").cloned().unwrap_or_default();
    entries.extend(sections.swap_remove(&*section).ok_or_else(|| {
        let error = Error::new(format!("{} has no section `{section}`", path.display()));
        error.suggest(&section, sections.keys().map(String::as_str))
    })?);
    let interpolates = switch(options, "interpolation", true)?;
    let default = options.named("default").unwrap_or_else(|| "".into());
    let wanted: Vec<_> = if switch(options, "re", false)? {
        let regex = options.scope.templar.regex(key, Flags::default())?;
        let mut fitting = Vec::new();
        for (name, value) in &entries {
            fitting.extend(regex.matches(name)?.then_some(value));
        }
        fitting
    } else {
        match entries.get(&dialect.key(key)) {
            Some(value) => vec![value],
            None => return Ok(Vec::from_iter((!default.is_null()).then_some(default))),
        }
    };
    let finished = |value: &String| {
        let value = if interpolates {
            Term::from(dialect.interpolate(value, &entries)?)
        } else {
            value.as_str().into()
        };
        options.scope.note_derived(&text, &value);
        Ok(value)
    };
    wanted.into_iter().flatten().map(finished).collect()
}

impl Dialect {
    fn key(&self, written: &str) -> String {
        if self.keeps_case {
            written.trim().into()
        } else {
            written.trim().to_lowercase()
        }
    }

    /// The error is a line number and a cause.
    fn parse(
        &self,
        text: &str,
        opening: Option<&str>,
    ) -> std::result::Result<IndexMap<String, Section>, (usize, &'static str)> {
        let mut sections =
            IndexMap::from_iter(opening.map(|name| (name.to_owned(), Section::new())));
        let mut section = opening;
        for (line, item) in gatewright_data::ini::parse(text) {
            match item {
                Item::Section(name) => {
                    if sections.insert(name.into(), Section::new()).is_some() && name != "DEFAULT" {
                        return Err((line, "this section is there twice"));
                    }
                    section = Some(name);
                }
                Item::Entry { key, value } => {
                    let entries = section.and_then(|name| sections.get_mut(name));
                    let entries = entries.ok_or((line, "a key comes before any `[section]`"))?;
                    if value.is_none() && !self.allows_bare_keys {
                        return Err((
                            line,
                            "this line is neither a `[section]` nor a `key = value`",
                        ));
                    }
                    if entries.insert(self.key(key), value).is_some() {
                        return Err((line, "this key is in its section twice"));
                    }
                }
            }
        }
        Ok(sections)
    }

    /// Fills in `%(key)s` and `%%`.
    fn interpolate(&self, mut rest: &str, entries: &Section) -> Result<String> {
        let mut out = String::new();
        while let Some((plain, marked)) = rest.split_once('%') {
            let reference = marked.strip_prefix('(').and_then(|it| it.split_once(")s"));
            let reference = reference
                .and_then(|(key, after)| Some((entries.get(&self.key(key))?.as_deref()?, after)));
            let (filled, after) = match (marked.strip_prefix('%'), reference) {
                (Some(after), _) => ("%".into(), after),
                (_, Some((value, after))) => (
                    limits::in_value(|| self.interpolate(value, entries))?,
                    after,
                ),
                _ => {
                    return Err(EvalError::new("a `%` in the value refers to no key")
                        .remedy("write `%%`, or pass `interpolation=false`"));
                }
            };
            out.extend([plain, &filled]);
            limits::make_text(out.len())?;
            rest = after;
        }
        Ok(out + rest)
    }
}
