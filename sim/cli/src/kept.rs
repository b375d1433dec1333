//! Finds kept failures that no test runs any more. A test looks only for its own, so it cannot tell.

use std::path::Path;

use cargo_metadata::Package;
use dejasim::replay::{Build, KEPT_FOLDER, ReplayFile, kept_files};

use crate::cargo::CargoArgs;
use crate::session::Plan;
use crate::{build, replay, shell};

/// A message for each such file, in the packages that were built.
pub fn strays(plan: &Plan) -> Vec<String> {
    let binaries = &plan.session.binaries;
    let mut packages = plan.session.project.metadata.workspace_packages();
    packages.retain(|package| binaries.iter().any(|it| it.package == *package.name));
    let mut messages = Vec::new();
    for package in packages {
        let folder = package.manifest_path.with_file_name(KEPT_FOLDER);
        // A folder that cannot be listed has already failed its tests.
        for path in kept_files(folder.as_ref()).unwrap_or_default() {
            messages.extend(complaint(&path, package, plan).map(|why| {
                let path = shell::from_here(&path).display();
                format!("the kept failure {path} is not run: {why}")
            }));
        }
    }
    messages
}

fn complaint(path: &Path, package: &Package, plan: &Plan) -> Option<String> {
    let file = match ReplayFile::read(path) {
        Ok(file) => file,
        Err(error) => return Some(error.to_string()),
    };
    let mut targets = package.targets.iter();
    if !targets.any(|target| replay::is_target(&file, &target.name, build::kind(target))) {
        return Some(format!(
            "{} has no target {:?}; if it was renamed, edit `test.target` in the file",
            package.name,
            file.test.target.unwrap_or_default()
        ));
    }
    let is_home = |binary: &build::Binary| {
        binary.package == *package.name && replay::is_target(&file, &binary.target, binary.kind)
    };
    let mut tests = plan.listed.clone();
    tests.retain(|test| is_home(test.binary));
    let args = &plan.session.project.cargo.args;
    let was_built = plan.session.binaries.iter().any(is_home)
        && (file.test.build.as_ref()).is_none_or(|build| has_features_of(args, build));
    (was_built && !tests.iter().any(|test| replay::is_named(&file, test))).then(|| {
        let advice = replay::renaming_advice(&file, &tests);
        format!("there is no test {:?}{advice}", file.test.name)
    })
}

/// A test that is missing from a build with fewer features may only be turned off.
fn has_features_of(args: &CargoArgs, recorded: &Build) -> bool {
    let is_on = |wanted: &String| args.feature_names().any(|name| name == wanted);
    args.all_features
        || !recorded.all_features
            && (recorded.no_default_features || !args.no_default_features)
            && recorded.features.iter().all(is_on)
}
