//! Says where a kernel crashed. The dying worker leaves a file, which the harness reads.
//!
//! The file has the address that faulted and the stack as raw words, then the buffers as a line of
//! JSON, and then the process's maps.

use std::ffi::{CString, c_int, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::lines::{Lines, Position};
use super::stack::{self, DEPTH};

/// Room for the unwinder, on a stack that a kernel's overflow leaves whole.
const HANDLER_STACK_BYTES: usize = 256 << 10;

/// An address that is further from every buffer has nothing to do with them.
const NEAR_BYTES: u128 = 1 << 36;

#[derive(Serialize, Deserialize)]
pub struct BufferRange {
    pub name: String,
    pub start: usize,
    pub elements: usize,
    pub element_bytes: usize,
}

/// What the handler needs, made beforehand since it cannot allocate.
struct Prepared {
    file: CString,
    buffers: String,
}

/// What it points to is never freed.
static PREPARED: AtomicPtr<Prepared> = AtomicPtr::new(std::ptr::null_mut());

fn file_of(scratch: &Path, process: u32) -> PathBuf {
    scratch.join(format!("fault-{process}"))
}

/// From now on, a fault in this process leaves its file.
pub fn watch_for_faults(scratch: &Path, buffers: &[BufferRange]) {
    let file = CString::new(file_of(scratch, std::process::id()).into_os_string().into_vec());
    let (Ok(file), Ok(buffers)) = (file, serde_json::to_string(buffers)) else { return };
    let prepared = Box::into_raw(Box::new(Prepared { file, buffers: buffers + "\n" }));
    if !PREPARED.swap(prepared, Ordering::SeqCst).is_null() {
        return;
    }
    let room = vec![0_u8; HANDLER_STACK_BYTES].leak();
    let stack = libc::stack_t { ss_sp: room.as_mut_ptr().cast(), ss_flags: 0, ss_size: room.len() };
    // SAFETY: the stack is never freed, and the handler only reads the stack and makes system calls.
    unsafe {
        libc::sigaltstack(&stack, std::ptr::null_mut());
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT] {
            stack::handle(signal, on_fault, libc::SA_ONSTACK);
        }
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    // SAFETY: the system passes valid information, and `PREPARED` was set before the handler was.
    // `sleep`, `signal` and `raise` may be called in a handler.
    unsafe {
        if IS_TAKEN.swap(true, Ordering::SeqCst) {
            // Another thread is writing the file, and will end the process.
            libc::sleep(2);
        } else {
            // Where the processor refuses the address itself, as one that is no address, it tells none.
            let has_address = [libc::SIGSEGV, libc::SIGBUS].contains(&signal)
                && (1..0x80).contains(&(*info).si_code);
            let address = if has_address { (*info).si_addr() as usize } else { usize::MAX };
            let _ = write_file(&*PREPARED.load(Ordering::SeqCst), address);
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn write_file(prepared: &Prepared, address: usize) -> std::io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC;
    let mut file = std::fs::File::from(rustix::fs::open(&*prepared.file, flags, Mode::RWXU)?);
    for word in [address].into_iter().chain(stack::interrupted()) {
        file.write_all(&word.to_ne_bytes())?;
    }
    file.write_all(prepared.buffers.as_bytes())?;
    let maps = rustix::fs::open(c"/proc/self/maps", OFlags::RDONLY, Mode::empty())?;
    let mut part = [0; 1024];
    while let length @ 1.. = rustix::io::read(&maps, &mut part)? {
        file.write_all(&part[..length])?;
    }
    Ok(())
}

/// Such as `at k.c:12, on element 1200 of `y`, which has 1000`, if the process left its file.
pub fn describe_fault(scratch: &Path, process: u32) -> Option<String> {
    let path = file_of(scratch, process);
    let bytes = std::fs::read(&path).ok()?;
    let _ = std::fs::remove_file(path);
    let (words, text) = bytes.split_at_checked((1 + DEPTH) * size_of::<usize>())?;
    let words: Vec<_> = words.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect();
    let text = String::from_utf8_lossy(text);
    let (buffers, maps) = text.split_once('\n')?;
    let buffers: Vec<BufferRange> = serde_json::from_str(buffers).ok()?;

    let position = match Lines::new(maps, scratch).position(&words[1..]) {
        Position::Line(file, line) => Some(format!("at {file}:{line}")),
        Position::Stripped => Some("in code with no lines (take -g0 and -s out of `flags`)".into()),
        Position::Library(name) => Some(format!("in {name}")),
        Position::Unknown => None,
    };
    let parts: Vec<_> = position.into_iter().chain(describe_address(words[0], &buffers)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn describe_address(address: usize, buffers: &[BufferRange]) -> Option<String> {
    if address == usize::MAX {
        return None;
    }
    if address < 1 << 16 {
        return Some("through a null pointer".into());
    }
    let offset = |buffer: &BufferRange| address as i128 - buffer.start as i128;
    let distance = |buffer: &&BufferRange| {
        let length = (buffer.elements * buffer.element_bytes) as i128;
        (offset(buffer) - offset(buffer).clamp(0, length)).unsigned_abs()
    };
    Some(match buffers.iter().min_by_key(distance).filter(|own| distance(own) < NEAR_BYTES) {
        Some(buffer) => format!(
            "on an address nearest to `{}`: its element {}, where it has {}",
            buffer.name,
            offset(buffer).div_euclid(buffer.element_bytes as i128),
            buffer.elements
        ),
        None => format!("on the address {address:#x}, which is near no buffer"),
    })
}
