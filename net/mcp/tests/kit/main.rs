//! The kit as a user sees it.

mod battery;
mod faults;
mod http;
mod subjects;

use dejasim::time::Duration;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}
