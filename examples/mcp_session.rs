//! Finds a session-timeout bug, replays it bit for bit in a new process, and checks the mend.
//!
//! ```text
//! cargo run --release --example mcp_session
//! cargo run --release --example mcp_session -- --seed 7
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dejasim::{Fingerprint, Options, Outcome, Sim, StrategyName};
use dejasim_examples::mcp::Bug;
use dejasim_examples::mcp::scenario::session;

const SEEDS: u64 = 10_000;

/// Finds a planted bug in an MCP session, replays it in a new process, and checks the mended code.
#[derive(Parser)]
#[command(name = "mcp_session")]
struct Arguments {
    /// Only print this seed's whole trace (decimal or 0x hex)
    #[arg(long, value_name = "S", value_parser = dejasim::parse_seed, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// The bug to plant
    #[arg(long, default_value = Bug::ReusedId.name(), ignore_case = true, value_parser = bug_parser())]
    bug: Bug,
    /// With --seed, trace the mended code
    #[arg(long, requires = "seed", conflicts_with = "bug")]
    mended: bool,
}

fn bug_parser() -> impl TypedValueParser<Value = Bug> {
    PossibleValuesParser::new(Bug::ALL.map(Bug::name)).map(|name| {
        let named = Bug::ALL
            .into_iter()
            .find(|bug| bug.name().eq_ignore_ascii_case(&name));
        named.expect("clap has checked the name")
    })
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if error.is::<dejasim::Error>() { 2 } else { 1 })
        }
    }
}

fn run(Arguments { seed, bug, mended }: Arguments) -> Result<(), Box<dyn Error>> {
    let mut options = Options::default();
    (options.seeds, options.settings.strategy) = (SEEDS, StrategyName::Uniform);
    options.read_environment()?;
    let seed = seed.or(options.seed);
    let sim = Sim::with_options(options).name("mcp_session");
    match seed {
        Some(seed) => {
            let bug = (!mended).then_some(bug);
            Ok(write!(
                io::stdout(),
                "{}",
                sim.run_seed(seed, move || session(bug))
            )?)
        }
        None => demonstrate(&sim, bug),
    }
}

fn demonstrate(sim: &Sim, bug: Bug) -> Result<(), Box<dyn Error>> {
    // A sweep's workers run this program again as far as that sweep, so both sweeps come first.
    let mut found = sim.sweep(move || session(Some(bug)))?;
    let mended = sim.sweep(|| session(None))?;

    let failing = found
        .run
        .as_ref()
        .filter(|_| found.outcome == Outcome::Failed);
    let (seed, fingerprint) = failing
        .map(|run| (run.seed, run.fingerprint))
        .ok_or_else(|| format!("the bug was not found: {found}"))?;
    let replay = ["--bug", bug.name(), "--seed", &seed.to_string()];
    found.replay = format!(
        "cargo run --release --example mcp_session -- {}",
        replay.join(" ")
    );
    let mut out = io::stdout();
    writeln!(
        out,
        "1. Searching with the bug `{}` switched on\n\n{found}",
        bug.name()
    )?;

    let replayed = fingerprint_in_new_process(&replay)?;
    writeln!(out, "2. Replaying seed {seed} in a new process\n")?;
    writeln!(
        out,
        "fingerprint in the search: {fingerprint}\nfingerprint of the replay: {replayed}"
    )?;
    if replayed != fingerprint {
        return Err("the replay differs from the run that was found".into());
    }
    writeln!(
        out,
        "the fingerprints are equal\n\n3. Searching the mended version\n"
    )?;
    write!(out, "{mended}")?;
    match mended.outcome {
        Outcome::Passed => Ok(()),
        _ => Err("the mended version did not pass".into()),
    }
}

/// A trace ends with its fingerprint.
fn fingerprint_in_new_process(arguments: &[&str]) -> Result<Fingerprint, Box<dyn Error>> {
    let output = Command::new(std::env::current_exe()?)
        .args(arguments)
        .output()?;
    let trace = String::from_utf8(output.stdout)?;
    Ok(trace
        .split_whitespace()
        .last()
        .ok_or("the replay printed no trace")?
        .parse()?)
}
