//! Every schedule within a bound on deviations, those with the fewest first.
//!
//! Any schedule is the calm one with some tasks held back and some draws changed. A script's
//! successors each differ from it at one later opening: a new hold or draw, which counts toward the
//! bound, or an earlier end to a hold, which does not.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Change, Deviation, Opening, OpeningKind, Step};
use crate::report::{Exhaustion, Run};
use crate::sweep::Error;

/// Runs a script. With the flag set it records the run's deviations and openings.
type RunScript<'a> = dyn FnMut(&[Deviation], bool) -> Result<Run, Error> + 'a;

/// A draw with a larger maximum is tried only at zero and at that.
const MAX_LISTED_DRAW: u64 = 16;

struct Candidate {
    script: Vec<Deviation>,
    /// Its successors differ from it at this opening or a later one.
    from: usize,
}

/// Runs scripts until one fails, none is left or `max_runs` are done. A failing run comes back with
/// its script as its deviations.
pub(crate) fn exhaust(
    bound: u32,
    max_runs: u64,
    run: &mut RunScript<'_>,
) -> Result<(Exhaustion, Option<Run>), Error> {
    let mut result = Exhaustion {
        bound,
        schedules: 0,
        finished: true,
        is_whole: true,
        skipped_values: false,
    };
    let calm = Candidate {
        script: Vec::new(),
        from: 0,
    };
    let (mut level, mut next_level) = (VecDeque::from([calm]), VecDeque::new());
    let (mut seen, mut runs_left, mut failing) = (BTreeSet::new(), max_runs, None);
    while let Some(candidate) = level.pop_front().or_else(|| {
        std::mem::swap(&mut level, &mut next_level);
        level.pop_front()
    }) {
        let Some(left) = runs_left.checked_sub(1) else {
            result.finished = false;
            break;
        };
        runs_left = left;
        let mut ran = run(&candidate.script, true)?;
        seen.insert(ran.fingerprint);
        if ran.failure.is_some() {
            ran.deviations = candidate.script;
            (failing, result.finished) = (Some(ran), false);
            break;
        }
        let size = candidate.script.len();
        result.skipped_values |= successors(&candidate, &ran.openings, &mut |successor| {
            // What could never be run is not kept, so memory is bounded too.
            let (queue, ahead) = match successor.script.len() {
                length if length > bound as usize => return result.is_whole = false,
                length if length == size => (&mut level, 0),
                _ => (&mut next_level, level.len()),
            };
            if ((queue.len() + ahead) as u64) < runs_left {
                queue.push_back(successor);
            } else {
                result.finished = false;
            }
        });
    }
    result.is_whole &= result.finished;
    result.schedules = seen.len() as u64;
    Ok((result, failing))
}

/// Passes on each successor, and returns whether a draw's values were skipped.
fn successors(parent: &Candidate, openings: &[Opening], each: &mut dyn FnMut(Candidate)) -> bool {
    let script = &parent.script;
    // Where each step was picked in the end, and its place in the order of waking.
    let turns = openings
        .iter()
        .enumerate()
        .filter_map(|(index, opening)| match opening.kind {
            OpeningKind::Turn { place, .. } => Some((opening.at, (index, place))),
            _ => None,
        });
    let turns: BTreeMap<Step, (usize, u64)> = turns.collect();
    let mut skipped = false;
    for (index, opening) in openings.iter().enumerate().skip(parent.from) {
        let at = opening.at;
        let mut add = |deviation, from| {
            each(Candidate {
                script: [script, &[deviation][..]].concat(),
                from,
            });
        };
        let is_held = script.iter().any(|it| it.at == at && !it.is_draw());
        match opening.kind {
            OpeningKind::Draw { index: draw, max } => {
                skipped |= max > MAX_LISTED_DRAW;
                for value in if max > MAX_LISTED_DRAW { max } else { 1 }..=max {
                    let change = Change::Draw { index: draw, value };
                    add(Deviation { at, change }, index + 1);
                }
            }
            // Another task takes this turn then, and may be held in its own right.
            _ if opening.can_hold() && !is_held => add(Deviation::hold(at), index),
            _ => {}
        }
        let OpeningKind::Turn { after, place, .. } = opening.kind else {
            continue;
        };
        for (which, hold) in script.iter().enumerate() {
            let Change::Hold {
                until: None,
                waited,
            } = hold.change
            else {
                continue;
            };
            // A release makes a difference only if the held task then takes this turn, and has
            // not just given it up.
            let just_held = index == parent.from && which + 1 == script.len();
            let (own_turn, own_place) = turns.get(&hold.at).copied().unwrap_or((usize::MAX, 0));
            if own_turn > index && !just_held && (own_place < place || is_held) {
                let mut script = script.clone();
                let until = Some(after);
                script[which].change = Change::Hold { until, waited };
                each(Candidate {
                    script,
                    from: index + 1,
                });
            }
        }
    }
    skipped
}
