//! How kernmark holds ONNX's values. Each is one tensor of a type that kernmark has.
//!
//! | In the graph | Held as |
//! |---|---|
//! | Floats of 8 bits or fewer | f32 |
//! | Integers of under 8 bits | i8 |
//! | Strings | Their UTF-8 along one more dimension, padded with zeros |
//! | A map | Its values, in the order of its keys |
//! | A sequence that it gives | Its members along a new first dimension, or end to end where their shapes differ |
//! | A sequence that it takes | The bytes of its file of test data, which alone tell the members' shapes |

mod narrow;
pub mod strings;

use kernmark_core::{ElementType, Result, Tensor};
pub use narrow::Narrow;

use crate::proto::{STRING, Type, element};

/// Whether ONNX's `TensorProto.DataType` of this number is held as it is.
pub fn is_plain(data_type: i32) -> bool {
    element(data_type).is_some()
}

/// The type that the elements of a tensor are held in.
pub(crate) fn held_element(data_type: i32) -> Option<ElementType> {
    if data_type == STRING {
        return Some(ElementType::U8);
    }
    element(data_type).or_else(|| Some(Narrow::numbered(data_type)?.held_in()))
}

/// The same for a value of any type.
pub(crate) fn held_type(of: &Type) -> Option<ElementType> {
    let of_map = |of: &Type| {
        let values = of.map.as_ref()?.values.as_ref()?.tensor.as_ref()?;
        element(values.elem_type).filter(|own| *own == ElementType::F32)
    };
    match (&of.tensor, &of.sequence) {
        (Some(tensor), _) => held_element(tensor.elem_type),
        (_, Some(sequence)) => {
            let member = sequence.member.as_ref()?;
            member.tensor.as_ref().map_or_else(|| of_map(member), |own| element(own.elem_type))
        }
        _ => of_map(of),
    }
}

/// The members of a sequence as one tensor.
pub fn joined(members: &[Tensor], element: ElementType) -> Result<Tensor> {
    let bytes: Vec<u8> = members.iter().flat_map(Tensor::bytes).copied().collect();
    let shape = match members.first().map(Tensor::shape) {
        Some(first) if members.iter().all(|member| member.shape() == first) => {
            [&[members.len()], first].concat()
        }
        _ => vec![bytes.len() / element.size()],
    };
    Tensor::new(element, shape, bytes)
}
