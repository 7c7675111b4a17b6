//! The supervisor: it starts a worker process, times it out, freezes it and buries it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use kernmark_core::{Error, ErrorKind, Level, Result, Snapshot, log};
use kernmark_host::cores;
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

/// How long one request is waited for.
pub struct Deadline<'a> {
    pub limit: Duration,
    /// The limit that the user knows, without the room for what else the request does.
    pub shown: Duration,
    /// What is added at a time, while the backend says that it has a reason to be late.
    pub grace: Duration,
    pub backend: &'a str,
    /// Those of its target, where they are known.
    pub threads: Option<usize>,
}

pub struct Process {
    child: Child,
    channel: UnixStream,
    /// Its standard output and error. They stay out of the results and off the terminal.
    printed: File,
    /// The end of all that has been taken from there.
    pub last_printed: String,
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
            Ok(Self {
                child: command.spawn()?,
                channel,
                printed,
                last_printed: String::new(),
                frozen: false,
                status: None,
            })
        };
        spawn().map_err(|error: io::Error| {
            Error::unavailable(format!("cannot start a worker process: {error}"))
        })
    }

    pub fn call(
        &mut self,
        host: &Host,
        message: &Message,
        deadline: &Deadline<'_>,
    ) -> Result<Answer> {
        if std::mem::take(&mut self.frozen) {
            self.signal(Signal::CONT);
        }
        let request = &message.request;
        let mut wait = Wait::new(self, host, request, deadline);
        let answer = protocol::send(&self.channel, message)
            .and_then(|()| protocol::receive::<Answer>(BufReader::new(&mut wait)));
        let place = wait.snapshot.place;
        let mut answer = match answer {
            Ok(answer) => answer,
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                self.end();
                self.note_printed();
                return Err(time_out(deadline, &circumstances(request, place)));
            }
            Err(_) => return Err(self.explain_its_end(host, request)),
        };
        if let Err(error) = &mut answer.reply
            && error.exit_status().is_some()
        {
            let place = host.snapshot(deadline.backend, self.child.id()).place;
            *error = with_likely_cause(error.clone().and(circumstances(request, place)));
        }
        let printed = self.note_printed();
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

    /// Buries a worker that has hung up, and tells why it did.
    fn explain_its_end(&mut self, host: &Host, request: &Request) -> Error {
        let status = self.end().unwrap_or_default();
        let signal = status.signal().and_then(Signal::from_named_raw);
        // A scheduler signals all of a job's processes, and the harness's turn may come last.
        if signal == Some(Signal::TERM) {
            std::thread::sleep(POLL_INTERVAL);
        }
        if let Err(interruption) = host.check_stop() {
            return interruption;
        }
        let printed = self.take_printed();
        let mut error = Error::ended(status).and(circumstances(request, None));
        if let Some(fault) = describe_fault(host.scratch.path(), self.child.id()) {
            error = error.and(format!(", {fault}"));
        }
        error = match signal {
            Some(Signal::SEGV | Signal::BUS) => {
                error.and("; check its indices, and its `args` against its parameters")
            }
            Some(Signal::ABORT) if BAD_ACCESS.iter().any(|words| printed.contains(words)) => error.and(
                "; a kernel made a bad access on the card, at which AMD's runtime ends the process, \
                 so check its indices and its launch",
            ),
            _ => with_likely_cause(error),
        };
        if printed.is_empty() { error } else { error.and(format!("; it last printed:\n{printed}")) }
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

    /// As [`Self::take_printed`], and adds it to what is remembered.
    fn note_printed(&mut self) -> String {
        let printed = self.take_printed();
        if !printed.is_empty() {
            let all = format!("{}\n{printed}", self.last_printed);
            self.last_printed = all
                [all.ceil_char_boundary(all.len().saturating_sub(TAIL_BYTES as usize))..]
                .trim()
                .into();
        }
        printed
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

fn circumstances(request: &Request, place: Option<String>) -> String {
    let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
    format!(" while {}{place}", request.activity())
}

fn with_likely_cause(error: Error) -> Error {
    let signal = error.exit_status().and_then(|status| status.signal());
    error.and(if signal == Some(Signal::KILL.as_raw()) {
        "; it may have run out of memory"
    } else {
        ""
    })
}

fn time_out(deadline: &Deadline<'_>, circumstances: &str) -> Error {
    let advice = match deadline.threads.filter(|threads| *threads > cores()) {
        Some(threads) => format!("{threads} threads take turns on {} cores, so use fewer", cores()),
        None => "look for an endless loop".into(),
    };
    let limit = humantime::format_duration(deadline.shown);
    Error::new(
        ErrorKind::Timeout,
        format!("no answer in {limit}{circumstances}; {advice}, or raise --timeout"),
    )
}

/// Reads the channel until the deadline, Ctrl-C or the worker's end.
struct Wait<'a> {
    process: &'a Process,
    host: &'a Host,
    request: &'a Request,
    deadline: &'a Deadline<'a>,
    waited: Duration,
    limit: Duration,
    /// The last that was taken.
    snapshot: Snapshot,
}

impl<'a> Wait<'a> {
    fn new(
        process: &'a Process,
        host: &'a Host,
        request: &'a Request,
        deadline: &'a Deadline<'a>,
    ) -> Self {
        let (waited, limit, snapshot) = (Duration::ZERO, deadline.limit, Snapshot::default());
        Self { process, host, request, deadline, waited, limit, snapshot }
    }

    /// Gives more time to code that has a reason to be late, and once more after that reason is
    /// gone: after a compiler, the call itself must still have its time.
    fn extend(&mut self) -> bool {
        let had_a_reason = self.waited < self.snapshot.may_take;
        self.snapshot = self.host.snapshot(self.deadline.backend, self.process.child.id());
        self.limit = self.waited + self.deadline.grace;
        had_a_reason || self.waited < self.snapshot.may_take
    }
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
            if self.waited >= self.limit && !self.extend() {
                return Err(TimedOut.into());
            }
        }
    }
}
