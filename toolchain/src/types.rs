//! What each compiler calls the element types.

use kernmark_core::{ElementType, Error, ErrorKind, Result, Role, Step};

use crate::Tool;

/// The type of one element, where the language has one that computes as it should.
pub fn name(element: ElementType, tool: Tool) -> Option<&'static str> {
    use ElementType::*;
    Some(match (element, tool) {
        (F16, Tool::C | Tool::Cpp) => "_Float16",
        (F16, _) => "__half",
        (Bf16, Tool::Cpp) => "kernmark::bf16",
        (Bf16, Tool::Nvcc) => "__nv_bfloat16",
        (Bf16, Tool::Hipcc) => "__hip_bfloat16",
        (F8e4m3, Tool::Cpp) => "kernmark::f8e4m3",
        (F8e4m3, Tool::Nvcc) => "__nv_fp8_e4m3",
        (F8e4m3, Tool::Hipcc) => "__hip_fp8_e4m3",
        (F8e5m2, Tool::Cpp) => "kernmark::f8e5m2",
        (F8e5m2, Tool::Nvcc) => "__nv_fp8_e5m2",
        (F8e5m2, Tool::Hipcc) => "__hip_fp8_e5m2",
        (F32, _) => "float",
        (F64, _) => "double",
        (Bool, Tool::C) => "_Bool",
        (Bool, _) => "bool",
        (I8, _) => "signed char",
        (I16, _) => "short",
        (I32, _) => "int",
        (I64, Tool::C | Tool::Cpp) => "__INT64_TYPE__",
        (I64, _) => "long",
        (U8, _) => "unsigned char",
        (U16, _) => "unsigned short",
        (U32, _) => "unsigned",
        (U64, Tool::C | Tool::Cpp) => "__UINT64_TYPE__",
        (U64, _) => "unsigned long",
        _ => return None,
    })
}

/// As [`name`], for where bits will not do.
pub fn require(element: ElementType, tool: Tool) -> Result<&'static str> {
    name(element, tool).ok_or_else(|| {
        let message =
            format!("C has no portable {element}; use f32 there, or `cpp` in place of `c`");
        Error::new(ErrorKind::Unsupported, message)
    })
}

/// What a buffer's pointer points to. Where the language has no such type, that is its bits.
pub(crate) fn pointee(element: ElementType, tool: Tool) -> &'static str {
    let bits = if element.size() == 1 { "unsigned char" } else { "unsigned short" };
    name(element, tool).unwrap_or(bits)
}

/// The code that declares these types, where they are not built in.
pub fn declarations(elements: &[ElementType], tool: Tool) -> String {
    use ElementType::*;
    let mut parts = Vec::new();
    for element in elements {
        let part = match (element, tool) {
            (Bf16 | F8e4m3 | F8e5m2, Tool::Cpp) => include_str!("narrow.h"),
            (F16, Tool::Nvcc) => "#include <cuda_fp16.h>\n",
            (Bf16, Tool::Nvcc) => "#include <cuda_bf16.h>\n",
            (F8e4m3 | F8e5m2, Tool::Nvcc) => "#include <cuda_fp8.h>\n",
            (F16, Tool::Hipcc) => "#include <hip/hip_fp16.h>\n",
            (Bf16, Tool::Hipcc) => "#include <hip/hip_bf16.h>\n",
            (F8e4m3 | F8e5m2, Tool::Hipcc) => "#include <hip/hip_fp8.h>\n",
            _ => continue,
        };
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    parts.concat()
}

/// The element types that a step's `entry` and `defines` name.
pub fn named_by(step: &Step) -> Vec<ElementType> {
    let defined = step.word_defines.iter().filter_map(|(_, word)| ElementType::named(word));
    step.types.iter().map(|(_, element)| *element).chain(defined).collect()
}

/// The macros whose value is a word.
pub fn word_defines(step: &Step, tool: Tool) -> Result<String> {
    let mut code = String::new();
    for (name, word) in &step.word_defines {
        code += &match ElementType::named(word) {
            // As one word, so that `T(0)` is a cast.
            Some(element) => format!(
                "typedef {} {name}_type_;\n#define {name} {name}_type_\n",
                require(element, tool)?
            ),
            None => format!("#define {name} {word}\n"),
        };
    }
    Ok(code)
}

/// The types that a kernel's pointer to this buffer must not point to.
///
/// Bytes, vectors and structs pass for anything. So does an unsigned type for a signed one, and an
/// integer that holds some narrow elements or their bits.
pub fn mistaken_pointees(element: ElementType, role: Role) -> Vec<&'static str> {
    const INTEGERS: [(&str, usize); 8] = [
        ("short", 2),
        ("unsigned short", 2),
        ("int", 4),
        ("unsigned", 4),
        ("long", 8),
        ("unsigned long", 8),
        ("long long", 8),
        ("unsigned long long", 8),
    ];
    if role == Role::Scratch {
        return Vec::new();
    }
    let floats = [("float", ElementType::F32), ("double", ElementType::F64)];
    let floats = floats.into_iter().filter(|(_, own)| *own != element).map(|(name, _)| name);
    let holds_it =
        |size: usize| element.size() <= 2 || !element.is_float() && size == element.size();
    let integers = INTEGERS.into_iter().filter(|(_, size)| !holds_it(*size)).map(|(name, _)| name);
    floats.chain(integers).collect()
}
