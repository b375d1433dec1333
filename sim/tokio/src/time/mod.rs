//! Virtual time. As on tokio, a timer fires on a whole millisecond of its runtime's clock.

pub mod error;
mod instant;
mod interval;
mod pause;
pub(crate) mod sleep;
mod timeout;

#[doc(no_inline)]
pub use std::time::Duration;

pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub(crate) use pause::PAUSE_NEEDS_ONE_THREAD;
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
