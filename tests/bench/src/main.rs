//! Runs the same workloads on dejasim, madsim and turmoil, and prints the ratios as Markdown.
//!
//! A figure is the CPU time of the whole process tree for N seeds, less that for one seed, per seed
//! and operation. So start-up is left out, and isolation and the fingerprint are counted.

mod contenders;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use contenders::Contender::{self, Layer, Library, Madsim, PausedTokio, Turmoil};
use contenders::{Builds, Cost, time};

/// Enough for the default mix of strategies to be sampled fairly.
const MIN_SEEDS: u64 = 40;

#[derive(Parser)]
struct Arguments {
    /// Run only these workloads
    workloads: Vec<String>,
    /// Measure debug builds
    #[arg(long)]
    debug: bool,
    /// Multiply the operations in each seed
    #[arg(long, default_value_t = 1)]
    scale: u64,
    /// Take the median of this many measurements
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Add dejasim's columns under the `uniform` strategy
    #[arg(long)]
    uniform: bool,
    /// Measure the cost of isolation and the gain from a second worker instead
    #[arg(long)]
    overheads: bool,
    /// Measure an hour of heartbeats from 500 and 5,000 nodes instead
    #[arg(long)]
    nodes: bool,
}

struct Workload {
    name: &'static str,
    title: &'static str,
    /// In each seed. With 1, the figure is for a whole seed.
    operations: u64,
    contenders: &'static [Contender],
}

const ALL: &[Contender] = &[Madsim, Turmoil, Library, Layer];
const SOCKETS: &[Contender] = &[Madsim, Turmoil, Layer];

const fn workload(
    name: &'static str,
    title: &'static str,
    operations: u64,
    contenders: &'static [Contender],
) -> Workload {
    Workload {
        name,
        title,
        operations,
        contenders,
    }
}

#[rustfmt::skip]
const WORKLOADS: &[Workload] = &[
    workload("session", "Seed of a small session", 1, ALL),
    workload("idle_hour", "Seed of an idle hour", 1, ALL),
    workload("yield", "Yield, 100 tasks", 50_000, ALL),
    workload("spawn_join", "Spawn and join", 20_000, ALL),
    workload("sleep", "Sleep, 10,000 tasks", 100_000, ALL),
    workload("channel_timeout", "Channel round trip under a timeout", 10_000, ALL),
    workload("select", "`select!` with an idle timeout", 10_000, ALL),
    workload("broadcast", "Broadcast to 20, per delivery", 20_000, ALL),
    workload("semaphore", "Contended semaphore", 20_000, ALL),
    workload("sleep_reset", "Sleep reset at each message", 10_000, ALL),
    workload("join_set", "`JoinSet` churn", 20_000, &[Turmoil, Layer]),
    workload("tcp_round_trip", "TCP round trip, 256 bytes", 2_000, SOCKETS),
    workload("tcp_bulk", "Bulk TCP, per 16 KiB", 1_000, SOCKETS),
    workload("http", "HTTP request, hyper", 500, SOCKETS),
    workload("rmcp_session", "Seed of an rmcp session (paused tokio for turmoil)", 1, &[PausedTokio, Layer]),
];

/// One column of one row.
struct Trial<'a> {
    builds: &'a Builds,
    contender: Contender,
    workload: &'a str,
    operations: u64,
    variable: Option<(&'a str, &'a str)>,
    clock: fn(Cost) -> Duration,
}

impl Trial<'_> {
    fn seconds(&self, seeds: u64) -> Result<f64> {
        let mut command =
            self.builds
                .command(self.contender, self.workload, self.operations, seeds);
        Ok((self.clock)(time(command.envs(self.variable))?).as_secs_f64())
    }

    fn seconds_per_seed(&self, seeds: u64) -> Result<f64> {
        Ok((self.seconds(seeds + 1)? - self.seconds(1)?) / seeds as f64)
    }

    /// How many seeds take half a second.
    fn calibrate(&self) -> Result<u64> {
        let mut seeds = if matches!(self.contender, Library | Layer) {
            MIN_SEEDS
        } else {
            4
        };
        loop {
            let total = self.seconds_per_seed(seeds)? * seeds as f64;
            if total > 0.15 {
                return Ok(seeds.max((seeds as f64 * 0.5 / total) as u64));
            }
            seeds *= 6;
        }
    }
}

/// Nanoseconds per operation. Trials take turns, so that a drift in the machine's speed hits all.
fn measure(trials: &[Trial<'_>], rounds: usize) -> Result<Vec<f64>> {
    let seeds = trials
        .iter()
        .map(Trial::calibrate)
        .collect::<Result<Vec<_>>>()?;
    let mut samples = vec![Vec::new(); trials.len()];
    for _ in 0..rounds {
        for ((trial, &seeds), samples) in trials.iter().zip(&seeds).zip(&mut samples) {
            samples.push(trial.seconds_per_seed(seeds)? * 1e9 / trial.operations as f64);
        }
    }
    Ok(samples
        .into_iter()
        .map(|mut samples| *samples.select_nth_unstable_by(rounds / 2, f64::total_cmp).1)
        .collect())
}

fn show(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.0} ns"),
        ..1e5 => format!("{:.1} us", nanos / 1e3),
        _ => format!("{:.0} us", nanos / 1e3),
    }
}

fn compare(arguments: &Arguments, builds: &Builds) -> Result<()> {
    let uniform = Some(("DEJASIM_STRATEGY", "uniform"));
    let mut columns = vec![
        ("madsim", Madsim, None),
        ("turmoil", Turmoil, None),
        ("Library", Library, None),
        ("tokio layer", Layer, None),
    ];
    if arguments.uniform {
        columns.extend([
            ("Library, uniform", Library, uniform),
            ("tokio layer, uniform", Layer, uniform),
        ]);
    }
    println!(
        "| Workload | {} |",
        columns
            .iter()
            .map(|column| column.0)
            .collect::<Vec<_>>()
            .join(" | ")
    );
    println!("|---|{}", "---|".repeat(columns.len()));
    let asked = |workload: &&Workload| {
        arguments.workloads.is_empty()
            || arguments.workloads.iter().any(|name| name == workload.name)
    };
    for workload in WORKLOADS.iter().filter(asked) {
        let operations = if workload.operations == 1 {
            1
        } else {
            workload.operations * arguments.scale
        };
        let entrant =
            |column: Contender| {
                workload.contenders.iter().copied().find(|&entrant| {
                    entrant == column || (entrant, column) == (PausedTokio, Turmoil)
                })
            };
        let trial = |&(_, column, variable): &(_, _, _)| {
            Some(Trial {
                builds,
                contender: entrant(column)?,
                workload: workload.name,
                operations,
                variable,
                clock: |cost| cost.cpu,
            })
        };
        let mut figures = measure(
            &columns.iter().filter_map(trial).collect::<Vec<_>>(),
            arguments.rounds,
        )?
        .into_iter();
        let row: Vec<_> = columns
            .iter()
            .map(|column| entrant(column.1).and_then(|_| figures.next()))
            .collect();
        let best_peer = row[..2]
            .iter()
            .flatten()
            .fold(f64::INFINITY, |best, &figure| best.min(figure));
        let cell = |(index, figure): (usize, &Option<f64>)| match *figure {
            Some(figure) if index >= 2 => format!("{} ({:.1}x)", show(figure), best_peer / figure),
            figure => figure.map_or("-".into(), show),
        };
        println!(
            "| {} | {} |",
            workload.title,
            row.iter()
                .enumerate()
                .map(cell)
                .collect::<Vec<_>>()
                .join(" | ")
        );
    }
    Ok(())
}

fn overheads(arguments: &Arguments, builds: &Builds) -> Result<()> {
    println!(
        "| Wall time of a seed, through the tokio layer | Isolation off | Default | Fork | Two workers |\n|---|---|---|---|---|"
    );
    for workload in ["session", "rmcp_session"] {
        let variables = [
            Some(("DEJASIM_ISOLATION", "off")),
            None,
            Some(("DEJASIM_ISOLATION", "fork")),
            Some(("DEJASIM_WORKERS", "2")),
        ];
        let trials = variables.map(|variable| Trial {
            builds,
            contender: Layer,
            workload,
            operations: 1,
            variable,
            clock: |cost| cost.wall,
        });
        let &[off, default, fork, two] = &measure(&trials, arguments.rounds)?[..] else {
            unreachable!()
        };
        let added = (default / off - 1.0) * 100.0;
        println!(
            "| {workload} | {} | {} ({added:+.0}%) | {} | {} ({:.2}x) |",
            show(off),
            show(default),
            show(fork),
            show(two),
            default / two
        );
    }
    Ok(())
}

fn nodes(arguments: &Arguments, builds: &Builds) -> Result<()> {
    println!("| One virtual hour | 500 nodes | 5,000 nodes |\n|---|---|---|");
    for workload in ["udp_heartbeats", "tcp_heartbeats"] {
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..arguments.rounds {
            for (operations, samples) in [500, 5000].into_iter().zip(&mut samples) {
                let variable = Some(("DEJASIM_MAX_STEPS", "100000000"));
                let trial = Trial {
                    builds,
                    contender: Library,
                    workload,
                    operations,
                    variable,
                    clock: |cost| cost.cpu,
                };
                samples.push(trial.seconds_per_seed(1)?);
            }
        }
        let [few, many] = samples.map(|mut samples| {
            *samples
                .select_nth_unstable_by(arguments.rounds / 2, f64::total_cmp)
                .1
        });
        println!(
            "| {workload} | {few:.2} s | {many:.2} s ({:.1}x) |",
            many / few
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    for name in &arguments.workloads {
        anyhow::ensure!(
            WORKLOADS.iter().any(|workload| workload.name == name),
            "there is no workload {name}"
        );
    }
    let builds = Builds {
        debug: arguments.debug,
    };
    eprintln!("building the contenders");
    builds.build()?;
    if arguments.overheads {
        overheads(&arguments, &builds)
    } else if arguments.nodes {
        nodes(&arguments, &builds)
    } else {
        compare(&arguments, &builds)
    }
}
