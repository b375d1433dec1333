//! Replay files: a failure that is stored, and run again later, elsewhere or on changed code.
//!
//! A test that fails under [`Sim::check`](crate::Sim::check) or the attribute writes one.
//! `DEJASIM_REPLAY=FILE` or [`Sim::replay`](crate::Sim::replay) runs it again.
//!
//! | Module | Job |
//! |---|---|
//! | `file` | the format, its reader and its writer |
//! | `choices` | a schedule as a file spells it |
//! | `course` | the turns that a run took, and where another run leaves them |
//! | `likeness` | whether two failures are the same bug |
//! | `origin` | which test and which code a file came from |
//! | `rerun` | recording a failure, and replaying it |
//! | `nearby` | schedules close to one that no longer fits the code |
//! | `verdict` | what a replay showed |
//! | `kept` | failures that a project keeps as regressions |

mod choices;
mod course;
mod file;
mod kept;
mod likeness;
mod nearby;
mod origin;
mod rerun;
mod verdict;

pub use choices::task_identities;
pub use course::Departure;
pub use file::{MAX_FILE_BYTES, ReplayFile, write_atomically};
pub use kept::{KEPT_FOLDER, kept_files};
pub use likeness::{RecordedFailure, wording};
pub(crate) use origin::replays_folder;
pub use origin::{Build, TestId, Versions};
pub use rerun::REPLAY_VARIABLE;
pub(crate) use rerun::sweep_or_replay;
pub use verdict::{Replayed, Verdict};
