//! What a finished command printed.

use std::fmt;
use std::process::Command;

use serde_json::Value;

/// A finished command. Each check that fails shows all of its output.
pub struct Run {
    /// The exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Run {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Checks the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    /// Checks that `text` was printed, on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.printed(text), "{text:?} is missing from {self}");
        self
    }

    /// Checks that `text` was not printed.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.printed(text), "{text:?} is in {self}");
        self
    }

    fn printed(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// The standard output, every line of which must be JSON.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        let lines: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        lines.unwrap_or_else(|error| panic!("{error} in {self}"))
    }

    /// The JSON line of the named test.
    #[track_caller]
    pub fn line(&self, test: &str) -> Value {
        let found = self.lines().into_iter().find(|line| line["test"] == test);
        found.unwrap_or_else(|| panic!("no line for `{test}` in {self}"))
    }

    /// The names in the JSON lines, sorted.
    #[track_caller]
    pub fn tests(&self) -> Vec<String> {
        let lines = self.lines();
        let mut names: Vec<_> = lines
            .iter()
            .filter_map(|line| line["test"].as_str())
            .collect();
        names.sort_unstable();
        names.into_iter().map(String::from).collect()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the output\n--- stdout\n{}--- stderr\n{}",
            self.stdout, self.stderr
        )
    }
}
