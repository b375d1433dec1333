//! The strategies that reach rare orders, as settings of one way to rank steps.
//!
//! None knows how long the test is. Each acts on a task's `n`th step of some kind with odds that
//! fall as `1/n`. That gives each order of magnitude the same share, and it lets a step that is
//! unlike those before it stand out from a long loop.

/// The odds at a task's first step of a kind, in sixty-fourths.
#[derive(Clone, Copy)]
pub(super) struct Odds {
    /// After a step that used something shared, and on waking.
    pub acted: u16,
    /// After a step that used nothing shared, as far as the simulator saw.
    pub silent: u16,
}

const fn odds(acted: u16, silent: u16) -> Odds {
    Odds { acted, silent }
}

const NEVER: Odds = odds(0, 0);
/// So high that it stays certain however often a step repeats.
const ALWAYS: u16 = u16::MAX;

/// Which of the tasks that are held back goes on first.
#[derive(Clone, Copy)]
pub(super) enum Release {
    Oldest,
    Newest,
    ByPriority,
}

#[derive(Clone, Copy)]
pub(super) struct Habits {
    /// That a task waits until nothing else can run.
    pub holds: Odds,
    pub release: Release,
    /// That a task which is not held gives way, as the next two fields say.
    pub moves: Odds,
    /// It waits for the next round, and so until each other task has moved too.
    pub in_rounds: bool,
    /// It draws a new priority.
    pub redraws: bool,
    /// Tasks from one spawn site are held and move at the same steps, so that a crowd gathers there.
    pub together: bool,
    /// They also have the same priorities.
    pub by_role: bool,
}

/// Each task has a random priority, and keeps it.
pub(super) const FIXED: Habits = Habits {
    holds: NEVER,
    release: Release::Oldest,
    moves: NEVER,
    in_rounds: false,
    redraws: false,
    together: false,
    by_role: false,
};

pub(super) const PCT: &[Habits] = &[
    Habits {
        holds: odds(24, 8),
        ..FIXED
    },
    Habits {
        holds: odds(8, 12),
        ..FIXED
    },
    Habits {
        holds: odds(40, 4),
        ..FIXED
    },
];

const HELD: Habits = Habits {
    release: Release::Newest,
    together: true,
    ..FIXED
};

pub(super) const HOLD: &[Habits] = &[
    Habits {
        holds: odds(12, 8),
        ..HELD
    },
    Habits {
        holds: odds(24, 8),
        release: Release::ByPriority,
        ..HELD
    },
];

const POS_BY_ROLE: Habits = Habits {
    holds: odds(6, 4),
    moves: odds(64, 32),
    redraws: true,
    by_role: true,
    ..HELD
};

pub(super) const POS: &[Habits] = &[
    POS_BY_ROLE,
    Habits {
        moves: odds(ALWAYS, 64),
        redraws: true,
        ..FIXED
    },
    POS_BY_ROLE,
];

const LOCKSTEP: Habits = Habits {
    holds: odds(12, 0),
    moves: odds(64, 0),
    in_rounds: true,
    ..HELD
};

pub(super) const ROUNDS: &[Habits] = &[
    LOCKSTEP,
    Habits {
        holds: odds(0, 4),
        release: Release::ByPriority,
        moves: odds(64, 32),
        ..LOCKSTEP
    },
    Habits {
        holds: odds(6, 0),
        moves: odds(64, 16),
        in_rounds: true,
        redraws: true,
        ..FIXED
    },
];
