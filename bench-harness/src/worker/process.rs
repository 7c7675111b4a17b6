//! The harness's hold on a worker process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use kernmark_core::{Error, ErrorKind, Level, Result, log};
use kernmark_results::{Status, TargetResult};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::Host;
use super::protocol::{self, Answer, Message, Request, WORKER_FLAG};
use crate::inside::describe_fault;

/// How often a wait for an answer looks at the deadline, at Ctrl-C and at the process.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// How much of what a worker printed is shown.
const TAIL_BYTES: u64 = 600;

/// What AMD's runtime prints before it aborts, for an unmapped address and for an impossible one.
const BAD_ACCESS: [&str; 2] = ["Memory access fault by GPU", "MEMORY_APERTURE_VIOLATION"];

/// The usual advice after a time-out.
pub const ENDLESS_LOOP: &str = "look for an endless loop";

pub struct Process {
    child: Child,
    channel: UnixStream,
    /// Its standard output and error. They stay out of the results and off the terminal.
    printed: File,
    frozen: bool,
    /// Once it is waited for, its number may be another process's.
    status: Option<ExitStatus>,
}

impl Process {
    /// `under` is a profiler with its arguments, or empty.
    pub fn spawn(host: &Host, under: &[OsString]) -> Result<Self> {
        let scratch = host.scratch.path();
        let spawn = || {
            let (channel, theirs) = UnixStream::pair()?;
            channel.set_read_timeout(Some(POLL_INTERVAL))?;
            protocol::send_shared_memory(&channel, &host.shared)?;
            protocol::send(&channel, &host.scripting)?;
            let printed = tempfile::Builder::new().append(true).tempfile_in(scratch)?.into_file();
            let mut command = this_program(under)?;
            command.arg(WORKER_FLAG).arg(scratch).stdin(OwnedFd::from(theirs));
            // In a group of its own, Ctrl-C reaches only the harness, which ends the whole group.
            command.stdout(printed.try_clone()?).stderr(printed.try_clone()?).process_group(0);
            Ok(Self { child: command.spawn()?, channel, printed, frozen: false, status: None })
        };
        spawn().map_err(|error: io::Error| {
            Error::unavailable(format!("cannot start a worker process: {error}"))
        })
    }

    pub fn call(&mut self, host: &Host, message: &Message, limit: Duration) -> Result<Answer> {
        if std::mem::take(&mut self.frozen) {
            self.signal(Signal::CONT);
        }
        let request = &message.request;
        let reader = Wait { process: self, host, request, waited: Duration::ZERO, limit };
        let answer = protocol::send(&self.channel, message)
            .and_then(|()| protocol::receive(BufReader::new(reader)));
        // Other requests get room for more than the one batch that the user has limited.
        let shown_limit = if matches!(request, Request::Compile(..) | Request::Prepare(_)) {
            limit
        } else {
            host.timeout
        };
        let answer = answer
            .or_else(|error| self.explain_silence(host, &error, request.activity(), shown_limit))?;
        let printed = self.take_printed();
        if !printed.is_empty() && !request.is_timed() {
            log!(
                &*host.logger,
                Level::Info,
                "while {}, a worker printed:\n{printed}",
                request.activity()
            );
        }
        Ok(answer)
    }

    /// Ends a worker that gave no answer, and fails with the reason.
    fn explain_silence(
        &mut self,
        host: &Host,
        error: &io::Error,
        activity: &str,
        limit: Duration,
    ) -> Result<Answer> {
        let status = self.end();
        // A scheduler signals all of a job's processes, and the harness's turn may come last.
        if status.is_some_and(|status| status.signal() == Some(Signal::TERM.as_raw())) {
            std::thread::sleep(POLL_INTERVAL);
        }
        host.check_stop()?;
        if error.kind() == io::ErrorKind::TimedOut {
            let limit = humantime::format_duration(limit);
            let message = format!(
                "no answer in {limit} while {activity}; {ENDLESS_LOOP}, or raise --timeout"
            );
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        let printed = self.take_printed();
        let mut message = format!("its process ended with {} while {activity}", describe(status));
        if let Some(fault) = describe_fault(host.scratch.path(), self.child.id()) {
            message += &format!(", {fault}");
        }
        message += match status.and_then(|status| status.signal()).and_then(Signal::from_named_raw)
        {
            Some(Signal::SEGV | Signal::BUS) => {
                "; check its indices, and its `args` against its parameters"
            }
            Some(Signal::ABORT) if BAD_ACCESS.iter().any(|words| printed.contains(words)) => {
                "; a kernel made a bad access on the card, at which AMD's runtime ends the process, \
                 so check its indices and its launch"
            }
            Some(Signal::KILL) => "; it may have run out of memory",
            _ => "",
        };
        if !printed.is_empty() {
            message += &format!("; it last printed:\n{printed}");
        }
        Err(Error::new(ErrorKind::Crashed, message))
    }

    /// Closes the channel, and gives the process and its profiler time to end by themselves. Returns
    /// what they last printed.
    pub fn let_end(&mut self, host: &Host) -> String {
        let _ = self.channel.shutdown(std::net::Shutdown::Both);
        let begun = Instant::now();
        while !self.has_ended() && begun.elapsed() < host.timeout && host.check_stop().is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.take_printed()
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        self.frozen = true;
    }

    fn signal(&self, signal: Signal) {
        if self.status.is_none() {
            // It fails only where the whole group has ended, which the next request finds out.
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    /// Looks without reaping, so that its number stays its own until `end`.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    /// Ends it and all that it started.
    fn end(&mut self) -> Option<ExitStatus> {
        self.signal(Signal::KILL);
        // In case it left its group.
        let _ = self.child.kill();
        self.status = self.child.wait().ok();
        self.status
    }

    /// The end of what it printed since the last call. The rest is dropped, or a kernel that prints
    /// in its loop would fill the disk.
    fn take_printed(&self) -> String {
        let length = self.printed.metadata().map_or(0, |file| file.len());
        let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
        if length > 0 {
            let read = self.printed.read_exact_at(&mut tail, length - length.min(TAIL_BYTES));
            if read.and(self.printed.set_len(0)).is_err() {
                tail.clear();
            }
        }
        String::from_utf8_lossy(&tail).trim().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

fn this_program(under: &[OsString]) -> io::Result<Command> {
    let name = std::env::current_exe()?;
    if let [profiler, arguments @ ..] = under {
        let mut command = Command::new(profiler);
        command.args(arguments).arg(name).env("LC_ALL", "C");
        return Ok(command);
    }
    // Linux's link stays this very build, even if cargo replaces the file meanwhile.
    let mut command = Command::new("/proc/self/exe");
    command.arg0(&name);
    Ok(command)
}

/// Whether a row's worker was ended by a signal that only something else sends.
pub fn was_killed(row: &TargetResult) -> bool {
    let reason = row.reason.as_deref().unwrap_or_default();
    let was_by =
        |signal: &Signal| reason.contains(&format!("ended with signal {} ", signal.as_raw()));
    row.status == Status::Crashed && [Signal::KILL, Signal::TERM, Signal::HUP].iter().any(was_by)
}

fn describe(status: Option<ExitStatus>) -> String {
    status.map_or("no status".into(), |status| status.to_string().replace(": ", " "))
}

/// Reads the channel until the limit, Ctrl-C or the worker's end.
struct Wait<'a> {
    process: &'a Process,
    host: &'a Host,
    request: &'a Request,
    waited: Duration,
    limit: Duration,
}

impl Read for Wait<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{Interrupted, TimedOut, UnexpectedEof, WouldBlock};
        loop {
            let start = Instant::now();
            match (&self.process.channel).read(buffer) {
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                other => return other,
            }
            // Time that the harness spent suspended, by Ctrl-Z, is not the worker's.
            self.waited += start.elapsed().min(2 * POLL_INTERVAL);
            // The channel stays open after a crash if the kernel forked.
            if self.host.check_stop().is_err() || self.process.has_ended() {
                return Err(UnexpectedEof.into());
            }
            if self.process.printed.metadata().is_ok_and(|file| file.len() > 1 << 20) {
                self.process.take_printed();
            }
            if !self.request.is_timed() {
                self.host.progress.tick();
            }
            if self.waited >= self.limit {
                return Err(TimedOut.into());
            }
        }
    }
}
