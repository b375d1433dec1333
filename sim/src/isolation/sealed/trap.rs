//! Catching every system call of a runner, by whatever route, with Syscall User Dispatch.
//!
//! A seed that makes none costs nothing, and has provably left nothing outside its memory.

use std::ffi::c_int;

use super::{files, image, kernel, system};

const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;

fn dispatch(on: bool) -> bool {
    let code = if on { kernel::own_code() } else { 0..0 };
    // SAFETY: it takes a range of code, and no selector byte.
    unsafe {
        kernel::call(
            libc::SYS_prctl,
            [
                PR_SET_SYSCALL_USER_DISPATCH,
                on as usize,
                code.start,
                code.len(),
            ],
        ) == 0
    }
}

/// Whether the kernel has the feature. Linux has since 5.11.
pub fn is_available() -> bool {
    dispatch(false)
}

pub fn arm() -> bool {
    // Not on the spare stack: the handler may suspend its task, and so must be on that task's.
    kernel::handle_signal(libc::SIGSYS, Some(on_system_call), false);
    dispatch(true)
}

extern "C-unwind" fn on_system_call(_: c_int, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let registers = &mut context.uc_mcontext.gregs;
    let number = registers[libc::REG_RAX as usize];
    if number == libc::SYS_rt_sigreturn {
        registers[libc::REG_RIP as usize] = kernel::sigreturn_address() as i64;
        return;
    }
    let arguments = [
        libc::REG_RDI,
        libc::REG_RSI,
        libc::REG_RDX,
        libc::REG_R10,
        libc::REG_R8,
        libc::REG_R9,
    ]
    .map(|index| registers[index as usize] as usize);
    // SAFETY: these are the arguments that the program meant for the kernel. A change to the signal
    // mask is undone when this handler returns, so the trap's own signal is never blocked.
    let result = unsafe {
        system::emulate(number, arguments).unwrap_or_else(|| {
            image::taint();
            files::before_system_call(number, arguments);
            loop {
                // The watchdog's tick must not show.
                let result = kernel::call(number, arguments);
                if result != -libc::EINTR as isize || number == libc::SYS_close {
                    break result;
                }
            }
        })
    };
    registers[libc::REG_RAX as usize] = result as i64;
}
