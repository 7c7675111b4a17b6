//! Between kernmark's types and errors and tract's.

use kernmark_core::{Buffer, ElementType, Error, ErrorKind, Result};
use tract_onnx::prelude::{DatumType, TractError};

/// Where tract failed and why. What lies between, and the end of each, are dumps of its own types.
pub fn briefly(error: &TractError) -> String {
    let mut ends = vec![error.to_string(), error.root_cause().to_string()];
    ends.dedup();
    let cut = |text: &String| match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.clone(),
    };
    ends.iter().map(cut).collect::<Vec<_>>().join(": ")
}

pub fn failed(error: TractError) -> Error {
    let message = format!("tract failed: {}; check the inputs' shapes and values", briefly(&error));
    Error::new(ErrorKind::Invalid, message)
}

pub fn zeros(buffer: &Buffer) -> Result<tract_onnx::prelude::Tensor> {
    tract_onnx::prelude::Tensor::zero_dt(datum_type(buffer.element)?, &buffer.shape).map_err(failed)
}

pub fn datum_type(element: ElementType) -> Result<DatumType> {
    Ok(match element {
        ElementType::F16 => DatumType::F16,
        ElementType::F32 => DatumType::F32,
        ElementType::F64 => DatumType::F64,
        ElementType::Bool => DatumType::Bool,
        ElementType::I8 => DatumType::I8,
        ElementType::I16 => DatumType::I16,
        ElementType::I32 => DatumType::I32,
        ElementType::I64 => DatumType::I64,
        ElementType::U8 => DatumType::U8,
        ElementType::U16 => DatumType::U16,
        ElementType::U32 => DatumType::U32,
        ElementType::U64 => DatumType::U64,
        other => {
            let message = format!("tract has no {other}; export the model in f32 or f16");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    })
}
