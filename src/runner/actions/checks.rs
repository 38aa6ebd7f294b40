//! `debug`, `assert` and `fail`.

use gatewright_data::{Error, Map, Value};

use crate::playbook::one_or_many;
use crate::runner::events::{Shown, Verdict};
use crate::runner::task::{Prepared, TaskOutcome, first_false};
use crate::template::TemplateError;

pub(super) fn debug(prepared: &Prepared, verbosity: u8) -> Result<TaskOutcome, TemplateError> {
    let arguments = &prepared.arguments;
    if arguments
        .get("verbosity")
        .and_then(Value::to_integer)
        .is_some_and(|least| least > verbosity.into())
    {
        let fields = Map::from_iter([("skipped_reason", "Verbosity threshold not met.")]);
        return Ok(TaskOutcome {
            verdict: Verdict::Skipped,
            ..TaskOutcome::ok(fields)
        });
    }
    let field = match (arguments.entry("var"), arguments.get("msg")) {
        (Some((key, _)), Some(_)) => {
            return Err(Error::new("`msg` and `var` exclude each other")
                .remedy("remove one")
                .at(key.origin())
                .into());
        }
        (Some((_, expression)), None) => (expression.to_string(), value_of(expression, prepared)?),
        (None, message) => (
            "msg".to_owned(),
            message.cloned().unwrap_or_else(|| "Hello world!".into()),
        ),
    };
    Ok(TaskOutcome {
        shown: Shown::Debug,
        ..TaskOutcome::ok(Map::from_iter([field]))
    })
}

fn value_of(expression: &Value, prepared: &Prepared) -> Result<Value, TemplateError> {
    let Some(text) = expression.as_str() else {
        return Ok(expression.clone());
    };
    // A name built by a template is untrusted: it may select a variable but must not run as code.
    let is_path = text
        .chars()
        .all(|character| character.is_alphanumeric() || "_.[]'\"-".contains(character));
    match prepared
        .scope
        .evaluate(&expression.with_trust(expression.is_trusted() || is_path))
    {
        Err(failure) if failure.undefined => {
            Ok(format!("VARIABLE IS NOT DEFINED! {}", failure.error.message).into())
        }
        evaluated => evaluated,
    }
}

pub(super) fn assert(prepared: &Prepared) -> Result<TaskOutcome, TemplateError> {
    let (arguments, scope) = (&prepared.arguments, &prepared.scope);
    let message = |names: &[&str], usual: &str| -> Result<Value, TemplateError> {
        let given = names
            .iter()
            .find_map(|name| arguments.get(name))
            .map(|message| scope.render(message))
            .transpose()?;
        Ok(given
            .filter(|message| !message.is_null() && !message.is_omit())
            .unwrap_or_else(|| usual.into()))
    };
    let written = arguments.get("that").unwrap_or(&Value::NULL);
    // One template may give the whole list of conditions.
    let listed = written
        .is_template()
        .then(|| scope.render(written).ok())
        .flatten();
    let conditions = listed
        .as_ref()
        .and_then(Value::as_list)
        .unwrap_or_else(|| one_or_many(written));
    let mut outcome = match first_false(conditions, scope)? {
        None => TaskOutcome::ok(Map::from_iter([(
            "msg",
            message(&["success_msg"], "All assertions passed")?,
        )])),
        Some(condition) => {
            let message = message(&["fail_msg", "msg"], "Assertion failed")?;
            let mut outcome =
                TaskOutcome::failed(Error::new(message.to_string()).at(condition.origin()));
            outcome.fields.extend([
                ("msg", message),
                ("assertion", condition.with_trust(false)),
                ("evaluated_to", false.into()),
            ]);
            outcome
        }
    };
    if arguments.get("quiet").and_then(Value::to_switch) != Some(true) {
        outcome.shown = Shown::Result;
    }
    Ok(outcome)
}

pub(super) fn fail(arguments: &Map) -> TaskOutcome {
    let message = arguments
        .get("msg")
        .cloned()
        .unwrap_or_else(|| "Failed as requested from task".into());
    let mut outcome = TaskOutcome::failed(Error::new(message.to_string()));
    outcome.fields.insert("msg", message);
    outcome
}
