//! The threads that tract computes on.

use kernmark_core::Program;
use tract_linalg::multithread::Executor;

/// Their number, and their pool.
pub fn for_program(program: &Program) -> (usize, Executor) {
    match program.threads.unwrap_or_else(kernmark_host::cores) {
        threads @ 2.. => (threads, Executor::multithread(threads)),
        threads => (threads, Executor::SingleThread),
    }
}

/// From outside the pool, every matrix product would wake it and then sleep on it.
pub fn within<T: Send>(executor: &Executor, work: impl FnOnce() -> T + Send) -> T {
    match executor {
        Executor::MultiThread(pool) => pool.install(work),
        _ => work(),
    }
}
