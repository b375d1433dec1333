//! Cases that were written after the strategies had been tuned, and that no tuning has seen.
//!
//! A std lock is never held across an await or a tokio call, since shuttle switches tasks at both.

pub mod cancellation;
pub mod check_then_act;
pub mod deadlines;
pub mod early_replies;
pub mod locks;
pub mod ordering;
pub mod starvation;
pub mod torn_updates;
mod traffic;
pub mod wake_ups;
