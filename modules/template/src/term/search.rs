//! Searches in a list, through its index where it is long and is searched often.

use std::collections::HashSet;

use gatewright_data::persistent::MIN_SHARED_LEN;
use gatewright_data::{List as Values, ListIndex};

use super::{Key, List, Term};
use crate::error::Result;
use crate::limits;

/// The index of a larger list would take too much memory.
const MAX_INDEXED_SIZE: usize = 16 << 20;

impl List {
    pub(crate) fn contains(&self, wanted: &Term) -> Result<bool> {
        if let Some((values, rest)) = self.to_data_and_rest()
            && can_be_indexed(&values)
            && values.note_search()
            && let Some(is_found) = is_in(index_of(&values)?, wanted)?
        {
            return Ok(is_found || Self::from(rest).position_of(wanted)?.is_some());
        }
        Ok(self.position_of(wanted)?.is_some())
    }

    pub(crate) fn position_of(&self, wanted: &Term) -> Result<Option<usize>> {
        limits::spend(self.len() / 16)?;
        let mut start = 0;
        if let (Some(text), Some((values, _))) = (wanted.as_str(), self.to_data_and_rest()) {
            let found = values.values().position(|item| item.as_str() == Some(text));
            if found.is_some() {
                return Ok(found);
            }
            start = values.len();
        }
        for index in start..self.len() {
            if self.get(index).map_or(Ok(false), |it| it.equals(wanted))? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// This list and `more` without repeats, in time that does not depend on the list's length.
    /// `key_of` gives what is compared of an item. `None` where it takes a pass over all items.
    pub(crate) fn extended_without_repeats(
        &self,
        more: &[Term],
        key_of: impl Fn(&Term) -> Term,
    ) -> Result<Option<Self>> {
        let Some((values, mut candidates)) = self.to_data_and_rest() else {
            return Ok(None);
        };
        candidates.extend_from_slice(more);
        if !can_be_indexed(&values) || candidates.len() > values.len() / 4 {
            return Ok(None);
        }
        let index = index_of(&values)?;
        if index.has_similar_items() {
            return Ok(None);
        }
        let (mut seen, mut kept) = (HashSet::new(), Vec::new());
        for item in candidates {
            let key = Key::of(&key_of(&item))?;
            if let Some(similar) = index.find_similar(&item.measured_value()?) {
                seen.insert(Key::of(&key_of(&similar.clone().into()))?);
            }
            kept.extend(seen.insert(key).then_some(item));
        }
        self.without_ends().extended(Vec::new(), kept).map(Some)
    }
}

fn can_be_indexed(values: &Values) -> bool {
    values.len() >= MIN_SHARED_LEN && values.summary().size <= MAX_INDEXED_SIZE
}

fn index_of(values: &Values) -> Result<&ListIndex> {
    if !values.has_index() {
        limits::spend(values.len())?;
    }
    Ok(values.index())
}

/// `None` where the index cannot tell.
fn is_in(index: &ListIndex, wanted: &Term) -> Result<Option<bool>> {
    let Some(data) = wanted.to_plain_data() else {
        return Ok(None);
    };
    match index.find_similar(&data) {
        Some(similar) if Term::from(similar.clone()).equals(wanted)? => Ok(Some(true)),
        Some(_) if index.has_similar_items() => Ok(None),
        _ => Ok(Some(false)),
    }
}
