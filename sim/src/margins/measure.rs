//! Sweeps under the stated load, and then under heavier ones until each limit is passed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tally::{Tally, Tallying, Waits};
use super::{Case, LimitKind, Margin, Margins, VARIABLE};
use crate::load::Slowdown;
use crate::report::site::short_site;
use crate::report::{Outcome, Report, backtrace};
use crate::search::StrategyName;
use crate::sweep::examine::examine;
use crate::sweep::job::{Job, Plan};
use crate::sweep::runner::Lab;
use crate::sweep::scan::scan;
use crate::sweep::{Error, Options, Settings};

/// Loads rise by tens from here, and these tenths are tried below one at which something new fires.
const FIRST_LOAD: Duration = Duration::from_micros(10);
const LOAD_TENTHS: [u32; 5] = [15, 20, 30, 50, 70];
const LAST_LOAD: Duration = Duration::from_secs(10_000);
/// No load is tried that is more than this many times every limit that still holds.
const LOAD_PER_LIMIT: u32 = 100;
const SLOWDOWN_THOUSANDTHS: [u32; 11] = [
    1000, 1250, 1500, 1750, 2000, 2500, 3000, 4000, 5000, 7000, 10_000,
];

/// A load can make a test hang beside a keep-alive, so a run under one that nobody stated gets this
/// many times the steps of the longest that passed, and this many more.
const STEPS_PER_STEP: u64 = 20;
const SPARE_STEPS: u64 = 20_000;

type Site = (String, LimitKind);

pub(crate) fn is_asked_for() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|value| value == "1")
}

/// A search that aims delays at deadlines would make any timeout look tight.
fn unaimed(options: &Options) -> Options {
    let mut options = options.clone();
    if options.settings.strategy != StrategyName::Fifo {
        options.settings.strategy = StrategyName::Uniform;
    }
    options
}

#[derive(Clone, Default)]
struct Sweep {
    tally: Tally,
    seeds_run: u64,
    seeds_failed: u64,
    most_steps: u64,
}

struct Survey<'a> {
    lab: &'a Lab<'a>,
    options: &'a Options,
    stated: Sweep,
    /// The waits of all sweeps together, from which the limits of polling loops are learnt.
    all: Tally,
    by_load: BTreeMap<Duration, Tally>,
    by_slowdown: BTreeMap<Slowdown, Tally>,
}

/// A sweep's report with its margins. The verdict is on the same runs as those.
pub(crate) fn examine_and_measure(lab: &Lab<'_>, options: &Options) -> Result<Report, Error> {
    let mut report = examine(lab, &unaimed(options))?;
    if report.outcome != Outcome::Unsupported {
        report.margins = Some(measure(lab, options)?);
    }
    Ok(report)
}

pub(crate) fn measure(lab: &Lab<'_>, options: &Options) -> Result<Margins, Error> {
    let options = &unaimed(options);
    let stated = sweep(lab, options, options.settings)?;
    let mut survey = Survey {
        lab,
        options,
        all: stated.tally.clone(),
        stated,
        by_load: BTreeMap::new(),
        by_slowdown: BTreeMap::new(),
    };
    if !survey.all.sites.is_empty() {
        survey.try_load(Duration::ZERO)?;
        let idle = &survey.by_load[&Duration::ZERO];
        survey.stated.tally.keep_deadlines(idle);
        survey.raise_slowdown()?;
        survey.raise_load()?;
    }
    let Sweep {
        tally,
        seeds_run,
        seeds_failed,
        ..
    } = &survey.stated;
    let mut timeouts = Vec::new();
    for (site, waits) in &tally.sites {
        if let Some(mut margin) = survey.margin(site, waits) {
            if backtrace::is_call_by_name(&site.0)
                && let Some(caller) = survey.find_caller(margin.tightest.seed, waits)?
            {
                margin.site = caller;
            }
            timeouts.push(margin);
        }
    }
    let mut margins = Margins {
        timeouts,
        seeds_run: *seeds_run,
        seeds_failed: *seeds_failed,
        strategy: options.settings.strategy,
    };
    margins.sort();
    Ok(margins)
}

fn sweep(lab: &Lab<'_>, options: &Options, settings: Settings) -> Result<Sweep, Error> {
    let (first_seed, seeds) = options.seed_span();
    let job = Job {
        seeds,
        stop_at_failure: false,
        ..Job::one(first_seed, settings, Tallying::recording())
    };
    let mut sweep = Sweep::default();
    scan(
        lab,
        &job,
        &Plan::default(),
        lab.workers(options),
        &mut |run| {
            sweep.seeds_run += 1;
            sweep.seeds_failed += run.failure.is_some() as u64;
            if !run.failure.is_some_and(|failure| failure.kind.is_slow()) {
                sweep.most_steps = sweep.most_steps.max(run.steps);
            }
            sweep.tally.merge(run.tally);
        },
    )?;
    Ok(sweep)
}

impl Survey<'_> {
    fn try_with(&mut self, mut settings: Settings) -> Result<Tally, Error> {
        if settings == self.options.settings {
            return Ok(self.stated.tally.clone());
        }
        settings.max_steps = settings
            .max_steps
            .min(self.stated.most_steps * STEPS_PER_STEP + SPARE_STEPS);
        let tally = sweep(self.lab, self.options, settings)?.tally;
        self.all.merge(tally.clone());
        Ok(tally)
    }

    fn try_load(&mut self, load: Duration) -> Result<(), Error> {
        let tally = self.try_with(Settings {
            load,
            load_tail: None,
            ..self.options.settings
        })?;
        self.by_load.insert(load, tally);
        Ok(())
    }

    fn raise_slowdown(&mut self) -> Result<(), Error> {
        for slowdown in SLOWDOWN_THOUSANDTHS.map(|thousandths| Slowdown { thousandths }) {
            if !self.stated.tally.declares_work
                || self.holding(&self.by_slowdown, Slowdown::NONE..).is_empty()
            {
                break;
            }
            let tally = self.try_with(Settings {
                slowdown,
                ..self.options.settings
            })?;
            self.by_slowdown.insert(slowdown, tally);
        }
        Ok(())
    }

    fn raise_load(&mut self) -> Result<(), Error> {
        let mut load = FIRST_LOAD;
        while load <= LAST_LOAD {
            let before = self.holding(&self.by_load, ..);
            if before
                .iter()
                .all(|limit| load > limit.max(&FIRST_LOAD).saturating_mul(LOAD_PER_LIMIT))
            {
                break;
            }
            self.try_load(load)?;
            for tenths in LOAD_TENTHS {
                if self.holding(&self.by_load, ..load).len()
                    == self.holding(&self.by_load, ..).len()
                {
                    break;
                }
                self.try_load(load / 100 * tenths)?;
            }
            load *= 10;
        }
        if self.options.settings.load_tail.is_none() {
            self.try_load(self.options.settings.load)?;
        }
        Ok(())
    }

    /// The limits that fired in none of these sweeps. For a loop that may not have one, the time
    /// that it takes stands in.
    fn holding<K: Ord>(
        &self,
        sweeps: &BTreeMap<K, Tally>,
        among: impl std::ops::RangeBounds<K> + Clone,
    ) -> Vec<Duration> {
        let sites = self.stated.tally.sites.iter();
        let holding = sites.filter(|(site, _)| {
            sweeps
                .range(among.clone())
                .all(|(_, tally)| self.fired(site, tally) == 0)
        });
        holding
            .filter_map(|(site, waits)| match site.1 {
                LimitKind::Timeout => waits.limits.map(|(least, _)| least),
                LimitKind::Polling => Some(waits.worst),
            })
            .collect()
    }

    /// A loop has a limit if it can end sooner, never goes on longer, and has failed its task
    /// at that very length more than once.
    fn polling_limit(&self, site: &Site) -> Option<Duration> {
        let waits = self.all.sites.get(site)?;
        let (limit, failures) = waits.longest_fired;
        (failures > 1 && limit == waits.worst && waits.times.percentile(0) < limit).then_some(limit)
    }

    fn fired(&self, site: &Site, tally: &Tally) -> u64 {
        tally.sites.get(site).map_or(0, |waits| match site.1 {
            LimitKind::Timeout => waits.fired,
            LimitKind::Polling if self.polling_limit(site) == Some(waits.longest_fired.0) => {
                waits.longest_fired.1
            }
            LimitKind::Polling => 0,
        })
    }

    fn first_firing<K: Copy>(&self, site: &Site, sweeps: &BTreeMap<K, Tally>) -> Option<K> {
        sweeps
            .iter()
            .find(|(_, tally)| self.fired(site, tally) > 0)
            .map(|(&level, _)| level)
    }

    /// The line of the tightest of `waits`. It takes a backtrace, which is too slow for a sweep.
    fn find_caller(&self, seed: u64, waits: &Waits) -> Result<Option<String>, Error> {
        let mut recording = Tallying::recording();
        recording.details = true;
        let job = Job::one(seed, self.options.settings, recording);
        let run = self.lab.runner()?.run(&job, &Plan::default())?;
        let found = run.tally.sites.iter().find(|(site, found)| {
            found.tightest == waits.tightest && !self.all.sites.contains_key(site)
        });
        Ok(found.map(|((site, _), _)| short_site(site).into()))
    }

    fn margin(&self, site: &Site, waits: &Waits) -> Option<Margin> {
        let (wait, settings) = (waits.tightest?, self.options.settings);
        let (limit, used) = match site.1 {
            LimitKind::Timeout => (wait.limit, wait.used),
            LimitKind::Polling => self
                .polling_limit(site)
                .map(|limit| (limit, waits.worst.div_duration_f64(limit)))?,
        };
        Some(Margin {
            site: short_site(&site.0).into(),
            kind: site.1,
            tightest: Case {
                test: self.lab.test.name.clone(),
                seed: wait.seed,
                strategy: settings.strategy,
                limit,
                used,
                fired: wait.fired,
            },
            limit_varies: waits.limits.is_some_and(|(least, most)| least != most),
            worst: waits.worst,
            set: waits.set,
            fired: self.fired(site, &self.stated.tally),
            fires_at_load: self.first_firing(site, &self.by_load),
            fires_at_slowdown: self.first_firing(site, &self.by_slowdown),
            under_load: !settings.load.is_zero()
                || settings.load_tail.is_some()
                || settings.slowdown > Slowdown::NONE,
            times: waits.times.clone(),
        })
    }
}
