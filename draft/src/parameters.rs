//! What a function takes and returns, in a manifest's terms.

use kernmark_core::ElementType;

use crate::types::{Base, Layer, Numbers, Type};

/// Names of integers that are no size, with the value that is safe for them.
const NO_SIZES: [(&str, u32); 22] = [
    ("inc", 1),
    ("incx", 1),
    ("incy", 1),
    ("stride", 1),
    ("step", 1),
    ("dilation", 1),
    ("offset", 0),
    ("start", 0),
    ("begin", 0),
    ("first", 0),
    ("left", 0),
    ("low", 0),
    ("lo", 0),
    ("seed", 0),
    ("flag", 0),
    ("flags", 0),
    ("mode", 0),
    ("pad", 0),
    ("padding", 0),
    ("verbose", 0),
    ("threads", 1),
    ("nthreads", 1),
];

/// How a buffer reaches a function.
#[derive(Clone, Debug, PartialEq)]
pub enum Passing {
    /// As a pointer, with the extents of the array that it is declared as.
    Pointer(Vec<Option<String>>),
    /// As a reference to its only element.
    Single,
    /// As a pointer to each of its rows.
    Rows,
    Vector,
    Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub numbers: Numbers,
    pub is_const: bool,
    pub passing: Passing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Takes {
    Buffer(Buffer),
    Integer,
    /// A value, with a guess at it.
    Value(String),
    Stream,
    /// With the library's prefix, such as `cublas`.
    Handle(String),
    /// A template's parameter that is a type.
    Type,
    /// What only the user can make. It has its type's name where one can be declared.
    Object {
        name: Option<String>,
        is_pointer: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub takes: Takes,
    pub has_default: bool,
    /// For a pointer to an object, a function that returns one, with what that takes.
    pub maker: Option<(String, Vec<Takes>)>,
}

impl Parameter {
    pub fn buffer(&self) -> Option<&Buffer> {
        if let Takes::Buffer(buffer) = &self.takes { Some(buffer) } else { None }
    }

    /// The value of an integer whose name says that it is no size.
    pub fn setting(&self) -> Option<u32> {
        let lower = self.name.to_lowercase();
        NO_SIZES
            .iter()
            .find(|(name, _)| lower.split('_').any(|word| word == *name))
            .map(|(_, value)| *value)
    }

    pub fn is_a_size(&self) -> bool {
        self.takes == Takes::Integer && self.setting().is_none() && !self.has_default
    }
}

pub fn takes(own: Type) -> Takes {
    let Type { base, is_const, layers, is_reference } = own;
    let buffer = |numbers, is_const, passing| Takes::Buffer(Buffer { numbers, is_const, passing });
    let extent =
        |layer: &Layer| if let Layer::Array(extent) = layer { extent.clone() } else { None };
    let is_contiguous = !layers.is_empty() && !layers[1..].contains(&Layer::Pointer);
    match (base, &layers[..]) {
        (Base::Numbers(own), _) if is_contiguous => {
            buffer(own, is_const, Passing::Pointer(layers.iter().map(extent).collect()))
        }
        (Base::Numbers(own), [_, Layer::Pointer]) if own.spelling != "char" => {
            buffer(own, is_const, Passing::Rows)
        }
        (Base::Numbers(own), []) if is_reference && (own.lanes > 1 || !is_const) => {
            buffer(own, is_const, Passing::Single)
        }
        (Base::Numbers(own), []) if own.lanes > 1 => {
            Takes::Object { name: Some(own.spelling), is_pointer: false }
        }
        (Base::Numbers(own), []) => match ElementType::named(&own.element) {
            Some(ElementType::Bool) => Takes::Value("false".into()),
            Some(element) if !element.is_float() => Takes::Integer,
            _ => Takes::Value("1.0f".into()),
        },
        (Base::Void, [Layer::Pointer]) => {
            let bytes =
                Numbers { element: "u8".into(), lanes: 1, spelling: "void".into(), is_plain: true };
            buffer(bytes, is_const, Passing::Pointer(vec![None]))
        }
        (Base::Vector(own), []) => buffer(own, is_const || !is_reference, Passing::Vector),
        (Base::Span(own), []) => buffer(own, is_const, Passing::Span),
        (Base::Enum(first), []) => Takes::Value(first),
        (Base::Other(name), []) if ["cudaStream_t", "hipStream_t"].contains(&&*name) => {
            Takes::Stream
        }
        (Base::Other(name), []) if ["cublasHandle_t", "hipblasHandle_t"].contains(&&*name) => {
            Takes::Handle(name.replace("Handle_t", ""))
        }
        (Base::Other(name), [] | [Layer::Pointer]) if !name.is_empty() => {
            Takes::Object { name: Some(name), is_pointer: !layers.is_empty() }
        }
        _ => Takes::Object { name: None, is_pointer: true },
    }
}

/// What a function returns, if a buffer can hold that.
pub fn result(own: Type) -> Option<Buffer> {
    let plain = |element: &str| Numbers {
        element: element.into(),
        lanes: 1,
        spelling: String::new(),
        is_plain: true,
    };
    let (numbers, passing) = match own.base {
        _ if !own.layers.is_empty() => return None,
        Base::Numbers(numbers) => (numbers, Passing::Single),
        Base::Vector(numbers) => (numbers, Passing::Vector),
        Base::Other(name) if name == "auto" => (plain("f64"), Passing::Single),
        _ => return None,
    };
    Some(Buffer { numbers, is_const: false, passing })
}
