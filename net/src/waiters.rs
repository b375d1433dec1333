//! The tasks that wait for one condition.

use std::task::Waker;

#[derive(Default)]
pub(crate) struct Waiters {
    /// Nearly always there is one, which then needs no allocation.
    first: Option<Waker>,
    others: Vec<Waker>,
    /// The condition counts as false until the next event, as with an edge-triggered poller.
    pub muted: bool,
    pub events: u32,
}

impl Waiters {
    #[inline]
    pub fn add(&mut self, waker: &Waker) {
        match &self.first {
            None => self.first = Some(waker.clone()),
            Some(first) if first.will_wake(waker) => {}
            Some(_) if self.others.iter().any(|other| other.will_wake(waker)) => {}
            Some(_) => self.others.push(waker.clone()),
        }
    }

    #[inline]
    pub fn expect_wake(&self) {
        self.first.iter().for_each(dejasim::ext::expect_wake);
    }

    /// Hands the wakers over, to be woken once nothing is borrowed.
    #[inline]
    pub fn move_to(&mut self, woken: &mut Waiters) {
        (self.muted, self.events) = (false, self.events.wrapping_add(1));
        let Some(first) = self.first.take() else {
            return;
        };
        match woken.first {
            None => woken.first = Some(first),
            Some(_) => woken.others.push(first),
        }
        if !self.others.is_empty() {
            woken.others.append(&mut self.others);
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub fn wake(self) {
        if let Some(first) = self.first {
            first.wake();
        }
        if !self.others.is_empty() {
            self.others.into_iter().for_each(Waker::wake);
        }
    }
}
