//! URLs and HTML.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::{Dict, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("urlencode", url_encode),
    ("urldecode", |input, _| {
        let text = input.text()?.replace('+', " ");
        Ok((&*percent_decode_str(&text).decode_utf8_lossy()).into())
    }),
    ("urlsplit", url_split),
    ("escape", |input, _| Ok(escape(&input)?.into())),
    ("e", |input, _| Ok(escape(&input)?.into())),
    ("forceescape", |input, _| Ok(escape(&input)?.into())),
    ("safe", |input, _| Ok(input.text()?.into())),
    ("striptags", strip_tags),
    ("urlize", super::links::urlize),
    ("xmlattr", xml_attributes),
];

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'.')
    .remove(b'-')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// The ampersand comes first, so that it is escaped first and read last.
const ENTITIES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("\"", "&#34;"),
    ("'", "&#39;"),
];

/// A URL cut up as Python's `urlsplit` cuts it: nothing is checked or decoded.
pub(crate) struct Url<'u> {
    pub(crate) scheme: String,
    pub(crate) netloc: &'u str,
    path: &'u str,
    query: &'u str,
    fragment: &'u str,
}

impl<'u> Url<'u> {
    pub(crate) fn split(url: &'u str) -> Self {
        let is_scheme = |word: &str| {
            let is_allowed =
                |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
            word.starts_with(char::is_alphabetic) && word.chars().all(is_allowed)
        };
        let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let scheme = rest.split_once(':').filter(|(word, _)| is_scheme(word));
        let (scheme, rest) = scheme.unwrap_or(("", rest));
        let located = rest
            .strip_prefix("//")
            .and_then(|rest| rest.split_at_checked(rest.find('/').unwrap_or(rest.len())));
        let (netloc, path) = located.unwrap_or(("", rest));
        Self {
            scheme: scheme.to_lowercase(),
            netloc,
            path,
            query,
            fragment,
        }
    }
}

fn url_split(input: Term, args: &mut Args) -> Result<Term> {
    let text = input.string()?;
    let url = Url::split(&text);
    let (login, address) = url.netloc.rsplit_once('@').unzip();
    let address = address.unwrap_or(url.netloc);
    let (user, password) = login.and_then(|it| it.split_once(':')).unzip();
    let bracketed = address.strip_prefix('[').and_then(|it| it.split_once(']'));
    let (host, port) = bracketed
        .or(address.split_once(':'))
        .unwrap_or((address, ""));
    let port = Some(port.trim_start_matches(':')).filter(|port| !port.is_empty());
    let port = port
        .map(|port| port.parse::<u16>().map(i64::from))
        .transpose();
    let port = port.map_err(|_| EvalError::new("the port is not a number up to 65535"))?;
    let host = Some(host.to_lowercase()).filter(|host| !host.is_empty());
    let parts = Dict::from_iter([
        ("fragment", Term::from(url.fragment)),
        ("hostname", host.into()),
        ("netloc", url.netloc.into()),
        ("password", password.into()),
        ("path", url.path.into()),
        ("port", port.into()),
        ("query", url.query.into()),
        ("scheme", url.scheme.into()),
        ("username", user.or(login).into()),
    ]);
    match &*args.text_or("query", "")? {
        "" => Ok(parts.into()),
        name => parts
            .field(name)
            .ok_or_else(|| EvalError::new(format!("a URL has no part `{name}`"))),
    }
}

fn url_encode(input: Term, _: &mut Args) -> Result<Term> {
    let encoded = |term: &Term, set| -> Result<String> {
        let bytes = term.bytes()?;
        limits::make_text(bytes.len() * 3)?;
        Ok(percent_encode(&bytes, set).to_string())
    };
    let pairs = match &input {
        Term::Dict(dict) => {
            let entries = dict.entries().into_iter();
            entries.map(|(key, term)| vec![key.into(), term]).collect()
        }
        Term::List(pairs) => pairs
            .to_vec()
            .iter()
            .map(Term::items)
            .collect::<Result<Vec<_>>>()?,
        _ => return Ok(encoded(&input, IN_PATH)?.into()),
    };
    let field = |pair: &Vec<Term>| match pair.as_slice() {
        [key, value] => Ok(format!(
            "{}={}",
            encoded(key, IN_QUERY)?,
            encoded(value, IN_QUERY)?
        )),
        _ => Err(EvalError::new(
            "each item must be a pair of a name and a value",
        )),
    };
    let fields: Vec<_> = pairs.iter().map(field).collect::<Result<_>>()?;
    Ok(fields.join("&").replace("%20", "+").into())
}

pub(super) fn escape(input: &Term) -> Result<String> {
    let text = input.text()?.to_string();
    limits::make_text(text.len() + 4 * text.matches(['&', '<', '>', '"', '\'']).count())?;
    let replace = |text: String, (plain, entity): &(&str, &str)| text.replace(plain, entity);
    Ok(ENTITIES.iter().fold(text, replace))
}

fn strip_tags(input: Term, args: &mut Args) -> Result<Term> {
    let tags = "(?s)<!--.*?-->|<[^>]*>";
    let tags = args.scope.templar.regex(tags, Default::default())?;
    let (bare, _) = tags.sub("", &input.text()?, 0)?;
    let text = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    let named = [("\"", "&quot;"), ("'", "&apos;"), ("\u{a0}", "&nbsp;")];
    let entities = named.iter().chain(ENTITIES.iter().rev());
    Ok(entities
        .fold(text, |text, (plain, it)| text.replace(it, plain))
        .into())
}

fn xml_attributes(input: Term, args: &mut Args) -> Result<Term> {
    let mut out = String::new();
    for (name, term) in input.dict()?.entries() {
        let name = escape(&name.into())?;
        if name.contains(|it: char| it.is_whitespace() || "/=".contains(it)) {
            return Err(EvalError::new(format!("`{name}` cannot name an attribute")));
        }
        if term.is_defined()? && !term.is_null() {
            out.push_str(&format!(" {name}=\"{}\"", escape(&term)?));
        }
    }
    let with_space = args.flag_or("autospace", true)?;
    Ok(if with_space { &out } else { out.trim_start() }.into())
}
