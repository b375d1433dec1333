//! The simulator's options as text, on their way from flags, environment and manifests to a test.
//!
//! [`dejasim::Options`] checks each value. Only those that were given travel, so that a test's own
//! attribute decides the rest.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::builder::{StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use dejasim::Options;

/// Each option's name, the name of its value unless it is a switch, and its help.
const FLAGS: &[(&str, Option<&str>, &str)] = &[
    (
        "seeds",
        Some("N"),
        "How many seeds each test runs [default: 100]",
    ),
    (
        "first_seed",
        Some("S"),
        "The seed to count from, in decimal or 0x hex [default: 0]",
    ),
    ("seed", Some("S"), "Run only this seed"),
    (
        "shard",
        Some("I/N"),
        "Run only part I of N of each test's seeds, counting from 1",
    ),
    (
        "workers",
        Some("N"),
        "How many seeds run at once [default: one for each core]",
    ),
    (
        "strategy",
        Some("NAME"),
        "How tasks are picked: mix, fifo (calm), uniform, rounds, pos, hold, pct or urw",
    ),
    (
        "load",
        Some("DURATION"),
        "A busy machine: hold runnable tasks back by up to this long",
    ),
    (
        "load_tail",
        Some("P50,P99,MAX"),
        "A measured busy machine: hold every turn back by a time from this tail",
    ),
    (
        "slowdown",
        Some("FACTOR"),
        "Make declared work take this many times as long",
    ),
    (
        "faults",
        None,
        "Let each seed pick a mix of transport faults",
    ),
    (
        "no_shrink",
        None,
        "Report a failure as found, without reducing it",
    ),
    ("no_kept", None, "Leave out the failures that `keep` stored"),
    (
        "exhaustive",
        Some("N"),
        "In place of seeds, run every schedule with up to N deviations",
    ),
    (
        "max_schedules",
        Some("N"),
        "How many runs an exhaustive search may take [default: 100000]",
    ),
    (
        "allow_unreached",
        None,
        "Pass a sweep that never reached one of its `sometimes!`",
    ),
    (
        "allow_detached_panics",
        None,
        "Ignore a panic in a task that nobody joins",
    ),
    ("max_steps", Some("N"), "How many polls one run may take"),
    (
        "max_time",
        Some("DURATION"),
        "How much virtual time one run may take",
    ),
    (
        "max_poll_time",
        Some("DURATION"),
        "How much CPU time one poll may take",
    ),
    (
        "max_memory",
        Some("SIZE"),
        "How much heap one run may use, such as 512MB",
    ),
    (
        "isolation",
        Some("HOW"),
        "How seeds are kept apart: rewind, fork, thread or off",
    ),
    (
        "trace",
        None,
        "Show the whole trace of the failing seed, or else of the first",
    ),
    (
        "fingerprints",
        None,
        "List every seed's fingerprint in the JSON lines",
    ),
];

/// Options that were given, by their names in [`Options::names`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides(BTreeMap<&'static str, String>);

impl Overrides {
    pub fn from_environment() -> Result<Self> {
        Ok(Self(
            Options::default().read_environment()?.into_iter().collect(),
        ))
    }

    /// Sets an option, after checking its name and value.
    pub fn set(&mut self, name: &str, value: impl ToString) -> Result<(), dejasim::Error> {
        let value = value.to_string();
        Options::default().set(name, &value)?;
        let variable = Options::variable(name.trim());
        let name = Options::names().find(|known| Options::variable(known) == variable);
        self.0
            .insert(name.expect("the name was checked above"), value);
        Ok(())
    }

    /// These options with one more, which this program itself chose and so knows to be valid.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.set(name, value).expect("a valid option");
        self
    }

    /// These options, giving way to `stronger` where both have one.
    #[must_use]
    pub fn under(mut self, stronger: &Self) -> Self {
        self.0.extend(stronger.0.clone());
        self
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The defaults, with these options applied.
    pub fn resolve(&self) -> Options {
        let mut options = Options::default();
        self.0
            .iter()
            .for_each(|(name, value)| options.set(name, value).expect("checked when set"));
        options
    }

    /// The `DEJASIM_*` variables that carry these options to a test.
    pub fn variables(&self) -> impl Iterator<Item = (String, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (Options::variable(name), value.as_str()))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.0).expect("options are plain text")
    }

    /// The flags that a replay needs, besides its seed.
    pub fn replay_flags(&self) -> Vec<String> {
        let replayed = self.0.iter().filter(|(name, _)| Options::is_replayed(name));
        let words = replayed.flat_map(|(name, value)| {
            let flag = format!("--{}", long(name));
            match FLAGS
                .iter()
                .any(|(known, value_name, _)| known == name && value_name.is_none())
            {
                true if value == "true" => vec![flag],
                true => vec![format!("{flag}={value}")],
                false => vec![flag, value.clone()],
            }
        });
        words.collect()
    }
}

fn long(name: &str) -> String {
    name.replace('_', "-")
}

impl Args for Overrides {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(|&(name, value_name, help)| {
            let check = move |value: String| Options::default().set(name, &value).map(|()| value);
            let flag = Arg::new(name)
                .long(long(name))
                .help(help)
                .help_heading("Simulation");
            let flag = flag
                .action(ArgAction::Set)
                .overrides_with(name)
                .value_parser(StringValueParser::new().try_map(check));
            match value_name {
                Some(value_name) => flag.value_name(value_name).allow_negative_numbers(true),
                // `--faults=false` turns off what a manifest turned on.
                None => flag
                    .value_name("BOOL")
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Overrides {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = FLAGS
            .iter()
            .filter_map(|&(name, ..)| Some((name, matches.get_one::<String>(name)?.clone())));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_of_the_simulator_has_a_flag_and_is_in_the_manual() {
        let manual = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../docs/options.md"
        ))
        .unwrap();
        for name in Options::names() {
            assert!(
                FLAGS.iter().any(|(known, ..)| *known == name),
                "add `{name}` to FLAGS"
            );
            assert!(
                manual.contains(&format!("`--{}", long(name))),
                "add `{name}` to docs/options.md"
            );
        }
    }

    #[test]
    fn a_replay_keeps_what_shapes_a_run_and_drops_what_picks_seeds() {
        let given = Overrides::default()
            .with("seeds", 9)
            .with("workers", 2)
            .with("load", "5 ms");
        let given = given
            .with("faults", true)
            .with("Allow-Detached-Panics", "no");
        assert_eq!(
            given.replay_flags(),
            ["--allow-detached-panics=no", "--faults", "--load", "5 ms"]
        );
    }
}
