//! Jinja's tests: what follows `is`. A new one is a line in its file's table.

mod addresses;
mod paths;
mod results;
mod values;
mod versions;

pub(super) use self::paths::is_path_test;
pub(super) use self::versions::LOOSE_PART;
use super::arguments::Args;
use super::catalogue::Catalogue;
use super::error::Result;
use super::python;
use super::term::Term;
use crate::PluginKind;

pub(super) type Test = fn(&Term, &mut Args) -> Result<bool>;

pub(super) static ALL: Catalogue<Test> = Catalogue::new(
    "test",
    &[paths::TESTS, results::TESTS, values::TESTS, versions::TESTS],
    &[("ansible.utils", addresses::TESTS)],
);

pub(super) fn apply(name: &str, subject: &Term, args: Args) -> Result<bool> {
    let native = python::native(&ALL, PluginKind::Test, name, &args.scope.templar)?;
    let name = native.map_or(name, |(short, _)| short);
    if !matches!(name, "defined" | "undefined") {
        subject.checked()?;
    }
    let verdict = match native {
        Some((_, test)) => args.pass_to(|args| test(subject, args)),
        None => python::run(PluginKind::Test, name, vec![subject.clone()], args)
            .and_then(|it| it.truth()),
    };
    verdict.map_err(|error| error.in_plugin("test", name))
}
