//! A sweep's options. One parser serves the test attribute, the environment and the CLI.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Error;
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

/// One of `count` parts of a sweep, written `index/count` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Which part this is, from 1.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// This shard's part of the positions from 0 to `total`.
    pub fn of(self, total: u64) -> std::ops::Range<u64> {
        let edge = |index: u64| (total as u128 * index as u128 / self.count as u128) as u64;
        edge(self.index - 1)..edge(self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let parts = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        match parts {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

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

const MAX_WORKERS: u64 = 1024;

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
        let defaults: BTreeMap<String, String> = serde_json::from_str(&text)
            .map_err(|error| Error::Option(format!("{DEFAULTS_VARIABLE}: {error}")))?;
        defaults
            .iter()
            .filter(|(name, _)| !stated.contains(&Options::variable(name)))
            .try_for_each(|(name, value)| self.set(name, value))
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

fn clean(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Reads a seed: an unsigned 64-bit number, in decimal or after `0x` in hex.
pub fn parse_seed(text: &str) -> Result<u64, String> {
    let digits = clean(text).replace('_', "").to_ascii_lowercase();
    let parsed = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    parsed.map_err(|why| format!("{why}; expected an unsigned 64-bit number, in decimal or 0x hex"))
}

fn positive(text: &str) -> Result<u64, String> {
    parse_seed(text)
        .ok()
        .filter(|&number| number > 0)
        .ok_or_else(|| "expected a whole number, 1 or more".into())
}

fn workers(text: &str) -> Result<usize, String> {
    let workers = positive(text)
        .ok()
        .filter(|&workers| workers <= MAX_WORKERS);
    workers
        .map(|workers| workers as usize)
        .ok_or_else(|| format!("expected a whole number from 1 to {MAX_WORKERS}"))
}

fn flag(text: &str) -> Result<bool, String> {
    one_of(
        &[
            ("true", true),
            ("false", false),
            ("1", true),
            ("0", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ],
        text,
    )
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|why| format!("{why}; expected a duration such as 50ms or 2s"))
}

fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = one_of(&[("MB", 20), ("MiB", 20), ("GB", 30), ("GiB", 30)], unit).ok();
    let bytes = positive(digits)
        .ok()
        .zip(shift)
        .and_then(|(count, shift)| count.checked_mul(1 << shift));
    bytes.ok_or_else(|| "expected a size such as 512MB or 4GB".into())
}

pub(crate) fn one_of<T: Copy>(choices: &[(&str, T)], text: &str) -> Result<T, String> {
    let found = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(clean(text)));
    found.map(|&(_, value)| value).ok_or_else(|| {
        format!(
            "expected one of {}",
            choices
                .iter()
                .map(|&(name, _)| name)
                .collect::<Vec<_>>()
                .join(", ")
        )
    })
}

pub(crate) fn name_of<T: PartialEq>(choices: &[(&'static str, T)], value: &T) -> &'static str {
    choices
        .iter()
        .find(|(_, known)| known == value)
        .map_or("", |&(name, _)| name)
}
