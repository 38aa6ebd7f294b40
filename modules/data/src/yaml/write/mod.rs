//! Writes YAML byte for byte as PyYAML does over libyaml, so that a rendered file does not change.

mod scalar;

use self::scalar::Scalar;
use crate::{Kind, Map, Value};

/// Which collections are written with brackets: PyYAML's `default_flow_style`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Never,
    /// Those that hold only scalars.
    Leaves,
    Always,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Style {
    pub flow: Flow,
    pub sort_keys: bool,
    pub indent: usize,
    /// Long text is folded at the first space past this column.
    pub width: usize,
    /// Starts with `---`.
    pub explicit_start: bool,
    /// Ends with `...`.
    pub explicit_end: bool,
    /// Escapes every character beyond ASCII.
    pub ascii: bool,
    /// PyYAML's `default_style`: `'`, `"` or `|` for every scalar.
    pub quote: Option<char>,
    /// Tags text that holds Jinja markers `!unsafe`, so that it is read back as data.
    pub mark_unsafe: bool,
    /// Writes text of several lines as a `|` block.
    pub literal_lines: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            flow: Flow::Never,
            sort_keys: false,
            indent: 2,
            width: 80,
            explicit_start: false,
            explicit_end: false,
            ascii: false,
            quote: None,
            mark_unsafe: false,
            literal_lines: false,
        }
    }
}

/// One YAML document, ending in a newline.
pub fn write(value: &Value, style: &Style) -> String {
    let step = Some(style.indent).filter(|step| (2..10).contains(step));
    let step = step.unwrap_or(2);
    let mut writer = Writer {
        style,
        step,
        width: if style.width > step * 2 {
            style.width
        } else {
            80
        },
        out: String::new(),
        column: 0,
        after_space: true,
        only_indentation: true,
        in_flow: false,
    };
    if style.explicit_start {
        writer.word("---");
    }
    writer.node(value, None, Place::Other);
    writer.start_line(0);
    if style.explicit_end {
        writer.word("...");
        writer.start_line(0);
    }
    writer.out
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A key that stands on one line with its colon.
    SimpleKey,
    InMapping,
    Other,
}

struct Writer<'s> {
    style: &'s Style,
    step: usize,
    width: usize,
    out: String,
    column: usize,
    after_space: bool,
    /// Whether the line so far is spaces and block indicators.
    only_indentation: bool,
    in_flow: bool,
}

impl Writer<'_> {
    /// `outer` is the indentation of the enclosing collection.
    fn node(&mut self, value: &Value, outer: Option<usize>, place: Place) {
        let flow_indent = outer.unwrap_or(0) + self.step;
        let block_indent = outer.map_or(0, |outer| outer + self.step);
        match value.kind() {
            Kind::List(items) if self.flows(items.iter()) => {
                self.flow(["[", "]"], items.iter(), flow_indent, |writer, item| {
                    writer.node(item, Some(flow_indent), Place::Other);
                });
            }
            Kind::List(items) => {
                let under_key = place == Place::InMapping && !self.only_indentation;
                let indent = outer.filter(|_| under_key).unwrap_or(block_indent);
                for item in items.iter() {
                    self.block_indicator("-", indent);
                    self.node(item, Some(indent), Place::Other);
                }
            }
            Kind::Map(map) if self.flows(map.values()) => {
                let entries = self.entries(map).into_iter();
                self.flow(["{", "}"], entries, flow_indent, |writer, entry| {
                    writer.entry(entry, flow_indent);
                });
            }
            Kind::Map(map) => {
                for entry in self.entries(map) {
                    self.start_line(block_indent);
                    self.entry(entry, block_indent);
                }
            }
            _ => self.scalar(&Scalar::new(value, self.style), flow_indent, place),
        }
    }

    fn flows<'v>(&self, mut items: impl ExactSizeIterator<Item = &'v Value>) -> bool {
        // A vault value is a block of lines, which has no place within brackets.
        let is_scalar =
            |item: &Value| !matches!(item.kind(), Kind::List(_) | Kind::Map(_) | Kind::Sealed(_));
        self.in_flow
            || items.len() == 0
            || match self.style.flow {
                Flow::Never => false,
                Flow::Leaves => self.style.quote.is_none() && items.all(is_scalar),
                Flow::Always => true,
            }
    }

    fn entries<'v>(&self, map: &'v Map) -> Vec<(&'v Value, &'v Value)> {
        let mut entries: Vec<_> = map.iter().collect();
        let all = |test: fn(&Kind) -> bool| map.keys().all(|key| test(key.kind()));
        // Keys of mixed types cannot be ordered, and stay as they are.
        if self.style.sort_keys && all(|kind| matches!(kind, Kind::Str(_))) {
            entries.sort_by_key(|(key, _)| key.as_str());
        } else if self.style.sort_keys && all(|kind| matches!(kind, Kind::Int(_))) {
            entries.sort_by_key(|(key, _)| key.to_integer());
        }
        entries
    }

    fn flow<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = T>,
        indent: usize,
        write_item: impl Fn(&mut Self, T),
    ) {
        let was_in_flow = std::mem::replace(&mut self.in_flow, true);
        self.word(open);
        self.after_space = true;
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.put(",");
            }
            if self.column > self.width {
                self.start_line(indent);
            }
            write_item(self, item);
        }
        self.put(close);
        self.in_flow = was_in_flow;
    }

    fn entry(&mut self, (key, value): (&Value, &Value), indent: usize) {
        let is_collection = matches!(key.kind(), Kind::List(_) | Kind::Map(_));
        if !is_collection && Scalar::new(key, self.style).fits_a_simple_key() {
            self.node(key, Some(indent), Place::SimpleKey);
            self.put(":");
        } else if self.in_flow {
            self.word("?");
            self.node(key, Some(indent), Place::InMapping);
            if self.column > self.width {
                self.start_line(indent);
            }
            self.word(":");
        } else {
            self.block_indicator("?", indent);
            self.node(key, Some(indent), Place::InMapping);
            self.block_indicator(":", indent);
        }
        self.node(value, Some(indent), Place::InMapping);
    }

    fn block_indicator(&mut self, indicator: &str, indent: usize) {
        self.start_line(indent);
        self.word(indicator);
        self.only_indentation = true;
    }

    /// Moves to `indent`, on a new line unless this one holds nothing yet.
    fn start_line(&mut self, indent: usize) {
        let is_past = self.column > indent || (self.column == indent && !self.after_space);
        if !self.only_indentation || is_past {
            self.break_line();
        }
        self.put(&" ".repeat(indent.saturating_sub(self.column)));
        (self.after_space, self.only_indentation) = (true, true);
    }

    fn break_line(&mut self) {
        self.out.push('\n');
        (self.column, self.after_space, self.only_indentation) = (0, true, true);
    }

    /// Writes `text`, set off by a space from what came before.
    fn word(&mut self, text: &str) {
        if !self.after_space {
            self.put(" ");
        }
        self.put(text);
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        (self.after_space, self.only_indentation) = (false, false);
    }
}
