//! A variable's value, and every definition of it.

use std::sync::Arc;

use gatewright_data::{Error, Origin, Value};

use super::View;
use super::layout::{place, table};
use super::redactor::Redactor;
use crate::template::Variables;
use crate::vars::Level;

type Definition = (Level, Value);

pub(super) fn check_defined(views: &[View<'_>], name: &str) -> Result<(), Error> {
    let is_defined =
        |view: &View<'_>| view.vars.get(name).is_some() || !task_definitions(view, name).is_empty();
    if views.iter().any(is_defined) {
        return Ok(());
    }
    let known: Vec<_> = views.iter().flat_map(|view| view.vars.names()).collect();
    let remedy = if views.iter().any(|view| view.play.is_some()) {
        "facts, `set_fact`, `register` and includes define theirs only in a run"
    } else {
        "pass --playbook to see the variables of plays and roles too"
    };
    Err(
        Error::new(format!("nothing defines `{name}` for this host"))
            .remedy(remedy)
            .suggest(name, known.iter().map(|name| &**name)),
    )
}

pub(super) fn describe(view: &View<'_>, name: &str, redactor: &mut Redactor) -> Vec<String> {
    let definitions = view.vars.definitions(name);
    let of_tasks = task_definitions(view, name);
    let every = definitions.iter().chain(&of_tasks);
    redactor.learn_overridden(view, name, every.map(|(_, value)| value));

    let scope = view.workspace.templar.scope(Arc::new(view.vars.clone()));
    let mut lines = vec![match scope.variable(name) {
        Ok(Some(value)) => format!("{name} = {}", redactor.value(name, &value)),
        Ok(None) => format!("{name} is not defined for the whole play"),
        Err(failure) => {
            let cause = redactor.name(&failure.error.message);
            format!("{name} has no value before the run: {cause}")
        }
    }];
    let row = |status: &str, (level, value): &Definition| {
        let (level, place) = (level.name().to_owned(), place(value.origin()));
        [status.to_owned(), level, place, redactor.value(name, value)]
    };
    // The runner's own variables, such as `inventory_hostname`, override every definition.
    let winner = definitions.first().map(|(_, value)| value);
    let is_built_in = view.vars.get(name).as_ref() != winner;
    let statuses = (!is_built_in).then_some("wins").into_iter();
    let statuses = statuses.chain(std::iter::repeat("loses"));
    let mut rows =
        Vec::from_iter(is_built_in.then(|| ["wins", "built in", "", ""].map(String::from)));
    rows.extend(
        statuses
            .zip(&definitions)
            .map(|(status, it)| row(status, it)),
    );
    rows.extend(of_tasks.iter().map(|it| row("wins in its tasks", it)));
    lines.extend(table(&rows));
    lines
}

/// The definitions that win in some of a play's tasks only: those of a task, a block or a role.
fn task_definitions(view: &View<'_>, name: &str) -> Vec<Definition> {
    let origin = |(_, value): &Definition| value.origin().cloned();
    let usual = view.vars.definitions(name);
    let mut seen: Vec<Option<Origin>> = usual.first().map(origin).into_iter().collect();
    let mut found = Vec::new();
    if let Some(play) = view.play {
        play.walk(&mut |task, _| {
            let definitions = view.vars.clone().in_task(task).definitions(name);
            let winner = definitions.into_iter().next();
            if let Some(winner) = winner.filter(|winner| !seen.contains(&origin(winner))) {
                seen.push(origin(&winner));
                found.push(winner);
            }
        });
    }
    found
}
