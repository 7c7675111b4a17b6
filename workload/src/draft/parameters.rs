//! What a function takes.

use kernmark_core::ElementType::{self, *};
use kernmark_host::tokens::Token;

#[derive(Clone, Debug, PartialEq)]
pub enum Takes {
    /// With its element type, or the name of the template's parameter that stands for it.
    Buffer {
        element: String,
        is_const: bool,
    },
    Integer,
    Float,
    Bool,
    Stream,
    /// With the library's prefix, such as `cublas`.
    Handle(String),
    /// A template's parameter that is a type.
    Type,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub takes: Takes,
    pub has_default: bool,
}

/// The parameters in a list. `types` are those of the function's template.
pub fn read(list: &[Token<'_>], types: &[Parameter]) -> Vec<Parameter> {
    let mut depth = 0;
    let is_between = |token: &Token<'_>| {
        depth += match token.text {
            "(" | "<" | "[" | "{" => 1,
            ")" | ">" | "]" | "}" => -1,
            _ => 0,
        };
        token.text == "," && depth == 0
    };
    let is_one = |own: &&[Token<'_>]| !own.is_empty() && (own.len() > 1 || own[0].text != "void");
    let all = list.split(is_between).filter(is_one).enumerate();
    all.map(|(index, own)| parameter(own, index, types)).collect()
}

fn parameter(tokens: &[Token<'_>], index: usize, types: &[Parameter]) -> Parameter {
    let texts = tokens.iter().map(|token| token.text);
    let declared: Vec<_> = texts.clone().take_while(|text| !["=", "["].contains(text)).collect();
    let is_telling = |text: &&str| {
        !["const", "volatile", "std", "::", "*", "&"].contains(text) && !text.contains("restrict")
    };
    let mut words: Vec<_> = declared.iter().copied().filter(is_telling).collect();
    let is_named = words.len() > 1 && element_of(&words).is_none();
    let name = if is_named { words.pop().map(String::from) } else { None };

    let pointers =
        texts.clone().take_while(|text| *text != "=").filter(|text| ["*", "["].contains(text));
    let is_a_type =
        |word: &str| types.iter().any(|own| own.name == word && own.takes == Takes::Type);
    let is_const = declared.iter().take_while(|text| **text != "*").any(|text| *text == "const");
    let takes = match (pointers.count(), element_of(&words), &words[..]) {
        (0, _, ["typename" | "class"]) => Takes::Type,
        (0, _, ["cudaStream_t" | "hipStream_t"]) => Takes::Stream,
        (0, _, [handle @ ("cublasHandle_t" | "hipblasHandle_t")]) => {
            Takes::Handle(handle.replace("Handle_t", ""))
        }
        (0, _, [word]) if is_a_type(word) => Takes::Float,
        (0, Some(Bool), _) => Takes::Bool,
        (0, Some(element), _) if element.is_float() => Takes::Float,
        (0, Some(_), _) => Takes::Integer,
        (1, Some(element), _) => Takes::Buffer { element: element.to_string(), is_const },
        (1, _, [word]) if is_a_type(word) => Takes::Buffer { element: word.to_string(), is_const },
        _ => Takes::Unknown,
    };
    Parameter {
        name: name.unwrap_or_else(|| format!("argument{}", index + 1)),
        takes,
        has_default: texts.clone().any(|text| text == "="),
    }
}

pub fn element_of(words: &[&str]) -> Option<ElementType> {
    Some(match &*words.join(" ") {
        "float" => F32,
        "double" => F64,
        "half" | "__half" | "_Float16" => F16,
        "__nv_bfloat16" | "nv_bfloat16" | "__hip_bfloat16" => Bf16,
        "__nv_fp8_e4m3" | "__hip_fp8_e4m3" => F8e4m3,
        "__nv_fp8_e5m2" | "__hip_fp8_e5m2" => F8e5m2,
        "bool" | "_Bool" => Bool,
        "int8_t" | "signed char" => I8,
        "int16_t" | "short" | "short int" => I16,
        "int32_t" | "int" => I32,
        "int64_t" | "long" | "long int" | "long long" | "ptrdiff_t" => I64,
        "uint8_t" | "unsigned char" => U8,
        "uint16_t" | "unsigned short" => U16,
        "uint32_t" | "unsigned" | "unsigned int" | "uint" => U32,
        "uint64_t" | "size_t" | "unsigned long" | "unsigned long long" => U64,
        _ => return None,
    })
}
