//! What a backend is asked to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::closure::Closure;
use crate::generation::Generation;
use crate::script::Function;
use crate::{Arg, BufferId, ElementType, Error, ErrorKind, Result, Scalar, tensor};

/// One variant with every axis resolved, in one language.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// Its buffers. For a model: the true inputs, then the outputs.
    pub buffers: Vec<Buffer>,
    /// What one iteration does.
    pub body: Body,
    /// The threads that the user asked for, if any.
    pub threads: Option<usize>,
    /// What the user set for this backend with `--set`. Each key is one of [`Backend::settings`](crate::Backend::settings).
    pub settings: BTreeMap<String, String>,
    /// Whether it is compiled for `check`, which also refuses what a run would only try.
    #[serde(default)]
    pub is_strict: bool,
    /// Under `--against` a commit, the user's work tree and the commit's tree.
    #[serde(default)]
    pub trees: Option<[PathBuf; 2]>,
}

impl Program {
    /// A program with no wish about threads.
    pub fn new(buffers: Vec<Buffer>, body: Body) -> Self {
        Self {
            buffers,
            body,
            threads: None,
            settings: BTreeMap::new(),
            is_strict: false,
            trees: None,
        }
    }

    /// Whether it has a `call`, or C++. Their compilers read whole libraries, and are slow.
    pub fn has_whole_files(&self) -> bool {
        let is_whole = |step: &Step| step.call.is_some() || step.source.language == "cpp";
        self.body.steps().is_ok_and(|steps| steps.iter().any(is_whole))
    }

    /// A setting that is `on` or `off`, if it was given.
    pub fn switch(&self, key: &str) -> Result<Option<bool>> {
        match self.settings.get(key).map(String::as_str) {
            None => Ok(None),
            Some("on") => Ok(Some(true)),
            Some("off") => Ok(Some(false)),
            Some(other) => Err(Error::invalid(format!("`{key}` is on or off, not `{other}`"))),
        }
    }

    /// One of its buffers. With `bytes`, that must be its size.
    pub fn buffer(&self, id: BufferId, bytes: Option<usize>) -> Result<&Buffer> {
        let found =
            self.buffers.get(id).filter(|b| bytes.is_none_or(|bytes| bytes == b.byte_len()));
        found.ok_or_else(|| Error::invalid(format!("the program has no buffer {id} of that size")))
    }
}

/// What one iteration of a program does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Body {
    /// Kernels, each of which sees all that those before it wrote.
    Steps(Vec<Step>),
    /// One inference of the ONNX model in this file. Its language is `onnx`.
    Model(PathBuf),
    /// One call of a closure. Its language is `closure`.
    Closure(Closure),
    /// One call of a Python function.
    Function(Box<Function>),
    /// One prompt to a decoder, and the tokens that follow it.
    Generation(Box<Generation>),
}

impl Body {
    /// The files that it names itself.
    pub fn files(&self) -> Vec<&Path> {
        match self {
            Self::Steps(steps) => {
                steps.iter().flat_map(Step::sources).map(|source| &*source.path).collect()
            }
            Self::Model(path) => vec![path],
            Self::Generation(generation) => {
                let mut files: Vec<_> = generation.stages().map(|stage| &*stage.path).collect();
                files.dedup();
                files
            }
            Self::Closure(_) => Vec::new(),
            Self::Function(function) => {
                let of_suite = function.suite.iter().flat_map(|suite| &suite.files);
                [&function.path]
                    .into_iter()
                    .chain(&function.candidate)
                    .chain(of_suite)
                    .map(|own| &**own)
                    .collect()
            }
        }
    }

    /// The paths of its ONNX files, to put others in their place. One file may come twice.
    pub fn models_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Model(path) => vec![path],
            Self::Generation(generation) => {
                let Generation { encoder, first, later, .. } = &mut **generation;
                encoder.iter_mut().chain([first, later]).map(|stage| &mut stage.path).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Its kernels. Anything else is an error, for a backend that runs only those.
    pub fn steps(&self) -> Result<&[Step]> {
        match self {
            Self::Steps(steps) => Ok(steps),
            _ => Err(Error::new(ErrorKind::Unsupported, "this backend runs only kernels")),
        }
    }

    /// The inputs that its steps pack.
    pub fn packed_inputs(&self) -> Vec<BufferId> {
        let calls = self.steps().unwrap_or_default().iter().flat_map(|step| &step.call);
        calls.flat_map(|call| &call.pack).flat_map(|pack| pack.reads.clone()).collect()
    }

    /// Its model's file. Anything else is an error, for a backend that runs only those.
    pub fn model(&self) -> Result<&Path> {
        match self {
            Self::Model(path) => Ok(path),
            _ => Err(Error::new(ErrorKind::Unsupported, "this backend runs only models")),
        }
    }
}

/// Memory that steps read and write.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Buffer {
    /// The user's name for it.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its extents. Empty for a model's output, whose shape only the engine knows.
    pub shape: Vec<usize>,
    /// Who writes it.
    pub role: Role,
}

impl Buffer {
    /// A buffer, unless its size overflows.
    pub fn new(name: &str, element: ElementType, shape: Vec<usize>, role: Role) -> Result<Self> {
        if tensor::byte_len(element, &shape).is_none() {
            return Err(Error::invalid(format!(
                "the size of `{name}`, {element} {shape:?}, overflows; make it smaller"
            )));
        }
        Ok(Self { name: name.into(), element, shape, role })
    }

    /// Its size in bytes.
    pub fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element.size()
    }

    /// Whether it is verified.
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Out | Role::InOut)
    }

    /// Whether it holds data that the program works on.
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::In | Role::InOut)
    }
}

/// Who writes a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The harness fills it, and the program must leave it alone.
    In,
    /// The program writes all of it, and it is verified.
    Out,
    /// The harness fills it, the program changes it, and it is verified.
    InOut,
    /// The program's own, between steps. It is not verified.
    Scratch,
}

/// One kernel launch in a pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The kernel's name in its source.
    pub entry: String,
    /// The file that holds it.
    pub source: Source,
    /// Its arguments, in the kernel's order.
    pub args: Vec<Arg>,
    /// The grid, for languages that have one.
    pub launch: Option<Launch>,
    /// Compile-time constants, each an `i64` or an `f64`.
    pub defines: Vec<(String, Scalar)>,
    /// Further compiler flags.
    pub flags: Vec<String>,
    /// The folder that paths in `flags` are relative to.
    pub folder: PathBuf,
    /// The host threads that the step says it uses.
    pub threads: Option<usize>,
    /// In place of `args` and `launch`. `entry` is then the statement, for messages.
    #[serde(default)]
    pub call: Option<Call>,
    /// Further sources, which are compiled apart and linked.
    #[serde(default)]
    pub linked: Vec<Source>,
    /// The axes that stand for types in `entry`.
    #[serde(default)]
    pub types: Vec<(String, ElementType)>,
    /// Macros whose value is a word, which may be an element type's name.
    #[serde(default)]
    pub word_defines: Vec<(String, String)>,
}

impl Step {
    /// Its first source, and those that are linked with it.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.source).chain(&self.linked)
    }
}

/// A source file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// Its language: an open name, such as `c` or `wgsl`.
    pub language: String,
    /// Its absolute path, for messages and for what it includes.
    pub path: PathBuf,
    /// Its text as it was when the run began.
    pub text: Arc<str>,
    /// Its own include paths, macros and standard, which come before its step's flags.
    #[serde(default)]
    pub flags: Vec<String>,
}

/// The grid of a launch. Axes that the user left out are 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// Work-groups along each axis.
    pub groups: [u32; 3],
    /// Work-items in a group, where the user gave them.
    pub size: Option<[u32; 3]>,
    /// Dynamic shared memory of each group.
    pub shared_bytes: u32,
}
