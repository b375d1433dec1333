//! Thread-locals of its own for each blocking job, and for each worker of a multi-thread runtime.
//!
//! std's parker and parking_lot's queue node are thread-locals, so jobs that shared them could not
//! wait side by side. On x86-64 a thread's locals lie just below the address in the FS register,
//! and its control block just above. A job gets a fresh copy of both, and FS is pointed at that.

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{ptr, slice};

use super::kernel::{self, PAGE};
use crate::isolation::{JOBS, WORKERS};
use crate::world::current;

/// The start of glibc's control block: self-pointers, the stack protector and the thread's id. What
/// follows, `pthread_setspecific`'s values among it, starts as zeros.
const SHARED_HEADER: usize = 0x300;
/// Locals further than this below the control block are a loaded library's, kept on the heap.
const MAX_STATIC_LOCALS: usize = 64 << 20;

/// One library's locals: how far below the control block, and their initial bytes.
struct Block {
    depth: usize,
    initial: &'static [u8],
}

thread_local! {
    /// In a job's own locals, the thread pointer of the thread that it runs on.
    static HOST: Cell<usize> = const { Cell::new(0) };
}

fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the control block begins with its own address.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, preserves_flags)) };
    pointer
}

/// Set before the first switch.
static MAY_WRITE_FS: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `pointer` must be a control block's, and no function that runs both before and after the switch
/// may use a thread-local on both sides, since the compiler keeps their addresses.
unsafe fn set_thread_pointer(pointer: usize) {
    const ARCH_SET_FS: usize = 0x1002;
    // SAFETY: the caller's promise. The instruction is used only where the kernel allows it.
    unsafe {
        if MAY_WRITE_FS.load(Relaxed) {
            asm!("wrfsbase {}", in(reg) pointer, options(nostack, preserves_flags));
        } else {
            kernel::call(libc::SYS_arch_prctl, [ARCH_SET_FS, pointer]);
        }
    }
}

fn blocks() -> &'static [Block] {
    unsafe extern "C" fn visit(
        library: *mut libc::dl_phdr_info,
        _: usize,
        blocks: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded library, and `blocks` is the vector below.
        unsafe {
            let (library, blocks) = (&*library, &mut *blocks.cast::<Vec<Block>>());
            let headers = slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
            let depth = thread_pointer().wrapping_sub(library.dlpi_tls_data as usize);
            if let Some(locals) = headers
                .iter()
                .find(|header| header.p_type == libc::PT_TLS && depth < MAX_STATIC_LOCALS)
            {
                let initial = slice::from_raw_parts(
                    (library.dlpi_addr + locals.p_vaddr) as *const u8,
                    locals.p_filesz as usize,
                );
                blocks.push(Block { depth, initial });
            }
        }
        0
    }
    static BLOCKS: OnceLock<Vec<Block>> = OnceLock::new();
    BLOCKS.get_or_init(|| {
        const HWCAP2_FSGSBASE: u64 = 2;
        // SAFETY: it only reads what the kernel told the process at its start.
        MAY_WRITE_FS.store(
            unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0,
            Relaxed,
        );
        let mut blocks = Vec::new();
        // SAFETY: `visit` takes the pointer for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut blocks).cast()) };
        blocks
    })
}

fn depth() -> usize {
    blocks().iter().map(|block| block.depth).max().unwrap_or(0)
}

/// This thread's stack, and the end of that range which holds its locals and control block.
pub fn own_memory() -> (Range<usize>, Range<usize>) {
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are filled in before they are read, and destroyed after.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
    }
    let end = start as usize + size;
    (start as usize..end, thread_pointer() - depth()..end)
}

/// Control blocks whose jobs have ended. They are reused as a pool's threads are, and never freed,
/// since an allocator may have linked its per-thread state into them.
pub(crate) struct Pool(Mutex<Vec<usize>>);

impl Pool {
    pub const fn new() -> Pool {
        Pool(Mutex::new(Vec::new()))
    }

    fn spare(&self) -> MutexGuard<'_, Vec<usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `job` is told whether its locals are new.
    pub fn run<R>(&self, job: impl FnOnce(bool) -> R) -> R {
        let reused = self.spare().pop();
        let own = reused.unwrap_or_else(new_control_block);
        let result = catch_on(own, || job(reused.is_none()));
        self.spare().push(own);
        result.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// Runs `job` with each spare set of locals, and forgets them.
    pub fn retire(&self, job: &dyn Fn()) {
        let spare = std::mem::take(&mut *self.spare());
        for own in spare {
            catch_on(own, job).unwrap_or_else(|panic| panic::resume_unwind(panic));
        }
    }
}

pub fn forget_spare() {
    for pool in [&WORKERS, &JOBS] {
        *pool.spare() = Vec::new();
    }
}

fn new_control_block() -> usize {
    // A page to spare below, for libraries loaded later, and one for the alignment.
    let memory = vec![0_u8; depth() + 3 * PAGE].leak();
    let offset = (memory.as_ptr() as usize + depth() + PAGE).next_multiple_of(PAGE)
        - memory.as_ptr() as usize;
    for block in blocks() {
        memory[offset - block.depth..][..block.initial.len()].copy_from_slice(block.initial);
    }
    memory.as_mut_ptr() as usize + offset
}

/// The count of panics is a thread-local too, so a panic must be caught on the side where it began.
fn catch_on<R>(own: usize, job: impl FnOnce() -> R) -> std::thread::Result<R> {
    let (mut job, mut result) = (Some(job), None);
    run_on_own_locals(own, &mut || {
        result = job
            .take()
            .map(|job| panic::catch_unwind(AssertUnwindSafe(job)))
    });
    result.expect("the job has run")
}

#[inline(never)]
fn run_on_own_locals(own: usize, job: &mut dyn FnMut()) {
    #[inline(never)]
    fn inside(host: usize, world: current::Handover, job: &mut dyn FnMut()) {
        HOST.set(host);
        // SAFETY: this is LC_GLOBAL_LOCALE, and sets the ctype tables as a new thread does.
        unsafe { libc::uselocale(usize::MAX as libc::locale_t) };
        // SAFETY: the job ends within the run, and locals change only between uses of the world.
        unsafe { world.enter(job) };
    }
    let (world, outer) = (current::Handover::new(), thread_pointer());
    let host = match HOST.get() {
        0 => outer,
        host => host,
    };
    // SAFETY: `own` has a page above it for the header, in which words 0 and 2 point to the block
    // itself. Only `inside`, which is never inlined and does not unwind, runs between the switches.
    unsafe {
        ptr::copy_nonoverlapping(host as *const u8, own as *mut u8, SHARED_HEADER);
        *(own as *mut usize) = own;
        *(own as *mut usize).add(2) = own;
        set_thread_pointer(own);
        inside(host, world, job);
        set_thread_pointer(outer);
    }
}

#[inline(always)]
pub(crate) fn has_own_thread_locals() -> bool {
    HOST.get() != 0
}

/// Runs a fiber switch, which uses no thread-local, with the thread's own locals in place.
#[inline]
pub(crate) fn with_shared_thread_locals(switch: &mut dyn FnMut()) {
    let host = HOST.get();
    if host == 0 {
        return switch();
    }
    let own = thread_pointer();
    // SAFETY: both are control blocks, and this fiber sees its own locals again before it goes on.
    unsafe {
        set_thread_pointer(host);
        switch();
        set_thread_pointer(own);
    }
}

/// The start and destructor of a thread-local.
type Registered = (usize, usize);

thread_local! {
    /// The thread-locals with destructors that were first used most recently.
    static RECENT: Cell<[Registered; 32]> = const { Cell::new([(0, 0); 32]) };
}

pub fn note_destructor(destructor: usize, local: usize) {
    let mut recent = RECENT.get();
    recent.rotate_right(1);
    recent[0] = (local, destructor);
    RECENT.set(recent);
}

/// Called before a task waits at `address` in the way that parking_lot does. That keeps a waiter's
/// queue node in a thread-local, which a second task would link in twice. Once the thread-local
/// counts as destroyed, it puts each node on the waiter's own stack.
pub fn retire_queue_node(address: usize) {
    const NODE_SIZE: usize = 64;
    let mut recent = RECENT.get();
    let around = recent
        .iter_mut()
        .filter(|(local, _)| (*local..local + NODE_SIZE).contains(&address));
    if let (0, Some((local, destructor))) = (HOST.get(), around.max().map(std::mem::take)) {
        RECENT.set(recent);
        // SAFETY: std's destructor marks the thread-local, leaves its bytes in place, and does nothing
        // when called again. The node's own `Drop` only lowers a count of threads.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(destructor)(local) };
    }
}
