//! Columns of text for a terminal.

use crate::model::printable;

pub(super) fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [headings.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .collect();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            let gap = width.saturating_sub(cell.chars().count()) + 2;
            format!("{cell}{}", " ".repeat(gap))
        };
        let line: String = row.iter().zip(widths).map(padded).collect();
        line.trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
