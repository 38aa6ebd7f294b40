//! Follows the manual as a reader would, in a shell on the demo's servers.

use std::fs;

use crate::page::{self, Example};
use crate::support::{Lab, Scratch, project_path};
use crate::transcript;

/// These come first, in this order. The other pages rely on what the tutorial has made.
const FIRST_PAGES: [&str; 3] = ["README.md", "docs/tutorial.md", "docs/recipes.md"];
/// Printed after each command, with its exit code.
const END: &str = "@@ exit ";
/// A command that fails must be followed by this one, so that the page shows its exit code.
const SHOW_EXIT_CODE: &str = "echo $?";

#[test]
fn every_example_prints_what_its_page_shows() {
    let servers = Lab::demo();
    let mut pages = FIRST_PAGES.map(project_path).to_vec();
    let others = crate::links::hand_written_pages();
    let others: Vec<_> = others.filter(|page| !pages.contains(page)).collect();
    pages.extend(others);

    let mut faults = Vec::new();
    for (index, path) in pages.iter().enumerate() {
        let examples = page::examples(&fs::read_to_string(path).unwrap());
        assert!(
            index >= FIRST_PAGES.len() || !examples.is_empty(),
            "{} has no examples",
            path.display()
        );
        let printed = run(&examples, &servers);
        let found = differences(&examples, &printed).into_iter();
        faults.extend(found.map(|fault| format!("{}:{fault}", path.display())));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

/// The output and the exit code of each command.
fn run(examples: &[Example], servers: &Lab) -> Vec<(String, String)> {
    let mut script = "exec 2>&1 </dev/null\n. \"$1/env\"\n".to_owned();
    for example in examples {
        script += &match example {
            Example::File { name, content } => format!("cat >{name} <<'@@'\n{content}@@\n"),
            Example::Command { text, .. } => {
                format!("{text}\ncode=$?; echo \"{END}$code\"; (exit $code)\n")
            }
        };
    }
    let scratch = Scratch::new();
    scratch.write("page.sh", script);
    let mut shell = scratch.program("bash");
    shell.args(["-o", "pipefail", "page.sh"]);
    shell.arg(servers.folder());
    let work = servers.folder().join("work/");
    let output = scratch.finish(shell, "").stdout;
    let output = output.replace(work.to_str().unwrap(), "");

    let mut rest = output.as_str();
    let mut results = Vec::new();
    while let Some((printed, after)) = rest.split_once(END) {
        let (code, next) = after.split_once('\n').unwrap();
        results.push((printed.to_owned(), code.to_owned()));
        rest = next;
    }
    results
}

fn differences(examples: &[Example], results: &[(String, String)]) -> Vec<String> {
    let commands = examples.iter().filter_map(|example| match example {
        Example::Command { line, text, output } => Some((line, text, output.join("\n"))),
        Example::File { .. } => None,
    });
    let commands: Vec<_> = commands.collect();
    let mut faults = Vec::new();
    for (index, (line, text, shown)) in commands.iter().enumerate() {
        let Some((printed, code)) = results.get(index) else {
            faults.push(format!("{line}: the shell ended at `{text}`"));
            break;
        };
        let next = commands.get(index + 1);
        let may_fail = next.is_some_and(|(_, text, _)| *text == SHOW_EXIT_CODE);
        if !transcript::agrees(shown, printed) || (code != "0" && !may_fail) {
            faults.push(format!(
                "{line}: $ {text}\n--- the page shows\n{shown}\n--- it exited with {code}, and printed\n{printed}"
            ));
        }
    }
    faults
}
