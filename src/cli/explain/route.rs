//! Shows how a host is reached, and which of a play's tasks use another route.

use gatewright_data::Error;

use super::View;
use super::layout::{place, table};
use super::redactor::Redactor;
use crate::connection::{Endpoint, Setting};
use crate::playbook::{Action, Play};
use crate::runner::Destination;

pub(super) fn describe(view: &View<'_>, redactor: &Redactor) -> Result<Vec<String>, Error> {
    let destination = match view.play {
        Some(play) => Destination::of_task(view.workspace, &play.gathering, view.host, &view.vars)?,
        None => Destination::of_host(view.workspace, view.host, &view.vars),
    };
    let endpoint = destination.endpoint()?;
    let settings = destination.settings()?;
    let rows: Vec<_> = settings.iter().map(|it| row(it, redactor)).collect();

    let mut lines = vec![format!("{}: {}", view.host, endpoint.route())];
    lines.extend(table(&rows));
    let others = view.play.map(|play| other_routes(view, play, &endpoint));
    if let Some(others) = others.filter(|others| !others.is_empty()) {
        lines.push("Tasks that go another way:".to_owned());
        lines.extend(others.iter().map(|line| redactor.name(line)));
    }
    Ok(lines)
}

fn row(setting: &Setting, redactor: &Redactor) -> [String; 3] {
    let source = match &setting.provenance {
        None => "default".to_owned(),
        Some(by) if by.origin.is_none() => by.name.clone(),
        Some(by) => format!("{} at {}", by.name, place(by.origin.as_ref())),
    };
    [setting.name.into(), redactor.name(&setting.value), source]
}

fn other_routes(view: &View<'_>, play: &Play, usual: &Endpoint) -> Vec<String> {
    let mut rows = Vec::new();
    play.walk(&mut |task, _| {
        if !matches!(
            task.action,
            Action::Module(_) | Action::Library(_) | Action::Python(_) | Action::Templated(_)
        ) {
            return;
        }
        let found = Destination::of_task(view.workspace, task, view.host, &view.vars)
            .and_then(|destination| Ok((destination.endpoint()?, destination.name)));
        let route = match found {
            Ok((endpoint, name)) if endpoint == *usual && name == view.host => return,
            Ok((endpoint, name)) => format!("{name}: {}", endpoint.route()),
            Err(error) => format!("not known before the run: {}", error.message),
        };
        let heading = task.heading(&task.title().to_string());
        rows.push([place(task.origin.as_ref()), heading, route]);
    });
    table(&rows)
}
