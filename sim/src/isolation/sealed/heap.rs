//! A heap of its own for each run, at a fixed address.
//!
//! What the process allocated before the run depends on its arguments and environment, so a run
//! that shared that heap would get other addresses in another checkout. Outside a worker's run,
//! every function here is glibc's.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use super::kernel::{self, PAGE, export};
use super::{crash, mailbox, stand_ins};

const BASE: usize = 0x2000_0000_0000;
/// Each block starts with its size class, and for an aligned one the distance back to its start.
const HEADER: usize = 8;
/// Blocks up to this size come in steps of 16 bytes, and larger ones in four sizes per doubling.
const SMALL: usize = 1024;
const CLASSES: usize = 256;
/// A request this large fails as it would natively, and is not a runaway.
const ABSURD: usize = 1 << 40;
/// Past this much, huge pages are worth their cost in a newly forked process.
const HUGE_PAGES_FROM: usize = 4 << 20;

struct Heap {
    active: bool,
    size: usize,
    next: usize,
    free: [usize; CLASSES],
}

// Only a worker's runner changes this, and that has one thread. Rewinding memory empties the heap.
static mut HEAP: Heap = Heap {
    active: false,
    size: 0,
    next: BASE + HEADER,
    free: [0; CLASSES],
};

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

export! {
    dejasim_heap;
    malloc => malloc,
    calloc => calloc,
    realloc => realloc,
    free => free,
    memalign => memalign,
    aligned_alloc => memalign,
    posix_memalign => posix_memalign,
    malloc_usable_size => usable_size,
}

pub fn reserve(size: usize) -> bool {
    let size = size.min(ABSURD);
    let mapped = kernel::map(BASE, size, false).is_some();
    // SAFETY: advice on our own mapping; and no other thread of a worker is running by now.
    unsafe {
        kernel::call(
            libc::SYS_madvise,
            [
                BASE + HUGE_PAGES_FROM,
                size.saturating_sub(HUGE_PAGES_FROM),
                libc::MADV_HUGEPAGE as usize,
            ],
        );
        HEAP.size = size;
    }
    mapped
}

/// Sends allocations to the run's heap or back to glibc's, and returns what was so before.
pub fn set_active(active: bool) -> bool {
    // SAFETY: only the runner's one thread ever writes a different value.
    unsafe {
        let before = HEAP.active;
        if before != active {
            HEAP.active = active;
        }
        before
    }
}

/// The end of what this run has used.
pub fn used_until() -> usize {
    // SAFETY: called by the runner's one thread.
    unsafe { HEAP.next }
}

/// Runs the engine's own work without moving the run's heap.
pub(crate) fn on_the_side_heap<R>(work: impl FnOnce() -> R) -> R {
    let before = set_active(false);
    let result = work();
    set_active(before);
    result
}

#[inline(always)]
fn class_of(size: usize) -> usize {
    let last = size + HEADER - 1;
    if last < SMALL {
        return last / 16;
    }
    let magnitude = last.ilog2() as usize;
    SMALL / 16 + (magnitude - SMALL.ilog2() as usize) * 4 + (last >> (magnitude - 2)) % 4
}

#[inline(always)]
fn size_of_class(class: usize) -> usize {
    if class < SMALL / 16 {
        return class * 16 + 16;
    }
    let step = class - SMALL / 16;
    (SMALL / 4 * (5 + step % 4)) << (step / 4)
}

#[inline(always)]
unsafe fn is_ours(block: *mut c_void) -> bool {
    // SAFETY: the size is set once, before any run.
    unsafe { block as usize >= BASE && (block as usize) < BASE + HEAP.size }
}

/// A block's class, and where it starts.
#[inline(always)]
unsafe fn inspect(block: *mut c_void) -> (usize, usize) {
    // SAFETY: the caller passes a block of ours, which has a header.
    let header = unsafe { *((block as usize - HEADER) as *const usize) };
    (header % CLASSES, block as usize - header / CLASSES)
}

#[inline(always)]
unsafe fn extend_to(end: usize) {
    // SAFETY: only the runner's one thread gets here.
    unsafe {
        if end > BASE + HEAP.size {
            crash::out_of_memory();
        }
        HEAP.next = end;
    }
}

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: an active heap has one thread. A free block holds the address of the next.
    unsafe {
        if !HEAP.active || size >= ABSURD {
            return __libc_malloc(size);
        }
        let class = class_of(size);
        let reused = HEAP.free[class];
        if reused != 0 {
            HEAP.free[class] = *(reused as *const usize);
            return reused as *mut c_void;
        }
        let start = HEAP.next;
        extend_to(start + size_of_class(class));
        *(start as *mut usize) = class;
        (start + HEADER) as *mut c_void
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: as for C's `free`. A block from before the run is left alone, as the run's end frees it.
    unsafe {
        if is_ours(block) {
            let (class, start) = inspect(block);
            *(start as *mut usize) = HEAP.free[class];
            HEAP.free[class] = start;
        } else if !HEAP.active {
            __libc_free(block);
        }
    }
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: the block that is cleared has just been allocated with that size.
    unsafe {
        let total = count.saturating_mul(size);
        if !HEAP.active || total >= ABSURD {
            return __libc_calloc(count, size);
        }
        let untouched_from = HEAP
            .next
            .max(mailbox::get().map_or(0, |mailbox| mailbox.heap_touched_until.get()));
        let block = malloc(total);
        clear(block as usize..untouched_from.clamp(block as usize, block as usize + total));
        block
    }
}

/// A large block is cleared by the kernel, page by page and only where it is used.
unsafe fn clear(block: Range<usize>) {
    const LARGE: usize = 16 << 20;
    // SAFETY: the caller owns the block, and dropped pages of a private mapping read as zeros.
    unsafe {
        if block.len() < LARGE {
            return ptr::write_bytes(block.start as *mut u8, 0, block.len());
        }
        let pages = block.start.next_multiple_of(PAGE)..block.end / PAGE * PAGE;
        kernel::call(
            libc::SYS_madvise,
            [pages.start, pages.len(), libc::MADV_DONTNEED as usize],
        );
        clear(block.start..pages.start);
        clear(pages.end..block.end);
    }
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: as for C's `realloc`. No more is copied than either block holds.
    unsafe {
        if !HEAP.active && !is_ours(block) {
            return __libc_realloc(block, size);
        }
        if block.is_null() || size >= ABSURD {
            return if block.is_null() {
                malloc(size)
            } else {
                ptr::null_mut()
            };
        }
        let old_size = usable_size(block);
        if is_ours(block) && inspect(block).1 == block as usize {
            if size <= old_size && size >= old_size / 4 {
                return block;
            }
            // The last block can grow where it is.
            if HEAP.active && size > old_size && block as usize + old_size == HEAP.next {
                let (start, class) = (block as usize - HEADER, class_of(size));
                extend_to(start + size_of_class(class));
                *(start as *mut usize) = class;
                return block;
            }
        }
        let moved = malloc(size);
        if !moved.is_null() {
            ptr::copy_nonoverlapping(block, moved, old_size.min(size));
            free(block);
        }
        moved
    }
}

unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the block is large enough for the aligned part. Both are multiples of 16, so a moved
    // start leaves room for a header that overlaps neither the first nor the free list's link.
    unsafe {
        if !HEAP.active || size >= ABSURD || alignment >= ABSURD {
            return __libc_memalign(alignment, size);
        }
        let start = malloc(size + alignment) as usize;
        let aligned = start.next_multiple_of(alignment.max(16));
        *((aligned - HEADER) as *mut usize) =
            inspect(start as *mut c_void).0 + (aligned - start) * CLASSES;
        aligned as *mut c_void
    }
}

unsafe extern "C" fn posix_memalign(
    result: &mut *mut c_void,
    alignment: usize,
    size: usize,
) -> c_int {
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        return libc::EINVAL;
    }
    // SAFETY: the alignment has been checked.
    let block = unsafe { memalign(alignment, size) };
    if block.is_null() {
        return libc::ENOMEM;
    }
    *result = block;
    0
}

unsafe extern "C" fn usable_size(block: *mut c_void) -> usize {
    static GLIBC: stand_ins::Original = stand_ins::Original::new("malloc_usable_size\0");
    // SAFETY: the block is ours or glibc's, and goes to its owner.
    unsafe {
        if !is_ours(block) {
            return GLIBC.call([block as usize, 0, 0, 0, 0, 0, 0]) as usize;
        }
        let (class, start) = inspect(block);
        size_of_class(class) - HEADER - (block as usize - start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        let edges = (10..40).flat_map(|shift| {
            (4..8).flat_map(move |step| (0..20).map(move |near| (step << shift) / 4 - 10 + near))
        });
        for size in (0..5000).chain(edges) {
            let class = class_of(size);
            assert!(
                class < CLASSES
                    && size_of_class(class) >= size + HEADER
                    && size_of_class(class).is_multiple_of(16)
            );
            assert!(class == 0 || size_of_class(class - 1) < size + HEADER);
        }
    }
}
