//! `cargo dejasim merge`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Status;
use crate::ci::{self, CiArgs, Record};
use crate::output::{Format, Printer};

/// Merge the results of shards into one report, grouped by cause
#[derive(Args)]
#[command(after_help = "Example:
  cargo dejasim test --seeds 10000 --shard 1/4 --format json > 1.jsonl     and 2, 3, 4 elsewhere
  cargo dejasim merge *.jsonl --junit junit.xml")]
pub struct Merge {
    /// What each shard printed with --format json
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// With `json`, the lines that one unsharded run would print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    ci: CiArgs,
}

impl Merge {
    pub fn run(self) -> Result<Status> {
        let mut records = Vec::new();
        for path in &self.files {
            let read = fs::read_to_string(path).map_err(Into::into);
            let lines = read.and_then(|text| Record::parse_lines(&text));
            records.extend(lines.with_context(|| format!("could not read {}", path.display()))?);
        }
        let gaps = ci::gaps(&records);
        let merged = ci::merge(records);
        let printer = Printer::new(self.format);
        let reporter = self.ci.begin(&printer);
        merged.iter().for_each(|record| printer.json(record));
        printer.say(ci::text(&merged));
        reporter.finish(&merged, None)?;
        ensure!(
            gaps.is_empty(),
            "the results are incomplete: {}",
            gaps.join("; ")
        );
        Ok(Status::of(merged.iter().map(|record| record.outcome)))
    }
}
