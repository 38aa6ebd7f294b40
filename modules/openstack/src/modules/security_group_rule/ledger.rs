//! One group's rules, read once and kept in step while a loop's items go through them in order.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::future::join;
use gatewright_api::{Applied, Context, Failure, Mode, Outcome, Result, reconcile};

use super::resource::RuleTask;
use super::{Args, State};
use crate::client::{self, Kind, Writer};
use crate::directory::Directory;
use crate::model::{Group, Label, Reference, Rule, RuleRequest, StoredRule, WantedRule, printable};
use crate::modules::turn::Turn;

/// How often a bulk request may lose a race before the items go one by one.
const BULK_ATTEMPTS: usize = 2;

pub(super) struct Ledger {
    pub(super) directory: Directory,
    pub(super) label: Label,
    pub(super) state: State,
    writer: Writer,
    group: Mutex<Group>,
    /// The results of the bulk requests, each kept for the first item that asks for that rule.
    ahead: Mutex<HashMap<Rule, Result<StoredRule>>>,
}

/// An item once its remote has been sought.
enum Item {
    Wanted(WantedRule),
    Decided(Result<Outcome>),
}

/// One result for each request, or the failure that all the valid ones share.
pub(super) async fn settle(
    args: &Args,
    requests: &[Result<RuleRequest>],
    context: &Context,
) -> Result<Vec<Result<Outcome>>> {
    let (reader, writer) = client::connect(&args.access, context).await?;
    let directory = Directory::new(reader);
    let valid = Vec::from_iter(requests.iter().flatten());
    let found = find_group(args, &directory);
    let (found, ()) = join(found, directory.prepare(&valid, None)).await;
    let Some(group) = found? else {
        let summary = format!("{} does not exist", printable(&args.security_group));
        let absent = |request: &Result<_>| request.clone().map(|_| Outcome::ok().summary(&summary));
        return Ok(requests.iter().map(absent).collect());
    };
    directory.prepare(&valid, Some(&group.project)).await;
    let ledger = Ledger {
        directory,
        label: group.label(),
        state: args.state,
        writer,
        group: Mutex::new(group),
        ahead: Mutex::default(),
    };
    let mut items = Vec::with_capacity(requests.len());
    for request in requests {
        items.push(match request {
            Ok(request) => ledger.resolve(request).await,
            Err(failure) => Item::Decided(Err(failure.clone())),
        });
    }
    let mut results = ledger.run(&items, context).await?;
    for (result, request) in results.iter_mut().zip(requests) {
        if let (Ok(outcome), Ok(request)) = (result, request) {
            let warning = ledger.directory.stranger(request, &ledger.label.project);
            outcome.warnings.extend(warning);
        }
    }
    Ok(results)
}

/// `None` only where the rules are to be absent, which they then are.
async fn find_group(args: &Args, directory: &Directory) -> Result<Option<Group>> {
    let project = directory.given_project(&args.project).await?;
    let found = directory.group(&args.security_group, directory.scope(project.as_deref()));
    let found = match (found.await, args.state) {
        (Ok(None), State::Present) => {
            let reference = Reference {
                name: args.security_group.clone(),
                project: args.project.clone(),
            };
            Err(directory.not_found(Kind::SecurityGroup, &reference))
        }
        (found, _) => found,
    };
    found.map_err(|failure| failure.parameter("security_group"))
}

impl Ledger {
    async fn run(&self, items: &[Item], context: &Context) -> Result<Vec<Result<Outcome>>> {
        let has_work = !self.outstanding(items).is_empty();
        let turn = match has_work {
            true => Some(self.take_turn(context).await?),
            false => None,
        };
        // A command has one item, and prints its summary.
        if items.len() == 1 {
            self.directory.learn_owners().await?;
        }
        let mut results = Vec::with_capacity(items.len());
        for items in items.chunks(Writer::LARGEST_BULK) {
            let prepared = self.prepare(items, context).await;
            for item in items {
                results.push(match (item, &prepared) {
                    (Item::Decided(result), _) => result.clone(),
                    (Item::Wanted(wanted), Ok(())) => self.run_item(wanted, context).await,
                    (Item::Wanted(_), Err(failure)) => Err(failure.clone()),
                });
            }
        }
        if has_work && context.mode == Mode::CheckRun {
            self.directory.reader.foresee(self.group().clone());
        }
        drop(turn);
        Ok(results)
    }

    async fn run_item(&self, wanted: &WantedRule, context: &Context) -> Result<Outcome> {
        let is_other = |stored: &StoredRule| !stored.is_described_as(wanted);
        let may_warn = self
            .group()
            .rules
            .matching(&wanted.rule)
            .iter()
            .any(is_other);
        if may_warn {
            self.directory.learn(vec![&wanted.rule]).await?;
        }
        reconcile(&RuleTask::new(self, wanted, context), context).await
    }

    async fn take_turn(&self, context: &Context) -> Result<Turn> {
        let turn = Turn::take(&self.label.project, &self.label.name, context).await?;
        if turn.needs_new_read(self.state == State::Present) {
            self.read_again().await?;
        }
        Ok(turn)
    }

    /// Does for all of `items` what need be done only once.
    async fn prepare(&self, items: &[Item], context: &Context) -> Result<()> {
        if context.diff {
            self.learn_remotes(items).await?;
        }
        if self.state == State::Present && !context.is_check() {
            self.add_ahead(items).await?;
        }
        // An item that sends its own request may have to name its rule in a failure.
        self.learn_remotes(items).await
    }

    async fn learn_remotes(&self, items: &[Item]) -> Result<()> {
        let outstanding = self.outstanding(items);
        if outstanding.is_empty() {
            return Ok(());
        }
        let rules = outstanding.iter().map(|wanted| &wanted.rule).collect();
        self.directory.learn(rules).await
    }

    async fn resolve(&self, request: &RuleRequest) -> Item {
        let missing = match self.directory.resolve(request, &self.label.project).await {
            Ok(Ok(wanted)) => return Item::Wanted(wanted),
            Ok(Err(missing)) => missing,
            Err(failure) => return Item::Decided(Err(failure)),
        };
        // A teardown that has deleted the remote may run again. But while the group has a rule
        // that the task may have meant, a misspelt name must not pass for "already removed".
        let (RuleRequest::Group(rule) | RuleRequest::AddressGroup(rule)) = request else {
            return Item::Decided(Err(missing));
        };
        let may_exist = || {
            self.group()
                .rules
                .iter()
                .any(|stored| rule.could_be(&stored.rule))
        };
        Item::Decided(match self.state {
            State::Absent if !may_exist() => {
                Ok(Outcome::ok().summary(format!("no such rule exists: {missing}")))
            }
            _ => Err(missing),
        })
    }

    /// The rules that are not as wanted and that no bulk has dealt with, each once.
    fn outstanding(&self, items: &[Item]) -> Vec<WantedRule> {
        let (group, ahead, mut met) = (self.group(), self.ahead(), HashSet::new());
        let should_exist = self.state == State::Present;
        let wanted = items.iter().filter_map(Item::wanted);
        wanted
            .filter(|wanted| group.rules.allow(&wanted.rule) != should_exist)
            .filter(|wanted| !ahead.contains_key(&wanted.rule) && met.insert(&wanted.rule))
            .cloned()
            .collect()
    }

    /// Tries to make the rules with one request. If it is refused, each item will send its own,
    /// and so meet the success or failure that it would have met in a plain loop.
    async fn add_ahead(&self, items: &[Item]) -> Result<()> {
        let (group, owner) = (&self.label, &self.label.project);
        for _ in 0..BULK_ATTEMPTS {
            let mut lacking = self.outstanding(items);
            lacking.retain(|wanted| wanted.rule.check_new().is_ok());
            if lacking.len() < 2 {
                break;
            }
            match self.writer.create_rules(group, owner, &lacking).await {
                Ok(Applied::Overtaken) => {
                    self.read_again().await?;
                    continue;
                }
                Ok(Applied::Done(made)) => {
                    let made = made.into_iter().map(|new| (new.rule.clone(), Ok(new)));
                    self.ahead().extend(made);
                }
                // The server may still be making them, so sending them again could make twins.
                Err(fault) if fault.may_have_acted() => {
                    let failed = |wanted: WantedRule| (wanted.rule, Err(fault.failure.clone()));
                    self.ahead().extend(lacking.into_iter().map(failed));
                }
                Err(_) => {}
            }
            break;
        }
        Ok(())
    }

    pub(super) async fn add(&self, wanted: &WantedRule) -> Result<Applied<Vec<StoredRule>>> {
        let ahead = self.ahead().get(&wanted.rule).cloned();
        let made = match ahead {
            Some(made) => Applied::Done(vec![made?]),
            None => {
                let one = std::slice::from_ref(wanted);
                let made = self
                    .writer
                    .create_rules(&self.label, &self.label.project, one);
                made.await.map_err(Failure::from)?
            }
        };
        match &made {
            Applied::Done(made) => made
                .iter()
                .for_each(|new| self.group().rules.insert(new.clone())),
            Applied::Overtaken => self.read_again().await?,
        }
        Ok(made)
    }

    pub(super) async fn remove(&self, stored: &StoredRule) -> Result<()> {
        self.writer.delete_rule(&self.label, stored).await?;
        self.group().rules.remove(stored);
        Ok(())
    }

    async fn read_again(&self) -> Result<()> {
        let reader = &self.directory.reader;
        let now = match self.state {
            State::Present => Some(reader.refresh(&self.label).await?),
            State::Absent => reader.again(&self.label).await?,
        };
        match now {
            Some(now) => *self.group() = now,
            None => self.group().rules.retain(|_| false),
        }
        Ok(())
    }

    pub(super) fn group(&self) -> MutexGuard<'_, Group> {
        self.group.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ahead(&self) -> MutexGuard<'_, HashMap<Rule, Result<StoredRule>>> {
        self.ahead.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Item {
    fn wanted(&self) -> Option<&WantedRule> {
        match self {
            Self::Wanted(wanted) => Some(wanted),
            Self::Decided(_) => None,
        }
    }
}
