//! The twins, aiming and shrinking.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::contenders::{dejasim, sweep};
use crate::median;

const TWIN_SEEDS: &str = "50000";
const AIMED_TRIALS: u64 = 15;
const UNAIMED_SEEDS: u64 = 1_000_000;
const SHRINK_TRIALS: u64 = 5;

pub fn twins() -> Result<()> {
    let verdicts = dejasim("test", &["--release", "--seeds", TWIN_SEEDS, "::mended"])?;
    for verdict in &verdicts {
        ensure!(
            verdict.text("outcome") == "passed",
            "a twin failed: {}",
            verdict.line
        );
    }
    println!("{} twins passed {TWIN_SEEDS} seeds each.", verdicts.len());
    Ok(())
}

pub fn aim() -> Result<()> {
    let seeds = |strategy, trial| -> Result<_> {
        let options = ["--no-shrink", "--strategy", strategy];
        Ok(
            sweep(&["last_microsecond"], trial, UNAIMED_SEEDS, &options)?[0]
                .trial()
                .seeds,
        )
    };
    let aimed =
        (0..AIMED_TRIALS).map(|trial| Ok(seeds("mix", trial)?.context("aiming missed")? as f64));
    let aimed = median(aimed.collect::<Result<Vec<_>>>()?);
    let unaimed = seeds("uniform", 0)?;
    let lead = unaimed.unwrap_or(UNAIMED_SEEDS) as f64 / aimed;
    match unaimed {
        Some(unaimed) => {
            println!("Aimed: a median of {aimed} seeds. Unaimed: {unaimed}, or {lead:.0}x.")
        }
        None => println!(
            "Aimed: a median of {aimed} seeds. Unaimed: not in {UNAIMED_SEEDS}, so over {lead:.0}x."
        ),
    }
    ensure!(lead >= 100.0, "the target is 100x");
    Ok(())
}

pub fn shrink() -> Result<()> {
    let mut cases = BTreeMap::<String, Vec<(f64, f64)>>::new();
    let mut longest_replay = 0.0;
    for trial in 0..SHRINK_TRIALS {
        for verdict in sweep(&[], trial, 5_000, &[])? {
            let (case, file) = (verdict.case(), verdict.text("replay_file"));
            let choices = verdict.line["decisions"].as_f64();
            let choices = choices.with_context(|| format!("{case} was not found"))?;
            let stored: Value = serde_json::from_slice(&std::fs::read(file)?)?;
            let replayed = &dejasim("replay", &[file])?[0];
            ensure!(
                !stored["schedule"].is_null()
                    && replayed.text("outcome") == "failed"
                    && replayed.line["fingerprint"] == stored["fingerprint"],
                "the shrunk run of {case} does not replay: {file}"
            );
            longest_replay = replayed.seconds.max(longest_replay);
            cases
                .entry(case.into())
                .or_default()
                .push((choices, verdict.seconds));
        }
    }
    println!("| Case | Choices in each trial | Longest, in seconds |\n|---|---|--:|");
    let most = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, f64::max);
    for (case, trials) in &cases {
        let choices: Vec<_> = trials.iter().map(|trial| trial.0.to_string()).collect();
        let seconds = most(&mut trials.iter().map(|trial| trial.1));
        println!("| {case} | {} | {seconds:.2} |", choices.join(" "));
    }
    let all = || cases.values().flatten();
    let middle = median(all().map(|trial| trial.0));
    let (choices, seconds) = (
        most(&mut all().map(|it| it.0)),
        most(&mut all().map(|it| it.1)),
    );
    println!(
        "\nAll replay, in at most {longest_replay:.2} s. Choices: median {middle}, at most {choices}. Finding and shrinking: at most {seconds:.2} s."
    );
    ensure!(
        middle <= 2.0 && choices <= 5.0 && seconds < 2.0,
        "the targets are 2, 5 and 2 s"
    );
    Ok(())
}
