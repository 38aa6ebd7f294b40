//! Compares the output that a page shows with what a command printed.

use std::sync::LazyLock;

use fancy_regex::Regex;

/// IDs, run names, times and the servers' ports, which differ on every run.
static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"\b[0-9a-f]{32}\b",
        r"\b\d{8}-\d{6}-\d+\b",
        r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ",
        r"(?<=127\.0\.0\.1:)\d{4,5}",
    ];
    Regex::new(&patterns.join("|")).unwrap()
});

/// A shown line of `...` stands for any lines. Empty lines and the width of spaces do not count.
pub(crate) fn agrees(shown: &str, printed: &str) -> bool {
    lines_agree(&comparable(shown), &comparable(printed))
}

fn comparable(text: &str) -> Vec<String> {
    let text = CHANGING.replace_all(text, "*");
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines = text.lines().map(words);
    lines.filter(|line| !line.is_empty()).collect()
}

fn lines_agree(shown: &[String], printed: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [gap, rest @ ..] if gap == "..." => {
            (0..=printed.len()).any(|skipped| lines_agree(rest, &printed[skipped..]))
        }
        [line, rest @ ..] => printed.first() == Some(line) && lines_agree(rest, &printed[1..]),
    }
}

#[test]
fn only_gaps_and_changing_values_may_differ() {
    let printed = "one\n\ntwo   at 2026-01-02T03:04:05Z\nthree\n";
    for shown in ["one\n...", "...\ntwo at 2030-12-31T00:00:00Z\n..."] {
        assert!(agrees(shown, printed), "{shown}");
    }
    for shown in ["", "one", "one\nthree", "...\nthree\n...\none", "on\n..."] {
        assert!(!agrees(shown, printed), "{shown}");
    }
}
