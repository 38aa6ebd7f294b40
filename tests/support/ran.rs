//! What a finished command printed, and the ways to check it.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::Value as Json;

/// What differs from run to run, and what a snapshot has in its place.
const CHANGING: &[(&str, &str)] = &[
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[UUID]"),
    (r"\b[0-9a-f]{32}\b", "[ID]"),
    (r"127\.0\.0\.1:\d{4,5}", "127.0.0.1:[PORT]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.\d]*Z?", "[TIME]"),
    (r"\d:\d\d:\d\d\.\d{6}", "[DURATION]"),
];

pub struct Ran {
    /// 128 and the signal's number for a command that was killed.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    folder: PathBuf,
}

impl Ran {
    pub fn new(output: &Output, folder: &Path) -> Self {
        let killed = || 128 + output.status.signal().unwrap();
        Self {
            code: output.status.code().unwrap_or_else(killed),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            folder: folder.to_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout or stderr has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.has(text), "`{text}` is missing from:\n{self}");
        self
    }

    /// Asserts that neither stdout nor stderr has `text`.
    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        assert!(!self.has(text), "`{text}` is shown in:\n{self}");
        self
    }

    pub fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{self}"))
    }

    /// Each line of stdout, as `--output json` writes them.
    pub fn json_lines(&self) -> Vec<Json> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("no JSON: {line}"));
        self.stdout.lines().map(parse).collect()
    }

    /// A count from a host's line in the recap, as in `recap("web1", "changed")`.
    #[track_caller]
    pub fn recap(&self, host: &str, count: &str) -> u64 {
        let is_recap = |line: &&str| line.split(' ').next() == Some(host) && line.contains(": ok=");
        let line = self.stdout.lines().rfind(is_recap);
        let line = line.unwrap_or_else(|| panic!("no recap of {host} in:\n{self}"));
        let mut counts = line
            .split_whitespace()
            .filter_map(|word| word.split_once('='));
        let (_, number) = counts.find(|(name, _)| *name == count).unwrap();
        number.parse().unwrap()
    }

    /// The exit code, stdout and stderr without what changes between runs, for `insta`.
    pub fn snapshot(&self) -> String {
        let text = self.to_string().replace(self.folder.to_str().unwrap(), ".");
        let text = CHANGING.iter().fold(text, |text, (pattern, stand_in)| {
            let pattern = fancy_regex::Regex::new(pattern).unwrap();
            pattern.replace_all(&text, *stand_in).into_owned()
        });
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        lines.join("\n")
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "exit {}", self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                write!(out, "----- {name} -----\n{text}")?;
            }
        }
        Ok(())
    }
}
