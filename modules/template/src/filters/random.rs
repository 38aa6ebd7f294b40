//! Random choices.

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::random::Random;
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[("random", random), ("shuffle", shuffle)];

fn random(input: Term, args: &mut Args) -> Result<Term> {
    let start = args.integer("start")?.unwrap_or(0);
    let step = args.integer("step")?.filter(|step| *step != 0).unwrap_or(1);
    let mut random = Random::new(args.optional("seed").as_ref())?;
    let Ok(end) = input.integer() else {
        if start != 0 || step != 1 {
            return Err(EvalError::new("`start` and `step` are for a number only"));
        }
        input
            .string()
            .map(drop)
            .or_else(|_| input.list().map(drop))?;
        return random.choice(&input.items()?);
    };
    let count = if (start < end) == (step > 0) {
        start.abs_diff(end).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    // The result lies between the start and the end, wherever the parts of the sum do.
    let distance = step.wrapping_mul(random.below(count)?.cast_signed());
    Ok(start.wrapping_add(distance).into())
}

fn shuffle(input: Term, args: &mut Args) -> Result<Term> {
    let mut items = input.items()?;
    // To Ansible, an empty or zero seed is none here.
    let seed = args.optional("seed");
    let seed = seed.filter(|seed| seed.truth().unwrap_or(true));
    Random::new(seed.as_ref())?.shuffle(&mut items)?;
    Ok(items.into())
}
