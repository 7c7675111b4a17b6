//! TensorRT's `ILogger`, as a [`Logger`].

use std::ffi::c_char;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernmark_core::{Context, Error, ErrorKind, Level, Logger, Record, log};
use kernmark_gpu_common::text_at;

/// TensorRT has one log for a process, which any of its threads may write to.
pub static LOG: Log = Log(Mutex::new(State { logger: None, last_error: None, layers: Vec::new() }));

pub struct Log(Mutex<State>);

struct State {
    logger: Option<Arc<dyn Logger>>,
    last_error: Option<String>,
    /// The messages that list an engine's layers.
    layers: Vec<String>,
}

impl Log {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets what was kept, and sends records to this context from now on.
    pub fn attach(&self, cx: &Context) {
        *self.state() =
            State { logger: Some(cx.shared_logger()), last_error: None, layers: Vec::new() };
    }

    /// A failure, with the last error that TensorRT logged.
    pub fn failure(&self, kind: ErrorKind, doing: &str) -> Error {
        let why = self
            .state()
            .last_error
            .take()
            .unwrap_or_else(|| "it gives no reason; see --log-level verbose".into());
        Error::new(kind, format!("TensorRT cannot {doing}: {why}"))
    }

    pub fn take_layers(&self) -> Vec<String> {
        std::mem::take(&mut self.state().layers)
    }
}

impl Logger for Log {
    /// Errors and lists of layers are kept at any level.
    fn enabled(&self, level: Level) -> bool {
        level != Level::None
    }

    fn log(&self, record: &Record<'_>) {
        let (message, mut state) = (record.message.to_string(), self.state());
        if let Some(logger) = &state.logger {
            log!(&**logger, record.level, "TensorRT: {message}");
        }
        if record.level == Level::Error {
            state.last_error = Some(message.trim().into());
        } else if message.contains("Layer(") || message.contains("LayerType: ") {
            state.layers.push(message);
        }
    }
}

/// Called by the shim with an `ILogger::Severity`.
pub unsafe extern "C" fn forward(severity: i32, message: *const c_char) {
    let level = match severity {
        ..=1 => Level::Error,
        2 => Level::Warning,
        3 => Level::Info,
        _ => Level::Verbose,
    };
    // SAFETY: TensorRT passes a C string that lasts for the call.
    log!(&LOG, level, "{}", unsafe { text_at(message) });
}
