//! Between the library's values and the tensors that kernmark [holds](kernmark_model::values) them as.

use kernmark_core::{ElementType, Error, ErrorKind, Result, Tensor};
use kernmark_model::test_data;
use kernmark_model::values::{self, Narrow, strings};
use ort::memory::Allocator;
use ort::value::{DynTensor, DynValue, DynValueTypeMarker, Sequence, TensorElementType, ValueType};

use crate::error::failure;

const PLAIN: [(ElementType, TensorElementType); 13] = [
    (ElementType::F16, TensorElementType::Float16),
    (ElementType::Bf16, TensorElementType::Bfloat16),
    (ElementType::F32, TensorElementType::Float32),
    (ElementType::F64, TensorElementType::Float64),
    (ElementType::Bool, TensorElementType::Bool),
    (ElementType::I8, TensorElementType::Int8),
    (ElementType::I16, TensorElementType::Int16),
    (ElementType::I32, TensorElementType::Int32),
    (ElementType::I64, TensorElementType::Int64),
    (ElementType::U8, TensorElementType::Uint8),
    (ElementType::U16, TensorElementType::Uint16),
    (ElementType::U32, TensorElementType::Uint32),
    (ElementType::U64, TensorElementType::Uint64),
];

fn plain(of: TensorElementType) -> Option<ElementType> {
    PLAIN.iter().find(|(_, own)| *own == of).map(|(element, _)| *element)
}

fn narrow(of: TensorElementType) -> Option<Narrow> {
    Some(match of {
        TensorElementType::Float8E4M3FN => Narrow::F8e4m3,
        TensorElementType::Float8E4M3FNUZ => Narrow::F8e4m3Fnuz,
        TensorElementType::Float8E5M2 => Narrow::F8e5m2,
        TensorElementType::Float8E5M2FNUZ => Narrow::F8e5m2Fnuz,
        TensorElementType::Float8E8M0 => Narrow::F8e8m0,
        TensorElementType::Float4E2M1 => Narrow::F4e2m1,
        TensorElementType::Uint4 => Narrow::U4,
        TensorElementType::Int4 => Narrow::I4,
        TensorElementType::Uint2 => Narrow::U2,
        TensorElementType::Int2 => Narrow::I2,
        _ => return None,
    })
}

fn lacks(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("kernmark cannot pass {what} to or from ONNX Runtime"),
    )
}

/// The type of an input, where that is not held as it is.
pub fn converted_type(input: &ValueType) -> Option<&ValueType> {
    match input {
        ValueType::Optional(inner) => converted_type(inner),
        other => other.tensor_type().and_then(plain).is_none().then_some(other),
    }
}

fn unready(error: ort::Error) -> Error {
    failure(ErrorKind::OutOfMemory, "allocate", error)
}

fn filled(of: TensorElementType, shape: &[usize], bytes: &[u8]) -> Result<DynTensor> {
    let mut value = DynTensor::new(&Allocator::default(), of, shape).map_err(unready)?;
    fill(&mut value, bytes).map(|()| value)
}

/// A copy of a tensor, in its own type.
pub fn to_plain(tensor: &Tensor) -> Result<DynTensor> {
    let of = PLAIN.iter().find(|(own, _)| *own == tensor.element());
    filled(of.ok_or_else(|| lacks(tensor.element()))?.1, tensor.shape(), tensor.bytes())
}

/// The value of this type that a tensor holds.
pub fn to_converted(tensor: &Tensor, of: &ValueType) -> Result<DynValue> {
    if of.is_sequence() {
        let members = test_data::members(tensor.bytes())?;
        if members.is_empty() {
            return Err(lacks("an empty sequence"));
        }
        let members = members.iter().map(to_plain).collect::<Result<Vec<_>>>()?;
        return Ok(Sequence::new(members).map_err(unready)?.into_dyn());
    }
    let element = of.tensor_type().ok_or_else(|| lacks(of))?;
    if element == TensorElementType::String {
        let (shape, all) = strings::unpadded(tensor);
        let all: Vec<_> =
            all.into_iter().map(|own| String::from_utf8_lossy(own).into_owned()).collect();
        let value = ort::value::Tensor::from_string_array((shape, &all[..]));
        return Ok(value.map_err(unready)?.into_dyn());
    }
    let packed = narrow(element).ok_or_else(|| lacks(of))?.pack(tensor);
    Ok(filled(element, tensor.shape(), &packed)?.into_dyn())
}

/// Replaces all of a tensor that the default allocator has made.
pub fn fill(tensor: &mut DynTensor, bytes: &[u8]) -> Result<()> {
    if tensor.data_type().byte_size(tensor.shape().num_elements()) != Some(bytes.len()) {
        return Err(Error::invalid(format!(
            "{} bytes do not make {}",
            bytes.len(),
            tensor.dtype()
        )));
    }
    if !bytes.is_empty() {
        // SAFETY: the tensor is in the host's memory, and has as many bytes.
        unsafe {
            tensor.data_ptr_mut().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
    Ok(())
}

/// The extents and the bytes of a tensor of numbers in the host's memory.
pub fn look_at(tensor: &DynTensor) -> Result<(Vec<usize>, &[u8])> {
    let shape: Vec<_> = tensor.shape().iter().map(|extent| *extent as usize).collect();
    let size = tensor.data_type().byte_size(shape.iter().product());
    match size.filter(|_| tensor.memory_info().is_cpu_accessible()) {
        None => Err(lacks(tensor.dtype())),
        Some(0) => Ok((shape, &[])),
        Some(size) => {
            // SAFETY: the tensor is in the host's memory, has so many bytes, and outlives the slice.
            let bytes = unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), size) };
            Ok((shape, bytes))
        }
    }
}

pub fn from_tensor(tensor: &DynTensor) -> Result<Tensor> {
    let of = *tensor.data_type();
    if of == TensorElementType::String {
        let (shape, all) = tensor.try_extract_strings().map_err(unread)?;
        return strings::padded(&Vec::from_iter(shape.iter().map(|own| *own as usize)), &all, 1);
    }
    let (shape, bytes) = look_at(tensor)?;
    match (plain(of), narrow(of)) {
        (Some(element), _) => Tensor::new(element, shape, bytes.to_vec()),
        (_, Some(narrow)) => narrow.unpack(shape, bytes),
        _ => Err(lacks(of)),
    }
}

/// `held` is the type of a sequence with no members.
pub fn from_value(value: &DynValue, held: ElementType) -> Result<Tensor> {
    match value.dtype() {
        ValueType::Sequence(_) => {
            let members = value.try_extract_sequence::<DynValueTypeMarker>().map_err(unread)?;
            let members = members.iter().map(|member| from_value(member, held));
            values::joined(&members.collect::<Result<Vec<_>>>()?, held)
        }
        ValueType::Map { key: TensorElementType::String, .. } => {
            Ok(by_key(value.try_extract_key_values::<String, f32>().map_err(unread)?))
        }
        ValueType::Map { .. } => {
            Ok(by_key(value.try_extract_key_values::<i64, f32>().map_err(unread)?))
        }
        _ => from_tensor(&*value.view().downcast().map_err(unread)?),
    }
}

fn by_key<K: Ord>(mut map: Vec<(K, f32)>) -> Tensor {
    map.sort_by(|a, b| a.0.cmp(&b.0));
    let mut bits = map.iter().map(|(_, value)| u64::from(value.to_bits()));
    Tensor::from_bits(ElementType::F32, vec![map.len()], || bits.next().unwrap_or_default())
}

fn unread(error: ort::Error) -> Error {
    failure(ErrorKind::Invalid, "give an output", error)
}
