//! An immutable list. It may share its items with the list that it extends, or with a text.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use crate::lines::{self, Lines};
use crate::persistent::{Ends, Place, is_worth_sharing};
use crate::{ListIndex, Summary, Value};

/// Building an index costs about as much as this many searches without one.
const SEARCHES_BEFORE_INDEX: u32 = 32;

/// Using it as a slice copies a shared list's items, once. Its own methods copy nothing.
pub struct List {
    items: Items,
    is_tuple: bool,
    summary: OnceLock<Summary>,
    index: OnceLock<Box<ListIndex>>,
    searches: AtomicU32,
}

enum Items {
    Own(Vec<Value>),
    Shared {
        source: Box<Shared>,
        /// Made when a slice is asked for.
        copy: OnceLock<Vec<Value>>,
    },
}

enum Shared {
    /// The middle is never itself extended, so no chain builds up.
    Extended {
        middle: Arc<List>,
        ends: Ends<Value>,
    },
    Lines(Lines),
}

impl List {
    fn new(items: Items) -> Self {
        Self {
            items,
            is_tuple: false,
            summary: OnceLock::new(),
            index: OnceLock::new(),
            searches: AtomicU32::new(0),
        }
    }

    fn sharing(shared: Shared) -> Self {
        Self::new(Items::Shared {
            source: Box::new(shared),
            copy: OnceLock::new(),
        })
    }

    /// The lines of a text, as Python's `splitlines` gives them.
    pub fn lines(text: &Arc<str>) -> Self {
        match Lines::new(text) {
            Some(lines) => Self::sharing(Shared::Lines(lines)),
            None => lines::split(text).map(|(line, _)| line.into()).collect(),
        }
    }

    /// A list that a template reads as a tuple. Rendering makes it an ordinary list.
    pub fn tuple(items: Vec<Value>) -> Self {
        Self {
            is_tuple: true,
            ..items.into()
        }
    }

    pub fn is_tuple(&self) -> bool {
        self.is_tuple
    }

    /// This list between `front` and `back`, in time that does not depend on its length.
    pub fn extended(self: &Arc<Self>, front: Vec<Value>, back: Vec<Value>) -> Self {
        let added = front.len() + back.len();
        if self.is_tuple || !is_worth_sharing(self.len(), added) {
            let middle = self.values().map(Cow::into_owned);
            return front.into_iter().chain(middle).chain(back).collect();
        }
        let (mut summary, mut index) = (self.summary(), self.index.get().cloned());
        for item in front.iter().chain(&back) {
            summary = summary.with(item.summary());
            if let Some(index) = &mut index {
                index.insert(item);
            }
        }
        let (middle, mut ends) = match self.shared() {
            Some(Shared::Extended { middle, ends }) => (Arc::clone(middle), ends.clone()),
            _ => (Arc::clone(self), Ends::default()),
        };
        ends.extend(front, back);
        Self {
            summary: summary.of_list(self.len() + added).into(),
            index: index.map(OnceLock::from).unwrap_or_default(),
            searches: self.searches.load(Ordering::Relaxed).into(),
            ..Self::sharing(Shared::Extended { middle, ends })
        }
    }

    fn shared(&self) -> Option<&Shared> {
        match &self.items {
            Items::Own(_) => None,
            Items::Shared { source, .. } => Some(source),
        }
    }

    pub fn len(&self) -> usize {
        match self.shared() {
            None => self.as_slice().len(),
            Some(Shared::Extended { middle, ends }) => middle.len() + ends.len(),
            Some(Shared::Lines(lines)) => lines.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn value_at(&self, index: usize) -> Option<Value> {
        match self.shared() {
            None => self.as_slice().get(index).cloned(),
            Some(Shared::Extended { middle, ends }) => match ends.locate(index, middle.len())? {
                Place::End(item) => Some(item.clone()),
                Place::Middle(index) => middle.value_at(index),
            },
            Some(Shared::Lines(lines)) => lines.get(index).map(Value::from),
        }
    }

    pub fn values(&self) -> Box<dyn Iterator<Item = Cow<'_, Value>> + '_> {
        match self.shared() {
            None => Box::new(self.as_slice().iter().map(Cow::Borrowed)),
            Some(Shared::Extended { middle, ends }) => {
                let front = ends.front().map(Cow::Borrowed);
                let back = ends.back().map(Cow::Borrowed);
                Box::new(front.chain(middle.values()).chain(back))
            }
            Some(Shared::Lines(lines)) => {
                Box::new(lines.iter().map(|line| Cow::Owned(line.into())))
            }
        }
    }

    pub fn as_slice(&self) -> &[Value] {
        match &self.items {
            Items::Own(items) => items,
            Items::Shared { copy, .. } => {
                copy.get_or_init(|| self.values().map(Cow::into_owned).collect())
            }
        }
    }

    pub fn summary(&self) -> Summary {
        *self.summary.get_or_init(|| {
            let (mut summary, mut len) = (Summary::EMPTY_COLLECTION, 0);
            let mut add = |item| (summary, len) = (summary.with(item), len + 1);
            match self.shared() {
                Some(Shared::Lines(lines)) => lines
                    .iter()
                    .for_each(|line| add(Summary::scalar(line.len(), true))),
                _ => self.values().for_each(|item| add(item.summary())),
            }
            summary.is_plain &= !self.is_tuple;
            summary.of_list(len)
        })
    }

    pub fn has_index(&self) -> bool {
        self.index.get().is_some()
    }

    /// It is built on first use, and passed on to the lists that extend this one.
    pub fn index(&self) -> &ListIndex {
        self.index.get_or_init(|| {
            let mut index = Box::<ListIndex>::default();
            self.values().for_each(|item| index.insert(&item));
            index
        })
    }

    /// Counts one search, and tells whether the index is worth using for it.
    pub fn note_search(&self) -> bool {
        self.has_index() || self.searches.fetch_add(1, Ordering::Relaxed) >= SEARCHES_BEFORE_INDEX
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.as_slice()
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::new(Items::Own(items))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.values().eq(other.values())
    }
}

impl Hash for List {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
        self.values().for_each(|item| item.hash(state));
    }
}

impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.values()).finish()
    }
}
