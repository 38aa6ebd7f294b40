//! Finds unsupported connections, and delegates that Ansible would run on the controller.

use gatewright_data::Error;

use super::Linter;
use super::finding::{FindingKind, Reachability};
use super::visit::Visit;
use crate::connection::{Endpoint, Keywords, Request};
use crate::playbook::Keyword;
use crate::runner::connection_keywords;

impl Linter<'_> {
    pub(super) fn check_route(&mut self, visit: &Visit<'_>) {
        let (task, view) = (visit.task, &visit.view);
        let Ok(Ok(keywords)) = view.attempt(|scope| connection_keywords(task, scope)) else {
            return;
        };
        let delegate = task.keywords.values(Keyword::DelegateTo).next();
        let Ok(delegate) = delegate.map(|name| view.render(name)).transpose() else {
            return self.unknown_delegate(visit, &keywords);
        };
        let delegate = delegate
            .as_ref()
            .and_then(|name| name.as_str())
            .map(str::trim);
        let name = delegate.unwrap_or(&visit.lint_host.name);
        let target = match delegate.map(|name| view.vars.as_delegate(name)) {
            None => view.clone(),
            Some(Ok(vars)) => view.with(vars),
            Some(Err(error)) => {
                return self
                    .findings
                    .add(FindingKind::Playbook, error, &visit.reach);
            }
        };
        let request = Request {
            name,
            scope: &target.known_only(),
            keywords: &keywords,
            is_implicit_localhost: target.vars.is_implicit_localhost(),
            is_delegate_outside_play: delegate.is_some() && !target.vars.is_in_play(),
        };
        let (kind, error) = match Endpoint::resolve(&request, &self.workspace.settings) {
            Err(error) => (FindingKind::Connection, Some(error)),
            Ok(endpoint) => (FindingKind::Delegate, endpoint.notice()),
        };
        if let Some(error) = error.filter(|_| {
            kind != FindingKind::Delegate || visit.reach.reachability > Reachability::Never
        }) {
            self.findings
                .add(kind, error.at(&task.origin), &visit.reach);
        }
    }

    fn unknown_delegate(&mut self, visit: &Visit<'_>, keywords: &Keywords) {
        let of_play = keywords.play_connection.as_ref().map(ToString::to_string);
        let is_local = of_play.is_some_and(|name| name.rsplit('.').next() == Some("local"));
        if is_local
            && keywords.connection.is_none()
            && visit.reach.reachability > Reachability::Never
        {
            let error = Error::new(
                "the play's `connection: local` does not cover a delegate outside the play: \
                 the task may run over SSH, where Ansible would run it on the controller",
            )
            .remedy("put `connection: local` or `connection: ssh` on the task to choose");
            self.findings.add(
                FindingKind::Delegate,
                error.at(&visit.task.origin),
                &visit.reach,
            );
        }
    }
}
