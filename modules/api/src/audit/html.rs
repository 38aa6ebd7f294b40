//! An audit as one page that loads nothing else. The findings are plain HTML; `page.js` draws the
//! matrix, a screenful at a time.

use html_escape::encode_quoted_attribute as escape;

use super::waivers::Waived;
use super::{Audit, Finding, Matrix};
use crate::table::counted;

/// A longer list starts folded.
const LONGEST_OPEN_LIST: usize = 25;

pub(super) fn render(audit: &Audit, waived: &[Waived], matrix: &Matrix) -> String {
    let mut findings = String::new();
    let same_kind = |a: &Finding, b: &Finding| (a.severity, a.check) == (b.severity, b.check);
    for group in audit.findings.chunk_by(same_kind) {
        findings.push_str(&finding_list(group, audit));
    }
    if !audit.unknown.is_empty() {
        let rows = audit.unknown.iter().map(|reason| [reason.as_str()]);
        findings.push_str(&list("unknown", "Not checked", ["Reason"], rows.collect()));
    }
    if !waived.is_empty() {
        let rows = waived.iter().map(|it| {
            let Finding {
                object, message, ..
            } = &it.finding;
            [object, it.finding.check, message, &it.reason, &it.until]
        });
        let headings = ["Object", "Check", "Finding", "Reason", "Until"];
        findings.push_str(&list(
            "waived",
            "Accepted findings",
            headings,
            rows.collect(),
        ));
    }
    let checks: Vec<_> = audit.checks.iter().map(|check| check.name).collect();
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        version = env!("CARGO_PKG_VERSION"),
        system = audit.snapshot.system,
        server = escape(&audit.snapshot.server),
        taken_at = escape(&audit.snapshot.taken_at),
        totals = audit.totals(waived.len()),
        findings = findings,
        checks = checks.join(", "),
        matrix_title = matrix.title,
        row_noun = matrix.row_noun,
        column_noun = matrix.column_noun,
        // Inside a script element only `<` can end the text.
        matrix = matrix.to_json().replace('<', "\\u003c"),
    )
}

/// Findings of one check and one severity.
fn finding_list(findings: &[Finding], audit: &Audit) -> String {
    let Some(first) = findings.first() else {
        return String::new();
    };
    let check = audit.checks.iter().find(|it| it.name == first.check);
    let title = format!("{}: {}", first.check, check.map_or("", |it| it.summary));
    let rows = findings.iter();
    let rows = rows.map(|it| [&*it.object, &it.message, &it.remedy]);
    let headings = ["Object", "Finding", "Remedy"];
    list(first.severity.word(), &title, headings, rows.collect())
}

fn list<const N: usize>(
    badge: &str,
    title: &str,
    headings: [&str; N],
    rows: Vec<[&str; N]>,
) -> String {
    let row = |tag: &str, cells: &[&str; N]| {
        let cells = cells.map(|text| format!("<{tag}>{}</{tag}>", escape(text)));
        format!("<tr>{}</tr>\n", cells.concat())
    };
    let is_short = rows.len() <= LONGEST_OPEN_LIST;
    format!(
        "<details{open}>\n\
         <summary><span class=\"badge {badge}\">{badge}</span> {title} <small>{count}</small></summary>\n\
         <table>\n{head}{body}</table>\n\
         </details>\n",
        open = if is_short { " open" } else { "" },
        title = escape(title),
        count = counted(rows.len(), "item"),
        head = row("th", &headings),
        body = String::from_iter(rows.iter().map(|cells| row("td", cells))),
    )
}
