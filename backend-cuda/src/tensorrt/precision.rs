//! Which types an engine computes in: the model's own, or those that the builder chooses.

use kernmark_core::text::PRECISIONS;
use kernmark_core::{ElementType, Error, ErrorKind, Program, Result};
use kernmark_host::tf32;

/// The one major version whose builder can choose types. Later ones, and TensorRT-RTX, cannot.
const WEAKLY_TYPED_MAJOR: i32 = 10;

/// What the builder is told. This is the shim's `Types`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Types {
    /// Whether each tensor keeps the model's type. The builder then takes no flag but `tf32`.
    pub strongly_typed: bool,
    pub tf32: bool,
    pub f16: bool,
    pub bf16: bool,
    pub i8: bool,
}

/// The program's `--precision`, as far as the environment allows it.
pub fn in_force(program: &Program) -> Result<&str> {
    let precision = program.settings.get("precision").map_or("tf32", |name| &**name);
    if precision == "tf32" && tf32::is_turned_off() {
        return Ok("f32");
    }
    let is_known = PRECISIONS.contains(&precision);
    is_known.then_some(precision).ok_or_else(|| {
        Error::invalid(format!(
            "the precision is one of {}, not `{precision}`",
            PRECISIONS.join(", ")
        ))
    })
}

/// What the library of this major version is told, for a model whose coarsest type is `of_model`.
pub fn types(asked: &str, of_model: Option<ElementType>, major: i32) -> Result<Types> {
    let is_quantised = of_model == Some(ElementType::I8);
    // With no scales the builder fails, or builds floats that would be reported as integers.
    if asked == "i8" && !is_quantised {
        let message = "--precision i8 needs scales, and this model has none; quantise it, so that \
                       it has QuantizeLinear and DequantizeLinear nodes";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let models_own = Types { strongly_typed: true, tf32: asked != "f32", ..Types::default() };
    if asked == "f32" || asked == "tf32" {
        return Ok(models_own);
    }
    if major == WEAKLY_TYPED_MAJOR {
        return Ok(Types {
            strongly_typed: false,
            tf32: true,
            // Layers that have no int8 form run in f16.
            f16: asked != "bf16",
            bf16: asked == "bf16",
            // A weakly typed network may hold quantising nodes only under this flag.
            i8: is_quantised,
        });
    }
    if asked == "i8" {
        return Ok(models_own);
    }
    let message = format!(
        "this version of TensorRT takes its precision from the model; convert the model to \
         {asked}, and leave out --precision"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::{F16, I8};

    const OWN: Types =
        Types { strongly_typed: true, tf32: true, f16: false, bf16: false, i8: false };
    const CHOSEN: Types = Types { strongly_typed: false, ..OWN };

    #[test]
    fn a_model_keeps_its_own_types_unless_it_is_to_be_lowered() {
        for major in [1, 10, 11] {
            for of_model in [None, Some(F16), Some(I8)] {
                assert_eq!(types("tf32", of_model, major).ok(), Some(OWN));
                assert_eq!(types("f32", of_model, major).ok(), Some(Types { tf32: false, ..OWN }));
            }
        }
    }

    #[test]
    fn only_version_10_lowers_a_model() {
        assert_eq!(types("f16", None, 10).ok(), Some(Types { f16: true, ..CHOSEN }));
        assert_eq!(types("bf16", None, 10).ok(), Some(Types { bf16: true, ..CHOSEN }));
        assert!(types("f16", None, 11).is_err());
        assert!(types("bf16", None, 1).is_err());
    }

    #[test]
    fn int8_is_for_quantised_models_and_lowering_keeps_their_nodes() {
        let mixed = Types { f16: true, i8: true, ..CHOSEN };
        assert_eq!(types("i8", Some(I8), 10).ok(), Some(mixed));
        assert_eq!(types("f16", Some(I8), 10).ok(), Some(mixed));
        assert_eq!(types("i8", Some(I8), 11).ok(), Some(OWN));
        assert!(types("i8", None, 10).is_err());
        assert!(types("i8", Some(F16), 10).is_err());
    }
}
