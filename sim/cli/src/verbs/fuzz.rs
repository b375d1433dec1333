//! `cargo dejasim fuzz`

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;

use super::Status;
use crate::ci::{CiArgs, Record};
use crate::fuzz::{Campaign, Tally, report};
use crate::output::Printer;
use crate::session::{Plan, SweepArgs};

/// Run fresh seeds on all cores for a while, and group the failures by cause
#[derive(Args)]
#[command(mut_arg("seed", |flag| flag.hide(true)), mut_arg("seeds", |flag| flag.hide(true)))]
#[command(mut_arg("first_seed", |flag| flag.help("The seed to count from [default: a random one]")))]
#[command(after_help = "Examples:
  cargo dejasim fuzz --for 10m --release           every test, sharing ten minutes
  cargo dejasim fuzz session --load 50ms --faults  some tests, until Ctrl-C")]
pub struct Fuzz {
    /// How long to go on, not counting the build [default: until Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,
    #[command(flatten)]
    sweep: SweepArgs,
    #[command(flatten)]
    ci: CiArgs,
}

fn length(text: &str) -> Result<Duration> {
    let length = super::duration(text)?;
    ensure!(
        !length.is_zero(),
        "expected a duration above zero, such as 30s or 10m"
    );
    Ok(length)
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

impl Fuzz {
    pub fn run(self) -> Result<Status> {
        let mut request = self.sweep.request()?;
        for name in ["seed", "seeds", "exhaustive"] {
            ensure!(
                !request.options.contains(name),
                "fuzz picks its own seeds, so `{name}` has no meaning here; use --for, or `cargo dejasim test --{name}`"
            );
        }
        let given = request.options.resolve();
        let base = if request.options.contains("first_seed") {
            given.first_seed
        } else {
            RandomState::new().hash_one(())
        };
        // Shards start so far apart that they never meet.
        let first_seed = base.wrapping_add(given.shard.map_or(0, |shard| shard.of(u64::MAX).start));
        request.options.remove("shard");

        super::sweep(&self.sweep, &request, |plan, printer| {
            self.fuzz(&plan, first_seed, request.lanes(), &printer)
        })
    }

    fn fuzz(
        &self,
        plan: &Plan,
        first_seed: u64,
        lanes: usize,
        printer: &Printer,
    ) -> Result<Status> {
        ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
        let mut campaign = Campaign {
            tallies: plan
                .cases
                .iter()
                .map(|case| Tally::new(case, first_seed))
                .collect(),
            started: Instant::now(),
            length: self.length,
            lanes,
        };
        let reporter = self.ci.begin(printer);
        let ran = campaign.run(&INTERRUPTED, printer);
        report::summary(printer, &campaign);
        let records = campaign.tallies.iter().flat_map(|tally| {
            let passed = tally.passed.iter().filter(|_| tally.findings.is_empty());
            let found = tally.findings.iter().map(|finding| &finding.example);
            passed.chain(found).map(|verdict| {
                let mut record = Record::of(verdict);
                (record.seeds_run, record.duration) = (tally.seeds_run.max(1), Some(tally.spent));
                record
            })
        });
        reporter.finish(
            &records.collect::<Vec<_>>(),
            Some(plan.session.project.root()),
        )?;
        ran?;
        let findings = campaign.tallies.iter().flat_map(|tally| &tally.findings);
        Ok(Status::of(findings.map(|finding| finding.example.outcome)))
    }
}
