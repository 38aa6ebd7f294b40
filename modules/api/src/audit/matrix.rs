//! Who has access to what, for the HTML page. It is sparse, and equal cells and rules are stored
//! once, because a large cloud has millions of pairs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

pub struct Matrix {
    pub(super) title: &'static str,
    pub(super) row_noun: &'static str,
    pub(super) column_noun: &'static str,
    /// For each row, its pairs of a column and a cell, as indexes.
    rows: IndexMap<String, Vec<[usize; 2]>>,
    columns: IndexSet<String>,
    /// Pairs of a column and the wider one that covers it.
    wider_columns: Vec<[usize; 2]>,
    cells: IndexSet<(String, Tone, Vec<usize>)>,
    rules: IndexSet<String>,
}

pub struct Cell {
    /// The access in a few words: `tcp 443`, `write`.
    pub label: String,
    pub tone: Tone,
    /// The lines that a click on the cell shows.
    pub rules: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    /// Open to the world, or full power.
    Alert,
    /// A refusal that is worth showing.
    Denied,
    Unknown,
}

impl Matrix {
    pub fn new(title: &'static str, row_noun: &'static str, column_noun: &'static str) -> Self {
        Self {
            title,
            row_noun,
            column_noun,
            rows: IndexMap::new(),
            columns: IndexSet::new(),
            wider_columns: Vec::new(),
            cells: IndexSet::new(),
            rules: IndexSet::new(),
        }
    }

    /// Fills one place. Rows and columns are told apart by name, and the page sorts them by name,
    /// with the rows that have an alert first.
    pub fn add(&mut self, row: &str, column: &str, cell: Cell) {
        let rules = cell.rules.into_iter();
        let rules = rules.map(|rule| self.rules.insert_full(rule).0).collect();
        let (cell, _) = self.cells.insert_full((cell.label, cell.tone, rules));
        let (column, _) = self.columns.insert_full(column.to_owned());
        let row = self.rows.entry(row.to_owned()).or_default();
        row.push([column, cell]);
    }

    /// Has a row with no cell in `column` show its cell of `wider` there, as with a key and a prefix
    /// of it. Both columns must have a cell already.
    pub fn fall_back(&mut self, column: &str, wider: &str) {
        if let [Some(column), Some(wider)] = [column, wider].map(|it| self.columns.get_index_of(it))
        {
            self.wider_columns.push([column, wider]);
        }
    }

    /// What `page.js` reads.
    pub(super) fn to_json(&self) -> String {
        let data = (
            Vec::from_iter(&self.rows),
            Vec::from_iter(&self.columns),
            Vec::from_iter(&self.cells),
            Vec::from_iter(&self.rules),
            &self.wider_columns,
        );
        serde_json::to_string(&data).unwrap_or_default()
    }
}
