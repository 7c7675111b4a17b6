//! Holds the buffers of a C function's `args` to what its pointers point to.
//!
//! C cannot ask for a parameter's type. So the function is called with pointers to each type that the
//! buffer is not, a line each, and a line that the compiler does not warn of gives the type away.

use kernmark_core::{Arg, Buffer, Context, Error, ErrorKind, Result, Step};

use crate::builder::Builder;
use crate::unit::Unit;
use crate::wrapper::is_c_entry;
use crate::{Platform, types};

const PROBES: &str = "<probes>";

/// Only `void *` takes a pointer to this.
const ANY: &str = "struct kernmark_other";

/// Fails where a buffer is given to a pointer to another type.
pub fn check_pointees(step: &Step, buffers: &[Buffer], cx: &Context) -> Result<()> {
    if !is_c_entry(step) {
        return Ok(());
    }
    let mut probes = Vec::new();
    for (index, arg) in step.args.iter().enumerate() {
        if let Arg::Buffer(id) = arg
            && let Some(buffer) = buffers.get(*id)
        {
            let pointees =
                [ANY].into_iter().chain(types::mistaken_pointees(buffer.element, buffer.role));
            probes.extend(pointees.map(|pointee| (index, buffer, pointee)));
        }
    }

    let builder = Builder::new(step, buffers, Platform::Host, cx);
    let mut code = format!(
        "#pragma GCC diagnostic warning \"-Wincompatible-pointer-types\"\n\
         #pragma GCC diagnostic warning \"-Wpointer-sign\"\n\
         {ANY};\nvoid kernmark_probes(const char *kernmark_args) {{\n#line 1 \"{PROBES}\"\n"
    );
    for (probed, _, pointee) in &probes {
        let pointer_to =
            |index| Ok(format!("{} *", if index == *probed { pointee } else { "void" }));
        code += &format!("({})({});\n", step.entry, builder.wrapper.arguments(pointer_to)?);
    }
    let log = builder.object(&Unit::first(&builder.wrapper, "", &(code + "}\n"))?)?.report.log;

    let is_taken = |number: usize| !log.contains(&format!("{PROBES}:{}:", number + 1));
    let mut takes_any = false;
    for (number, (index, buffer, pointee)) in probes.into_iter().enumerate() {
        if pointee == ANY {
            takes_any = is_taken(number);
        } else if !takes_any && is_taken(number) {
            let message = format!(
                "argument {} is `{}`, which holds {}, and `{}` takes a pointer to {pointee}; make them agree",
                index + 1,
                buffer.name,
                buffer.element,
                step.entry
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
    }
    Ok(())
}
