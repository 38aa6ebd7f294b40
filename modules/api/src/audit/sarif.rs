//! Findings as SARIF 2.1.0, for code-scanning pages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::waivers::Waived;
use super::{Audit, Check, Finding, Severity};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

pub(super) fn render(audit: &Audit, waived: &[Waived]) -> String {
    // Code-scanning pages drop a result that has no file.
    let file = audit.snapshot.path.as_deref();
    let file = file.unwrap_or(audit.snapshot.system);
    let uri = utf8_percent_encode(file, ESCAPED_IN_PATH).to_string();
    let mut results: Vec<_> = audit.findings.iter().map(|it| result(it, &uri)).collect();
    for waived in waived {
        let mut result = result(&waived.finding, &uri);
        let justification = format!("{} (until {})", waived.reason, waived.until);
        result["suppressions"] = json!([{ "kind": "external", "justification": justification }]);
        results.push(result);
    }
    let notice = |reason: &String| json!({ "level": "warning", "message": message(reason) });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "gatewright",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(audit.checks.iter().map(rule)),
            }},
            "automationDetails": { "id": format!("gatewright-{}/", audit.snapshot.system) },
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": Vec::from_iter(audit.unknown.iter().map(notice)),
            }],
            "results": results,
        }],
    });
    format!("{log:#}\n")
}

fn rule(check: &Check) -> Json {
    json!({
        "id": check.name,
        "shortDescription": message(check.summary),
        "properties": { "tags": ["security"] },
    })
}

fn result(finding: &Finding, uri: &str) -> Json {
    let level = match finding.severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    };
    let Finding { object, remedy, .. } = finding;
    let identity = json!([finding.check, object, finding.id, finding.message]).to_string();
    json!({
        "ruleId": finding.check,
        "level": level,
        "message": message(&format!("{object}: {}. To fix it, {remedy}.", finding.message)),
        "locations": [{
            "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 1 } },
            "logicalLocations": [{ "fullyQualifiedName": object, "kind": "resource" }],
        }],
        "partialFingerprints": { "primaryLocationLineHash": hex::encode(Sha256::digest(identity)) },
    })
}

/// In SARIF's plain text, `[a](b)` is a link and `{0}` is a placeholder.
fn message(text: &str) -> Json {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '[' | ']' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({ "text": escaped })
}
