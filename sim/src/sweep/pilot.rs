//! The calm run from which `urw` learns how long each task is.

use std::collections::BTreeMap;

use super::job::{Job, Plan};
use super::runner::Runner;
use super::{Error, Isolation, Settings};
use crate::report::record::Recording;
use crate::report::{EventKind, Run};
use crate::search::{Length, Lengths, StrategyName};

/// The pilot ends after this many steps, and later tasks count as short.
const PILOT_STEPS: u64 = 20_000;

/// A runner that makes a pilot run before the first seed that needs one. The pilot is the same
/// whichever seeds follow, so every runner learns the same.
pub(super) struct Piloted {
    runner: Box<dyn Runner>,
    learnt: Option<(Settings, Plan)>,
}

impl Piloted {
    pub fn new(runner: Box<dyn Runner>) -> Piloted {
        Piloted {
            runner,
            learnt: None,
        }
    }

    fn learn(&mut self, settings: Settings) -> Result<Plan, Error> {
        let settings = Settings {
            max_steps: settings.max_steps.min(PILOT_STEPS),
            ..settings
        };
        let kinds = [EventKind::Spawn, EventKind::Run, EventKind::Finish];
        let job = Job::one(0, settings, Recording::of(&kinds));
        let pilot = self.runner.run(&job, &Plan::scripted(&[]))?;
        Ok(Plan {
            lengths: lengths(&pilot),
            ..Plan::default()
        })
    }
}

impl Runner for Piloted {
    fn run_each(&mut self, job: &Job, plan: &Plan, each: &mut dyn FnMut(Run)) -> Result<(), Error> {
        if job.settings.strategy != StrategyName::Urw || plan.script.is_some() {
            return self.runner.run_each(job, plan, each);
        }
        let learnt = match self.learnt.take() {
            Some(learnt) if learnt.0 == job.settings => learnt,
            _ => (job.settings, self.learn(job.settings)?),
        };
        let (_, plan) = self.learnt.insert(learnt);
        self.runner.run_each(job, plan, each)
    }

    fn isolation(&self) -> Isolation {
        self.runner.isolation()
    }

    fn canceller(&self) -> Box<dyn Fn() + Send> {
        self.runner.canceller()
    }
}

fn lengths(pilot: &Run) -> Lengths {
    // By task number: the identity, the length, and the steps with those of all descendants.
    let mut tasks: BTreeMap<u64, (u64, Length, u64)> = BTreeMap::new();
    // Backwards, so that a child is complete before its spawn is seen.
    for event in pilot.trace.iter().rev().filter(|event| event.task != 0) {
        let child = (event.kind == EventKind::Spawn)
            .then(|| tasks.get(&event.link).map_or(1, |&(.., total)| total));
        let own = event.at.step;
        let (_, length, total) = tasks.entry(event.task).or_insert_with(|| {
            let unborn = Vec::new();
            (event.at.task, Length { own, unborn }, own)
        });
        if let Some(child) = child {
            *total += child;
            length.unborn.push((event.at.step, *total - length.own));
        }
    }
    let by_identity = tasks.into_values().map(|(identity, mut length, _)| {
        length.unborn.reverse();
        (identity, length)
    });
    Lengths(by_identity.collect())
}
