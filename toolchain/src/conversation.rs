//! Keeps a wrapper's function running between batches.
//!
//! What `setup` declares lives on that function's stack, so it must not return until the end. It runs
//! as a coroutine, and waits for each batch inside a call to [`next`].

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use kernmark_core::{Error, ErrorKind, Result};

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 64 << 20;

/// The wrapper's `kernmark_main`.
pub type Main = unsafe extern "C" fn(
    *const u64,
    unsafe extern "C" fn(*const c_void) -> u64,
    unsafe extern "C" fn(*const c_void, *const c_char),
    *const c_void,
);

/// What the wrapper's calls back are given.
struct Link<'a> {
    yielder: &'a Yielder<u64, ()>,
    failure: &'a RefCell<String>,
}

/// Gives the iterations of the next batch, or 0 at the end.
unsafe extern "C" fn next(link: *const c_void) -> u64 {
    // SAFETY: the wrapper passes on the pointer that it was given, to a link that outlives it.
    unsafe { &*link.cast::<Link<'_>>() }.yielder.suspend(())
}

/// Adds to the reason of a failure.
unsafe extern "C" fn fail(link: *const c_void, text: *const c_char) {
    if !text.is_null() {
        // SAFETY: as in `next`, and the text is a C string.
        let (link, text) = unsafe { (&*link.cast::<Link<'_>>(), CStr::from_ptr(text)) };
        link.failure.borrow_mut().push_str(&text.to_string_lossy());
    }
}

pub struct Conversation {
    coroutine: RefCell<Coroutine<u64, (), ()>>,
    failure: Rc<RefCell<String>>,
}

impl Conversation {
    /// Runs the setup.
    ///
    /// # Safety
    ///
    /// `main` must be a wrapper's, and `slots` those that it reads.
    pub unsafe fn start(main: Main, slots: Vec<u64>) -> Result<Self> {
        let stack = DefaultStack::new(STACK_BYTES).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot allocate a stack: {error}"))
        })?;
        let failure = Rc::<RefCell<String>>::default();
        let shared = Rc::clone(&failure);
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
            let link = Link { yielder, failure: &shared };
            // SAFETY: the caller vouches for the function, and the slots and the link outlive the
            // call. It catches every exception. What the user's code does is on the user.
            unsafe { main(slots.as_ptr(), next, fail, (&raw const link).cast()) }
        });
        let conversation = Self { coroutine: RefCell::new(coroutine), failure };
        conversation.resume(0).map_err(|error| error.at("in its `setup`"))?;
        Ok(conversation)
    }

    #[inline]
    pub fn run(&self, iterations: u64) -> Result<()> {
        if iterations == 0 { Ok(()) } else { self.resume(iterations) }
    }

    #[inline]
    fn resume(&self, iterations: u64) -> Result<()> {
        let mut coroutine = self.coroutine.borrow_mut();
        if !coroutine.done() {
            coroutine.resume(iterations);
        }
        match self.failure.take() {
            reason if !reason.is_empty() => Err(Error::invalid(reason)),
            _ if coroutine.done() => {
                Err(Error::invalid("its code has returned; leave out `return`"))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Conversation {
    /// Lets the function end, which destroys what `setup` made.
    fn drop(&mut self) {
        let _ = self.resume(0);
    }
}
