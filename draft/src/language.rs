//! The language of a file.

use std::path::Path;

use kernmark_host::tokens::tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Cuda,
    Hip,
}

impl Language {
    /// By its ending alone. A `.h` file counts as C.
    pub fn by_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "h" => Some(Self::C),
            "cpp" | "cc" | "cxx" | "hpp" | "hh" | "hxx" => Some(Self::Cpp),
            "cu" | "cuh" => Some(Self::Cuda),
            "hip" => Some(Self::Hip),
            _ => None,
        }
    }

    /// A header or a `.cpp` file may hold more than its ending says.
    pub fn of(path: &Path, text: &str) -> Self {
        let all = tokens(text);
        let has = |words: &[&str]| all.iter().any(|token| words.contains(&token.text));
        let is_a_header = path.extension().is_some_and(|ending| ending == "h");
        match Self::by_name(path).unwrap_or(Self::Cpp) {
            Self::C if !is_a_header => Self::C,
            _ if text.contains("hip/hip_runtime")
                && !text.contains("cuda_runtime")
                && has(&["__global__"]) =>
            {
                Self::Hip
            }
            Self::C | Self::Cpp if has(&["__global__"]) => Self::Cuda,
            Self::C if has(&["namespace", "template", "::"]) => Self::Cpp,
            own => own,
        }
    }

    /// Its key under `source`.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
        }
    }

    pub fn is_for_a_card(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }
}
