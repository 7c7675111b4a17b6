//! The `.pb` files of ONNX's `test_data_set_N` folders. Each holds one input or one output.

use kernmark_core::{ElementType, Error, Result, Tensor};
use prost::Message;

use crate::proto::{STRING, element};
use crate::values::{self, Narrow, strings};

/// ONNX's `TensorProto`, with every field that may hold its elements.
#[derive(Clone, PartialEq, Message)]
struct Saved {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    floats: Vec<f32>,
    /// Integers of up to 32 bits, and the bits of floats of fewer.
    #[prost(int32, repeated, tag = "5")]
    narrow: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    strings: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "7")]
    signed: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "vec", tag = "9")]
    raw: Vec<u8>,
    #[prost(double, repeated, tag = "10")]
    doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    unsigned: Vec<u64>,
}

/// ONNX's `SequenceProto`. An `OptionalProto` has its tensor in the same field.
#[derive(Clone, PartialEq, Message)]
struct Several {
    #[prost(message, repeated, tag = "3")]
    tensors: Vec<Saved>,
    #[prost(message, repeated, tag = "6")]
    maps: Vec<Map>,
}

#[derive(Clone, PartialEq, Message)]
struct Map {
    #[prost(int64, repeated, tag = "3")]
    keys: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "4")]
    string_keys: Vec<Vec<u8>>,
    #[prost(message, optional, tag = "5")]
    values: Option<Several>,
}

/// What the graph says that a value is. Its file does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// A tensor.
    Tensor,
    /// A tensor that the graph could do without.
    Optional,
    /// A sequence of tensors or of maps that the graph gives.
    Sequence,
    /// A sequence of tensors that the graph takes.
    InputSequence,
    /// A map.
    Map,
}

/// The name in a file that holds a tensor, if it has one.
pub fn name_in(file: &[u8]) -> Option<String> {
    Saved::decode(file).ok().map(|saved| saved.name).filter(|name| !name.is_empty())
}

fn damaged(error: prost::DecodeError) -> Error {
    Error::invalid(format!(
        "not a value in ONNX's format ({error}); write it with onnx.save_tensor"
    ))
}

/// The tensors in the file of a sequence.
pub fn members(file: &[u8]) -> Result<Vec<Tensor>> {
    Several::decode(file).map_err(damaged)?.tensors.into_iter().map(Saved::into_tensor).collect()
}

/// A file's value, as [`crate::values`] holds it. `held` is the type of a sequence with no members.
pub fn decode(file: &[u8], container: Container, held: ElementType) -> Result<Tensor> {
    match container {
        Container::Tensor => Saved::decode(file).map_err(damaged)?.into_tensor(),
        Container::Optional => {
            let tensor = Several::decode(file).map_err(damaged)?.tensors.pop();
            tensor.ok_or_else(|| Error::invalid("it holds no tensor"))?.into_tensor()
        }
        Container::InputSequence => {
            members(file)?;
            Tensor::new(ElementType::U8, vec![file.len()], file.to_vec())
        }
        Container::Map => Map::decode(file).map_err(damaged)?.into_tensor(held),
        Container::Sequence => {
            let Several { tensors, maps } = Several::decode(file).map_err(damaged)?;
            let tensors = tensors.into_iter().map(Saved::into_tensor);
            let members = tensors.chain(maps.into_iter().map(|map| map.into_tensor(held)));
            values::joined(&members.collect::<Result<Vec<_>>>()?, held)
        }
    }
}

impl Saved {
    fn into_tensor(self) -> Result<Tensor> {
        let shape = self.dims.iter().map(|extent| usize::try_from(*extent));
        let shape: Vec<_> = shape
            .collect::<Result<_, _>>()
            .map_err(|_| Error::invalid(format!("its shape is {:?}", self.dims)))?;
        match (element(self.data_type), Narrow::numbered(self.data_type)) {
            (Some(element), _) => Tensor::new(element, shape, self.into_bytes(element.size())),
            (_, Some(narrow)) => narrow.unpack(shape, &self.into_bytes(1)),
            _ if self.data_type == STRING => strings::padded(&shape, &self.strings, 1),
            _ => Err(Error::invalid(format!(
                "it holds no tensor of a known type, but of ONNX's number {}",
                self.data_type
            ))),
        }
    }

    /// Its elements, from whichever field has them, with so many bytes for each that is listed.
    fn into_bytes(self, size: usize) -> Vec<u8> {
        let bits = (self.floats.iter().map(|own| u64::from(own.to_bits())))
            .chain(self.doubles.iter().map(|own| own.to_bits()))
            .chain(self.narrow.iter().map(|own| *own as u64))
            .chain(self.signed.iter().map(|own| *own as u64))
            .chain(self.unsigned);
        let mut bytes = self.raw;
        bytes.extend(bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(size)));
        bytes
    }
}

impl Map {
    fn into_tensor(self, held: ElementType) -> Result<Tensor> {
        let values = self.values.unwrap_or_default().tensors.into_iter().map(Saved::into_tensor);
        let mut values: Vec<_> = (0..).zip(values.collect::<Result<Vec<_>>>()?).collect();
        values.sort_by_key(|(index, _)| (self.keys.get(*index), self.string_keys.get(*index)));
        let bytes: Vec<_> = values.iter().flat_map(|(_, value)| value.bytes()).copied().collect();
        Tensor::new(held, vec![values.len()], bytes)
    }
}
