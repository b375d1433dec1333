//! `cargo dejasim keep`

use anyhow::{Context, Result};
use clap::Args;
use dejasim::replay::KEPT_FOLDER;

use super::Status;
use crate::replay::ReplayArgs;
use crate::shell;

/// Keep a failure in the repository, where it runs before its test's seeds from then on
#[derive(Args)]
#[command(after_help = "Example:
  cargo dejasim keep target/dejasim/replays/FILE.json")]
pub struct Keep {
    #[command(flatten)]
    source: ReplayArgs,
}

impl Keep {
    pub fn run(self) -> Result<Status> {
        let replay = self.source.build()?;
        let test = replay.test()?;
        let mut file = replay.file.clone();
        // The file's name comes from these, so they are the project's own words and not the file's.
        file.test.package = Some(test.binary.package.clone());
        file.test.target = Some(test.binary.target.replace('-', "_"));
        let folder = test.binary.launch.working_folder.join(KEPT_FOLDER);
        let path = file.save_in(&folder);
        let path = path.with_context(|| format!("could not write to {}", folder.display()))?;
        shell::status("Kept", shell::from_here(&path).display());
        shell::note(format_args!(
            "commit it, and it runs first whenever `{}` does",
            test.name
        ));
        Ok(Status::Passed)
    }
}
