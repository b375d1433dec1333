//! The two plain orders.

use std::collections::VecDeque;

use super::{Moment, Rng, Runnable, Step, Strategy, Ticket};

#[derive(Default)]
pub(crate) struct Fifo(VecDeque<Ticket>);

impl Strategy for Fifo {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        self.0.push_back(task.ticket);
    }

    fn pick(&mut self, _: Step, _: &mut Rng) -> Option<Ticket> {
        self.0.pop_front()
    }

    fn preempt(&mut self, _: Runnable, _: &mut Rng) -> bool {
        false
    }
}

/// Ready tasks, kept shuffled so that the next few picks are known in time to fetch them.
#[derive(Default)]
pub(super) struct Uniform(Vec<Ticket>);

impl Uniform {
    #[inline(always)]
    pub fn push(&mut self, mut ticket: Ticket, rng: &mut Rng) {
        let place = rng.below(self.0.len() as u64 + 1) as usize;
        self.0.push(ticket);
        std::mem::swap(&mut self.0[place], &mut ticket);
        *self.0.last_mut().expect("one was pushed") = ticket;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Ticket> {
        self.0.pop()
    }

    #[inline(always)]
    pub fn upcoming(&self, ahead: usize) -> Option<Ticket> {
        Some(self.0[self.0.len().checked_sub(ahead + 1)?])
    }

    /// Pre-empting a poll that has done nothing yet is mostly the same as having picked another.
    #[inline(always)]
    pub fn preempts(&self, moment: Moment, rng: &mut Rng) -> bool {
        let one_in = if moment == Moment::Silent { 32 } else { 4 };
        !self.0.is_empty() && rng.next_u16().is_multiple_of(one_in)
    }
}
