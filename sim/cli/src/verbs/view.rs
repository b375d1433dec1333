//! `cargo dejasim view`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use dejasim::replay::write_atomically;

use super::Status;
use crate::replay::ReplayArgs;
use crate::{shell, timeline};

/// Write a failure's timeline as one self-contained HTML page
#[derive(Args)]
#[command(after_help = "Example:
  cargo dejasim view target/dejasim/replays/FILE.json --out failure.html")]
pub struct View {
    /// Where to write the page [default: under target/dejasim/pages]
    #[arg(short, long, value_name = "PAGE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    source: ReplayArgs,
}

impl View {
    pub fn run(self) -> Result<Status> {
        let replay = self.source.build()?;
        let project = &replay.session.project;
        let page = timeline::page(&replay.run(true)?, project.root());
        let out = self.out.unwrap_or_else(|| {
            let name = Path::new(replay.path.file_name().unwrap_or_default());
            let pages = project.folder.as_std_path().join("pages");
            pages.join(name.with_extension("html"))
        });
        export(&replay.path, &out, &page)
    }
}

/// Writes what was made from the replay file `source`.
pub(super) fn export(source: &Path, out: &Path, text: &str) -> Result<Status> {
    let shown = shell::from_here(out).display();
    ensure!(
        out.canonicalize().ok() != Some(source.canonicalize()?),
        "{shown} is the replay file itself; choose another path"
    );
    write_atomically(out, text.as_bytes()).with_context(|| format!("could not write {shown}"))?;
    shell::status("Wrote", shown);
    Ok(Status::Passed)
}
