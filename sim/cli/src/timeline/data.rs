//! What the page reads. A run's events are stored by column, with each string once, so that a long
//! trace loads quickly.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use cargo_metadata::camino::Utf8Path;
use dejasim::replay::Verdict as Became;
use dejasim::{EventKind, Outcome, Run};
use indexmap::IndexSet;
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::sources::{CONTEXT, Excerpts, Sources};
use super::story::{Arrow, BarKind, Row, RowKind, Story};
use crate::run::Verdict;

/// An index that points at nothing.
const NONE: i64 = -1;
/// After this long, the rest of two runs is set side by side more coarsely.
const ALIGNMENT_TIME: Duration = Duration::from_secs(3);
/// A passing run that goes on for no more rows than this ends beside the failing one.
const SPARE_ROWS: usize = 8;
/// A row shows one line of at most this many bytes, and its details show the rest.
const MAX_ROW_BYTES: usize = 300;

#[derive(Serialize)]
pub struct Page {
    test: String,
    outcome: Outcome,
    facts: String,
    failure: String,
    remark: String,
    choices: Vec<Choice>,
    /// The replayed run, and then the nearest passing one if there is one.
    runs: Vec<Columns>,
    /// The rows in which the two runs differ.
    differences: Vec<usize>,
    kinds: IndexSet<RowKind>,
    strings: IndexSet<String>,
    sources: Excerpts,
    context: usize,
}

#[derive(Serialize)]
struct Choice {
    text: String,
    event: i64,
}

#[derive(Serialize)]
struct Columns {
    title: &'static str,
    has_failed: bool,
    /// For each row of the page, which of this run's events it shows.
    rows: Vec<i64>,
    ending: usize,
    nodes: Vec<String>,
    tasks: Vec<Task>,
    arrows: Vec<Arrow>,
    bars: Vec<Bar>,
    /// For each event: numbers, or indices into `kinds`, `tasks` and `strings`.
    kind: Vec<usize>,
    time: Vec<u128>,
    step: Vec<u64>,
    task: Vec<usize>,
    text: Vec<usize>,
    detail: Vec<usize>,
    site: Vec<usize>,
}

#[derive(Serialize)]
struct Task {
    number: u64,
    label: usize,
    site: usize,
    node: usize,
    /// The events between which it lives.
    first: usize,
    last: usize,
}

#[derive(Serialize)]
struct Bar {
    kind: BarKind,
    task: usize,
    from: usize,
    to: i64,
    deadline: u128,
}

fn or_none(index: Option<usize>) -> i64 {
    index.map_or(NONE, |index| index as i64)
}

impl Page {
    pub fn new(verdict: &Verdict, root: &Utf8Path) -> Self {
        let report = verdict.report().expect("a replay has a report");
        let run = report.run.as_ref().expect("a replay has a run");
        let replayed = report.replayed.as_ref().expect("a replay has a verdict");
        let runs: Vec<_> = [run].into_iter().chain(&replayed.passing).collect();
        let mut stories: Vec<_> = runs.iter().map(|run| Story::of(run)).collect();
        let Story { choices, rows, .. } = &mut stories[0];
        for (row, line) in choices.iter().zip(&replayed.explanation) {
            if let Some(row) = *row {
                rows[row].detail = line.into();
            }
        }
        let mut tables = Tables {
            kinds: IndexSet::new(),
            strings: IndexSet::new(),
            sites: HashMap::new(),
            sources: Sources::new(root),
        };
        let failure = run.failure.as_ref().map(|failure| {
            let site = tables.sources.note(failure.site.as_deref().unwrap_or(""));
            let at = if site.is_empty() { "" } else { " at " };
            format!(
                "{}{at}{site}: {}",
                failure.kind,
                first_line(&failure.message)
            )
        });
        let choices = stories[0].choices.iter().zip(&replayed.explanation);
        let choices = choices.map(|(&row, text)| Choice {
            text: text.clone(),
            event: or_none(row),
        });
        let choices = choices.collect();

        let mut remarks = Vec::new();
        if replayed.verdict != Became::Reproduced || replayed.departure.is_some() {
            remarks.push(replayed.to_string().trim_end().to_owned());
        }
        if run.failure.is_some() && replayed.passing.is_none() {
            remarks.push("No schedule that was tried passes.".into());
        }
        if let Some(first) = run
            .trace
            .iter()
            .find(|it| it.kind == EventKind::Run && it.step > 0)
            && !run
                .trace
                .iter()
                .any(|it| it.kind == EventKind::Run && it.step == 0)
        {
            remarks.push(format!("The first {} steps are left out.", first.step));
        }

        let (rows, differences) = align(&stories);
        let sides = runs.iter().zip(stories).zip(rows).enumerate();
        let runs = sides.map(|(side, ((run, story), rows))| tables.columns(side, run, story, rows));
        Self {
            test: verdict.test.name.clone(),
            outcome: verdict.outcome,
            facts: format!("seed {} · {} steps · {:?}", run.seed, run.steps, run.time),
            failure: failure.unwrap_or_default(),
            remark: remarks.join("\n"),
            choices,
            runs: runs.collect(),
            differences,
            kinds: tables.kinds,
            strings: tables.strings,
            sources: tables.sources.excerpts,
            context: CONTEXT,
        }
    }
}

fn first_line(text: &str) -> &str {
    let line = text.trim_start_matches('\n').lines().next().unwrap_or("");
    &line[..line.floor_char_boundary(MAX_ROW_BYTES)]
}

/// Sets the stories side by side, so that what both do shares a row. Returns each one's rows, and
/// the rows in which they differ.
fn align(stories: &[Story]) -> (Vec<Vec<i64>>, Vec<usize>) {
    let indices = |range: std::ops::Range<usize>| range.map(|index| index as i64);
    let [failing, passing] = stories else {
        return (
            vec![indices(0..stories[0].rows.len()).collect()],
            Vec::new(),
        );
    };
    // Times and task numbers are left out, since one delay or one swapped spawn changes all later ones.
    let key = |row: &Row| {
        let what = row.event.map(|event| match event.kind {
            EventKind::Receive => (event.at.task, row.text.clone()),
            _ => (event.at.task, event.text.clone()),
        });
        BuildHasherDefault::<DefaultHasher>::default().hash_one((row.kind, row.site, what))
    };
    let [old, new] = [failing, passing].map(|story| {
        let but_the_ending = &story.rows[..story.rows.len() - 1];
        but_the_ending.iter().map(key).collect::<Vec<_>>()
    });
    // A failure cuts its run short, and its last events must not be matched with far later ones.
    let (passing_end, reach) = (new.len(), old.len() + old.len() / 8 + SPARE_ROWS);
    let new = &new[..passing_end.min(reach)];
    let deadline = Some(Instant::now() + ALIGNMENT_TIME);
    let (mut left, mut right, mut differences) = (Vec::new(), Vec::new(), Vec::new());
    for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, new, deadline) {
        let (tag, old, new) = change.as_tag_tuple();
        let rows = left.len()..left.len() + old.len().max(new.len());
        for (side, events) in [(&mut left, old), (&mut right, new)] {
            side.extend(indices(events));
            side.resize(rows.end, NONE);
        }
        differences.extend(rows.filter(|_| tag != DiffTag::Equal));
    }
    right.extend(indices(new.len()..passing_end + 1));
    let after_last = left
        .iter()
        .rposition(|&event| event != NONE)
        .map_or(0, |row| row + 1);
    let ending = match right.len() - after_last {
        ..=SPARE_ROWS => right.len() - 1,
        _ => after_last,
    };
    left.resize(right.len(), NONE);
    left[ending] = old.len() as i64;
    differences.retain(|&row| row < ending);
    (vec![left, right], differences)
}

struct Tables<'a> {
    kinds: IndexSet<RowKind>,
    strings: IndexSet<String>,
    sites: HashMap<String, usize>,
    sources: Sources<'a>,
}

impl Tables<'_> {
    fn string(&mut self, text: &str) -> usize {
        let known = self.strings.get_index_of(text);
        known.unwrap_or_else(|| self.strings.insert_full(text.into()).0)
    }

    fn site(&mut self, site: &str) -> usize {
        if !self.sites.contains_key(site) {
            let shown = self.sources.note(site);
            let index = self.string(shown);
            self.sites.insert(site.into(), index);
        }
        self.sites[site]
    }

    fn columns(&mut self, side: usize, run: &Run, story: Story, rows: Vec<i64>) -> Columns {
        let events = &story.rows;
        let ending = events.len() - 1;
        let task = |task: &super::cast::Task| Task {
            number: task.number,
            label: self.string(first_line(task.label())),
            site: self.site(&task.site),
            node: task.node,
            first: 0,
            last: ending,
        };
        let mut tasks: Vec<_> = story.cast.tasks.iter().map(task).collect();
        for (index, row) in events.iter().enumerate() {
            match row.event.map(|event| (event.kind, event.link)) {
                Some((EventKind::Spawn, number)) => {
                    tasks[story.cast.index(number).expect("a spawned task is cast")].first = index;
                }
                Some((EventKind::Finish | EventKind::Cancel, _)) => tasks[row.task].last = index,
                _ => {}
            }
        }
        let bars = story.bars.iter().map(|bar| Bar {
            kind: bar.kind,
            task: bar.task,
            from: bar.from,
            to: or_none(bar.to),
            deadline: bar.deadline.as_nanos(),
        });
        fn detail<'a>(row: &'a Row) -> &'a str {
            match &*row.detail {
                "" if first_line(&row.text) != row.text => &row.text,
                detail => detail,
            }
        }
        Columns {
            title: match (side, &run.failure) {
                (0, Some(_)) => "Failing run",
                (0, None) => "Passing run",
                _ => "Nearest passing run",
            },
            has_failed: run.failure.is_some(),
            rows,
            ending,
            tasks,
            bars: bars.collect(),
            kind: events
                .iter()
                .map(|row| self.kinds.insert_full(row.kind).0)
                .collect(),
            time: events.iter().map(|row| row.time.as_nanos()).collect(),
            step: events.iter().map(|row| row.step).collect(),
            task: events.iter().map(|row| row.task).collect(),
            text: events
                .iter()
                .map(|row| self.string(first_line(&row.text)))
                .collect(),
            detail: events.iter().map(|row| self.string(detail(row))).collect(),
            site: events.iter().map(|row| self.site(row.site)).collect(),
            nodes: story.cast.nodes,
            arrows: story.arrows,
        }
    }
}
