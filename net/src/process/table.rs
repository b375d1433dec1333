//! The run's processes: how they end, and what a signal does to them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::ExitStatus;
use std::task::{Context, Poll, Waker};

use dejasim::ext::{self, Group};
use dejasim::task::JoinHandle;
use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGURG, SIGWINCH};

use super::stdio::Ends;
use crate::kernel;
use crate::trace::note;
use crate::waiters::Waiters;

/// Above any real process id, and below the test's own simulated one.
const FIRST_PID: u32 = 4_200_000;
pub(crate) const LAST_SIGNAL: i32 = 64;

pub(super) struct Entry {
    pub name: String,
    pub group: Group,
    pub parent: Group,
    pub process_group: u32,
    pub ends: Ends,
    pub main: Option<JoinHandle<()>>,
    /// As `waitpid` gives it.
    pub status: Option<i32>,
}

#[derive(Default)]
pub(super) struct Handler {
    pub deliveries: u64,
    pub waiters: Waiters,
}

/// A process is known by its group, since a node's own has no entry here.
#[derive(Default)]
pub(super) struct Table {
    /// Children that have not been waited for, by id.
    pub children: BTreeMap<u32, Entry>,
    pub ids: BTreeMap<Group, u32>,
    pub handlers: BTreeMap<(Group, i32), Handler>,
    /// By parent, and by the child that it waits for if that is a certain one.
    waiting: BTreeMap<(Group, Option<u32>), Waiters>,
}

impl Table {
    pub fn next_id(&self) -> u32 {
        FIRST_PID + self.ids.len() as u32
    }

    pub fn child_at(&self, group: Group) -> Option<&Entry> {
        self.children.get(self.ids.get(&group)?)
    }
}

pub(super) fn with<R>(f: impl FnOnce(&mut Table) -> R) -> Option<R> {
    Some(f(&mut ext::world_local::<RefCell<Table>>()?.borrow_mut()))
}

#[derive(Clone, Copy)]
pub(crate) enum Selector {
    Process(u32),
    Group(u32),
    Any,
}

impl Selector {
    fn process(self) -> Option<u32> {
        match self {
            Selector::Process(id) => Some(id),
            Selector::Group(_) | Selector::Any => None,
        }
    }

    fn among(self, table: &Table) -> impl Iterator<Item = (u32, &Entry)> {
        let range = self.process().map_or(0..=u32::MAX, |id| id..=id);
        let entries = table.children.range(range).map(|(&id, entry)| (id, entry));
        entries.filter(move |(_, entry)| !matches!(self, Selector::Group(group) if group != entry.process_group))
    }
}

/// Ends a child, unless it has ended. Its tasks' destructors always run, so after a signal, which
/// runs none, what they send must not arrive.
pub(super) fn end(id: u32, status: i32) {
    if let Some(Some(group)) = with(|table| Some(table.children.get(&id)?.group)) {
        group.finish_polls();
    }
    let ended = with(|table| {
        let entry = table
            .children
            .get_mut(&id)
            .filter(|entry| entry.status.is_none())?;
        entry.status = Some(status);
        let (name, how) = (&entry.name, ExitStatus::from_raw(status));
        ext::fingerprint(&status.to_le_bytes());
        note(format_args!("ends the process {name} with {how}"));
        Some((
            entry.group,
            entry.parent,
            mem::take(&mut entry.ends),
            [Some(id), None].map(|child| table.waiting.remove(&(entry.parent, child))),
        ))
    });
    let Some((group, parent, ends, waiting)) = ended.flatten() else {
        return;
    };
    let by_signal = ExitStatus::from_raw(status).signal().is_some();
    kernel::with(|kernel| kernel.silenced.extend(by_signal.then_some(group)));
    group.kill();
    kernel::with(|kernel| kernel.silenced.retain(|&other| other != group));
    drop(ends);
    waiting.into_iter().flatten().for_each(Waiters::wake);
    handle(parent, SIGCHLD);
}

/// Takes the status of a child that has ended. Inside `Ready`, `None` means that there is no such child.
pub(super) fn reap(selector: Selector, parent: Group, waker: &Waker) -> Poll<Option<(u32, i32)>> {
    let found = with(|table| {
        let children = || {
            selector
                .among(table)
                .filter(|(_, entry)| entry.parent == parent)
        };
        let ended = children()
            .find(|(_, entry)| entry.status.is_some())
            .map(|(id, _)| id);
        if ended.is_none() && children().next().is_some() {
            let key = (parent, selector.process());
            table.waiting.entry(key).or_default().add(waker);
            return Poll::Pending;
        }
        Poll::Ready(ended.and_then(|id| table.children.remove_entry(&id)))
    });
    found.unwrap_or(Poll::Ready(None)).map(|found| {
        let (id, entry) = found?;
        // The parent has now seen a panic as an exit code, so it no longer fails the test.
        _ = Pin::new(&mut entry.main?).poll(&mut Context::from_waker(Waker::noop()));
        Some((id, entry.status?))
    })
}

#[cfg(target_os = "linux")]
pub(crate) fn reap_any(selector: Selector, cx: &mut Context<'_>) -> Poll<Option<(u32, i32)>> {
    reap(selector, Group::outermost(), cx.waker())
}

/// Returns whether there was any such child.
pub(crate) fn signal_all(selector: Selector, signal: i32) -> bool {
    let groups: Vec<_> = with(|table| {
        selector
            .among(table)
            .map(|(_, entry)| entry.group)
            .collect()
    })
    .unwrap_or_default();
    groups.iter().for_each(|&group| send(group, signal));
    !groups.is_empty()
}

/// Returns whether the process has a handler.
fn handle(process: Group, signal: i32) -> bool {
    let waiters = with(|table| {
        let handler = table.handlers.get_mut(&(process, signal))?;
        handler.deliveries += 1;
        Some(mem::take(&mut handler.waiters))
    });
    waiters.flatten().map(Waiters::wake).is_some()
}

#[track_caller]
pub(super) fn send(process: Group, signal: i32) {
    assert!(
        (0..=LAST_SIGNAL).contains(&signal),
        "a signal's number is from 0 to {LAST_SIGNAL}, not {signal}"
    );
    if signal == 0 || process.is_dead() || kernel::with(|kernel| kernel.is_silenced()) {
        return;
    }
    let child = with(|table| {
        Some((
            *table.ids.get(&process)?,
            table.child_at(process)?.name.clone(),
        ))
    })
    .flatten();
    let name = child
        .as_ref()
        .map_or_else(|| process.node().name(), |(_, name)| name.clone());
    ext::fingerprint(&[signal as u8]);
    note(format_args!("sends signal {signal} to {name}"));
    if signal == SIGCONT {
        process.resume();
    }
    match (signal, child) {
        _ if signal != SIGKILL && handle(process, signal) => {}
        (SIGCHLD | SIGCONT | SIGURG | SIGWINCH, _) => {}
        (SIGSTOP | SIGTSTP, _) => process.pause(),
        (_, Some((id, _))) => end(id, signal),
        (_, None) if process.node().index() != 0 => process.node().crash(),
        // Not a panic: this may be inside libc's `kill`, which cannot unwind.
        (_, None) => ext::call_at(ext::world_time(), move || {
            panic!("the test's process was ended by signal {signal}, for which it had no handler")
        }),
    }
}
