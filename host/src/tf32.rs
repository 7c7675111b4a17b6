//! `NVIDIA_TF32_OVERRIDE`, which all of NVIDIA's libraries obey.

use std::ffi::OsString;

/// The variable's value. A TensorRT engine runs only under the one that it was built with.
pub fn override_value() -> Option<OsString> {
    std::env::var_os("NVIDIA_TF32_OVERRIDE")
}

/// Whether TF32 is off, whatever a library is told.
pub fn is_turned_off() -> bool {
    override_value().is_some_and(|value| value == "0")
}
