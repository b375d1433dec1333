//! A sweep's options. One parser serves the test attribute, the environment and the CLI.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::values::{clean, duration, flag, one_of, parse_seed, positive, size, workers};
use super::{Error, Shard};
use crate::load::{Slowdown, Tail};
use crate::search::StrategyName;

/// How one seed is kept from affecting the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// Worker processes copy their memory back after each seed, and fork after one that touched
    /// anything else. Where that is not available, this means `Thread`.
    #[default]
    Rewind,
    /// A forked process for each seed.
    Fork,
    /// A new thread for each seed. Statics leak, and a crash ends the whole test binary.
    Thread,
    /// Seeds run one after another on the caller's thread.
    Off,
}

const ISOLATIONS: &[(&str, Isolation)] = &[
    ("rewind", Isolation::Rewind),
    ("fork", Isolation::Fork),
    ("thread", Isolation::Thread),
    ("off", Isolation::Off),
];

/// The options that decide what a run does. With the test and the seed, they are all that does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// How the next task is picked.
    pub strategy: StrategyName,
    /// The longest time for which a runnable task may be held back.
    pub load: Duration,
    /// The measured times for which every turn of a task is held back, on top of `load`.
    pub load_tail: Option<Tail>,
    /// How many times longer [declared work](crate::load) takes.
    pub slowdown: Slowdown,
    /// Whether the seed picks a mix of transport faults.
    pub faults: bool,
    /// Whether a panic that nobody joins is ignored.
    pub allow_detached_panics: bool,
    /// How many polls a run may take.
    pub max_steps: u64,
    /// How much virtual time a run may take.
    pub max_time: Option<Duration>,
    /// How much CPU time one poll may take.
    pub max_poll_time: Duration,
    /// How many bytes of heap a run may use.
    pub max_memory: u64,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            strategy: StrategyName::default(),
            load: Duration::ZERO,
            load_tail: None,
            slowdown: Slowdown::NONE,
            faults: false,
            allow_detached_panics: false,
            max_steps: 12_000_000,
            max_time: None,
            max_poll_time: Duration::from_secs(10),
            max_memory: 2 << 30,
        }
    }
}

/// Everything that can be set for a sweep.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How many seeds to run.
    pub seeds: u64,
    /// The seed to count from.
    pub first_seed: u64,
    /// Run only this seed.
    pub seed: Option<u64>,
    /// Run only this part of the seeds.
    pub shard: Option<Shard>,
    /// How many processes run seeds at once. By default, one for each core.
    pub workers: Option<usize>,
    /// How seeds are kept apart.
    pub isolation: Isolation,
    /// Whether a failure is reduced to the choices that matter.
    pub shrink: bool,
    /// Whether the project's kept failures run before the seeds.
    pub kept: bool,
    /// In place of seeds, run every schedule with up to this many deviations from the calm one.
    pub exhaustive: Option<u32>,
    /// How many runs an exhaustive search may take.
    pub max_schedules: u64,
    /// Whether a sweep passes although a `sometimes!` was never reached. One seed or a shard always does.
    pub allow_unreached: bool,
    /// Whether the report holds the whole trace of its seed, and not only the end.
    pub trace: bool,
    /// Whether the report lists every seed's fingerprint.
    pub fingerprints: bool,
    /// What decides each run.
    pub settings: Settings,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            seeds: 100,
            first_seed: 0,
            seed: None,
            shard: None,
            workers: None,
            isolation: Isolation::default(),
            shrink: true,
            exhaustive: None,
            max_schedules: 100_000,
            allow_unreached: false,
            kept: true,
            trace: false,
            fingerprints: false,
            settings: Settings::default(),
        }
    }
}

/// Options that choose which seeds run, or how fast, and so have no place in a replay.
const NOT_REPLAYED: &[&str] = &[
    "seed",
    "seeds",
    "first_seed",
    "shard",
    "workers",
    "fingerprints",
];

/// Holds a JSON object of options as text, which give way to those that a test's code sets.
/// `cargo dejasim` passes a manifest's defaults in it.
pub const DEFAULTS_VARIABLE: &str = "DEJASIM_DEFAULTS";

type Setter = fn(&mut Options, &str) -> Result<(), String>;

const SETTERS: &[(&str, Setter)] = &[
    ("seeds", |options, text| {
        positive(text).map(|seeds| options.seeds = seeds)
    }),
    ("first_seed", |options, text| {
        parse_seed(text).map(|seed| options.first_seed = seed)
    }),
    ("seed", |options, text| {
        parse_seed(text).map(|seed| options.seed = Some(seed))
    }),
    ("shard", |options, text| {
        text.parse().map(|shard| options.shard = Some(shard))
    }),
    ("workers", |options, text| {
        workers(text).map(|workers| options.workers = Some(workers))
    }),
    ("isolation", |options, text| {
        one_of(ISOLATIONS, text).map(|isolation| options.isolation = isolation)
    }),
    ("no_shrink", |options, text| {
        flag(text).map(|off| options.shrink = !off)
    }),
    ("no_kept", |options, text| {
        flag(text).map(|off| options.kept = !off)
    }),
    ("exhaustive", |options, text| {
        let bound = text.parse().map(|bound| options.exhaustive = Some(bound));
        bound.map_err(|_| "expected a number of deviations, such as 2".into())
    }),
    ("max_schedules", |options, text| {
        positive(text).map(|runs| options.max_schedules = runs)
    }),
    ("allow_unreached", |options, text| {
        flag(text).map(|on| options.allow_unreached = on)
    }),
    ("trace", |options, text| {
        flag(text).map(|on| options.trace = on)
    }),
    ("fingerprints", |options, text| {
        flag(text).map(|on| options.fingerprints = on)
    }),
    ("strategy", |options, text| {
        text.parse()
            .map(|strategy| options.settings.strategy = strategy)
    }),
    ("load", |options, text| {
        duration(text).map(|load| options.settings.load = load)
    }),
    ("load_tail", |options, text| {
        text.parse()
            .map(|tail| options.settings.load_tail = Some(tail))
    }),
    ("slowdown", |options, text| {
        text.parse()
            .map(|factor| options.settings.slowdown = factor)
    }),
    ("faults", |options, text| {
        flag(text).map(|on| options.settings.faults = on)
    }),
    ("allow_detached_panics", |options, text| {
        flag(text).map(|on| options.settings.allow_detached_panics = on)
    }),
    ("max_steps", |options, text| {
        positive(text).map(|steps| options.settings.max_steps = steps)
    }),
    ("max_time", |options, text| {
        duration(text).map(|time| options.settings.max_time = Some(time))
    }),
    ("max_poll_time", |options, text| {
        duration(text).map(|time| options.settings.max_poll_time = time)
    }),
    ("max_memory", |options, text| {
        size(text).map(|bytes| options.settings.max_memory = bytes)
    }),
];

impl Options {
    /// The names that [`set`](Options::set) knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SETTERS.iter().map(|&(name, _)| name)
    }

    /// The environment variable for an option: `DEJASIM_FIRST_SEED` for `first_seed`.
    pub fn variable(name: &str) -> String {
        format!("DEJASIM_{}", name.replace('-', "_").to_ascii_uppercase())
    }

    /// Whether a command that runs one seed again must repeat this option.
    pub fn is_replayed(name: &str) -> bool {
        !NOT_REPLAYED.contains(&name)
    }

    /// Sets an option from text. Letter case, spaces around it, and `-` for `_` make no difference.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let key = name.trim().replace('-', "_");
        let Some((_, set)) = SETTERS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(&key))
        else {
            let names = Options::names().collect::<Vec<_>>().join(", ");
            return Err(Error::Option(format!(
                "there is no option {name:?}; the options are {names}"
            )));
        };
        set(self, clean(value))
            .map_err(|why| Error::Option(format!("{value:?} is not a valid {name}: {why}")))
    }

    /// Applies the `DEJASIM_*` variables that are set and not empty, and returns them.
    pub fn read_environment(&mut self) -> Result<Vec<(&'static str, String)>, Error> {
        let mut found = Vec::new();
        for name in Options::names() {
            let variable = Options::variable(name);
            let value = std::env::var_os(&variable).unwrap_or_default();
            let value = clean(&value.to_string_lossy()).to_owned();
            if !value.is_empty() {
                self.set(name, &value)
                    .map_err(|error| Error::Option(format!("{variable}: {error}")))?;
                found.push((name, value));
            }
        }
        Ok(found)
    }

    /// Applies those of [`DEFAULTS_VARIABLE`] whose own variables are not among `stated`.
    pub(super) fn read_defaults(&mut self, stated: &[String]) -> Result<(), Error> {
        let Ok(text) = std::env::var(DEFAULTS_VARIABLE) else {
            return Ok(());
        };
        let defaults: serde_json::Map<_, _> = serde_json::from_str(&text)
            .map_err(|error| Error::Option(format!("{DEFAULTS_VARIABLE}: {error}")))?;
        defaults
            .iter()
            .filter(|(name, _)| !stated.contains(&Options::variable(name)))
            .try_for_each(|(name, value)| self.set(name, value.as_str().unwrap_or_default()))
    }

    /// The first seed to run, and how many follow from it. They wrap around after `u64::MAX`.
    pub(crate) fn seed_span(&self) -> (u64, u64) {
        if let Some(seed) = self.seed {
            return (seed, 1);
        }
        let part = self
            .shard
            .map_or(0..self.seeds, |shard| shard.of(self.seeds));
        (
            self.first_seed.wrapping_add(part.start),
            part.end - part.start,
        )
    }
}
