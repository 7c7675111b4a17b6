//! The life of a worker process.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use kernmark_core::{Level, Logger, Registry};
use kernmark_workload::builder;

use super::Monotonic;
use super::protocol::{self, Message, Reply, Request, WORKER_FLAG};
use super::session::{Held, Session};
use crate::inside::watch_for_faults;

/// Serves as a worker if this process was started as one, and then says how to exit. A `main` that
/// asks for [`Isolation::Workers`](kernmark_results::Isolation) calls this before all else, with the
/// workloads that it has built.
pub fn serve_if_worker(registry: &Registry, own: &[builder::Workload]) -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let scratch = args.next().filter(|flag| flag == WORKER_FLAG).and(args.next())?;
    // It ends only when the channel does. A profiler takes any other status for a crash.
    let _ = serve(registry, scratch.into(), own);
    Some(ExitCode::SUCCESS)
}

fn serve(registry: &Registry, scratch: PathBuf, own: &[builder::Workload]) -> io::Result<()> {
    // Should the parent have died before this call, the first read below fails.
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    rustix::thread::set_name(c"kernmark-worker")?;

    // The channel arrives as standard input. It moves away, where no kernel will read from it.
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let shared = Arc::new(protocol::receive_shared_memory(&channel)?);
    let (timer, scripting) = (Arc::new(Monotonic::default()), protocol::receive(&channel)?);
    let mut session = Session::new(registry.clone(), timer, scratch.clone(), shared, scripting);
    let _ = log::set_logger(Box::leak(Box::new(Libraries(Arc::clone(&session.held)))));

    let mut reader = BufReader::new(&channel);
    // Where the code runs in another process, this one's size says nothing of it.
    let mut runs_elsewhere = false;
    loop {
        let mut message: Message = protocol::receive(&mut reader)?;
        let (slot, mut loads_c) = (message.slot, false);
        if let Request::Prepare(job) = &mut message.request {
            builder::Workload::bind_closure(own, &mut job.program);
            let backend = registry.get(&job.backend);
            runs_elsewhere = backend.is_some_and(|own| own.capabilities().has_own_process);
            let steps = job.program.body.steps().unwrap_or_default();
            loads_c = steps.iter().any(|step| ["c", "cpp"].contains(&&*step.source.language));
        }
        if loads_c {
            // Its `setup` may crash too, before there are buffers to name.
            watch_for_faults(&scratch, &[]);
        }
        let verbose = message.level == Level::Verbose;
        log::set_max_level(if verbose { log::LevelFilter::Info } else { log::LevelFilter::Off });
        let mut answer = session.answer(message);
        if loads_c {
            watch_for_faults(&scratch, &session.buffer_ranges(slot));
        }
        if let Ok(Reply::Inspection(seen)) = &mut answer.reply {
            seen.usage.peak_memory_bytes = peak_memory_bytes().filter(|_| !runs_elsewhere);
        }
        protocol::send(&channel, &answer)?;
    }
}

/// `getrusage` would not do: its figure starts from that of the process that started this one.
fn peak_memory_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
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
