//! The planted bugs.

/// A mistake that can be switched on. Each needs two timers to end in the same instant, and their
/// tasks to run in an order that a single-threaded runtime never picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The client reuses the id of a call that timed out, so a late answer goes to the wrong call.
    ReusedId,
    /// The client reads the clock again after its wait, so a finished call is classed as timed out.
    SecondLook,
    /// The server counts a request as live only once its task runs, so the session expires under it.
    EarlyExpiry,
}

impl Bug {
    /// Every bug.
    pub const ALL: [Bug; 3] = [Bug::ReusedId, Bug::SecondLook, Bug::EarlyExpiry];

    /// Its name on the demo's command line.
    pub fn name(self) -> &'static str {
        match self {
            Bug::ReusedId => "reused-id",
            Bug::SecondLook => "second-look",
            Bug::EarlyExpiry => "early-expiry",
        }
    }
}
