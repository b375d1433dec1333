//! The two plain orders.

use std::collections::VecDeque;

use super::{EVENT_INTERVAL, Rng, Runnable, Step, Strategy, Ticket};

/// Tasks in the order in which they woke. A runtime's driver is not among them: as on tokio, it goes
/// on once they are all waiting or a round of them has run, and before any that wake after that.
#[derive(Default)]
pub(crate) struct Fifo {
    tasks: VecDeque<Ticket>,
    drivers: VecDeque<Ticket>,
    left_in_round: u64,
}

impl Strategy for Fifo {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        match task.is_driver {
            true => self.drivers.push_back(task.ticket),
            false => self.tasks.push_back(task.ticket),
        }
    }

    fn pick(&mut self, _: Step, _: &mut Rng) -> Option<Ticket> {
        if self.left_in_round == 0 || self.tasks.is_empty() {
            self.left_in_round = EVENT_INTERVAL;
            if let Some(driver) = self.drivers.pop_front() {
                return Some(driver);
            }
        }
        let picked = self.tasks.pop_front();
        self.left_in_round = picked.map_or(0, |_| self.left_in_round - 1);
        picked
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
