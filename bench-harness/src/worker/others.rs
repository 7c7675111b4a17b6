//! The other requests that are in flight while a model is timed under `--concurrency`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;

use kernmark_core::{Error, ErrorKind, Result, Runner};

/// Threads that each send one request after another to the runner's own session. They never pause, but
/// are frozen with their process while another target runs.
pub struct Others {
    threads: Vec<JoinHandle<Result<()>>>,
    finished: Arc<AtomicU64>,
    should_stop: Arc<AtomicBool>,
}

impl Others {
    /// Returns once each has finished a request, so that no first run falls into a timed one.
    pub fn start(runner: &mut dyn Runner, count: usize) -> Result<Self> {
        let mut others =
            Self { threads: Vec::new(), finished: Arc::default(), should_stop: Arc::default() };
        let (tell, first_requests) = std::sync::mpsc::channel();
        for _ in 0..count {
            let (client, tell) = (runner.client()?, tell.clone());
            let (finished, should_stop) = (others.finished.clone(), others.should_stop.clone());
            let work = move || {
                let mut tell = Some(tell);
                client(&mut || {
                    tell.take().map(|tell| tell.send(()));
                    finished.fetch_add(1, Relaxed);
                    !should_stop.load(Relaxed)
                })
            };
            let thread = std::thread::Builder::new().spawn(work);
            others.threads.push(
                thread.map_err(|error| {
                    Error::unavailable(format!("cannot start a thread: {error}"))
                })?,
            );
        }
        drop(tell);
        first_requests.iter().for_each(drop);
        Ok(others)
    }

    /// The requests that they have finished. It fails if one of them has.
    pub fn finished(&mut self) -> Result<u64> {
        if let Some(ended) = self.threads.iter().position(JoinHandle::is_finished) {
            let panicked = Error::new(ErrorKind::Crashed, "a concurrent request panicked");
            self.threads.remove(ended).join().unwrap_or(Err(panicked))?;
        }
        Ok(self.finished.load(Relaxed))
    }
}

impl Drop for Others {
    fn drop(&mut self) {
        self.should_stop.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
