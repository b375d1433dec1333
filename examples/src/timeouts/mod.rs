//! Four ways in which timeouts make tests flaky, each before and after its mend.
//!
//! `tests/worked_timeouts.rs` runs them, and `docs/timeouts.md` gives their figures.

pub mod fixed_waits;
pub mod handshake_bet;
pub mod second_look;
pub mod shared_lookup;
