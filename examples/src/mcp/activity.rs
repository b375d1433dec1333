//! Whether a session has work in hand, and since when it has had none.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use dejasim::time::{Duration, Instant, sleep_until};
use futures::task::AtomicWaker;

pub(super) struct Activity {
    busy: Cell<usize>,
    last_busy: Cell<Instant>,
    /// Only the task that serves the session waits here.
    watcher: AtomicWaker,
}

/// Keeps the session from being idle.
pub(super) struct Busy(Rc<Activity>);

impl Activity {
    pub fn new() -> Rc<Activity> {
        Rc::new(Activity {
            busy: Cell::new(0),
            last_busy: Cell::new(Instant::now()),
            watcher: AtomicWaker::new(),
        })
    }

    pub fn begin(self: &Rc<Self>) -> Busy {
        self.busy.update(|busy| busy + 1);
        Busy(self.clone())
    }

    /// Waits until the session has been idle for `length` on end.
    pub async fn idle_for(&self, length: Duration) {
        loop {
            poll_fn(|cx| {
                self.watcher.register(cx.waker());
                if self.busy.get() == 0 {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await;
            let deadline = self.last_busy.get() + length;
            if Instant::now() >= deadline {
                return;
            }
            sleep_until(deadline).await;
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy.update(|busy| busy - 1);
        self.0.last_busy.set(Instant::now());
        self.0.watcher.wake();
    }
}
