//! Which groups to list, and the filters that ask Neutron for them.

use crate::model::Label;

/// Keeps a URL well under the 8 KiB that servers allow.
const LONGEST_FILTER: usize = 4000;

pub(super) type Filter<'a> = Vec<(&'a str, &'a str)>;

/// By default, all the groups that the user can see.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Query<'a> {
    among: Among<'a>,
    pub(super) project: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, Default)]
enum Among<'a> {
    #[default]
    All,
    Ids(&'a [String]),
    Names(&'a [String]),
}

impl<'a> Query<'a> {
    pub(crate) fn ids(ids: &'a [String]) -> Self {
        Self {
            among: Among::Ids(ids),
            project: None,
        }
    }

    pub(crate) fn names(names: &'a [String]) -> Self {
        Self {
            among: Among::Names(names),
            project: None,
        }
    }

    /// Only in the project with this ID, if there is one.
    pub(crate) fn within(self, project: Option<&'a str>) -> Self {
        Self { project, ..self }
    }

    pub(super) fn is_by_name(&self) -> bool {
        matches!(self.among, Among::Names(_))
    }

    /// Applied to replies too: some servers ignore case, or add shared groups to a project's.
    pub(crate) fn admits(&self, label: &Label) -> bool {
        let is_among = match self.among {
            Among::All => true,
            Among::Ids(ids) => ids.contains(&label.id),
            Among::Names(names) => names.contains(&label.name),
        };
        is_among && self.project.is_none_or(|project| project == label.project)
    }

    /// One filter for each request that it takes: none if there is nothing to ask for.
    pub(super) fn filters(&self) -> Vec<Filter<'a>> {
        let common = Vec::from_iter(self.project.map(|project| ("project_id", project)));
        let (field, values) = match self.among {
            Among::All => return vec![common],
            Among::Ids(ids) => ("id", ids),
            Among::Names(names) => ("name", names),
        };
        let (mut filters, mut room) = (Vec::<Filter<'a>>::new(), 0_usize);
        for value in values {
            let length = field.len() + encoded_length(value) + "&=".len();
            if length > room {
                filters.push(common.clone());
                room = LONGEST_FILTER;
            }
            room = room.saturating_sub(length);
            if let Some(filter) = filters.last_mut() {
                filter.push((field, value));
            }
        }
        filters
    }
}

fn encoded_length(text: &str) -> usize {
    let is_escaped = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'-';
    text.len() + 2 * text.bytes().filter(is_escaped).count()
}

#[cfg(test)]
mod tests {
    use reqwest::Url;

    use super::Query;

    #[test]
    fn many_long_names_are_all_asked_for_in_urls_that_a_server_takes() {
        let names = Vec::from_iter((0..300).map(|count| format!("{count} {}", "é".repeat(count))));
        let mut asked = Vec::new();
        for filter in Query::names(&names).within(Some("alpha")).filters() {
            let url = Url::parse_with_params("http://127.0.0.1/", &filter).unwrap();
            assert!(url.as_str().len() < 4200);
            assert_eq!(filter[0], ("project_id", "alpha"));
            asked.extend(filter[1..].iter().map(|(_, name)| *name));
        }
        assert_eq!(asked, names);
        assert!(Query::ids(&[]).filters().is_empty());
    }
}
