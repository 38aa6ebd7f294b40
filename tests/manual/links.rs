//! Links between the pages, and from the code's messages to them.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;

use crate::support::project_path;

fn files(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let root = glob::Pattern::escape(project_path("").to_str().unwrap());
    let found = glob::glob(&format!("{root}{pattern}")).unwrap();
    found.map(Result::unwrap)
}

pub(crate) fn hand_written_pages() -> impl Iterator<Item = PathBuf> {
    files("README.md").chain(files("docs/*.md"))
}

/// A heading's anchor, as code hosts derive it.
fn anchor(heading: &str) -> String {
    let mut text = heading.trim_start_matches('#').trim().to_lowercase();
    text.retain(|it| it.is_alphanumeric() || " -_".contains(it));
    text.replace(' ', "-")
}

fn exists(from: &Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        from.to_owned()
    } else {
        from.with_file_name(file)
    };
    if wanted.is_empty() {
        return target.exists();
    }
    let page = fs::read_to_string(target).unwrap_or_default();
    let mut headings = page.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor(heading) == wanted)
}

/// Each link that `pattern` captures in `file`, and that leads nowhere from `from`.
fn broken(file: &Path, pattern: &Regex, from: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let links = pattern.captures_iter(text.as_str());
    let links = links.map(|found| found.unwrap()[1].to_owned());
    let missing = links.filter(|link| !exists(from, link));
    missing
        .map(|link| format!("{}: {link}", file.display()))
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\((?!https?:)([^)\s]+)\)").unwrap();
    let pages = files("*.md").chain(files("docs/*.md"));
    let faults = pages.flat_map(|page| broken(&page, &link, &page));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_page_that_the_code_names_exists() {
    let page = Regex::new(r"\b(docs/[a-z-]+\.md)").unwrap();
    let sources = ["src/**/*.rs", "modules/*/src/**/*.rs", "tests/**/*.rs"];
    let sources = sources.into_iter().flat_map(files);
    let faults = sources.flat_map(|file| broken(&file, &page, &project_path("README.md")));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}
