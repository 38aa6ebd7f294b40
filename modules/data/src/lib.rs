//! Values that know where they came from, and the text formats around them. Nothing here does I/O.

mod error;
pub mod ini;
mod json;
pub mod key_value;
pub mod lines;
mod list;
mod list_index;
mod map;
mod origin;
pub mod persistent;
mod print;
pub mod regex;
#[cfg(test)]
mod sharing_tests;
pub mod shell;
mod summary;
pub mod text;
mod value;
pub mod yaml;

pub use error::{Error, nearest};
pub use list::List;
pub use list_index::ListIndex;
pub use map::Map;
pub use origin::{Origin, Source};
pub use summary::Summary;
pub use value::{Kind, Value};

/// The same cases in every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` is set.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
