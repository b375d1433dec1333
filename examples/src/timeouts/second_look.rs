//! The late second look.
//!
//! A supervisor waits for a process, and then reads the clock to learn whether it timed out. On a
//! busy machine the supervisor may be slow to run again, and a process that finished in time is
//! classed as timed out. The mend is to class it by the wait's own result.

use std::cell::Cell;
use std::process::Command;
use std::rc::Rc;

use dejasim::time::{Duration, Instant, sleep, timeout_at};
use dejasim::{load, select};
use dejasim_net::process::{self, Child};
use futures::channel::oneshot;

const LIMIT: Duration = Duration::from_secs(1);
const JUST_IN_TIME: Duration = Duration::from_millis(990);

/// How a supervised process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ran to its end.
    Finished,
    /// The supervisor's parent gave up.
    Cancelled,
    /// Its deadline came first.
    TimedOut,
}

/// How the supervisor decides that a process timed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassBy {
    /// Before: it reads the clock after the wait.
    Clock,
    /// After: it takes the wait's word.
    Wait,
}

async fn supervise(
    mut child: Child,
    cancelled: oneshot::Receiver<()>,
    deadline: Instant,
    by: ClassBy,
) -> Ending {
    let first = async {
        select! {
            _ = child.wait() => Ending::Finished,
            _ = cancelled => Ending::Cancelled,
        }
    };
    let waited = timeout_at(deadline, first).await;
    child.kill();
    match by {
        ClassBy::Clock if Instant::now() >= deadline => Ending::TimedOut,
        ClassBy::Clock | ClassBy::Wait => waited.unwrap_or(Ending::TimedOut),
    }
}

/// The test: the process finishes, or the parent cancels it, 10 ms before the deadline, or neither
/// happens. If load makes that late too, a timeout is right. Otherwise the ending must be `event`.
pub async fn is_classed_rightly(event: Ending, by: ClassBy) {
    let (cancel, cancelled) = oneshot::channel();
    let deadline = Instant::now() + LIMIT;
    let in_time = Rc::new(Cell::new(event == Ending::TimedOut));
    let finished_in_time = in_time.clone();
    let needs = if event == Ending::Finished {
        JUST_IN_TIME
    } else {
        LIMIT * 3600
    };
    process::register("job", move |_| {
        let in_time = finished_in_time.clone();
        async move {
            load::work(needs).await;
            in_time.set(Instant::now() < deadline);
        }
    });
    let child = process::spawn(&Command::new("job")).expect("the program is registered");
    let supervisor = dejasim::task::Builder::new()
        .name("supervisor")
        .spawn(supervise(child, cancelled, deadline, by));
    if event == Ending::Cancelled {
        sleep(JUST_IN_TIME).await;
        in_time.set(Instant::now() < deadline);
        _ = cancel.send(());
    }
    let ending = supervisor.await.expect("the supervisor does not panic");
    assert!(
        ending == event || (ending == Ending::TimedOut && !in_time.get()),
        "{event:?} was classed as {ending:?}"
    );
}
