//! Random numbers for the test, decided by its name and seed.
//!
//! They come from a stream of their own, so shrinking a schedule does not change them. Crates such
//! as `rand` and `uuid` are seeded from the same stream.
//!
//! ```
//! dejasim::Sim::new().run_seed(1, || async {
//!     assert!((1..=6).contains(&dejasim::random::range(1..=6)));
//! }).unwrap();
//! ```

use std::ops::{Bound, RangeBounds};
use std::time::Duration;

use crate::search::Rng;
use crate::world::clock::nanos;
use crate::world::current;

#[track_caller]
fn draw<R>(sample: impl FnOnce(&mut Rng) -> R) -> R {
    current::with("dejasim::random", |world| sample(world.entropy()))
}

/// A number in `range`. `range(..)` gives any.
#[track_caller]
pub fn range(range: impl RangeBounds<u64>) -> u64 {
    let min = match range.start_bound() {
        Bound::Included(&min) => Some(min),
        Bound::Excluded(min) => min.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let max = match range.end_bound() {
        Bound::Included(&max) => Some(max),
        Bound::Excluded(max) => max.checked_sub(1),
        Bound::Unbounded => Some(u64::MAX),
    };
    let (min, max) = min
        .zip(max)
        .filter(|(min, max)| min <= max)
        .expect("cannot draw a number from an empty range");
    min + draw(|rng| rng.up_to(max - min))
}

/// A duration in `span`, to the nanosecond.
#[track_caller]
pub fn duration(span: impl RangeBounds<Duration>) -> Duration {
    Duration::from_nanos(range((
        span.start_bound().cloned().map(nanos),
        span.end_bound().cloned().map(nanos),
    )))
}

/// True with the given probability.
#[track_caller]
pub fn chance(probability: f64) -> bool {
    assert!(
        (0.0..=1.0).contains(&probability),
        "a probability is from 0 to 1, not {probability}"
    );
    draw(|rng| rng.chance(probability))
}

/// Fills `bytes`.
#[track_caller]
pub fn fill(bytes: &mut [u8]) {
    draw(|rng| rng.fill(bytes));
}

/// Puts `items` in a random order.
#[track_caller]
pub fn shuffle<T>(items: &mut [T]) {
    draw(|rng| {
        (1..items.len())
            .rev()
            .for_each(|last| items.swap(last, rng.up_to(last as u64) as usize))
    });
}
