//! What a test says to the search: what must always hold, what must be reached, and where a rare
//! path may be forced.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;

use super::ext;
use crate::report::{Failure, FailureKind};
use crate::world::{Site, current};

/// Fails the run unless a condition holds. Unlike a panic, that cannot be caught, and no
/// `JoinHandle` can take it. Outside a simulation it is `debug_assert!`.
///
/// ```
/// let run = dejasim::Sim::new().run_seed(0, || async {
///     let balance = -1;
///     let ignored = dejasim::spawn(async move { dejasim::always!(balance >= 0, "owes {balance}") });
///     _ = ignored.await;
/// });
/// assert_eq!(run.failure.unwrap().message, "owes -1");
/// ```
#[macro_export]
macro_rules! always {
    ($condition:expr $(,)?) => {
        $crate::always!($condition, "{}", ::core::concat!("`", ::core::stringify!($condition), "` is false"))
    };
    ($condition:expr, $($message:tt)+) => {
        if (::core::cfg!(debug_assertions) || $crate::ext::in_simulation()) && !$condition {
            $crate::steer::broken(::core::format_args!($($message)+))
        }
    };
}

/// Fails a sweep in which a condition was never true, so that a test cannot silently stop reaching
/// the case that it is about. Outside a simulation it does nothing.
///
/// Uses with one label count together. A label is known only once some use of it has run, so to
/// require a line that may never run, put `sometimes!(false, label)` at the top of the test.
///
/// ```
/// dejasim::Sim::new().check(|| async {
///     let winner = dejasim::select! { () = async {} => 1, () = async {} => 2 };
///     dejasim::sometimes!(winner == 2, "the second branch wins");
/// });
/// ```
#[macro_export]
macro_rules! sometimes {
    ($condition:expr $(,)?) => {
        $crate::sometimes!($condition, ::core::stringify!($condition))
    };
    ($condition:expr, $label:expr $(,)?) => {
        if $crate::ext::in_simulation() {
            $crate::steer::reach($condition, $label)
        }
    };
}

/// True now and then in a simulation, to force a path that is legal but rare. It is false outside
/// one, for the cost of reading a thread-local.
///
/// Each seed turns about half of the uses on. One that is on is true a quarter of the time, or
/// with the given probability. Each true is a choice, which shrinking removes if it can.
///
/// ```
/// fn batch_size() -> usize {
///     if dejasim::buggify!() { 1 } else { 4096 }
/// }
/// assert_eq!(batch_size(), 4096);
/// dejasim::Sim::new().check(|| async { dejasim::sometimes!(batch_size() == 1) });
/// ```
#[macro_export]
macro_rules! buggify {
    () => {
        $crate::buggify!(0.25)
    };
    ($probability:expr $(,)?) => {
        $crate::ext::in_simulation() && $crate::steer::buggify($probability)
    };
}

/// Checks `holds` after every step from now on, and fails the run at the first that breaks it.
///
/// It runs between tasks, so it cannot wait: use `try_lock` for a lock that a task may hold.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// let run = dejasim::Sim::new().run_seed(0, || async {
///     let open = Rc::new(Cell::new(0));
///     let watched = open.clone();
///     dejasim::invariant("at most one is open", move || watched.get() <= 1);
///     open.set(2);
///     dejasim::yield_now().await;
///     open.set(0);
/// });
/// assert!(run.failure.unwrap().message.contains("at most one is open"));
/// ```
#[track_caller]
pub fn invariant(name: impl Into<String>, holds: impl FnMut() -> bool + 'static) {
    current::with("invariant", |world| {
        world.checks.invariants = Some(check_invariants)
    });
    if let Some(all) = ext::world_local::<Invariants>() {
        let added = (name.into(), Location::caller(), Box::new(holds) as _);
        all.0.borrow_mut().push(added);
    }
}

type Invariant = (String, Site, Box<dyn FnMut() -> bool>);

#[derive(Default)]
struct Invariants(RefCell<Vec<Invariant>>);

fn check_invariants() {
    let Some(all) = ext::world_local::<Invariants>() else {
        return;
    };
    for (name, site, holds) in all.0.borrow_mut().iter_mut() {
        if !holds() {
            let message = format!("the invariant {name:?} does not hold");
            return current::with("invariant", |world| world.break_invariant(message, site));
        }
    }
}

#[doc(hidden)]
#[cold]
#[track_caller]
pub fn broken(message: fmt::Arguments<'_>) -> ! {
    let mut failure = Failure::new(FailureKind::Invariant, message.to_string());
    failure.site = Some(Location::caller().to_string());
    current::try_with(|world| world.fail(failure));
    panic!("{message}")
}

#[doc(hidden)]
#[track_caller]
pub fn reach(reached: bool, label: &'static str) {
    let site = Location::caller();
    current::try_with(|world| world.note_sometimes(label, site, reached));
}

#[doc(hidden)]
#[track_caller]
pub fn buggify(probability: f64) -> bool {
    assert!(
        (0.0..=1.0).contains(&probability),
        "a probability is from 0 to 1, not {probability}"
    );
    let site = Location::caller();
    current::try_with(|world| world.draw_buggify(site, probability)).unwrap_or(false)
}
