//! What simulated code calls.

mod excerpt;
pub mod ext;
pub(crate) mod group;
pub(crate) mod join;
pub mod load;
pub(crate) mod node;
mod pool;
pub mod random;
pub(crate) mod select;
pub mod steer;
pub mod task;
pub mod time;
pub(crate) mod timer;
mod wait;
