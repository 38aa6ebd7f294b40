//! `gatewright lint`: prints the findings as text or JSON.

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::Secrets;
use gatewright_data::{Error, Origin};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::workspace::{SelectionOptions, WorkspaceOptions};
use crate::config::Settings;
use crate::lint::{self, Finding, Level, Verdict};
use crate::report;
use crate::runner::Exit;
use crate::template::PythonPlugins;

/// Raised only when a key is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

/// Each level with its name in JSON, and its heading.
const LEVELS: [(Level, &str, &str); 6] = [
    (Level::WillRun, "will_run", "Will run, and fail"),
    (
        Level::Conditional,
        "conditional",
        "Behind a condition, and fails if reached",
    ),
    (
        Level::Forgiven,
        "forgiven",
        "Will fail, and the run goes on",
    ),
    (Level::Hazard, "hazard", "Hazards"),
    (Level::Python, "python", "Runs in Python"),
    (Level::Unchecked, "unchecked", "Not checked"),
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits with 0 unless the playbooks are sure to fail, and then with 4.")]
pub(super) struct Args {
    /// The playbooks to check
    #[arg(value_name = "PLAYBOOK", required = true)]
    playbooks: Vec<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Also exit with 4 for a missing module or another fault behind a condition or a loop
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    workspace: WorkspaceOptions,

    #[command(flatten)]
    selection: SelectionOptions,
}

pub(super) fn main(args: Args) -> ExitCode {
    match answer(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(Exit::Unreachable as u8),
        Err(error) => super::fail(&error, Exit::Error as u8),
    }
}

/// Prints the findings, and tells whether the playbooks pass.
fn answer(args: &Args) -> Result<bool, Error> {
    let mut settings = Settings::load()?;
    args.selection.apply(&mut settings);
    settings.python.use_playbook(args.playbooks.first());
    let warn = |warning| report::print_warning(&warning);
    let secrets = Secrets::default();
    let workspace = args.workspace.open(settings, false, &secrets, warn)?;
    let mut findings = lint::check(&workspace, &args.playbooks);
    let masker = report::Masker::new(secrets);
    // Python says here why a file of plug-ins could not be loaded.
    workspace.loader.plugins.stop();
    if let Some(printed) = workspace.loader.plugins.take_printed() {
        report::print_warning(&masker.error(&printed));
    }
    for finding in &mut findings {
        finding.error = masker.error(&finding.error);
    }
    let verdict = Verdict::of(&findings);
    let text = if args.json {
        format!("{:#}\n", to_json(&findings, verdict))
    } else {
        to_text(&findings, verdict)
    };
    report::print_answer(report::escape_controls(&text).as_bytes())?;
    Ok(match verdict {
        Verdict::CanRun => true,
        Verdict::LacksModule | Verdict::MayFail => !args.strict,
        Verdict::CannotRun => false,
    })
}

fn to_json(findings: &[Finding], verdict: Verdict) -> Json {
    let describe = |finding: &Finding| {
        let origin = finding.error.origin.as_ref();
        let level = LEVELS.iter().find(|(level, ..)| *level == finding.level());
        json!({
            "level": level.map(|(_, name, _)| name),
            "kind": finding.kind,
            "message": finding.error.message,
            "remedy": finding.error.remedy,
            "file": origin.map(|origin| origin.path().to_string_lossy()),
            "line": origin.map(Origin::line).filter(|line| *line > 0),
            "conditions": finding.conditions(),
        })
    };
    let findings: Json = findings.iter().map(describe).collect();
    json!({
        "version": JSON_VERSION,
        "can_run": verdict != Verdict::CannotRun,
        "verdict": verdict,
        "findings": findings,
    })
}

fn to_text(findings: &[Finding], verdict: Verdict) -> String {
    let mut text = String::new();
    for (level, _, heading) in LEVELS {
        let found: Vec<_> = findings.iter().filter(|it| it.level() == level).collect();
        if !found.is_empty() {
            text += &format!("{heading} ({}):\n{}\n", found.len(), section(level, &found));
        }
    }
    text + match verdict {
        Verdict::CanRun => "The playbook can run.\n",
        Verdict::LacksModule => {
            "The playbook may fail: it lacks a module behind a condition or a loop.\n"
        }
        Verdict::MayFail => "The playbook may fail: it has a fault behind a condition or a loop.\n",
        Verdict::CannotRun => "The playbook cannot run.\n",
    }
}

/// Groups findings by outermost condition. Adjacent findings with the same remedy print it once.
fn section(level: Level, findings: &[&Finding]) -> String {
    let shows_conditions = level == Level::Conditional;
    let mut groups = IndexMap::<_, Vec<&Finding>>::new();
    for finding in findings {
        let outermost = finding
            .conditions()
            .first()
            .copied()
            .filter(|_| shows_conditions);
        groups.entry(outermost).or_default().push(finding);
    }
    let line =
        |margin: usize, words: &str| format!("{:margin$}{}\n", "", words.trim().replace('\n', " "));
    let mut text = String::new();
    for (condition, findings) in groups {
        text.extend(condition.map(|condition| line(2, &format!("when {condition}:"))));
        let margin = if shows_conditions { 4 } else { 2 };
        for alike in findings.chunk_by(|one, next| one.error.remedy == next.error.remedy) {
            for finding in alike {
                let mut message = format!("{}{}", place(&finding.error), finding.error.message);
                if shows_conditions && let [_, .., innermost] = finding.conditions()[..] {
                    message += &format!(" [and when {innermost}]");
                }
                text += &line(margin, &message);
            }
            let remedy = alike.first().and_then(|it| it.error.remedy.as_ref());
            text.extend(remedy.map(|remedy| line(margin + 2, &format!("Remedy: {remedy}"))));
        }
    }
    text
}

fn place(error: &Error) -> String {
    match &error.origin {
        Some(origin) if origin.line() > 0 => {
            format!("{}:{}: ", origin.path().display(), origin.line())
        }
        Some(origin) => format!("{origin}: "),
        None => String::new(),
    }
}
