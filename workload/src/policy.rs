//! How a case is checked and timed. The later phases go by this, and never by its kind of source.

use kernmark_core::BufferId;
use serde::Serialize;

/// The default is that of kernels.
#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    /// Whether its code may be believed. If not, it is always verified, and timed on new values.
    pub is_trusted: bool,
    /// Whether loading it is slow each time, and brings threads and memory of its own. Its targets
    /// then never share a worker, and its reference runs only to verify another target.
    pub loads_slowly: bool,
    /// Whether its files and inputs alone decide the right answers. Those are then kept between
    /// runs, and one engine may give them in place of another.
    pub has_fixed_answers: bool,
    /// Whether an iteration is a request, so that requests are counted and may be concurrent.
    pub serves_requests: bool,
    /// Whether extreme elements are planted in its inputs.
    pub plants: bool,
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
            has_fixed_answers: false,
            serves_requests: false,
            plants: true,
            reports_accuracy: false,
            shapes: Shapes::Declared,
            padding_masks: Vec::new(),
            remedies: Remedies {
                changed_input: "if that is meant, make its role `inout`",
                tolerance: "[verify], --rtol and --atol set them",
                same_inputs: "every input is constant",
                refusal: String::new(),
            },
        }
    }
}

/// Who decides the shapes of a case's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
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
    /// The least `atol` where nobody gives one.
    pub least_atol: f64,
    /// Whether it is made from random numbers, so that only a file can tell what is right.
    pub is_random: bool,
    /// The operator that makes its shape depend on the data, if one does.
    pub shaped_by: Option<String>,
}

/// A float is right within `atol + rtol * |expected|`. What is not set follows the element type
/// and the expected values.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}
