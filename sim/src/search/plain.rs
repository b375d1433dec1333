//! The two plain orders.

use std::collections::VecDeque;

use super::{Rng, Runnable, Step, Strategy, Ticket};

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
pub(super) struct Uniform {
    tickets: Vec<Ticket>,
    /// Where the task goes that has just lost its thread.
    preempted: Option<usize>,
}

impl Uniform {
    #[inline(always)]
    fn draw_place(&self, rng: &mut Rng) -> usize {
        rng.below(self.tickets.len() as u64 + 1) as usize
    }

    #[inline(always)]
    pub fn push(&mut self, ticket: Ticket, rng: &mut Rng) {
        let place = match self.preempted.take() {
            Some(place) => place,
            None => self.draw_place(rng),
        };
        let end = self.tickets.len();
        self.tickets.push(ticket);
        self.tickets.swap(place, end);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Ticket> {
        self.tickets.pop()
    }

    #[inline(always)]
    pub fn upcoming(&self, ahead: usize) -> Option<Ticket> {
        Some(self.tickets[self.tickets.len().checked_sub(ahead + 1)?])
    }

    #[inline(always)]
    pub fn contests(&self, rng: &mut Rng) -> bool {
        !self.tickets.is_empty() && rng.bits(2) == 0
    }

    #[inline(always)]
    pub fn preempts(&mut self, rng: &mut Rng) -> bool {
        // A task that would be picked again at once need not stop.
        self.preempted = Some(self.draw_place(rng)).filter(|&place| place < self.tickets.len());
        self.preempted.is_some()
    }
}
