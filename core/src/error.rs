//! What went wrong, and what deserves doubt.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use crate::codes::Code;

/// The result of anything in kernmark that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A library, driver, compiler, device or file system is missing or refuses.
    Unavailable,
    /// The backend cannot do what was asked.
    Unsupported,
    /// The user's arguments or files are at fault.
    Invalid,
    /// A source or model did not compile.
    Compile,
    /// The host or the device has too little memory.
    OutOfMemory,
    /// The device stopped answering.
    DeviceLost,
    /// One compile, load or batch took too long.
    Timeout,
    /// The code under test ended its process or panicked.
    Crashed,
    /// The user stopped the run.
    Interrupted,
}

/// A failure. Its message says what happened, where, and what to do next.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// Of a process that has ended, as `wait` gives it.
    #[serde(default)]
    status: Option<i32>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None }
    }

    /// The process that ran the code has ended unasked.
    pub fn ended(status: ExitStatus) -> Self {
        let message = format!("its process ended with {}", status.to_string().replace(": ", " "));
        Self { kind: ErrorKind::Crashed, message, status: Some(status.into_raw()) }
    }

    /// How that process ended, for such an error.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.status.map(ExitStatus::from_raw)
    }

    /// Adds to the end of the message.
    #[must_use]
    pub fn and(self, more: impl std::fmt::Display) -> Self {
        Self { message: format!("{}{more}", self.message), ..self }
    }

    /// An error in the user's arguments or files.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error of a library, driver, compiler, device or file system that is missing or refuses.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the place where it happened in front of the message.
    #[must_use]
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

/// A reason to doubt a result that was reported all the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for programs to match on, such as `not-steady`.
    pub code: String,
    /// What is wrong and what to do.
    pub message: String,
}

impl Warning {
    /// A warning with its code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    /// Whether it has this one of kernmark's own codes.
    pub fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }
}
