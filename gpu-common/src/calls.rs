//! Calls into a vendor's library: each is typed, checked, and recorded while profiling.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::time::Instant;

use kernmark_core::{Error, Span, SpanKind};

/// Calls a function of a [`Library`](crate::Library) with the signature that a bindings crate
/// declares, and gives its status as a plain integer. The crate's own loader is not used: it looks
/// in too few places, panics on a missing symbol, and may read an unknown status into an enum.
///
/// The caller supplies the `unsafe` block.
#[macro_export]
macro_rules! raw_call {
    ($library:expr, $declared:expr, $name:ident($($arg:expr),*)) => {{
        // Each call site serves one library, which is loaded once in a process.
        static ADDRESS: ::std::sync::OnceLock<::kernmark_core::Result<usize>> = ::std::sync::OnceLock::new();
        let address = ADDRESS.get_or_init(|| $library.address(stringify!($name)).map(|address| address as usize));
        match address {
            Ok(address) => Ok($crate::Declared::at($declared, *address)($($arg),*)),
            Err(error) => Err(error.clone()),
        }
    }};
}

/// As [`raw_call!`], on a value with `library`, `calls` and `check(name, status)`. The call is
/// recorded and its status checked. Arguments are evaluated again for the record, so that what was
/// written through them shows.
#[macro_export]
macro_rules! checked_call {
    ($api:expr, $declared:expr, $name:ident($($arg:expr),*)) => {{
        let start = $api.calls.now_ns();
        $crate::raw_call!($api.library, $declared, $name($($arg),*)).and_then(|status| {
            if let Some(start) = start.zip($api.calls.now_ns()) {
                let arguments: &[String] = &[$(format!("{:?}", $arg)),*];
                $api.calls.record(stringify!($name), start, arguments.join(", "), $api.status_name(status));
            }
            $api.check(stringify!($name), status)
        })
    }};
}

/// As [`checked_call!`], but it is not recorded, and it fails with a [`Refusal`].
#[macro_export]
macro_rules! call_with_status {
    ($api:expr, $declared:expr, $name:ident($($arg:expr),*)) => {
        match $crate::raw_call!($api.library, $declared, $name($($arg),*)) {
            Ok(status) => $api
                .check(stringify!($name), status)
                .map_err(|error| $crate::Refusal { error, status: Some(status) }),
            Err(error) => Err($crate::Refusal { error, status: None }),
        }
    };
}

/// A call that failed, for a caller whose advice depends on the vendor's status.
pub struct Refusal {
    /// It names the call and the status.
    pub error: Error,
    /// Absent where the library lacks the function.
    pub status: Option<c_int>,
}

/// `_`, once for each argument.
#[macro_export]
macro_rules! inferred {
    ($arg:expr) => {
        _
    };
}

/// The type of a function as a bindings crate declares it.
pub trait Declared {
    /// The same parameters with C's calling convention, and an integer for the status.
    type Real;

    /// The function at an address.
    ///
    /// # Safety
    ///
    /// The address must be that of the declared function.
    unsafe fn at(self, address: usize) -> Self::Real;
}

macro_rules! declared {
    ($($all:ident)*) => {
        declared!(@one [] $($all)*);
        declared!(@one [extern "C"] $($all)*);
        declared!(@fewer $($all)*);
    };
    (@one [$($abi:tt)*] $($arg:ident)*) => {
        impl<R, $($arg),*> Declared for unsafe $($abi)* fn($($arg),*) -> R {
            type Real = unsafe extern "C" fn($($arg),*) -> c_int;
            unsafe fn at(self, address: usize) -> Self::Real {
                const { assert!(size_of::<R>() == size_of::<c_int>()) };
                // SAFETY: the caller vouches for the address, and the status has an integer's size.
                unsafe { std::mem::transmute::<usize, Self::Real>(address) }
            }
        }
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { declared!($($rest)*); };
}

declared!(A B C D E F G H I J K);

/// The record of one driver's calls.
pub struct Calls {
    family: &'static str,
    /// Present where it records.
    origin: Option<Instant>,
    sequence: Cell<u64>,
    pub(crate) iteration: Cell<Option<u64>>,
    pub(crate) spans: RefCell<Vec<Span>>,
}

impl Calls {
    /// `family` is the interface, such as `hip`.
    pub fn new(family: &'static str, recording: bool) -> Self {
        let origin = recording.then(Instant::now);
        Self {
            family,
            origin,
            sequence: Cell::new(0),
            iteration: Cell::new(None),
            spans: RefCell::default(),
        }
    }

    /// The time since it began to record, if it does.
    pub fn now_ns(&self) -> Option<u64> {
        self.origin.map(|origin| origin.elapsed().as_nanos() as u64)
    }

    /// Adds a call.
    pub fn record(&self, name: &str, (start, end): (u64, u64), arguments: String, status: String) {
        let mut span = Span::new(name, SpanKind::Api, end - start);
        let (sequence, thread) = (self.sequence.replace(self.sequence.get() + 1), thread());
        (span.start_ns, span.iteration) = (Some(start), self.iteration.get());
        span.track = format!("thread {thread}");
        let known = &mut span.attributes;
        (known.sequence, known.correlation) = (Some(sequence), Some(sequence));
        (known.thread, known.process) = (Some(thread), Some(std::process::id().into()));
        (known.arguments, known.return_value) = (Some(arguments), Some(status));
        known.family = Some(self.family.into());
        self.spans.borrow_mut().push(span);
    }

    /// The number of the last call.
    pub(crate) fn last(&self) -> Option<u64> {
        self.sequence.get().checked_sub(1)
    }

    /// Marks the last call as an allocation or a free.
    pub(crate) fn allocated(&self, address: u64, bytes: usize) {
        if let Some(span) = self.spans.borrow_mut().last_mut() {
            span.kind = SpanKind::Allocation;
            (span.attributes.address, span.attributes.bytes) = (Some(address), Some(bytes as u64));
        }
    }
}

fn thread() -> u64 {
    rustix::thread::gettid().as_raw_nonzero().get() as u64
}
