//! The result that somebody else's module prints: one of Ansible's, or a program in `library/`.

use gatewright_data::Value;
use serde_json::Value as Json;

use crate::host::Output;
use crate::{Called, Diff, Failure, Fields, Outcome, Result, Status};

/// Reads the first JSON object that starts a line of the output. Text may come before and after.
pub fn printed_result(output: &Output, shows_deprecations: bool) -> Called {
    let stdout = output.stdout_text();
    let Some(mut fields) = first_object(&without_lone_surrogates(&stdout)) else {
        let failure = Failure::new("the module printed no JSON object")
            .remedy("see `module_stdout` and `module_stderr`")
            .with("module_stdout", stdout)
            .with("module_stderr", output.stderr_text())
            .with("rc", output.code);
        return Called {
            result: Err(failure),
            module_args: None,
        };
    };
    if fields.contains_key("_ansible_crashed") {
        fields.insert("module_stderr".to_owned(), output.stderr_text().into());
        fields.insert("rc".to_owned(), output.code.into());
    }
    let invocation = fields.shift_remove("invocation");
    Called {
        module_args: invocation.and_then(|mut it| Some(it.get_mut("module_args")?.take())),
        result: judge(without_private_keys(fields), shows_deprecations),
    }
}

fn first_object(text: &str) -> Option<Fields> {
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let rests = line_starts.filter_map(|at| text.get(at..));
    let parse = |rest| {
        serde_json::Deserializer::from_str(rest)
            .into_iter()
            .next()?
            .ok()
    };
    rests.filter(|rest| rest.starts_with('{')).find_map(parse)
}

/// Python writes a byte that is not UTF-8 as an escape from `\udc80` to `\udcff`, which is no JSON.
fn without_lone_surrogates(text: &str) -> String {
    let (mut mended, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        mended += before;
        let unit = escape
            .strip_prefix('u')
            .and_then(|it| u16::from_str_radix(it.get(..4)?, 16).ok());
        let length = match unit {
            Some(0xd800..0xdc00) => r"ud83d\ude00".len(),
            Some(_) => "u00e9".len(),
            None => 1,
        };
        let (escape, after) = escape.split_at_checked(length).unwrap_or(("", escape));
        match unit {
            Some(0xdc00..0xe000) => mended.push(char::REPLACEMENT_CHARACTER),
            _ => mended.extend(["\\", escape]),
        }
        rest = after;
    }
    mended + rest
}

fn judge(mut fields: Fields, shows_deprecations: bool) -> Result<Outcome> {
    let has_bad_code = fields
        .get("rc")
        .is_some_and(|code| code != 0 && code != "0");
    let mut flag = |name: &str| {
        fields
            .shift_remove(name)
            .map(|it| Value::from(it).is_truthy())
    };
    let has_failed = flag("failed").unwrap_or(has_bad_code);
    let status = match (flag("skipped"), flag("changed")) {
        (Some(true), _) => Status::Skipped,
        (_, Some(true)) => Status::Changed,
        _ => Status::Ok,
    };
    let mut warnings = messages(fields.shift_remove("warnings").as_ref());
    let deprecations = messages(fields.shift_remove("deprecations").as_ref());
    let deprecations = deprecations.into_iter().filter(|_| shows_deprecations);
    warnings.extend(deprecations.map(|message| format!("deprecated: {message}")));
    // From 2.19 this is an object of Ansible's own, with the message once more.
    fields.retain(|name, value| name != "exception" || !value.is_object());
    let outcome = Outcome {
        status,
        diffs: one_or_many(fields.get("diff")).iter().map(diff).collect(),
        warnings,
        fields,
        summary: None,
    };
    if !has_failed {
        return Ok(outcome);
    }
    let message = outcome.fields.get("msg").map(text_of);
    Err(Failure::new(message.unwrap_or_else(|| "the module failed".to_owned())).after(outcome))
}

fn one_or_many(json: Option<&Json>) -> &[Json] {
    match json {
        None | Some(Json::Null) => &[],
        Some(Json::Array(items)) => items,
        Some(only) => std::slice::from_ref(only),
    }
}

fn text_of(json: &Json) -> String {
    Value::from(json.clone()).to_string()
}

/// A warning is text or `{msg}` up to 2.18, and `{event: {msg}}` from 2.19.
fn messages(given: Option<&Json>) -> Vec<String> {
    let message = |entry: &Json| {
        let event = entry.get("event").unwrap_or(entry);
        text_of(event.get("msg").unwrap_or(entry))
    };
    one_or_many(given).iter().map(message).collect()
}

fn diff(given: &Json) -> Diff {
    let side = |name: &str| match &given[name] {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => format!("{other:#}\n"),
    };
    let subject = given["after_header"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    match given["prepared"].as_str() {
        Some(lines) => Diff::Lines {
            subject,
            lines: lines.lines().map(str::to_owned).collect(),
        },
        None => Diff::Text {
            subject,
            before: side("before"),
            after: side("after"),
        },
    }
}

fn without_private_keys(fields: Fields) -> Fields {
    fn inside(json: Json) -> Json {
        match json {
            Json::Object(fields) => without_private_keys(fields).into(),
            Json::Array(items) => items.into_iter().map(inside).collect(),
            scalar => scalar,
        }
    }
    let public = fields
        .into_iter()
        .filter(|(key, _)| !key.starts_with("_ansible_"));
    public.map(|(key, value)| (key, inside(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        let printed = r#"{ noise
{"text": "a\udcffb \ud83d\udc80 \\udcff"} more noise"#;
        let fields = first_object(&without_lone_surrogates(printed)).unwrap();
        assert_eq!(fields["text"], "a\u{fffd}b \u{1f480} \\udcff");
    }
}
