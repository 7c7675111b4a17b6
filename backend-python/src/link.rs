//! The hold on one session: requests, their time-outs, and the file through which contents go.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use kernmark_core::script::COMPILING_LIMIT;
use kernmark_core::text::duration;
use kernmark_core::{Context, Error, ErrorKind, Program, Result};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::clock::Clock;
use crate::server::{self, Server};
use crate::stack::Stack;

/// How often a wait looks at its deadline.
const TICK: Duration = Duration::from_millis(200);

/// What loading and a first call get beyond the time-out: nine more of it, within these bounds.
const LEAST_GRACE: Duration = Duration::from_secs(10);
const MOST_GRACE: Duration = Duration::from_secs(30);

/// What importing libraries may take on a busy machine, however short the time-out is.
const IMPORTING_LIMIT: Duration = Duration::from_secs(60);

/// A profile's spans are the longest answer.
const MOST_ANSWER_BYTES: u64 = 1 << 30;

/// What a request is waited for as. Any may go on for as long as a compiler is seen at work.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Loading,
    FirstCall,
    Batch,
    Checking,
}

impl Patience {
    fn activity(self) -> &'static str {
        match self {
            Self::Loading => "being loaded",
            Self::FirstCall => "running its first iteration",
            Self::Batch => "running a batch",
            Self::Checking => "being verified",
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Value(Value),
    Error(Error),
    /// From the server, with the status of the session's process.
    Ended(i32),
}

pub struct Link {
    server: Server,
    reader: BufReader<UnixStream>,
    /// A file in memory that both sides hold.
    pub contents: File,
    pub clock: Clock,
    /// Of the session's process, once there is one.
    pid: Option<i32>,
    timeout: Duration,
}

impl Link {
    pub fn open(program: &Program, cx: &Context) -> Result<Self> {
        let server = Server::of(program, cx)?;
        let (channel, contents, clock) = Self::connect(&server).map_err(|error| {
            server.failure().unwrap_or(Error::unavailable(format!("cannot reach Python: {error}")))
        })?;
        let (reader, timeout) = (BufReader::new(channel), cx.scripting().timeout);
        let mut link = Self { server, reader, contents, clock, pid: None, timeout };
        link.pid = Some(link.receive(Patience::Loading)?);
        Ok(link)
    }

    /// A session joins this process's group, and prints where this process does.
    fn connect(server: &Server) -> io::Result<(UnixStream, File, Clock)> {
        let channel = server.connect()?;
        channel.set_read_timeout(Some(TICK))?;
        let contents =
            File::from(rustix::fs::memfd_create("kernmark", rustix::fs::MemfdFlags::CLOEXEC)?);
        let (clock, theirs) = Clock::new()?;
        let (out, err) = (io::stdout(), io::stderr());
        let files = [contents.as_fd(), theirs.as_fd(), out.as_fd(), err.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control
            .push(SendAncillaryMessage::ScmRights(&files[..if server.is_caller { 2 } else { 4 }]));
        let group = rustix::process::getpgrp().as_raw_pid().to_le_bytes();
        rustix::net::sendmsg(&channel, &[IoSlice::new(&group)], &mut control, SendFlags::NOSIGNAL)?;
        Ok((channel, contents, clock))
    }

    /// The session's process, unless it is the caller's own.
    pub fn process(&self) -> Option<Pid> {
        Pid::from_raw(self.pid.filter(|_| !self.server.is_caller)?)
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        what: &str,
        mut request: Value,
        patience: Patience,
    ) -> Result<T> {
        request["do"] = json!(what);
        // A session that has ended cannot be written to, and its answer says why.
        let _ = self.reader.get_mut().write_all(format!("{request}\n").as_bytes());
        self.receive(patience)
    }

    fn receive<T: DeserializeOwned>(&mut self, patience: Patience) -> Result<T> {
        let garbled = |error| {
            Error::new(ErrorKind::Crashed, format!("its process answered out of turn: {error}"))
        };
        let line = self.next_line(patience)?;
        match serde_json::from_slice(&line).map_err(garbled)? {
            Answer::Value(value) => serde_json::from_value(value).map_err(garbled),
            Answer::Error(error) => Err(error),
            Answer::Ended(status) => Err(self.crash(status, patience)),
        }
    }

    fn next_line(&mut self, patience: Patience) -> Result<Vec<u8>> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        let grace = self.timeout.saturating_mul(9).clamp(LEAST_GRACE, MOST_GRACE);
        let mut limit = match patience {
            Patience::Batch => self.timeout,
            _ => self.timeout.saturating_add(grace),
        };
        let (mut line, mut waited, mut was_at_work) = (Vec::new(), Duration::ZERO, false);
        loop {
            let start = Instant::now();
            match self.reader.by_ref().take(MOST_ANSWER_BYTES).read_until(b'\n', &mut line) {
                Ok(1..) if line.trim_ascii().is_empty() => line.clear(),
                Ok(1..) => return Ok(line),
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                Ok(0) | Err(_) => return Err(self.loss()),
            }
            // Time that this process spent suspended is not the session's.
            waited += start.elapsed().min(2 * TICK);
            if waited < limit || self.server.is_caller {
                continue;
            }
            let pid = self.pid.or_else(|| self.server.pid()).unwrap_or_default();
            let stack = Stack::of(&self.server.folder, pid);
            // With no line of the user's on the stack, it is libraries that are slow to import.
            let is_importing = patience == Patience::Loading
                && stack.place().is_empty()
                && waited < IMPORTING_LIMIT;
            let is_at_work = stack.is_compiling() || is_importing;
            // After the compiler, the call itself must still have its time.
            if waited >= COMPILING_LIMIT || !is_at_work && !was_at_work {
                return Err(self.time_out(pid, &stack, limit, patience));
            }
            was_at_work = is_at_work;
            limit = waited + grace;
        }
    }

    fn time_out(&self, pid: i32, stack: &Stack, limit: Duration, patience: Patience) -> Error {
        let message = format!(
            "no answer in {} while {}{}; look for an endless loop, or raise --timeout",
            duration(limit.as_nanos() as f64),
            patience.activity(),
            stack.place()
        );
        let error = Error::new(ErrorKind::Timeout, message);
        if self.pid.is_none() {
            self.server.give_up(&error);
        }
        // It fails only where the process has ended.
        let _ = Pid::from_raw(pid).map(|process| kill_process(process, Signal::KILL));
        error
    }

    fn crash(&self, status: i32, patience: Patience) -> Error {
        let place = Stack::left_by(&self.server.folder, self.pid.unwrap_or_default()).place();
        let cause =
            if status == Signal::KILL.as_raw() { "; it may have run out of memory" } else { "" };
        let (status, activity) = (server::describe(status), patience.activity());
        Error::new(
            ErrorKind::Crashed,
            format!("its process ended with {status} while {activity}{place}{cause}"),
        )
    }

    fn loss(&self) -> Error {
        self.server.failure().unwrap_or(Error::new(ErrorKind::Crashed, "its interpreter has gone"))
    }
}
