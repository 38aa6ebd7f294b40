//! Formats locations and tables for `explain`.

use gatewright_api::table::aligned;
use gatewright_data::Origin;

/// `FILE:LINE`, with the file relative to the working folder where it lies below it.
pub(super) fn place(origin: Option<&Origin>) -> String {
    let Some(origin) = origin else {
        return String::new();
    };
    let here = std::env::current_dir().unwrap_or_default();
    let path = origin.path().strip_prefix(here).unwrap_or(origin.path());
    match origin.line() {
        0 => path.display().to_string(),
        line => format!("{}:{line}", path.display()),
    }
}

/// Indented rows whose columns line up.
pub(super) fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let lines = aligned(rows.iter().cloned());
    lines.iter().map(|line| format!("  {line}")).collect()
}
