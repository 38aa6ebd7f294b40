//! Places and tables, as `explain` prints them.

use gatewright_data::Origin;

/// A longer cell does not widen its column.
const WIDEST_COLUMN: usize = 40;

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
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        let ordinary = lengths.filter(|length| *length <= WIDEST_COLUMN);
        ordinary.max().unwrap_or_default()
    });
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths);
        let cells = cells.map(|(cell, width)| format!("  {:width$}", cell.replace('\n', "\\n")));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
