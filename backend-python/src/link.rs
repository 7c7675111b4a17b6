//! The hold on one session: its requests, and the file through which contents go.
//!
//! It waits without a limit. The harness times its worker out, as it does any other.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use kernmark_core::{Context, Error, ErrorKind, Program, Result};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::clock::Clock;
use crate::protocol::Request;
use crate::server::Server;
use crate::snapshot::Awaited;

const SURELY_BUFFERED_BYTES: usize = 4096;

/// A profile's spans are the longest answer.
const MOST_ANSWER_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer<T> {
    Value(T),
    Error(Error),
    /// From the server, with the status of the session's process.
    Ended(i32),
}

/// The process group that a session is in.
#[derive(Clone, Copy)]
pub enum Group<'a> {
    /// It is frozen and ended with its worker.
    Workers,
    /// It is frozen whenever it has no request.
    Own,
    /// The same, and its first request confines it with this Landlock ruleset.
    Confined(BorrowedFd<'a>),
}

pub struct Link {
    server: Server,
    reader: BufReader<UnixStream>,
    /// A file in memory that both sides hold.
    pub contents: File,
    pub clock: Clock,
    /// Of the session's process.
    pid: i32,
    has_own_group: bool,
    /// From then on, it cannot have its target skipped.
    pub runs_a_candidate: bool,
    scratch: PathBuf,
}

impl Link {
    pub fn open(program: &Program, cx: &Context, group: Group<'_>) -> Result<Self> {
        let server = Server::of(program, cx)?;
        let (channel, contents, clock) = Self::connect(&server, group).map_err(|error| {
            server.failure().unwrap_or(Error::unavailable(format!("cannot reach Python: {error}")))
        })?;
        let (reader, scratch) = (BufReader::new(channel), cx.scratch().to_owned());
        Awaited::Server(server.folder.clone()).note(&scratch);
        let mut link = Self {
            server,
            reader,
            contents,
            clock,
            pid: 0,
            runs_a_candidate: false,
            has_own_group: !matches!(group, Group::Workers),
            scratch,
        };
        link.pid = link.receive()?;
        link.note_loading(true);
        Ok(link)
    }

    /// Tells the harness where to look, should the session be late.
    pub fn note_loading(&self, is_loading: bool) {
        let session =
            Awaited::Session { folder: self.server.folder.clone(), pid: self.pid, is_loading };
        if self.server.is_caller { Awaited::Caller } else { session }.note(&self.scratch);
    }

    /// A session prints where this process does.
    fn connect(server: &Server, group: Group<'_>) -> io::Result<(UnixStream, File, Clock)> {
        let channel = server.connect()?;
        let contents =
            File::from(rustix::fs::memfd_create("kernmark", rustix::fs::MemfdFlags::CLOEXEC)?);
        let (clock, theirs) = Clock::new()?;
        let (out, err) = (io::stdout(), io::stderr());
        let mut files = vec![contents.as_fd(), theirs.as_fd(), out.as_fd(), err.as_fd()];
        if let Group::Confined(ruleset) = group {
            files.push(ruleset);
        }
        files.truncate(if server.is_caller { 2 } else { usize::MAX });
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let group = if matches!(group, Group::Workers) {
            rustix::process::getpgrp().as_raw_pid()
        } else {
            0
        };
        let group = group.to_le_bytes();
        rustix::net::sendmsg(&channel, &[IoSlice::new(&group)], &mut control, SendFlags::NOSIGNAL)?;
        Ok((channel, contents, clock))
    }

    /// The session's process, unless it is the caller's own.
    pub fn process(&self) -> Option<Pid> {
        Pid::from_raw(self.pid).filter(|_| !self.server.is_caller)
    }

    pub fn ask<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        self.send(request)?;
        self.signal(Signal::CONT);
        let reply = self.receive();
        self.signal(Signal::STOP);
        reply
    }

    /// A frozen session finds the request once it goes on.
    pub fn send<R: Request>(&mut self, request: R) -> Result<()> {
        let mut line = serde_json::to_vec(&(R::METHOD, request))
            .map_err(|error| Error::invalid(error.to_string()))?;
        line.push(b'\n');
        // A request that is longer than the socket holds needs a reader.
        if line.len() > SURELY_BUFFERED_BYTES {
            self.signal(Signal::CONT);
        }
        // A session that has ended cannot be written to, and its answer says why.
        let _ = self.reader.get_mut().write_all(&line);
        Ok(())
    }

    /// Signals the session and all that it has started, if they are a group of their own.
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = self.process().filter(|_| self.has_own_group) {
            // It fails only where they have ended, which the next reply tells.
            let _ = kill_process_group(group, signal);
        }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            let read = self.reader.by_ref().take(MOST_ANSWER_BYTES).read_until(b'\n', &mut line);
            if !matches!(read, Ok(1..)) {
                return Err(self.loss());
            }
        }
        match serde_json::from_slice(&line) {
            Ok(Answer::Value(value)) => Ok(value),
            // Only the user ends a run, and a group of its own gets no signal from a terminal.
            Ok(Answer::Error(error))
                if self.has_own_group && error.kind() == ErrorKind::Interrupted =>
            {
                Err(Error::new(ErrorKind::Crashed, error.to_string()))
            }
            Ok(Answer::Error(error))
                if self.runs_a_candidate && error.kind() == ErrorKind::Unsupported =>
            {
                Err(Error::new(ErrorKind::Compile, error.to_string()))
            }
            Ok(Answer::Error(error)) => Err(error),
            Ok(Answer::Ended(status)) => {
                self.signal(Signal::KILL);
                self.has_own_group = false;
                Err(Error::ended(ExitStatus::from_raw(status)))
            }
            Err(error) => Err(Error::new(
                ErrorKind::Crashed,
                format!("its process answered out of turn: {error}"),
            )),
        }
    }

    fn loss(&self) -> Error {
        self.server.failure().unwrap_or(Error::new(ErrorKind::Crashed, "its interpreter has gone"))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
