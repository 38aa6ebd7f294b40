//! `consul_who_can`: the tokens that may do one thing, and the rule that lets each.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::table::{aligned, printable};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::cluster::{Cluster, Token};
use super::rights::{Action, Answer, Question};
use super::rule::Resource;
use super::{Source, checks};

/// Lists the tokens that Consul would allow to do one thing, each with the rule that decides, and
/// those that could grant it to themselves. It needs `acl = "read"`, and no token's secret. In a
/// check run it sees what earlier tasks would have changed.
///
/// The answer covers the tokens that exist. It leaves out those that a future login would make, an
/// agent's recovery token, and `down_policy`. Only an agent of a datacenter knows the tokens that
/// are local to it. Consul Enterprise is refused, because namespaces and partitions are not
/// evaluated.
///
/// Consul has a bug when one token holds two policies with a rule for the same service: its cache
/// can apply the merged rule to other holders of the first policy. This gives the intended answer,
/// and warns where that can happen.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct WhoCan {
    /// What is done. `list` and `write-prefix`, a recursive delete, are for keys.
    access: Action,
    /// What it is done to.
    resource: Resource,
    /// The key, service, node and so on. For `intention`, the destination service, or `*`.
    name: Option<String>,
    /// Where it is done. Default: the agent's datacenter.
    datacenter: Option<String>,
    /// Fail if any token but these, by description or accessor, is allowed or can grant it to
    /// itself.
    only: Option<Vec<String>>,
    /// Explain the answer for this token alone.
    accessor_id: Option<String>,
    /// With `accessor_id`: fail unless this is the answer.
    expect: Option<Expectation>,
    #[serde(flatten)]
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Expectation {
    Allowed,
    Denied,
}

impl Module for WhoCan {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_who_can",
        summary: "List the tokens that may do something",
        examples: "- name: Only the deployer and the administrator can write the password
  gatewright.cloud.consul_who_can:
    access: write
    resource: key
    name: app/db/password
    only: [deploy, Bootstrap Token (Global Management)]
",
        command_examples:
            "gatewright consul who-can --access write --resource key --name app/db/password
gatewright consul who-can --access write --resource acl --snapshot acls.json --json",
        returns: &[
            (
                "allowed",
                "The tokens that may, each with `accessor_id`, `description` and `via`.",
            ),
            (
                "can_escalate",
                "The tokens with `acl = \"write\"`, in the same form.",
            ),
            ("unknown", "Why the lists may be incomplete."),
            (
                "verdict",
                "With `accessor_id`: `allowed`, `denied` or `unknown`.",
            ),
            ("via", "With `accessor_id`: the rule that decides."),
        ],
        ..crate::modules::READING
    };

    fn check(args: &Self) -> Result<Vec<Failure>> {
        args.question().map(|_| Vec::new())
    }

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let question = args.question()?;
        let cluster = Cluster::of(&args.source.snapshot(context).await?)?;
        args.answer(&question, &cluster)
    }
}

/// The answers for some tokens.
#[derive(Default)]
struct Survey<'a> {
    allowed: Vec<(&'a Token, String)>,
    can_escalate: Vec<(&'a Token, String)>,
    unknown: Vec<String>,
}

impl WhoCan {
    fn question(&self) -> Result<Question<'_>> {
        let refusal = |parameter, message: &str| Err(Failure::new(message).parameter(parameter));
        let (resource, word) = (self.resource, self.resource.word());
        if matches!(self.access, Action::List | Action::WritePrefix) && resource != Resource::Key {
            return refusal("access", &format!("`access` to {word} is read or write"));
        }
        if resource.has_names() && self.name.is_none() {
            return refusal("name", &format!("`name` is required: which {word}?"));
        }
        let name = self.name.as_deref().unwrap_or_default();
        if !resource.has_names() && !name.is_empty() {
            return refusal("name", &format!("{word} has no names: leave `name` out"));
        }
        if self.accessor_id.is_none() && self.expect.is_some() {
            return refusal(
                "expect",
                "`expect` needs `accessor_id`; for all tokens, use `only`",
            );
        }
        if self.accessor_id.is_some() && self.only.is_some() {
            return refusal(
                "only",
                "`only` is for all tokens; with `accessor_id`, use `expect`",
            );
        }
        Ok(Question {
            action: self.access,
            resource,
            name,
        })
    }

    fn answer(&self, question: &Question, cluster: &Cluster) -> Result<Outcome> {
        if !cluster.dialect.has(question.resource) {
            let message = format!("this Consul has no resource `{}`", question.resource.word());
            return Err(Failure::new(message).remedy("ask about `operator`, which covers it"));
        }
        let datacenter = self.datacenter.as_deref().filter(|it| !it.is_empty());
        let datacenter = datacenter.unwrap_or(&cluster.datacenter);
        if let Some(accessor_id) = &self.accessor_id {
            return self.explain(accessor_id.trim(), question, cluster, datacenter);
        }
        let mut survey = Survey::of(&cluster.tokens, question, cluster, datacenter);
        if datacenter != cluster.datacenter {
            let reason = format!("only an agent of {datacenter} knows the tokens local to it");
            survey.unknown.push(reason);
        }
        let mut outcome = survey.outcome().summary(survey.text(question));
        outcome.warnings = checks::shared_rule_warnings(cluster, question, datacenter);
        match &self.only {
            Some(only) => survey.require_only(only, question, cluster, outcome),
            None => Ok(outcome),
        }
    }

    fn explain(
        &self,
        accessor_id: &str,
        question: &Question,
        cluster: &Cluster,
        datacenter: &str,
    ) -> Result<Outcome> {
        let mut tokens = cluster.tokens.iter();
        let Some(token) = tokens.find(|it| it.accessor_id.eq_ignore_ascii_case(accessor_id)) else {
            // Not quoted: it may be a secret, given by mistake.
            return Err(
                Failure::new("no token has that `accessor_id`, or it has expired")
                    .remedy("give the token's accessor, not its secret or its description")
                    .parameter("accessor_id"),
            );
        };
        let survey = Survey::of(std::slice::from_ref(token), question, cluster, datacenter);
        let Answer { is_allowed, via } = cluster.answer(token, question, datacenter);
        let (verdict, met) = match is_allowed {
            Some(true) => ("allowed", Some(Expectation::Allowed)),
            Some(false) => ("denied", Some(Expectation::Denied)),
            None => ("unknown", None),
        };
        let mut lines = vec![format!("{verdict}: {}, {question}", token.name)];
        lines.push(format!("  {via}"));
        let others = cluster
            .relevant_rules(token, question, datacenter)
            .into_iter();
        lines.extend(
            others
                .filter(|it| *it != via)
                .map(|it| format!("  does not decide: {it}")),
        );
        if let (Some(false), Some((_, via))) = (is_allowed, survey.can_escalate.first()) {
            lines.push(format!("  it could grant it to itself: {via}"));
        }
        let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
        let outcome = survey.outcome().summary(lines.join("\n"));
        let outcome = outcome.with("verdict", verdict).with("via", via.as_str());
        if self.expect.is_some() && self.expect != met {
            let message = format!("for {}, {question} is {verdict}: {via}", token.name);
            return Err(Failure::new(message).parameter("expect").after(outcome));
        }
        Ok(outcome)
    }
}

impl<'a> Survey<'a> {
    fn of(tokens: &'a [Token], question: &Question, cluster: &Cluster, datacenter: &str) -> Self {
        let mut survey = Self::default();
        let mut undecided: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for token in tokens {
            let Answer { is_allowed, via } = cluster.answer(token, question, datacenter);
            match is_allowed {
                Some(true) => survey.allowed.push((token, via)),
                Some(false) => {}
                None => undecided.entry(via).or_default().push(&token.name),
            }
            // A global token that is made in the agent's datacenter holds in the other one too.
            let escalation = cluster.management_rule(token, datacenter);
            let escalation =
                escalation.or_else(|| cluster.management_rule(token, &cluster.datacenter));
            survey
                .can_escalate
                .extend(escalation.map(|via| (token, via)));
        }
        let reasons = undecided.into_iter();
        let reasons = reasons.map(|(reason, names)| format!("{}: {reason}", names.join(", ")));
        survey.unknown = reasons.collect();
        survey
    }

    fn outcome(&self) -> Outcome {
        let entry = |(token, via): &(&Token, String)| json!({ "accessor_id": token.accessor_id, "description": token.description, "via": via });
        Outcome::ok()
            .with("allowed", Json::from_iter(self.allowed.iter().map(entry)))
            .with(
                "can_escalate",
                Json::from_iter(self.can_escalate.iter().map(entry)),
            )
            .with("unknown", self.unknown.clone())
    }

    fn text(&self, question: &Question) -> String {
        let row = |(token, via): &(&Token, String)| [token.name.clone(), via.clone()];
        let mut lines = aligned(self.allowed.iter().map(row));
        if lines.is_empty() && self.unknown.is_empty() {
            lines.push(format!("no token can {question}"));
        }
        let allowed: BTreeSet<_> = self.allowed.iter().map(|it| &it.0.accessor_id).collect();
        let others = self.can_escalate.iter();
        let others = others.filter(|(token, _)| !allowed.contains(&token.accessor_id));
        let others = aligned(others.map(row));
        if !others.is_empty() {
            lines.push("could grant it to itself:".to_owned());
            lines.extend(others.iter().map(|line| format!("  {line}")));
        }
        let reasons = self.unknown.iter();
        lines.extend(reasons.map(|reason| format!("unknown: {}", printable(reason))));
        lines.join("\n")
    }

    fn require_only(
        &self,
        only: &[String],
        question: &Question,
        cluster: &Cluster,
        mut outcome: Outcome,
    ) -> Result<Outcome> {
        let names = |name: &str, token: &Token| {
            name.eq_ignore_ascii_case(&token.accessor_id)
                || !name.is_empty() && name == token.description
        };
        for (index, name) in only.iter().enumerate() {
            if !cluster.tokens.iter().any(|token| names(name, token)) {
                outcome = outcome.warn(format!("entry {} of `only` names no token", index + 1));
            }
        }
        let found = self.allowed.iter().chain(&self.can_escalate);
        let others = found.filter(|(token, _)| !only.iter().any(|name| names(name, token)));
        let others: BTreeSet<_> = others.map(|(token, _)| token.name.as_str()).collect();
        let message = if !others.is_empty() {
            let others = Vec::from_iter(others).join(", ");
            format!("other tokens can {question}, or grant it to themselves: {others}")
        } else if !self.unknown.is_empty() {
            format!(
                "it is not known who else can {question}: {}",
                self.unknown.join("; ")
            )
        } else {
            return Ok(outcome);
        };
        Err(Failure::new(message).parameter("only").after(outcome))
    }
}
