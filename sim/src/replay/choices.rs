//! A schedule as a file spells it: deviations, and the tasks that they name.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::file::as_text;
use crate::report::hash::mix;
use crate::report::{Event, EventKind, short_site};
use crate::search::{Change, Deviation, Step};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Schedule {
    choices: Vec<Choice>,
    /// What else is known of the tasks, for finding them after an edit has changed their identity.
    pub tasks: Vec<KnownTask>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    #[serde(with = "as_text")]
    task: u64,
    step: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Hold {
        at: Point,
        until: Option<Point>,
        waited: u64,
    },
    Rush {
        at: Point,
        #[serde(with = "as_text")]
        task: u64,
        turns: u64,
    },
    Draw {
        at: Point,
        index: u32,
        #[serde(with = "as_text")]
        value: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownTask {
    #[serde(with = "as_text")]
    pub task: u64,
    /// Its name and the file of its spawn, neither of which an edit nearby changes.
    pub name: String,
    pub file: String,
    /// How many tasks with that name and file were spawned before it.
    pub rank: u64,
}

impl Schedule {
    pub fn new(deviations: &[Deviation], trace: &[Event]) -> Schedule {
        let point = |Step { task, step }| Point { task, step };
        let choice = |deviation: &Deviation| {
            let at = point(deviation.at);
            match deviation.change {
                Change::Hold { until, waited } => Choice::Hold {
                    at,
                    until: until.map(point),
                    waited,
                },
                Change::Rush { task, turns } => Choice::Rush { at, task, turns },
                Change::Draw { index, value } => Choice::Draw { at, index, value },
            }
        };
        let named = named_tasks(deviations);
        let mut tasks = tasks_in(trace);
        tasks.retain(|known| named.contains(&known.task));
        Schedule {
            choices: deviations.iter().map(choice).collect(),
            tasks,
        }
    }

    pub fn deviations(&self) -> Vec<Deviation> {
        let step = |Point { task, step }| Step { task, step };
        let deviation = |choice: &Choice| {
            let (at, change) = match *choice {
                Choice::Hold { at, until, waited } => {
                    let until = until.map(step);
                    (at, Change::Hold { until, waited })
                }
                Choice::Rush { at, task, turns } => (at, Change::Rush { task, turns }),
                Choice::Draw { at, index, value } => (at, Change::Draw { index, value }),
            };
            let at = step(at);
            Deviation { at, change }
        };
        self.choices.iter().map(deviation).collect()
    }
}

/// Every task that a script names, with the step that is named beside it.
pub(super) fn mentions(
    script: &mut [Deviation],
) -> impl Iterator<Item = (&mut u64, Option<&mut u64>)> {
    script.iter_mut().flat_map(|Deviation { at, change }| {
        let other = match change {
            Change::Hold { until, .. } => {
                until.as_mut().map(|it| (&mut it.task, Some(&mut it.step)))
            }
            Change::Rush { task, .. } => Some((task, None)),
            Change::Draw { .. } => None,
        };
        [(&mut at.task, Some(&mut at.step))]
            .into_iter()
            .chain(other)
    })
}

pub(super) fn named_tasks(script: &[Deviation]) -> BTreeSet<u64> {
    mentions(&mut script.to_vec())
        .map(|(task, _)| *task)
        .collect()
}

/// For each task's number in `trace`, the identity by which a [`Deviation`] names it.
pub fn task_identities(trace: &[Event]) -> BTreeMap<u64, u64> {
    let (mut identities, mut children) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    for event in trace {
        identities.insert(event.task, event.at.task);
        // A task that is held back to the end has no event of its own.
        if event.kind == EventKind::Spawn {
            let born = children.entry(event.task).or_default();
            *born += 1;
            identities.insert(event.link, mix(event.at.task, *born));
        }
    }
    identities
}

/// The tasks in `trace`, in the order of their spawning.
pub(super) fn tasks_in(trace: &[Event]) -> Vec<KnownTask> {
    let identities = task_identities(trace);
    let mut seen = BTreeMap::<_, u64>::new();
    let known = |spawn: &Event| {
        let (name, file) = (spawn.text.clone(), file_of(&spawn.site).to_owned());
        let count = seen.entry((name.clone(), file.clone())).or_default();
        *count += 1;
        KnownTask {
            task: identities[&spawn.link],
            name,
            file,
            rank: *count - 1,
        }
    };
    let spawns = trace.iter().filter(|event| event.kind == EventKind::Spawn);
    spawns.map(known).collect()
}

/// The last part of the path in `file:line:column`, which is the same in every checkout.
pub(super) fn file_of(site: &str) -> &str {
    let name = short_site(site).rsplit(['/', '\\']).next().unwrap_or(site);
    name.split(':').next().unwrap_or(name)
}
