//! The tasks and nodes in a trace.

use std::collections::BTreeMap;

use dejasim::{Event, EventKind};

/// The node that the test itself runs on, which no event makes.
const HOME_NODE: &str = "test";

pub struct Cast {
    /// In the order of their numbers. Number 0 is the world, which stands for no task.
    pub tasks: Vec<Task>,
    /// Names, by index.
    pub nodes: Vec<String>,
}

#[derive(Default)]
pub struct Task {
    pub number: u64,
    pub name: String,
    /// Where it was spawned. Empty if that was before the trace begins.
    pub site: String,
    pub node: usize,
}

impl Cast {
    pub fn of(trace: &[Event]) -> Self {
        let mut tasks = BTreeMap::new();
        let mut nodes = BTreeMap::from([(0, HOME_NODE)]);
        for event in trace {
            let task = |number, name: &str, site: &str, node| Task {
                number,
                name: name.into(),
                site: site.into(),
                node: node as usize,
            };
            (tasks.entry(event.task))
                .or_insert_with(|| task(event.task, &event.task_name, "", event.node));
            match event.kind {
                EventKind::Spawn => {
                    let spawned = task(event.link, &event.text, &event.site, event.value);
                    tasks.insert(event.link, spawned);
                }
                EventKind::Node => _ = nodes.insert(event.link as usize, &event.text),
                _ => {}
            }
        }
        let last = tasks
            .values()
            .map(|task| task.node)
            .chain(nodes.keys().copied())
            .max();
        let name = |index| {
            nodes
                .get(&index)
                .map_or_else(|| format!("node {index}"), |it| it.to_string())
        };
        Self {
            nodes: (0..=last.unwrap_or(0)).map(name).collect(),
            tasks: tasks.into_values().collect(),
        }
    }

    /// The place in `tasks` of the task with this number.
    pub fn index(&self, number: u64) -> Option<usize> {
        self.tasks
            .binary_search_by_key(&number, |task| task.number)
            .ok()
    }
}

impl Task {
    /// Its name, or else the file and line of its spawn.
    pub fn label(&self) -> &str {
        let file = self.site.rsplit(['/', '\\']).next().unwrap_or_default();
        match &*self.name {
            "" => file.rsplit_once(':').map_or(file, |(line, _column)| line),
            name => name,
        }
    }
}
