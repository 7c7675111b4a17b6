//! Reads a thread's stack from within a signal handler.

use std::ffi::{c_int, c_void};

/// The most frames that are read, from the innermost.
pub const DEPTH: usize = 16;

/// An address within each frame's current instruction, and then zeros.
pub type Stack = [usize; DEPTH];

const GO_ON: c_int = 0;
const STOP: c_int = 5;

// The unwinder that Rust's own panics use.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: *mut c_int) -> usize;
}

// The linker's names for the two ends of this executable's code.
unsafe extern "C" {
    static __executable_start: u8;
    static etext: u8;
}

/// A walk ends at kernmark's own code. That switches stacks, and an unwinder that caught it doing so
/// would follow a wild address.
fn is_ours(address: usize) -> bool {
    ((&raw const __executable_start).addr()..(&raw const etext).addr()).contains(&address)
}

#[derive(Default)]
struct Walk {
    stack: Stack,
    depth: usize,
}

extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
    let mut was_interrupted = 0;
    // SAFETY: the unwinder passes its own frame, and the pointer that `interrupted` gave it.
    let (address, walk) =
        unsafe { (_Unwind_GetIPInfo(frame, &mut was_interrupted), &mut *walk.cast::<Walk>()) };
    // The handler's own frames come first.
    if was_interrupted == 0 && walk.depth == 0 {
        return GO_ON;
    }
    // A caller's address is that of the instruction after its call.
    walk.stack[walk.depth] = if was_interrupted == 0 { address.saturating_sub(1) } else { address };
    walk.depth += 1;
    if walk.depth == DEPTH || is_ours(address) { STOP } else { GO_ON }
}

/// The stack of the code that the current signal interrupted. It allocates nothing.
pub fn interrupted() -> Stack {
    let mut walk = Walk::default();
    // SAFETY: `visit` takes the pointer for a `Walk`, which outlives the call.
    unsafe { _Unwind_Backtrace(visit, std::ptr::from_mut(&mut walk).cast()) };
    walk.stack
}

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// # Safety
///
/// The handler may do only what is safe at any point of any thread.
pub unsafe fn handle(signal: c_int, handler: Handler, flags: c_int) {
    // The unwinder sets itself up in its first call, which must not come within a handler.
    interrupted();
    // SAFETY: all zeros are a valid action, and the caller vouches for the handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | flags;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}
