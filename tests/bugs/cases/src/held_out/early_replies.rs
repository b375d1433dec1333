//! A reply passes through a chain of tasks, and still beats its registration.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::{mpsc, oneshot};

use super::super::parts::{shared, task, work};
use super::traffic::{Backend, other_pipeline};

enum Process {
    Watch(usize, oneshot::Sender<()>),
    Exited(usize),
}

async fn keep_registry(mut inbox: mpsc::UnboundedReceiver<Process>, mended: bool) {
    let (mut watchers, mut unclaimed) = (BTreeMap::new(), BTreeSet::new());
    while let Some(message) = inbox.recv().await {
        match message {
            Process::Watch(pid, watcher) if unclaimed.remove(&pid) => _ = watcher.send(()),
            Process::Watch(pid, watcher) => _ = watchers.insert(pid, watcher),
            Process::Exited(pid) => match watchers.remove(&pid) {
                Some(watcher) => _ = watcher.send(()),
                None if mended => _ = unclaimed.insert(pid),
                None => {}
            },
        }
    }
}

/// A supervisor can watch a child only once it knows the pid. A short-lived child is reaped before
/// that, and the registry ignores the exit of a stranger.
pub async fn exit_beats_watch(mended: bool) {
    other_pipeline(3, 10);
    let (registry, inbox) = mpsc::unbounded_channel();
    tokio::spawn(keep_registry(inbox, mended));
    let (exits, mut exited) = mpsc::unbounded_channel();
    let kernel = Backend::start();
    task!(registry, kernel => while let Some(pid) = exited.recv().await {
        kernel.calls(1).await;
        _ = registry.send(Process::Exited(pid));
    });
    let (launches, mut requested) = mpsc::unbounded_channel::<(usize, oneshot::Sender<usize>)>();
    tokio::spawn(async move {
        let mut pid = 100;
        while let Some((system_calls, launched)) = requested.recv().await {
            pid += 1;
            task!(kernel, exits => {
                kernel.calls(system_calls).await;
                _ = exits.send(pid);
            });
            _ = launched.send(pid);
        }
    });
    let audit_log = Backend::start();
    for system_calls in [9, 4, 7] {
        let (launched, on_launch) = oneshot::channel();
        launches.send((system_calls, launched)).unwrap();
        let pid = on_launch.await.unwrap();
        audit_log.calls(1).await;
        let (watcher, on_exit) = oneshot::channel();
        _ = registry.send(Process::Watch(pid, watcher));
        on_exit.await.unwrap();
    }
}

/// A leader replicates an entry, writes its own copy, and then waits for it to be applied. Three
/// followers of four make a quorum without it.
pub async fn commit_beats_waiter(mended: bool) {
    let waiters = shared(BTreeMap::<usize, oneshot::Sender<()>>::new());
    let (acks, mut acked) = mpsc::unbounded_channel();
    let follower = |disk_steps: usize| {
        let (entries, mut inbox) = mpsc::unbounded_channel::<usize>();
        task!(acks => while let Some(index) = inbox.recv().await {
            work(disk_steps).await;
            _ = acks.send(index);
        });
        entries
    };
    let followers = [3, 4, 4, 7].map(follower);
    let (commits, mut committed) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut copies = [0; 4];
        while let Some(index) = acked.recv().await {
            copies[index] += 1;
            if copies[index] == 3 {
                _ = commits.send(index);
            }
        }
    });
    task!(waiters => while let Some(index) = committed.recv().await {
        work(3).await;
        if let Some(waiter) = waiters.lock().await.remove(&index) {
            _ = waiter.send(());
        }
    });
    for index in 0..4 {
        let (waiter, applied) = oneshot::channel();
        let mut waiter = Some(waiter);
        if let Some(waiter) = waiter.take_if(|_| mended) {
            waiters.lock().await.insert(index, waiter);
        }
        for follower in &followers {
            follower.send(index).unwrap();
        }
        work(2).await;
        if let Some(waiter) = waiter {
            waiters.lock().await.insert(index, waiter);
        }
        acks.send(index).unwrap();
        applied.await.unwrap();
    }
}
