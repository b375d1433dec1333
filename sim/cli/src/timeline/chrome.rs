//! A run in Chrome's trace event format, which Perfetto opens.
//!
//! A node is a process, a task a thread, an event a slice, an arrow a flow, and a bar an async slice.

use dejasim::{Run, short_site};
use serde_json::{Value, json};

use super::story::{BarKind, Story};

/// The width of a slice. Virtual time stands still while tasks run, so each row begins at least
/// this long after the one before, and carries its true time as an argument.
const SLICE_NANOSECONDS: u128 = 2;

pub fn chrome(run: &Run) -> String {
    let story = Story::of(run);
    let mut free = 0;
    let starts = story.rows.iter().map(|row| {
        free = row.time.as_nanos().max(free) + SLICE_NANOSECONDS;
        free - SLICE_NANOSECONDS
    });
    let starts: Vec<_> = starts.collect();
    let microseconds = |nanoseconds: u128| nanoseconds as f64 / 1e3;
    // Perfetto takes process and thread 0 for the kernel's idle task.
    let on = |task: usize, mut event: Value| {
        let task = &story.cast.tasks[task];
        (event["pid"], event["tid"]) = ((task.node + 1).into(), (task.number + 1).into());
        event
    };
    let at = |row: usize, mut event: Value| {
        event["ts"] = microseconds(starts[row]).into();
        on(story.rows[row].task, event)
    };

    let mut events = Vec::new();
    for (index, name) in story.cast.nodes.iter().enumerate() {
        events.push(
            json!({"ph": "M", "name": "process_name", "pid": index + 1, "args": {"name": name}}),
        );
    }
    for (index, task) in story.cast.tasks.iter().enumerate() {
        let name = match task.number {
            0 => "world".into(),
            number => format!("task {number} {}", task.label()),
        };
        events.push(on(
            index,
            json!({"ph": "M", "name": "thread_name", "args": {"name": name}}),
        ));
    }
    for (index, row) in story.rows.iter().enumerate() {
        let (time, site) = (format!("{:?}", row.time), short_site(row.site));
        let args = json!({"time": time, "step": row.step, "site": site, "detail": row.detail});
        let width = microseconds(SLICE_NANOSECONDS);
        let slice =
            json!({"ph": "X", "name": row.text, "cat": row.kind, "dur": width, "args": args});
        events.push(at(index, slice));
    }
    for (id, arrow) in story.arrows.iter().enumerate() {
        let flow =
            |phase| json!({"ph": phase, "bp": "e", "id": id, "name": arrow.kind, "cat": "flow"});
        events.extend([at(arrow.from, flow("s")), at(arrow.to, flow("f"))]);
    }
    for (id, bar) in story.bars.iter().enumerate() {
        let name = match bar.kind {
            BarKind::Held => "held back",
            BarKind::Timeout => "timeout",
            BarKind::Fired => "timeout that fired",
        };
        let edge = |phase, row| {
            let edge = json!({"ph": phase, "id": id, "name": name, "cat": "bar"});
            on(bar.task, at(row, edge))
        };
        events.extend([
            edge("b", bar.from),
            edge("e", bar.to.unwrap_or(starts.len() - 1)),
        ]);
    }
    json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string()
}
