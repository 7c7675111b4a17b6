//! Outputs that hold no ordinary numbers, although nothing says that they are wrong.

use kernmark_core::codes::Code;
use kernmark_core::{BufferId, ElementType, Tensor, Warning};
use kernmark_workload::Shapes;

use super::Checker;
use crate::record::{Attempt, Failure};
use crate::verify::nan::{self, ARITHMETIC, Origin};
use crate::verify::verifier::empty_output;
use crate::worker::Void;

impl Checker<'_> {
    /// A warning for an output with void elements, or why a reference that has no others is wrong.
    pub(super) fn void_output(&self, id: BufferId, found: Void) -> Attempt<Option<Warning>> {
        let Void { count: void, all, first_bits, poison } = found;
        let buffer = &self.target.buffers()[id];
        // An integer of a few bits may rightly equal the poison.
        let is_narrow_integer = !buffer.element.is_float() && buffer.element.size() < 4;
        if void == 0 || is_narrow_integer && void < all.max(8) {
            return Ok((all == 0).then(|| empty_output(&buffer.name)));
        }
        let message =
            format!("{void} of {all} elements of `{}` are NaN or were never written", buffer.name);
        if void == all
            && self.verifier.is_reference(self.target)
            && self.verifier.case.policy.shapes == Shapes::Declared
        {
            let role = "a buffer that it reads must have the role `in` or `inout`";
            let cause = match nan::origin(buffer.element, first_bits, poison) {
                Origin::Unwritten => {
                    "it left the first as it was, so check what it writes to".into()
                }
                Origin::Poison => role.into(),
                Origin::Arithmetic => {
                    format!("it wrote a NaN, so check it and its inputs for {ARITHMETIC}")
                }
                Origin::Unknown => format!("check it and its inputs for {ARITHMETIC}, and {role}"),
            };
            return Err(Failure::Wrong(format!("{message}; {cause}")));
        }
        Ok(Some(Warning::new(
            Code::VoidOutput,
            format!("{message}; check the code and its inputs"),
        )))
    }

    /// A warning if repeated iterations took an `inout` buffer out of the ordinary floats.
    pub(super) fn drift(&self, id: BufferId, sample: &Tensor) -> Option<Warning> {
        let least_normal = match sample.element() {
            ElementType::F16 => 6.1e-5,
            ElementType::F64 => f64::MIN_POSITIVE,
            element if element.is_float() => f32::MIN_POSITIVE.into(),
            _ => return None,
        };
        let sizes = sample.values().map(f64::abs);
        let all = sizes.len();
        let zeros = sizes.clone().filter(|size| *size == 0.0).count();
        let odd = sizes
            .filter(|size| *size != 0.0 && !(least_normal..f64::INFINITY).contains(size))
            .count();
        let case = &self.verifier.case;
        let has_faded = zeros * 10 > all * 9 && !case.fills[id].is_zero(&case.buffers[id]);
        let message = format!(
            "`{}` drifted to zero, denormal, infinite or NaN values while it was timed, which can change \
             the speed; choose inputs that keep it in range, write to an `out` buffer, or use --values new",
            case.buffers[id].name
        );
        // A few odd values come by chance, and cost too little to show.
        (odd * 100 > all || has_faded).then(|| Warning::new(Code::Drift, message))
    }
}
