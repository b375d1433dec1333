//! Putting the runner's memory back after a seed.
//!
//! All private, writable memory is made read-only. The first write to a page faults, and the page
//! is saved and opened. Rewinding copies back only those pages, and the thread's locals. The heap
//! and stacks of a run are mapped later, and need no copy.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::kernel::{self, PAGE};
use super::{mailbox, thread_locals};

/// Past this many, copying them back would cost as much as forking.
const MAX_SAVED_PAGES: usize = 2048;
const MAX_REGIONS: usize = 1024;
const MAX_LOCALS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Region {
    start: usize,
    end: usize,
    access: c_int,
}

/// Lies in a mapping of its own, which is not part of the image. All zeros is valid.
#[repr(C)]
struct Image {
    copies: [Cell<[u8; PAGE]>; MAX_SAVED_PAGES],
    locals_copy: Cell<[u8; MAX_LOCALS]>,
    protected: Cell<bool>,
    locals: Cell<(usize, usize)>,
    saved_count: Cell<usize>,
    region_count: Cell<usize>,
    saved: [Cell<usize>; MAX_SAVED_PAGES],
    regions: [Cell<Region>; MAX_REGIONS],
}

static IMAGE: AtomicPtr<Image> = AtomicPtr::new(ptr::null_mut());

fn image() -> Option<&'static Image> {
    // SAFETY: null, or a zeroed mapping that is never unmapped, used by the runner's one thread.
    unsafe { IMAGE.load(Relaxed).as_ref() }
}

impl Image {
    fn regions(&self) -> impl Iterator<Item = Region> {
        self.regions[..self.region_count.get()]
            .iter()
            .map(Cell::get)
    }
}

fn parse_mapping(line: &str) -> Option<Region> {
    let (range, rest) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let execute = match rest.get(..4)? {
        "rw-p" => 0,
        "rwxp" => libc::PROT_EXEC,
        _ => return None,
    };
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    Some(Region {
        start: address(start)?,
        end: address(end)?,
        access: libc::PROT_READ | libc::PROT_WRITE | execute,
    })
}

/// Lists the memory to put back, but for this thread's stack and the ranges in `ours`. If that
/// cannot be done, `protect` will return false.
pub fn survey(ours: &[Range<usize>]) -> Option<()> {
    let start = kernel::map(0, size_of::<Image>(), false)?;
    let (stack, locals) = thread_locals::own_memory();
    // Room is made first, so that reading the list does not add to the memory that it lists.
    let mut maps = String::with_capacity(100 << 10);
    let mut regions = Vec::with_capacity(MAX_REGIONS);
    std::io::Read::read_to_string(&mut std::fs::File::open("/proc/self/maps").ok()?, &mut maps)
        .ok()?;
    regions.extend(maps.lines().filter_map(parse_mapping));
    for hole in ours.iter().chain([
        &stack,
        &(start..start + size_of::<Image>().next_multiple_of(PAGE)),
    ]) {
        for index in 0..regions.len() {
            let region = regions[index];
            if region.start < hole.end && hole.start < region.end {
                regions[index].end = hole.start;
                regions.push(Region {
                    start: hole.end,
                    ..region
                });
            }
        }
    }
    regions.retain(|region| region.start < region.end);
    (regions.len() <= MAX_REGIONS && locals.len() <= MAX_LOCALS && maps.len() < 100 << 10)
        .then_some(())?;
    IMAGE.store(start as *mut Image, Relaxed);
    let image = image()?;
    image.locals.set((locals.start, locals.len()));
    image.region_count.set(regions.len());
    image
        .regions
        .iter()
        .zip(&regions)
        .for_each(|(slot, &region)| slot.set(region));
    // Freeing them might give memory back that the list holds.
    std::mem::forget((maps, regions));
    Some(())
}

/// Makes the present state the one that `rewind` returns to. The trap must be armed, since the
/// kernel reports a protected page to a system call as an error and not as a fault.
pub fn protect() -> bool {
    let Some(image) = image() else { return false };
    let (locals, size) = image.locals.get();
    image.protected.set(true);
    // SAFETY: the copy fits, by `survey`. Faults in these regions go to `save_page`.
    unsafe {
        ptr::copy_nonoverlapping(locals as *const u8, image.locals_copy.as_ptr().cast(), size);
        image.regions().all(|region| {
            kernel::protect(region.start..region.end, region.access & !libc::PROT_WRITE)
        })
    }
}

/// Gives up on rewinding this seed: the next will be in a new fork.
pub fn taint() {
    if let Some(mailbox) = mailbox::get() {
        mailbox.tainted.set(true);
    }
    if let Some(image) = image().filter(|image| image.protected.take()) {
        for region in image.regions() {
            // SAFETY: each region gets back the access that it had.
            unsafe { kernel::protect(region.start..region.end, region.access) };
        }
    }
}

/// Deals with a fault at `address`, and returns false if it is not one of ours.
pub fn save_page(address: usize) -> bool {
    let Some(image) = image().filter(|image| image.protected.get()) else {
        return false;
    };
    let Some(region) = image
        .regions()
        .find(|region| (region.start..region.end).contains(&address))
    else {
        return false;
    };
    let (page, count) = (address / PAGE * PAGE, image.saved_count.get());
    // A second fault on one page is the test's own, such as a jump into data.
    if count == MAX_SAVED_PAGES || image.saved[..count].iter().any(|saved| saved.get() == page) {
        taint();
        return true;
    }
    image.saved[count].set(page);
    image.saved_count.set(count + 1);
    // SAFETY: the page is readable, and gets back the access that it had.
    unsafe {
        ptr::copy_nonoverlapping(page as *const u8, image.copies[count].as_ptr().cast(), PAGE);
        if !kernel::protect(page..page + PAGE, region.access) {
            taint();
        }
    }
    true
}

/// # Safety
/// The seed must not be tainted, and nothing made since `protect` may be used afterwards.
#[inline(never)]
pub unsafe fn rewind() {
    let Some(image) = image() else { return };
    let (locals, size) = image.locals.get();
    // SAFETY: each copy goes back where it came from, in a process with one thread.
    unsafe {
        for (page, copy) in image.saved[..image.saved_count.get()]
            .iter()
            .zip(&image.copies)
        {
            ptr::copy_nonoverlapping(copy.as_ptr().cast(), page.get() as *mut u8, PAGE);
        }
        ptr::copy_nonoverlapping(image.locals_copy.as_ptr().cast(), locals as *mut u8, size);
    }
}
