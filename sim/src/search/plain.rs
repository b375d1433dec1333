//! The two plain strategies.

use std::collections::VecDeque;

use super::{Rng, Runnable, Step, Strategy};

#[derive(Default)]
pub(crate) struct Fifo(VecDeque<Runnable>);

impl Strategy for Fifo {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        self.0.push_back(task);
    }

    fn pick(&mut self, _: Step, _: &mut Rng) -> Option<Runnable> {
        self.0.pop_front()
    }

    fn preempt(&mut self, _: Runnable, _: &mut Rng) -> bool {
        false
    }
}

#[derive(Default)]
pub(crate) struct Uniform(Vec<Runnable>);

impl Strategy for Uniform {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        self.0.push(task);
    }

    fn pick(&mut self, _: Step, rng: &mut Rng) -> Option<Runnable> {
        match self.0.len() {
            0 | 1 => self.0.pop(),
            ready => Some(self.0.swap_remove(rng.below(ready as u64) as usize)),
        }
    }

    fn preempt(&mut self, _: Runnable, rng: &mut Rng) -> bool {
        !self.0.is_empty() && rng.below(4) == 0
    }
}
