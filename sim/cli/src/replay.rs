//! Replay files on this side of a test's process: writing them, and finding the test that one names.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use dejasim::Report;
use dejasim::replay::{Build, REPLAY_VARIABLE, ReplayFile, write_atomically};

use crate::cargo::CargoArgs;
use crate::options::Overrides;
use crate::project::Project;
use crate::run::{Case, Detail, Verdict};
use crate::select::{self, Test};
use crate::session::Session;
use crate::{build, shell};

/// Writes the report's recording under `target/dejasim/`, with how the test was built.
pub fn save(report: &mut Report, test: &Test, session: &Session) -> Result<()> {
    let Some(file) = &mut report.recording else {
        return Ok(());
    };
    let args = &session.project.cargo.args;
    let packages: BTreeSet<_> = session.binaries.iter().map(|each| &each.package).collect();
    file.test.name.clone_from(&test.name);
    file.test.package = Some(test.binary.package.clone());
    file.test.build = Some(Build {
        kind: test.binary.kind.into(),
        packages: packages.into_iter().cloned().collect(),
        profile: (args.profile.clone()).or(args.release.then(|| "release".into())),
        features: args.feature_names().map(Into::into).collect(),
        all_features: args.all_features,
        no_default_features: args.no_default_features,
    });
    let folder = session.project.folder.join("replays");
    let path = file.save_in(folder.as_std_path());
    report.replay_file = Some(path.with_context(|| format!("could not write to {folder}"))?);
    Ok(())
}

/// Tells a failure's file how many seeds it took to find, which sizes a later search near it.
pub fn note_rarity(verdict: &mut Verdict, seeds_run: u64) {
    if let Some(report) = verdict.report_mut()
        && let (Some(file), Some(path)) = (&mut report.recording, &report.replay_file)
    {
        file.seeds_run = seeds_run;
        // The file as it stands still replays.
        drop(write_atomically(path, file.to_json().as_bytes()));
    }
}

/// Removes the file of a failure that `better` stands for.
pub fn discard(verdict: &Verdict, better: &Verdict) {
    let [file, kept] = [verdict, better].map(|it| it.report()?.replay_file.as_ref());
    if let Some(file) = file.filter(|_| file != kept) {
        drop(std::fs::remove_file(file));
    }
}

/// The shell command that gives `file` to `verb`.
pub fn command(verb: &str, file: &Path, args: &CargoArgs) -> String {
    let mut words = vec![shell::from_here(file).display().to_string()];
    words.extend(args.setup_arguments());
    shell::command(verb, &words)
}

/// The arguments of every verb that takes a replay file.
#[derive(Args)]
pub struct ReplayArgs {
    /// A replay file, which a failing test writes under target/dejasim/replays
    #[arg(help_heading = "Arguments")]
    pub file: PathBuf,
    #[command(flatten)]
    pub cargo: CargoArgs,
}

impl ReplayArgs {
    pub fn build(&self) -> Result<Replay> {
        Replay::build(&self.file, self.cargo.clone())
    }
}

/// A replay file, and the project built as it asks.
pub struct Replay {
    pub file: ReplayFile,
    pub path: PathBuf,
    pub session: Session,
}

impl Replay {
    /// What the user says in `args` beats what the file says.
    pub fn build(path: &Path, mut args: CargoArgs) -> Result<Self> {
        let file = ReplayFile::read(path)?;
        aim(&mut args, &file)?;
        Ok(Self {
            file,
            path: path::absolute(path)?,
            session: Session::build(args)?,
        })
    }

    /// The test that the file names. Only what the project itself lists is ever run.
    pub fn test(&self) -> Result<Test<'_>> {
        let wanted = &self.file.test;
        let mut tests = select::list(&self.session.binaries)?;
        tests.retain(|test| {
            let binary = test.binary;
            wanted
                .package
                .as_ref()
                .is_none_or(|name| *name == binary.package)
                && is_target(&self.file, &binary.target, binary.kind)
        });
        if let Some(test) = tests.iter().find(|test| is_named(&self.file, test)) {
            return Ok(test.clone());
        }
        let advice = renaming_advice(&self.file, &tests);
        bail!(
            "unknown test: the replay file is for {:?}, which this project does not have{advice}",
            wanted.name
        )
    }

    pub fn case(&self) -> Result<Case<'_>> {
        Ok(self.session.case(self.test()?, &Overrides::default()))
    }

    /// Runs the file's test on the file's run. With `trace`, the report holds every event.
    pub fn run(&self, trace: bool) -> Result<Verdict<'_>> {
        let verdict = (self.case()?.with("trace", trace))
            .run_with(|command| _ = command.env(REPLAY_VARIABLE, &self.path))?;
        match &verdict.detail {
            Detail::Swept(report) if report.replayed.is_some() => Ok(verdict),
            Detail::Broken(why) => bail!("could not replay `{}`: {why}", verdict.test.name),
            _ => bail!(
                "`{}` no longer reaches the simulation that the file recorded",
                verdict.test.name
            ),
        }
    }
}

/// Whether `test`, of the file's target, is the file's test.
pub fn is_named(file: &ReplayFile, test: &Test) -> bool {
    test.name == file.test.name || !test.binary.uses_libtest
}

/// Ends a message about a file whose test is not among `tests`.
pub fn renaming_advice(file: &ReplayFile, tests: &[Test]) -> String {
    let likeness = |test: &&Test| (strsim::jaro(&test.name, &file.test.name) * 1000.0) as u32;
    let nearest = tests.iter().max_by_key(likeness);
    nearest.map_or_else(String::new, |near| {
        format!(
            "; if it is now `{}`, edit `test.name` in the file",
            near.name
        )
    })
}

pub fn is_target(file: &ReplayFile, name: &str, kind: &str) -> bool {
    let (target, build) = (file.test.target.as_ref(), file.test.build.as_ref());
    target.is_none_or(|target| *target == name.replace('-', "_"))
        && build.is_none_or(|build| build.kind == kind)
}

/// Narrows the build to the file's target, with the features and profile that it had.
fn aim(args: &mut CargoArgs, file: &ReplayFile) -> Result<()> {
    let project = Project::open(args.clone())?;
    let members = project.metadata.workspace_packages();
    let (test, build) = (&file.test, file.test.build.clone().unwrap_or_default());
    let homes: Vec<_> = members
        .iter()
        .filter(|member| {
            test.package
                .as_ref()
                .is_none_or(|name| *name == *member.name)
        })
        .flat_map(|member| member.targets.iter().map(move |target| (member, target)))
        .filter(|(_, target)| is_target(file, &target.name, build::kind(target)))
        .collect();
    if homes.is_empty() {
        let quoted = |name: &Option<String>| format!("{:?}", name.as_deref().unwrap_or("any"));
        bail!(
            "unknown test: the replay file is for {:?} in the target {} of the package {}, and \
             the workspace at {} has no such target",
            test.name,
            quoted(&test.target),
            quoted(&test.package),
            project.root()
        );
    }
    if args.package_arguments().is_empty() {
        // Packages that are built together share features.
        let built = members.iter().filter(|member| {
            build.packages.contains(&member.name) || homes.iter().any(|(home, _)| home == member)
        });
        args.package = built.map(|member| member.name.to_string()).collect();
    }
    for (_, target) in homes {
        match build::kind(target) {
            "test" => args.test.push(target.name.clone()),
            "bin" => args.bin.push(target.name.clone()),
            "example" => args.example.push(target.name.clone()),
            "bench" => args.bench.push(target.name.clone()),
            _ => args.lib = true,
        }
    }
    if args.features.is_empty() && !args.all_features && !args.no_default_features {
        args.features = build.features;
        (args.all_features, args.no_default_features) =
            (build.all_features, build.no_default_features);
    }
    if !args.release && args.profile.is_none() {
        args.profile = build.profile;
    }
    Ok(())
}
