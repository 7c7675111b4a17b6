//! Messages about the run, kept apart from its results.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::text::printable_lines;
use crate::{Error, Result};

/// How much to say. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Nothing.
    None,
    /// What failed.
    Error,
    /// What deserves doubt.
    Warning,
    /// What was decided, and progress.
    Info,
    /// Everything, with the vendors' own messages.
    Verbose,
}

impl Level {
    /// Every level, from the quietest.
    pub const ALL: [Self; 5] = [Self::None, Self::Error, Self::Warning, Self::Info, Self::Verbose];

    fn name(self) -> &'static str {
        ["none", "error", "warning", "info", "verbose"][self as usize]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(text)))
            .ok_or_else(|| Error::invalid("the levels are none, error, warning, info and verbose"))
    }
}

/// One message.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// How much it matters.
    pub level: Level,
    /// The text, formatted only when it is written.
    pub message: fmt::Arguments<'a>,
}

impl<'a> Record<'a> {
    /// A record. Prefer [`log!`](crate::log), which skips the arguments below the level.
    pub fn new(level: Level, message: fmt::Arguments<'a>) -> Self {
        Self { level, message }
    }
}

/// Where messages go.
pub trait Logger: Send + Sync {
    /// Whether records of this level are wanted now. The answer may change while running.
    fn enabled(&self, level: Level) -> bool;

    /// Takes one record whose level is enabled.
    fn log(&self, record: &Record<'_>);
}

/// Logs a formatted message. Its arguments are evaluated only if the level is enabled.
#[macro_export]
macro_rules! log {
    ($logger:expr, $level:expr, $($message:tt)+) => {{
        let logger: &dyn $crate::Logger = $logger;
        let level: $crate::Level = $level;
        if logger.enabled(level) {
            logger.log(&$crate::Record::new(level, format_args!($($message)+)));
        }
    }};
}

/// Writes `level: message` lines to standard error, a file or any other stream.
pub struct StreamLogger {
    level: AtomicU8,
    stream: Mutex<Box<dyn Write + Send>>,
}

impl StreamLogger {
    /// Logs to a stream.
    pub fn new(stream: impl Write + Send + 'static, level: Level) -> Self {
        Self { level: AtomicU8::new(level as u8), stream: Mutex::new(Box::new(stream)) }
    }

    /// Logs to standard error.
    pub fn stderr(level: Level) -> Self {
        Self::new(std::io::stderr(), level)
    }

    /// Logs to the end of a file, which is made if need be.
    pub fn file(path: &Path, level: Level) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path).map_err(|error| {
            Error::invalid(format!("cannot open the log file {}: {error}", path.display()))
        })?;
        Ok(Self::new(file, level))
    }

    /// Changes the level, from any thread and at any time.
    pub fn set_level(&self, level: Level) {
        self.level.store(level as u8, Ordering::Relaxed);
    }
}

impl Logger for StreamLogger {
    fn enabled(&self, level: Level) -> bool {
        level != Level::None && level as u8 <= self.level.load(Ordering::Relaxed)
    }

    fn log(&self, record: &Record<'_>) {
        let line = format!("{}: {}\n", record.level, printable_lines(&record.message.to_string()));
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        // A full disk or a closed pipe under the log must not cost the results.
        let _ = stream.write_all(line.as_bytes());
    }
}

/// Hands records to the `log` crate under the target `kernmark`. Verbose is its debug level.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogAdapter;

fn facade_level(level: Level) -> Option<::log::Level> {
    match level {
        Level::None => None,
        Level::Error => Some(::log::Level::Error),
        Level::Warning => Some(::log::Level::Warn),
        Level::Info => Some(::log::Level::Info),
        Level::Verbose => Some(::log::Level::Debug),
    }
}

impl Logger for LogAdapter {
    fn enabled(&self, level: Level) -> bool {
        facade_level(level).is_some_and(|level| ::log::log_enabled!(target: "kernmark", level))
    }

    fn log(&self, record: &Record<'_>) {
        if let Some(level) = facade_level(record.level) {
            ::log::log!(target: "kernmark", level, "{}", record.message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_lazy_and_the_level_changes_while_running() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let logger = StreamLogger::file(&path, Level::Warning).unwrap();
        let mut evaluated = 0;
        let mut argument = || {
            evaluated += 1;
            evaluated
        };
        log!(&logger, Level::Info, "hidden {}", argument());
        log!(&logger, Level::Warning, "first {}", argument());
        logger.set_level(Level::Verbose);
        log!(&logger, Level::Verbose, "\x1b[2Jsecond {}", argument());
        logger.set_level(Level::None);
        log!(&logger, Level::Error, "hidden {}", argument());
        log!(&logger, Level::None, "hidden {}", argument());
        let written = std::fs::read_to_string(path).unwrap();
        assert_eq!(written, "warning: first 1\nverbose: \\u{1b}[2Jsecond 2\n");
    }

    #[test]
    fn the_adapter_follows_the_log_crates_level() {
        struct Keep(Mutex<Vec<String>>);
        impl ::log::Log for Keep {
            fn enabled(&self, _: &::log::Metadata<'_>) -> bool {
                true
            }
            fn log(&self, record: &::log::Record<'_>) {
                self.0.lock().unwrap().push(format!("{} {}", record.level(), record.args()));
            }
            fn flush(&self) {}
        }
        static KEEP: Keep = Keep(Mutex::new(Vec::new()));
        ::log::set_logger(&KEEP).unwrap();
        ::log::set_max_level(::log::LevelFilter::Info);
        log!(&LogAdapter, Level::Warning, "kept");
        log!(&LogAdapter, Level::Verbose, "dropped");
        assert_eq!(*KEEP.0.lock().unwrap(), ["WARN kept"]);
    }
}
