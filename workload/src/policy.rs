//! How a case is checked and timed. The later phases go by this, and never by its kind of source.

use kernmark_core::script::Guards;
use kernmark_core::{BufferId, ElementType, OwnCheck};
use serde::Serialize;

/// The default is that of kernels.
#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    /// Whether its code may be believed. If not, it is always verified, and timed on new values.
    pub is_trusted: bool,
    /// Whether loading it is slow each time, and brings threads and memory of its own. Its targets
    /// then never share a worker, and its reference runs only to verify another target.
    pub loads_slowly: bool,
    /// Whether it builds libraries. A process loads only one of each name, so two versions must not
    /// share a worker.
    pub has_own_libraries: bool,
    /// Whether its files and inputs alone decide the right answers. Those are then kept between
    /// runs, and one engine may give them in place of another.
    pub has_fixed_answers: bool,
    /// Whether an iteration is a request, so that requests are counted and may be concurrent.
    pub serves_requests: bool,
    /// Whether each iteration needs an untimed step before it, so that none are batched.
    pub is_timed_singly: bool,
    /// Whether it is timed at all. Otherwise it is only verified.
    pub is_timed: bool,
    /// What it means that an output is not the reference's.
    pub disagreement: Disagreement,
    /// Whether extreme elements are planted in its inputs.
    pub plants: bool,
    /// The other inputs that variants are tried on.
    pub trials: Trials,
    /// The coarsest float type among the weights that the code holds beside its inputs.
    pub weights: Option<ElementType>,
    /// Whether a trial moves those weights.
    pub varies_weights: bool,
    /// Whether a trial makes several calls in a row, and restores no state between them.
    pub carries_state: bool,
    /// What further trials must reach.
    pub guards: Guards,
    /// The user's own check, which judges what is returned in place of the comparison.
    pub own_check: Option<OwnCheck>,
    /// Why no variant can be said to pass, if none can.
    pub unverifiable: Option<String>,
    /// Whether its variants are other files, which may differ from the first and are then approximate.
    pub allows_approximations: bool,
    /// Whether a row says how near its outputs are.
    pub reports_accuracy: bool,
    /// Who decides the shapes of its outputs.
    pub shapes: Shapes,
    /// The inputs that tell which positions of an output are padding, and are not compared.
    pub padding_masks: Vec<BufferId>,
    /// What the user is told to do.
    pub remedies: Remedies,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            is_trusted: true,
            loads_slowly: false,
            has_own_libraries: false,
            has_fixed_answers: false,
            serves_requests: false,
            is_timed_singly: false,
            is_timed: true,
            disagreement: Disagreement::Wrong,
            plants: true,
            trials: Trials::WhereIsolated,
            weights: None,
            varies_weights: false,
            carries_state: false,
            guards: Guards::default(),
            own_check: None,
            unverifiable: None,
            allows_approximations: false,
            reports_accuracy: false,
            shapes: Shapes::Declared,
            padding_masks: Vec::new(),
            remedies: Remedies {
                changed_input: "if that is meant, make its role `inout`",
                tolerance: "[verify], --rtol and --atol set them",
                nan: " (outputs, scratch buffers and what lies around a buffer start as NaN)",
                same_inputs: "every input is constant",
                refusal: String::new(),
            },
        }
    }
}

/// What becomes of a variant whose output is not the reference's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Disagreement {
    /// It is wrong.
    Wrong,
    /// It is unverified, since the variants need not compute the same.
    Unverified,
    /// It gets a warning, since its runner holds it to another rule, and that one decides.
    Warned,
}

/// Which inputs outside the declared range a case gets. Code may crash on them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Trials {
    /// None.
    None,
    /// All, where a crash costs only a worker.
    WhereIsolated,
    /// Only inputs that have both signs are changed. The others may be probabilities, at which an
    /// assertion on a card would end the caller's context.
    OfSignedInputs,
    /// All, since its code fails by an exception or a panic.
    Always,
}

/// Who decides the shapes of a case's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Shapes {
    /// The user, with the buffers.
    Declared,
    /// Each engine. They differ in the shape of a lone number.
    Inferred,
    /// The code, which must return just the reference's.
    Returned,
}

/// The parts of messages that depend on how the user wrote the case.
#[derive(Clone, Debug, Serialize)]
pub struct Remedies {
    /// Where a variant has changed an input.
    pub changed_input: &'static str,
    /// Where an element is outside its tolerance.
    pub tolerance: &'static str,
    /// What follows an element that is NaN.
    pub nan: &'static str,
    /// Why the inputs are the same each time, where they are.
    pub same_inputs: &'static str,
    /// What follows a refusal or a crash that the generated inputs may have caused.
    pub refusal: String,
}

/// What one output is held to, beyond the case's tolerance.
#[derive(Clone, Debug, Default, Serialize)]
pub struct OutputRule {
    /// In place of the case's.
    pub tolerance: Tolerance,
    /// The `rtol` where nobody gives one, in place of its type's.
    pub usual_rtol: Option<f64>,
    /// The type that it was worked out in, where that is coarser than its own.
    pub precision: Option<ElementType>,
    /// Whether the user's own check judges it.
    pub has_own_check: bool,
    /// The least `atol` where nobody gives one.
    pub least_atol: f64,
    /// Whether it is made from random numbers, so that only a file can tell what is right.
    pub is_random: bool,
    /// Whether its bytes along the last dimension are one string.
    pub is_text: bool,
    /// The operator that makes its shape depend on the data, if one does.
    pub shaped_by: Option<String>,
}

/// An element is right within `atol + rtol * |expected|`. With neither set, kernmark measures what
/// rounding explains. With one, the other follows the element type and the expected values.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Tolerance {
    /// The relative part.
    pub rtol: Option<f64>,
    /// The absolute part.
    pub atol: Option<f64>,
    /// The share of an output's elements that may be outside it.
    pub mismatch: Option<f64>,
}

impl Tolerance {
    /// Whether either part is set.
    pub fn is_given(self) -> bool {
        self.rtol.or(self.atol).is_some()
    }

    /// With the other's values where it has none.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            rtol: self.rtol.or(other.rtol),
            atol: self.atol.or(other.atol),
            mismatch: self.mismatch.or(other.mismatch),
        }
    }
}
