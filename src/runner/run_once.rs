//! Which host takes a `run_once` task.

use std::sync::Arc;

use gatewright_data::{Error, Value};

use crate::config::RunOnce;
use crate::playbook::Task;

/// Positions in the list of hosts that reached the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Choice {
    /// The host that runs the task, or shows its skip.
    pub(super) chosen: usize,
    /// The first host whose condition holds.
    pub(super) eligible: Option<usize>,
}

/// Asks the hosts in order, and no further than the first that is eligible.
pub(super) fn choose(
    count: usize,
    rule: RunOnce,
    is_eligible: impl FnMut(usize) -> bool,
) -> Choice {
    let eligible = (0..count).position(is_eligible);
    let chosen = match rule {
        RunOnce::FirstEligible => eligible.unwrap_or(0),
        RunOnce::FirstHost => 0,
    };
    Choice { chosen, eligible }
}

/// What the user must hear where the two rules part. `setting` is the one that they chose, if any.
pub(super) fn warning(
    choice: Choice,
    setting: Option<RunOnce>,
    task: &Task,
    heading: &str,
    names: &[Arc<str>],
    false_conditions: &[&Value],
) -> Option<Error> {
    let (passed_over, [eligible, ..]) =
        names.split_at_checked(choice.eligible.filter(|at| *at > 0)?)?
    else {
        return None;
    };
    let mut conditions: Vec<_> = task.keywords.when.iter().map(ToString::to_string).collect();
    if !false_conditions.is_empty() {
        conditions.retain(|text| false_conditions.iter().any(|it| it.to_string() == *text));
    }
    let reason = match conditions.is_empty() {
        true => "the loop is empty".to_owned(),
        false => format!("`{}` is false", conditions.join("` and `")),
    };
    let passed_over = listed(passed_over);
    let error = match setting {
        Some(RunOnce::FirstEligible) => return None,
        Some(RunOnce::FirstHost) => Error::new(format!(
            "the run_once task `{heading}` was skipped for every host, because {reason} on \
             {passed_over}; {eligible} would have run it"
        ))
        .remedy("pass `--run-once first-eligible` to run it there"),
        None => Error::new(format!(
            "the run_once task `{heading}` passed over {passed_over}, where {reason}, and ran on \
             {eligible}. Ansible would have skipped it for every host"
        ))
        .remedy(format!(
            "check that other tasks do not wrongly leave out {passed_over} too; then choose with \
             `--run-once first-eligible` or `--run-once first-host`"
        )),
    };
    Some(error.at(&task.origin))
}

fn listed(names: &[Arc<str>]) -> String {
    const SHOWN: usize = 5;
    match names.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(2),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_task_runs_if_any_host_is_eligible(holds in prop::collection::vec(any::<bool>(), 1..9)) {
            let choice = choose(holds.len(), RunOnce::FirstEligible, |at| holds[at]);
            prop_assert_eq!(holds[choice.chosen], holds.contains(&true));
            prop_assert!(!holds[..choice.chosen].contains(&true));
        }

        #[test]
        fn no_host_is_asked_twice_or_after_the_choice(holds in prop::collection::vec(any::<bool>(), 1..9)) {
            let mut asked = Vec::new();
            let choice = choose(holds.len(), RunOnce::FirstEligible, |at| {
                asked.push(at);
                holds[at]
            });
            let last = choice.eligible.unwrap_or(holds.len() - 1);
            prop_assert_eq!(asked, (0..=last).collect::<Vec<_>>());
        }

        #[test]
        fn the_rules_part_only_over_an_ineligible_first_host(holds in prop::collection::vec(any::<bool>(), 1..9)) {
            let [ours, ansibles] =
                [RunOnce::FirstEligible, RunOnce::FirstHost].map(|rule| choose(holds.len(), rule, |at| holds[at]));
            prop_assert_eq!(ansibles.chosen, 0);
            prop_assert_eq!(ours != ansibles, !holds[0] && holds.contains(&true));
        }
    }
}
