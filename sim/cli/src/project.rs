//! The user's workspace, as its manifests describe it.

use std::path;

use anyhow::{Context, Result};
use cargo_metadata::Metadata;
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};

use crate::cargo::{self, Cargo, CargoArgs};

pub struct Project {
    pub cargo: Cargo,
    /// The workspace's members, without their dependencies.
    pub metadata: Metadata,
    /// `target/dejasim`, the only place that this program writes to unasked.
    pub folder: Utf8PathBuf,
}

impl Project {
    /// Finds the workspace as cargo would. Nothing is resolved, built or written.
    pub fn open(args: CargoArgs) -> Result<Self> {
        let cargo = Cargo::new(args)?;
        let mut command = cargo.in_project("metadata");
        let answer = cargo::capture(command.args(["--format-version=1", "--no-deps"]))?;
        let metadata: Metadata = serde_json::from_str(&answer)?;
        let target = match &cargo.args.target_dir {
            Some(given) => Utf8PathBuf::try_from(path::absolute(given)?)
                .context("--target-dir must be valid Unicode")?,
            None => metadata.target_directory.clone(),
        };
        Ok(Self {
            cargo,
            metadata,
            folder: target.join("dejasim"),
        })
    }

    pub fn root(&self) -> &Utf8Path {
        &self.metadata.workspace_root
    }
}
