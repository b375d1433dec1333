//! Defaults and per-test overrides, from `[package.metadata.dejasim]` and its workspace twin.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Metadata;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::options::Overrides;
use crate::select::Test;

/// Options that pick out the seeds of one command, and would silently narrow every sweep.
const ONLY_FOR_ONE_COMMAND: [&str; 2] = ["seed", "shard"];

/// What the manifests say about one test.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub options: Overrides,
    pub skip: Option<Skip>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    No,
    /// With the reason, which may be empty.
    Yes(String),
}

/// One `metadata.dejasim` table.
#[derive(Default)]
struct Section {
    defaults: Settings,
    /// By name or pattern, the least particular first.
    tests: Vec<(String, Settings)>,
}

/// The tables of a workspace and of all its members.
pub struct Config {
    workspace: Section,
    packages: HashMap<String, Section>,
}

impl Config {
    pub fn read(metadata: &Metadata) -> Result<Self> {
        let root = metadata.workspace_root.join("Cargo.toml");
        let workspace = Section::read(&metadata.workspace_metadata)
            .with_context(|| format!("[workspace.metadata.dejasim] in {root}"))?;
        let mut packages = HashMap::new();
        for package in &metadata.packages {
            let place = || format!("[package.metadata.dejasim] in {}", package.manifest_path);
            packages.insert(
                package.name.to_string(),
                Section::read(&package.metadata).with_context(place)?,
            );
        }
        Ok(Self {
            workspace,
            packages,
        })
    }

    /// What holds for the test where neither its own entries nor its code say otherwise.
    pub fn defaults(&self, test: &Test) -> Settings {
        Settings::layered(self.sections(test).map(|section| &section.defaults))
    }

    /// The entries that name the test.
    pub fn entries(&self, test: &Test) -> Settings {
        let entries = self.sections(test).flat_map(|section| &section.tests);
        let own = entries.filter(|(pattern, _)| WildMatch::new(pattern).matches(&test.name));
        Settings::layered(own.map(|(_, settings)| settings))
    }

    /// The weaker first: the package beats the workspace.
    fn sections(&self, test: &Test) -> impl Iterator<Item = &Section> {
        [&self.workspace]
            .into_iter()
            .chain(self.packages.get(&test.binary.package))
    }
}

impl Section {
    fn read(metadata: &Value) -> Result<Self> {
        let Some(section) = metadata.get("dejasim") else {
            return Ok(Self::default());
        };
        let mut defaults = table(section)?.clone();
        let mut tests = Vec::new();
        if let Some(entries) = defaults.remove("tests") {
            for (pattern, entry) in table(&entries).context("tests")? {
                let settings = table(entry).and_then(Settings::read);
                tests.push((
                    pattern.clone(),
                    settings.with_context(|| format!("tests.{pattern:?}"))?,
                ));
            }
        }
        tests.sort_by_key(|(pattern, _)| (!pattern.contains(['*', '?']), pattern.len()));
        Ok(Self {
            defaults: Settings::read(&defaults)?,
            tests,
        })
    }
}

impl Settings {
    fn layered<'a>(weakest_first: impl Iterator<Item = &'a Self>) -> Self {
        weakest_first.fold(Self::default(), |weaker, stronger| Self {
            options: weaker.options.under(&stronger.options),
            skip: stronger.skip.clone().or(weaker.skip),
        })
    }

    fn read(table: &Map<String, Value>) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in table {
            match (key.as_str(), value) {
                ("skip", Value::Bool(false)) => settings.skip = Some(Skip::No),
                ("skip", Value::Bool(true)) => settings.skip = Some(Skip::Yes(String::new())),
                ("skip", Value::String(reason)) => settings.skip = Some(Skip::Yes(reason.clone())),
                ("skip", _) => bail!("skip is {value}, and must be true, false or a reason"),
                (_, Value::String(text)) => settings.options.set(key, text)?,
                _ => settings.options.set(key, value)?,
            }
        }
        for name in ONLY_FOR_ONE_COMMAND {
            ensure!(
                !settings.options.contains(name),
                "{name} has no place in a manifest; pass --{name} to the command"
            );
        }
        Ok(settings)
    }
}

fn table(value: &Value) -> Result<&Map<String, Value>> {
    value
        .as_object()
        .with_context(|| format!("expected a table, and found {value}"))
}
