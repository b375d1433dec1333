//! A worker's state that outlives a rewind or a crash: the job in hand, and the records to send.
//!
//! It lies in memory that the worker shares with its runner. They take turns: the worker waits
//! while a runner lives.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

use super::kernel;
use super::startup::CHANNEL;
use crate::report::record::Verdict;
use crate::sweep::job::Job;

const OUTBOX_SIZE: usize = 256 << 10;
pub const MAX_PLAN_SIZE: usize = 256 << 20;

/// All zeros is a valid, empty mailbox.
#[repr(C)]
pub struct Mailbox {
    job: Cell<MaybeUninit<Job>>,
    has_job: Cell<bool>,
    seeds_done: Cell<u64>,
    /// A seed has begun and has no verdict yet.
    pub running: Cell<bool>,
    /// Seeds begun in all, and how many of them could not be rewound.
    pub seeds_begun: Cell<u64>,
    pub seeds_forked: Cell<u64>,
    /// The running seed has changed something that rewinding memory does not undo.
    pub tainted: Cell<bool>,
    pub uses_files: Cell<bool>,
    pub waits_for_files: Cell<bool>,
    pub is_sending: Cell<bool>,
    pub cancelled: Cell<bool>,
    pub runner: AtomicI32,
    /// These three belong to the current runner.
    pub stacks_mapped: Cell<usize>,
    pub heap_touched_until: Cell<usize>,
    pub watch: Cell<super::crash::Watch>,
    plan_size: Cell<usize>,
    outbox_size: Cell<usize>,
    outbox: UnsafeCell<[u8; OUTBOX_SIZE]>,
    plan: UnsafeCell<[u8; MAX_PLAN_SIZE]>,
}

static MAILBOX: AtomicPtr<Mailbox> = AtomicPtr::new(ptr::null_mut());

pub fn create() -> Option<&'static Mailbox> {
    MAILBOX.store(
        kernel::map(0, size_of::<Mailbox>(), true)? as *mut Mailbox,
        Relaxed,
    );
    get()
}

/// `None` in any process but a worker that has begun to serve.
#[inline(always)]
pub fn get() -> Option<&'static Mailbox> {
    // SAFETY: null, or a zeroed mapping that is never unmapped, used by one thread at a time.
    unsafe { MAILBOX.load(Relaxed).as_ref() }
}

/// A job as it is sent. Both ends are the same binary, so its bytes mean the same in each.
#[repr(C)]
pub struct Envelope {
    pub job: Job,
    pub plan_size: usize,
}

impl Envelope {
    pub fn send(&self, descriptor: i32) -> bool {
        // SAFETY: only the kernel reads the bytes, so their padding does no harm.
        unsafe {
            kernel::transfer(
                libc::SYS_write,
                descriptor,
                ptr::from_ref(self).cast(),
                size_of::<Envelope>(),
            )
        }
    }
}

impl Mailbox {
    /// The job in hand, or the next one. `None` once the test's process has no more.
    pub fn await_job(&self) -> Option<Job> {
        if !self.has_job.get() {
            let mut envelope = MaybeUninit::<Envelope>::uninit();
            // SAFETY: the other end sent an `Envelope`, and then a plan no larger than ours.
            unsafe {
                kernel::transfer(
                    libc::SYS_read,
                    CHANNEL.load(Relaxed),
                    envelope.as_mut_ptr().cast(),
                    size_of::<Envelope>(),
                )
                .then_some(())?;
                let Envelope { job, plan_size } = envelope.assume_init();
                kernel::transfer(
                    libc::SYS_read,
                    CHANNEL.load(Relaxed),
                    self.plan.get().cast(),
                    plan_size,
                )
                .then_some(())?;
                self.job.set(MaybeUninit::new(job));
                self.plan_size.set(plan_size);
            }
            self.has_job.set(true);
            self.seeds_done.set(0);
        }
        self.job()
    }

    pub fn job(&self) -> Option<Job> {
        // SAFETY: `has_job` is set only after the job is.
        self.has_job
            .get()
            .then(|| unsafe { self.job.get().assume_init() })
    }

    /// The job's plan as JSON, or nothing for the default one.
    pub fn plan(&self) -> &[u8] {
        // SAFETY: the plan changes only in `await_job`, between runs.
        unsafe { slice::from_raw_parts(self.plan.get().cast(), self.plan_size.get()) }
    }

    pub fn seed(&self) -> u64 {
        self.job()
            .map_or(0, |job| job.first_seed.wrapping_add(self.seeds_done.get()))
    }

    pub fn write(&self, mut bytes: &[u8]) {
        loop {
            let used = self.outbox_size.get();
            let fits = bytes.len().min(OUTBOX_SIZE - used);
            // SAFETY: it fits, and nothing else refers to the outbox.
            unsafe {
                ptr::copy_nonoverlapping(
                    bytes.as_ptr(),
                    self.outbox.get().cast::<u8>().add(used),
                    fits,
                )
            };
            self.outbox_size.set(used + fits);
            if fits == bytes.len() {
                return;
            }
            bytes = &bytes[fits..];
            self.flush();
        }
    }

    fn flush(&self) {
        self.is_sending.set(true);
        // SAFETY: that much of the outbox has been written.
        if !unsafe {
            kernel::transfer(
                libc::SYS_write,
                CHANNEL.load(Relaxed),
                self.outbox.get().cast(),
                self.outbox_size.take(),
            )
        } {
            self.cancelled.set(true);
        }
        self.is_sending.set(false);
    }

    /// Closes the running seed's record. A job's last is followed by whether most seeds were forked.
    pub fn deliver(&self, verdict: &Verdict) {
        let Some(job) = self.job() else { return };
        verdict.write(&|bytes| self.write(bytes));
        self.running.set(false);
        self.seeds_done.set(self.seeds_done.get() + 1);
        self.seeds_forked
            .set(self.seeds_forked.get() + self.tainted.get() as u64);
        if self.seeds_done.get() == job.seeds || (job.stop_at_failure && verdict.failure.is_some())
        {
            self.has_job.set(false);
            self.write(&[(self.seeds_forked.get() * 2 > self.seeds_begun.get()) as u8]);
            self.flush();
        }
    }
}
