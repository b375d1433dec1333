//! Four ways in which timeouts make tests flaky, each before and after its mend.
//!
//! `tests/worked_timeouts.rs` runs them, and `docs/timeouts.md` gives their figures.

#[cfg(unix)]
pub mod fixed_waits;
pub mod handshake_bet;
#[cfg(unix)]
pub mod second_look;
pub mod shared_lookup;
