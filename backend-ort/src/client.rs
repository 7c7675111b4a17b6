//! A further caller of a session, on a thread of its own.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use kernmark_core::{Buffer, Client, ErrorKind, Role};
use ort::AsPointer;
use ort::session::Session;
use ort::value::DynValue;

use crate::error::failure;

/// The library lets several threads run one session, but the crate's own call needs it to itself.
pub fn client(session: &Session, buffers: &[Buffer], inputs: Vec<DynValue>) -> Client {
    let session = session.inner();
    let names = |role| -> Vec<_> {
        let own = buffers.iter().filter(|buffer| buffer.role == role);
        own.map(|buffer| CString::new(&*buffer.name).unwrap_or_default()).collect()
    };
    let names = [names(Role::In), names(Role::Out)];
    Box::new(move |goes_on| {
        let [input_names, output_names] =
            names.each_ref().map(|all| Vec::from_iter(all.iter().map(|name| name.as_ptr())));
        let values: Vec<_> = inputs.iter().map(AsPointer::ptr).collect();
        loop {
            let mut outputs = vec![null_mut(); output_names.len()];
            // SAFETY: the session, the names and the inputs outlive the call, each list has the length
            // that is given for it, and each output that the library makes is released once.
            let outcome = unsafe {
                let status = (ort::api().Run)(
                    session.ptr().cast_mut(),
                    null(),
                    input_names.as_ptr(),
                    values.as_ptr(),
                    values.len(),
                    output_names.as_ptr(),
                    outputs.len(),
                    outputs.as_mut_ptr(),
                );
                for output in outputs.into_iter().filter(|output| !output.is_null()) {
                    (ort::api().ReleaseValue)(output);
                }
                ort::Error::result_from_status(status)
            };
            outcome.map_err(|error| failure(ErrorKind::Invalid, "run the model", error))?;
            if !goes_on() {
                return Ok(());
            }
        }
    })
}
