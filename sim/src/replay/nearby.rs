//! Schedules close to one that no longer fits the code.
//!
//! An edit moves a choice in two ways: a spawn before a task changes that task's identity, and an
//! await or a draw before a step changes that step's number.

use std::collections::BTreeSet;

use super::choices::{KnownTask, Schedule, mentions, named_tasks};
use crate::search::{Change, Deviation, Rng};

/// How far an edit is assumed to have moved a step, or a task among its kin.
const REACH: i64 = 8;

/// Up to `limit` distinct scripts, the likeliest first. `tasks` are those of today's code.
pub(super) fn scripts(
    schedule: &Schedule,
    tasks: &[KnownTask],
    limit: usize,
) -> Vec<Vec<Deviation>> {
    let recorded = schedule.deviations();
    let named = Vec::from_iter(named_tasks(&recorded));
    // For each of those: its rank when it was recorded, and today's tasks of its name and file.
    let kin_of = |task: &u64| {
        let old = schedule.tasks.iter().find(|old| old.task == *task)?;
        let alike = |new: &&KnownTask| new.name == old.name && new.file == old.file;
        let kin: Vec<_> = tasks.iter().filter(alike).map(|new| new.task).collect();
        Some((old.rank as i64, kin))
    };
    let kin: Vec<_> = named.iter().map(kin_of).collect();
    let relative = |index: usize, offset: i64| {
        let (rank, kin) = kin[index].as_ref()?;
        kin.get(usize::try_from(rank.checked_add(offset)?).ok()?)
    };
    // For each task: which of its kin takes its place, if any, and how far its steps move.
    let moved = |change: &mut dyn FnMut(u64) -> (Option<i64>, i64)| {
        let moves: Vec<_> = named.iter().map(|&task| change(task)).collect();
        let mut script = recorded.clone();
        for (task, step) in mentions(&mut script) {
            let index = named.partition_point(|other| other < task);
            let (offset, shift) = moves[index];
            let heir = offset.and_then(|offset| relative(index, offset));
            *task = *heir.unwrap_or(task);
            if let Some(step) = step {
                *step = step.saturating_add_signed(shift);
            }
        }
        script
    };

    let outward = || (0..=REACH).flat_map(|distance| [distance, -distance]);
    let renamed = outward().map(|offset| moved(&mut |_| (Some(offset), 0)));
    let shifted = outward().filter(|&shift| shift != 0).flat_map(|shift| {
        let one_each = named
            .iter()
            .map(move |&only| moved(&mut |task| (None, if task == only { shift } else { 0 })));
        [moved(&mut |_| (None, shift))].into_iter().chain(one_each)
    });
    let mut rng = Rng::new(0);
    let mixed = (0..limit * 4).map(|_| {
        let renames = rng.below(2) == 0;
        let mut script = moved(&mut |_| (renames.then(|| nudge(&mut rng)), nudge(&mut rng)));
        script
            .iter_mut()
            .for_each(|deviation| jostle(deviation, &mut rng));
        script
    });

    let mut seen = BTreeSet::new();
    seen.insert(recorded.clone());
    let all = renamed.chain(shifted).chain(mixed);
    all.filter(|script| seen.insert(script.clone()))
        .take(limit)
        .collect()
}

/// Zero half of the time, and otherwise mostly small.
fn nudge(rng: &mut Rng) -> i64 {
    let reach = 1 + rng.below(REACH as u64);
    let distance = 1 + rng.below(reach) as i64;
    [0, 0, distance, -distance][rng.below(4) as usize]
}

/// Moves one deviation apart from the others of its task.
fn jostle(deviation: &mut Deviation, rng: &mut Rng) {
    if rng.below(3) == 0 {
        deviation.at.step = deviation.at.step.saturating_add_signed(nudge(rng));
    }
    match &mut deviation.change {
        Change::Hold { until, .. } if rng.below(4) == 0 => *until = None,
        Change::Draw { index, .. } if rng.below(3) == 0 => {
            *index = index.saturating_add_signed(nudge(rng) as i32);
        }
        Change::Rush { turns, .. } => *turns = turns.saturating_add_signed(nudge(rng)),
        _ => {}
    }
}
