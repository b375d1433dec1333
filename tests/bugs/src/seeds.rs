//! Seeds and time to the first failure, case by case.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::contenders::{Peer, Trial, sweep};
use crate::median;

const TRIALS: u64 = 11;
/// A trial that finds nothing counts as this many seeds, which flatters whoever misses.
const MAX_SEEDS: u64 = 5_000;
/// A contender that misses a case in this many first trials gets no more on it.
const HOPELESS: usize = 3;

const COLUMNS: &[&str] = &[
    "mix",
    "fifo",
    "uniform",
    "pos",
    "pct",
    "hold",
    "rounds",
    "urw",
    "madsim",
    "shuttle:random",
    "shuttle:urw",
    "shuttle:pct1",
    "shuttle:pct2",
    "shuttle:pct3",
    "shuttle:pct4",
    "shuttle:pct6",
    "shuttle:pct8",
    "shuttle:pct12",
    "shuttle:pct16",
    "shuttle:pct24",
];

/// One contender's trials, by case.
type Column = BTreeMap<String, Vec<Trial>>;

fn is_hopeless(trials: &[Trial]) -> bool {
    trials.len() >= HOPELESS && trials.iter().all(|trial| trial.seeds.is_none())
}

fn measure(name: &str) -> Result<Column> {
    eprintln!("measuring {name}");
    let mut column = Column::new();
    let (program, strategy) = name.split_once(':').unwrap_or((name, ""));
    if matches!(program, "madsim" | "shuttle") {
        let peer = Peer::build(program)?;
        for case in peer.cases()? {
            let mut trials = Vec::new();
            while (trials.len() as u64) < TRIALS && !is_hopeless(&trials) {
                trials.push(peer.search(&case, strategy, trials.len() as u64, MAX_SEEDS)?);
            }
            column.insert(case, trials);
        }
        return Ok(column);
    }
    for trial in 0..TRIALS {
        let hopeful = column.iter().filter(|(_, trials)| !is_hopeless(trials));
        let cases: Vec<_> = hopeful.map(|(case, _)| case.as_str()).collect();
        if cases.is_empty() && trial > 0 {
            break;
        }
        for verdict in sweep(
            &cases,
            trial,
            MAX_SEEDS,
            &["--no-shrink", "--strategy", name],
        )? {
            column
                .entry(verdict.case().into())
                .or_default()
                .push(verdict.trial());
        }
    }
    Ok(column)
}

fn seeds(trials: &[Trial]) -> f64 {
    median(
        trials
            .iter()
            .map(|trial| trial.seeds.unwrap_or(MAX_SEEDS) as f64),
    )
}

fn millis(trials: &[Trial]) -> f64 {
    median(trials.iter().map(|trial| trial.seconds * 1e3))
}

/// `None` unless the column has all of `cases`.
fn geometric_mean(column: &Column, cases: &[&str], of: fn(&[Trial]) -> f64) -> Option<f64> {
    let logarithms = cases.iter().map(|&case| Some(of(column.get(case)?).ln()));
    Some((logarithms.sum::<Option<f64>>()? / cases.len() as f64).exp())
}

pub fn compare(asked: &[String]) -> Result<()> {
    let names = COLUMNS
        .iter()
        .filter(|&&name| name == "mix" || asked.is_empty() || asked.iter().any(|it| it == name));
    let unknown = asked.iter().find(|name| !COLUMNS.contains(&name.as_str()));
    ensure!(
        unknown.is_none(),
        "there is no column {unknown:?}; there are {COLUMNS:?}"
    );
    let columns = names
        .map(|&name| Ok((name, measure(name)?)))
        .collect::<Result<Vec<_>>>()?;
    let row = |title: &str, cell: &dyn Fn(&str, &Column) -> Option<String>| {
        let cells = columns
            .iter()
            .map(|(name, column)| cell(name, column).unwrap_or_default());
        println!("| {title} | {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    let mix = &columns[0].1;
    row("Case", &|name, _| Some(name.into()));
    row("---", &|_, _| Some("--:".into()));
    for case in mix.keys() {
        row(case, &|_, column| {
            let seeds = seeds(column.get(case)?);
            Some(if seeds < MAX_SEEDS as f64 {
                seeds.to_string()
            } else {
                "-".into()
            })
        });
    }

    let all: Vec<_> = mix.keys().map(String::as_str).collect();
    let subset =
        |keep: &dyn Fn(&str) -> bool| all.iter().copied().filter(|case| keep(case)).collect();
    let is_timed = |case: &str| CATALOGUE.contains(&format!("#[timed] {case} ="));
    let is_later = |case: &str| {
        CATALOGUE
            .split_once(LATER)
            .is_some_and(|(_, later)| later.contains(&format!(" {case} =")))
    };
    let groups: [(&str, Vec<_>); 4] = [
        ("all", all.clone()),
        ("no clock", subset(&|case| !is_timed(case))),
        ("held out", subset(&is_later)),
        (
            "held out, no clock",
            subset(&|case| is_later(case) && !is_timed(case)),
        ),
    ];
    for (unit, of) in [("seeds", seeds as fn(&[Trial]) -> f64), ("ms", millis)] {
        for (title, cases) in &groups {
            row(
                &format!("**{unit}, {title} ({})**", cases.len()),
                &|_, column| geometric_mean(column, cases, of).map(|mean| format!("{mean:.1}")),
            );
        }
    }

    let worst = mix
        .values()
        .flatten()
        .map(|trial| trial.seeds.unwrap_or(u64::MAX))
        .max();
    println!(
        "\nThe mix's slowest trial took {} seeds.",
        worst.unwrap_or(0)
    );
    ensure!(worst <= Some(MAX_SEEDS), "the mix missed a case");
    for (peer, target) in [("madsim", 10.0), ("shuttle", 2.0)] {
        let lead = |cases: &[&str]| {
            let theirs = columns.iter().filter(|(name, _)| name.starts_with(peer));
            let best = theirs
                .filter_map(|(_, column)| geometric_mean(column, cases, seeds))
                .reduce(f64::min)?;
            Some(best / geometric_mean(mix, cases, seeds)?)
        };
        for (title, cases) in &groups {
            if let Some(lead) = lead(cases) {
                println!("{title}: {lead:.1}x fewer seeds than {peer} at its best");
            }
        }
        ensure!(
            lead(&groups[1].1).is_none_or(|lead| lead >= target),
            "the target against {peer} is {target}x"
        );
    }
    Ok(())
}

const CATALOGUE: &str = include_str!("../cases/src/catalogue.rs");
/// The line in the catalogue after which the cases come that no tuning has seen.
const LATER: &str = "// Held out";
