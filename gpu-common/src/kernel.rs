//! One loaded kernel, bound to its arguments.

use kernmark_core::codes::Code;
use kernmark_core::{Arg, Context, Error, ErrorKind, Launch, Result, Step, Warning};

use crate::compile::{self, Compiler};
use crate::{Handle, Session, ready};

pub struct Kernel {
    pub entry: String,
    pub function: Handle,
    pub launch: Launch,
    pub warnings: Vec<Warning>,
    /// Each argument's bits. Both vendors' devices are little-endian, so a narrow one is at the start.
    values: Box<[u64]>,
    /// Into `values`.
    pointers: Box<[Handle]>,
}

impl Kernel {
    /// `addresses` has one for each buffer.
    pub fn load(
        session: &mut Session,
        compiler: &dyn Compiler,
        step: &Step,
        addresses: &[u64],
        cx: &Context,
    ) -> Result<Self> {
        let place = format!("`{}` in {}", step.entry, step.source.path.display());
        let launch = compile::launch_of(step)?;
        let build = compile::build(compiler, step, &[], &session.driver.card().architecture, cx)?;
        let module = session.load(&build.image).map_err(|error| error.at(&place))?;
        let function = session
            .driver
            .function(module, &build.symbol, launch.shared_bytes)
            .map_err(|error| error.at(&place))?;

        let mut warnings = Vec::new();
        if compile::is_ready(step) {
            let given = ready::argument_sizes(step);
            match session.driver.parameter_sizes(function) {
                Some(taken) if taken != given => {
                    let message = format!(
                        "{place} takes parameters of {taken:?} bytes, and `args` has {given:?}; make them agree"
                    );
                    return Err(Error::new(ErrorKind::Compile, message));
                }
                Some(_) => {}
                None => {
                    let message = format!(
                        "this driver cannot tell whether `args` match {place}; check them yourself"
                    );
                    warnings.push(Warning::new(Code::UncheckedArguments, message));
                }
            }
        }
        let value = |arg: &Arg| match arg {
            Arg::Buffer(id) => {
                addresses.get(*id).copied().ok_or_else(|| Error::invalid(format!("no buffer {id}")))
            }
            Arg::Scalar(scalar) => Ok(scalar.bits),
        };
        let mut values: Box<[u64]> = step.args.iter().map(value).collect::<Result<_>>()?;
        let pointers = pointers_to(&mut values);
        Ok(Self { entry: step.entry.clone(), function, launch, warnings, values, pointers })
    }

    /// Gives its arguments other bits, from the first on.
    pub fn set_values(&mut self, values: &[u64]) {
        self.values.iter_mut().zip(values).for_each(|(own, new)| *own = *new);
        self.pointers = pointers_to(&mut self.values);
    }

    pub fn queue(&self, session: &Session) -> Result<()> {
        let args = self.pointers.as_ptr().cast_mut();
        // SAFETY: the compiler or the driver has held the arguments to the kernel's parameters, or
        // else the user is told to. The driver only reads them.
        let queued =
            unsafe { session.driver.launch(self.function, &self.launch, args, session.stream) };
        queued.map_err(|error| {
            let (Launch { groups, shared_bytes, .. }, size) =
                (self.launch, self.launch.size.unwrap_or_default());
            error.at(format!(
                "`{}` in {groups:?} groups of {size:?} with {shared_bytes} shared bytes",
                self.entry
            ))
        })
    }
}

fn pointers_to(values: &mut [u64]) -> Box<[Handle]> {
    values.iter_mut().map(|value| std::ptr::from_mut(value).cast()).collect()
}
