//! One step, compiled and bound to its arguments.

use std::ffi::CString;
use std::ptr::null_mut;

use kernmark_core::{Arg, Error, ErrorKind, Result, Step};

use crate::api::{Api, Handle, Owned, check, number, text};
use crate::device::Id;

const BUILD_LOG: u32 = 0x1183;
const ARG_ADDRESS: u32 = 0x1196;
const ADDRESS_LOCAL: u64 = 0x119C;
const ADDRESS_PRIVATE: u64 = 0x119E;

pub struct Kernel {
    pub name: String,
    pub global: [usize; 3],
    pub local: [usize; 3],
    handle: Owned,
    api: &'static Api,
}

fn c_string(text: String) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid("a source, entry or flag holds a NUL"))
}

fn build(Id(device, api): Id, context: &Owned, step: &Step) -> Result<Owned> {
    let defines = step.defines.iter().map(|(name, value)| match value.element.is_float() {
        true => format!("#define {name} ({:?})\n", value.element.decode(value.bits)),
        false => format!("#define {name} {}\n", value.bits as i64),
    });
    let (head, path) = (defines.collect::<String>(), &step.source.path);
    let source = c_string(format!("{head}#line 1 {path:?}\n{}", step.source.text))?;
    let options = c_string(format!("-cl-kernel-arg-info {}", step.flags.join(" ")))?;
    // SAFETY: the context and the device are alive, both strings end in NUL and outlive the calls,
    // and `text` gives room for as many bytes as it says.
    unsafe {
        let program = Owned::new("clCreateProgramWithSource", api.clReleaseProgram, |status| {
            (api.clCreateProgramWithSource)(context.0, 1, &source.as_ptr(), null_mut(), status)
        })?;
        let status =
            (api.clBuildProgram)(program.0, 1, &device, options.as_ptr(), null_mut(), null_mut());
        if let Err(error) = check("clBuildProgram", status) {
            let get = |room, to, size| {
                (api.clGetProgramBuildInfo)(program.0, device, BUILD_LOG, room, to, size)
            };
            return Err(Error::new(
                ErrorKind::Compile,
                format!("{error}\n{}", text("clGetProgramBuildInfo", get)?),
            ));
        }
        Ok(program)
    }
}

impl Kernel {
    pub fn new(device: Id, context: &Owned, buffers: &[Owned], step: &Step) -> Result<Self> {
        let (launch, size) = (step.launch.and_then(|launch| Some((launch, launch.size?))))
            .ok_or_else(|| Error::invalid("OpenCL needs a `launch` with `groups` and `size`"))?;
        let (program, entry, api) =
            (build(device, context, step)?, c_string(step.entry.clone())?, device.1);
        // SAFETY: the program is built, and the kernel keeps its own reference to it.
        let handle = unsafe {
            Owned::new("clCreateKernel", api.clReleaseKernel, |status| {
                (api.clCreateKernel)(program.0, entry.as_ptr(), status)
            })
        }?;
        let local = size.map(|items| items as usize);
        let global = std::array::from_fn(|axis| local[axis] * launch.groups[axis] as usize);
        let kernel = Self { name: step.entry.clone(), global, local, handle, api };
        for (index, arg) in (0..).zip(&step.args) {
            kernel
                .bind(index, *arg, buffers)
                .map_err(|error| error.at(format!("argument {}", index + 1)))?;
        }
        Ok(kernel)
    }

    /// OpenCL checks only an argument's size, and would take a 64-bit number for a buffer.
    fn bind(&self, index: u32, arg: Arg, buffers: &[Owned]) -> Result<()> {
        let (api, kernel) = (self.api, self.handle.0);
        // SAFETY: the kernel is alive, and `number` gives room for as many bytes as it says.
        let get = |room, to, size| unsafe {
            (api.clGetKernelArgInfo)(kernel, index, ARG_ADDRESS, room, to, size)
        };
        let (bits, size) = match (arg, number("clGetKernelArgInfo", get)?) {
            (_, ADDRESS_LOCAL) => {
                return Err(Error::invalid("declare local memory inside the kernel"));
            }
            (Arg::Scalar(scalar), ADDRESS_PRIVATE) => (scalar.bits, scalar.element.size()),
            (Arg::Scalar(_), _) => {
                return Err(Error::invalid("the kernel takes a buffer, not a number"));
            }
            (Arg::Buffer(_), ADDRESS_PRIVATE) => {
                return Err(Error::invalid("the kernel takes a number, not a buffer"));
            }
            (Arg::Buffer(id), _) => (
                buffers.get(id).ok_or_else(|| Error::invalid("no such buffer"))?.0 as u64,
                size_of::<Handle>(),
            ),
        };
        // SAFETY: the value has at least `size` bytes, which are copied, and is of the parameter's kind.
        check("clSetKernelArg", unsafe {
            (api.clSetKernelArg)(kernel, index, size, bits.to_le_bytes().as_ptr().cast())
        })
    }

    /// Launches it, and gives the launch's event if that is wanted.
    pub fn enqueue(&self, queue: &Owned, wants_event: bool) -> Result<Option<Owned>> {
        let (call, api) = ("clEnqueueNDRangeKernel", self.api);
        let (global, local) = (self.global.as_ptr(), self.local.as_ptr());
        // SAFETY: the queue and the kernel are alive, both sizes have three axes, and on success
        // the call leaves an event where it is given room for one.
        unsafe {
            let launch = |event| {
                (api.clEnqueueNDRangeKernel)(
                    queue.0,
                    self.handle.0,
                    3,
                    null_mut(),
                    global,
                    local,
                    0,
                    null_mut(),
                    event,
                )
            };
            if !wants_event {
                return check(call, launch(null_mut())).map(|()| None);
            }
            let with_event = |status: &mut i32| {
                let mut event = null_mut();
                *status = launch(&raw mut event);
                event
            };
            Owned::new(call, api.clReleaseEvent, with_event).map(Some)
        }
    }
}
