//! The engine's own way to the kernel, which neither the stand-ins nor the trap see.

use std::arch::global_asm;
use std::ffi::{c_int, c_long, c_void};
use std::ops::Range;

pub const PAGE: usize = 4096;

// Both `syscall` instructions lie in one range, which the trap lets through. The unwinder knows a
// signal frame by the exact bytes of the second, so those are spelled out and have no unwind table.
global_asm!(
    ".pushsection .text.dejasim_kernel,\"ax\",@progbits",
    ".weak dejasim_syscall, dejasim_sigreturn, dejasim_kernel_end",
    ".hidden dejasim_syscall, dejasim_sigreturn, dejasim_kernel_end",
    "dejasim_syscall:",
    ".cfi_startproc",
    "mov rax, rdi",
    "mov r11, rsi",
    "mov rdi, [r11]",
    "mov rsi, [r11 + 8]",
    "mov rdx, [r11 + 16]",
    "mov r10, [r11 + 24]",
    "mov r8, [r11 + 32]",
    "mov r9, [r11 + 40]",
    "syscall",
    "ret",
    ".cfi_endproc",
    "nop",
    "dejasim_sigreturn:",
    ".byte 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00",
    "syscall",
    "ud2",
    "dejasim_kernel_end:",
    "ud2",
    ".popsection",
);

unsafe extern "C" {
    fn dejasim_syscall(number: c_long, arguments: &[usize; 6]) -> isize;
    fn dejasim_sigreturn();
    fn dejasim_kernel_end();
}

/// Makes a system call, and returns its result or a negated `errno`.
///
/// # Safety
/// As for that system call.
pub unsafe fn call<const N: usize>(number: c_long, arguments: [usize; N]) -> isize {
    let mut all = [0; 6];
    all[..N].copy_from_slice(&arguments);
    // SAFETY: the caller's promise.
    unsafe { dejasim_syscall(number, &all) }
}

/// The addresses of the code above.
pub fn own_code() -> Range<usize> {
    dejasim_syscall as *const () as usize..dejasim_kernel_end as *const () as usize
}

pub fn sigreturn_address() -> usize {
    dejasim_sigreturn as *const () as usize
}

pub fn exit(status: c_int) -> ! {
    loop {
        // SAFETY: it takes no pointer.
        unsafe { call(libc::SYS_exit_group, [status as usize]) };
    }
}

/// Maps zeroed memory, at `address` unless that is 0. Pages cost nothing until they are touched.
pub fn map(address: usize, length: usize, shared: bool) -> Option<usize> {
    let placement = if address == 0 {
        0
    } else {
        libc::MAP_FIXED_NOREPLACE
    };
    let sharing = if shared {
        libc::MAP_SHARED
    } else {
        libc::MAP_PRIVATE
    };
    let flags = libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement | sharing;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new anonymous mapping that replaces nothing.
    usize::try_from(unsafe {
        call(
            libc::SYS_mmap,
            [address, length, access as usize, flags as usize, usize::MAX],
        )
    })
    .ok()
}

/// # Safety
/// Any access that this forbids must be caught, or be one that ought to crash.
pub unsafe fn protect(range: Range<usize>, access: c_int) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        call(
            libc::SYS_mprotect,
            [range.start, range.len(), access as usize],
        ) == 0
    }
}

pub type Handler = extern "C-unwind" fn(c_int, &libc::siginfo_t, &mut libc::ucontext_t);

/// Sets a handler that can be entered again while it runs, or with `None` the default action.
pub fn handle_signal(signal: c_int, handler: Option<Handler>, on_spare_stack: bool) {
    const SA_RESTORER: c_int = 0x0400_0000;
    let stack = if on_spare_stack { libc::SA_ONSTACK } else { 0 };
    let flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_RESTART | SA_RESTORER | stack;
    let action = [
        handler.map_or(libc::SIG_DFL, |handler| handler as usize),
        flags as usize,
        sigreturn_address(),
        0,
    ];
    // SAFETY: the array has the layout of the kernel's `sigaction`, and the handler its signature.
    unsafe {
        call(
            libc::SYS_rt_sigaction,
            [signal as usize, action.as_ptr() as usize, 0, 8],
        )
    };
}

/// Has the kernel kill this process when the thread that started it ends.
pub fn die_with_parent() {
    // SAFETY: it takes no pointer.
    unsafe {
        call(
            libc::SYS_prctl,
            [libc::PR_SET_PDEATHSIG as usize, libc::SIGKILL as usize],
        )
    };
}

/// Moves `length` bytes by `read` or `write`, and returns false if the other end has gone.
///
/// # Safety
/// `bytes` must be valid for that.
pub unsafe fn transfer(
    number: c_long,
    descriptor: c_int,
    bytes: *const c_void,
    length: usize,
) -> bool {
    let mut done = 0;
    while done < length {
        // SAFETY: the rest of the caller's buffer.
        match unsafe {
            call(
                number,
                [descriptor as usize, bytes as usize + done, length - done],
            )
        } {
            moved if moved > 0 => done += moved as usize,
            error if error == -libc::EINTR as isize => {}
            _ => return false,
        }
    }
    true
}

/// Defines C functions that jump to ours. They are weak, so that a sanitiser or an allocator that
/// defines the same names still links.
macro_rules! export {
    ($marker:ident; $($name:ident => $target:path,)*) => {
        std::arch::global_asm!(
            ".pushsection .text.dejasim_exports,\"ax\",@progbits",
            concat!(".weak ", stringify!($marker)),
            concat!(stringify!($marker), ":"),
            $(
                concat!(".weak ", stringify!($name)),
                concat!(".type ", stringify!($name), ",@function"),
                concat!(stringify!($name), ":"),
                "jmp {}",
            )*
            ".popsection",
            $(sym $target,)*
        );
        unsafe extern "C" {
            fn $marker();
        }
        /// Makes the linker take these definitions, though libc offers the same names.
        #[used]
        static KEEP: unsafe extern "C" fn() = $marker;
    };
}
pub(super) use export;
