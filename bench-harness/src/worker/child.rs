//! The life of a worker process.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;

use kernmark_core::{Level, Logger, Registry};

use super::Monotonic;
use super::protocol::{self, WORKER_FLAG};
use super::session::{Held, Session};

/// Serves as a worker if this process was started as one, and then says how to exit. A `main` that
/// asks for [`Isolation::Workers`](crate::Isolation) calls this before all else.
pub fn serve_if_worker(registry: &Registry) -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let scratch = args.next().filter(|flag| flag == WORKER_FLAG).and(args.next())?;
    let session = Session::new(registry.clone(), Arc::new(Monotonic::default()), scratch.into());
    // It ends only when the channel does, which is when the parent has gone.
    let _ = serve(session);
    Some(ExitCode::FAILURE)
}

fn serve(mut session: Session) -> io::Result<()> {
    // Should the parent have died before this call, the first read below fails.
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        rustix::thread::set_name(c"kernmark-worker")?;
    }

    // The channel arrives as standard input. It moves away, where no kernel will read from it.
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let _ = log::set_logger(Box::leak(Box::new(Libraries(Arc::clone(&session.held)))));

    let mut reader = BufReader::new(&channel);
    loop {
        let (level, request) = protocol::receive(&mut reader)?;
        let verbose = level == Level::Verbose;
        log::set_max_level(if verbose { log::LevelFilter::Info } else { log::LevelFilter::Off });
        protocol::send(&channel, &session.answer(level, request))?;
    }
}

/// Passes on what Rust libraries, such as wgpu and tract, say through the `log` crate. It is all
/// verbose: what matters to a result comes back from their calls as an error.
struct Libraries(Arc<Held>);

impl log::Log for Libraries {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        self.0.enabled(Level::Verbose)
    }

    fn log(&self, record: &log::Record<'_>) {
        kernmark_core::log!(&*self.0, Level::Verbose, "{}: {}", record.target(), record.args());
    }

    fn flush(&self) {}
}
