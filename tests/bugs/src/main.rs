//! The bug benchmark. Each verb prints Markdown, and fails if a target of docs/search.md is missed.
//!
//! | Place | Job |
//! |---|---|
//! | `cases/` | the planted bugs and their twins, in plain tokio |
//! | `madsim/`, `shuttle/`, `peer.rs` | the same source on the peers |
//! | `contenders` | building and running each of them |
//! | `seeds` | seeds and time to the first failure |
//! | `checks` | the twins, aiming and shrinking |

mod checks;
mod contenders;
mod seeds;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Measures how quickly planted bugs are found
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Median seeds and time to the first failure, for each strategy and each peer
    Seeds {
        /// Run only these columns, such as `mix madsim shuttle:pct2`
        columns: Vec<String>,
    },
    /// No mended twin fails in 50,000 seeds
    Twins,
    /// A window of one microsecond in a 30 s timeout, with aimed delays and without
    Aim,
    /// Choices and time after shrinking, and whether each shrunk run replays
    Shrink,
}

fn main() -> Result<()> {
    let verb = Arguments::parse().verb;
    contenders::build_dejasim()?;
    match verb {
        Verb::Seeds { columns } => seeds::compare(&columns),
        Verb::Twins => checks::twins(),
        Verb::Aim => checks::aim(),
        Verb::Shrink => checks::shrink(),
    }
}

/// The middle one of an odd number of values, and the upper middle one of an even number.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
