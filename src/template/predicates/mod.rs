//! Jinja's tests: what follows `is`. A new one is a line in its file's table.

mod addresses;
mod paths;
mod results;
mod values;
mod versions;

pub(super) use self::versions::LOOSE_PART;
use super::arguments::Args;
use super::catalogue::Catalogue;
use super::problem::Result;
use super::term::Term;

pub(super) type Test = fn(&Term, &mut Args) -> Result<bool>;

pub(super) static ALL: Catalogue<Test> = Catalogue::new(
    "test",
    &[paths::TESTS, results::TESTS, values::TESTS, versions::TESTS],
    &[("ansible.utils", addresses::TESTS)],
);

pub(super) fn apply(name: &str, subject: &Term, args: Args) -> Result<bool> {
    let (name, test) = ALL.find(name)?;
    if !matches!(name, "defined" | "undefined") {
        subject.checked()?;
    }
    let verdict = args.pass_to(|args| test(subject, args));
    verdict.map_err(|problem| problem.inside("test", name))
}
