//! A workload as the user describes it, in a manifest or through the builder.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::closure::{Loop, Takes};
use kernmark_core::{ElementType, Role};
use serde::Deserialize;
use serde::de;

use super::written_axis::WrittenAxis;
use super::{Located, Location};
use crate::expr::Expr;

/// The languages that have `call`, macros and a linker.
pub const C_FAMILY: [&str; 4] = ["c", "cpp", "cuda", "hip"];

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The version of the format: 1.
    #[serde(rename = "schema")]
    #[cfg_attr(test, schemars(with = "Option<u32>"))]
    _schema: Option<de::IgnoredAny>,
    /// The workload's name; by default the file's.
    pub name: Option<String>,
    /// An ONNX model, in place of buffers and variants.
    pub model: Option<Located<String>>,
    /// A command for the shell, which is run in the manifest's folder before anything is compiled.
    pub build: Option<Located<String>>,
    /// A `compile_commands.json`, which gives each source its include paths, macros and standard.
    pub compile_commands: Option<Located<String>>,
    /// Lists of integers or of words, or ranges. Every combination runs. The axes of a key such as
    /// "m,n" move together.
    #[serde(default)]
    pub axes: IndexMap<String, Located<WrittenAxis>>,
    /// Conditions that a combination of the axes must meet.
    #[serde(rename = "where")]
    pub conditions: Option<Located<Conditions>>,
    /// What one iteration does, for its throughput.
    #[serde(default)]
    pub work: Work,
    #[serde(default)]
    pub verify: Verify,
    #[serde(default)]
    pub buffers: IndexMap<String, Located<Buffer>>,
    /// The sources and flags of all steps.
    #[serde(default)]
    pub shared: Shared,
    /// Code that shapes the inputs on the host after every fill, untimed.
    pub prepare: Option<Located<StepTable>>,
    /// Ways to compute the same thing, each a pipeline of steps.
    #[serde(default)]
    pub variants: IndexMap<String, Located<Vec<StepTable>>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a table of `bytes` and `flops`")]
pub struct Work {
    pub bytes: Option<Located<Number>>,
    pub flops: Option<Located<Number>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a table of `reference`, `rtol` and `atol`")]
pub struct Verify {
    /// The variant that gives the right answer.
    pub reference: Option<Located<String>>,
    pub rtol: Option<Located<f64>>,
    pub atol: Option<Located<f64>>,
    /// The share of an output's elements that may be outside the tolerance, such as 0.01.
    pub mismatch: Option<Located<f64>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a table of `source`, `link` and `flags`")]
pub struct Shared {
    /// That of each step that has none of its own.
    pub source: Option<SourceTable>,
    /// Files that are compiled apart, and linked with each step that can have a list of sources.
    pub link: Option<Files>,
    /// They come before each step's own.
    #[serde(default)]
    pub flags: Vec<String>,
}

/// A step's files in each language.
pub type SourceTable = Located<IndexMap<String, Located<Files>>>;

fn no_source() -> SourceTable {
    Location::built("a step").of(IndexMap::new())
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    deny_unknown_fields,
    expecting = r#"a buffer, as in { type = "f32", shape = ["n"], role = "in" }"#
)]
pub struct Buffer {
    #[serde(rename = "type")]
    pub element: Located<TypeName>,
    pub shape: Vec<Located<Number>>,
    pub role: Role,
    pub init: Option<Located<NameOr<Init>>>,
    /// A `.npy` file with the right contents.
    pub expected: Option<Located<String>>,
    /// In place of that in `[verify]`.
    pub rtol: Option<Located<f64>>,
    /// In place of that in `[verify]`.
    pub atol: Option<Located<f64>>,
    /// In place of that in `[verify]`.
    pub mismatch: Option<Located<f64>>,
}

/// An element type, or an axis of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct TypeName(pub String);

impl TypeName {
    pub fn axis(&self) -> Option<&str> {
        ElementType::named(&self.0).is_none().then_some(&self.0)
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Init {
    Uniform(Vec<Number>),
    Normal(Vec<Number>),
    Constant(Number),
    File(String),
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Step"))]
#[serde(deny_unknown_fields, expecting = "a step, with `source`, and `call` or `entry`")]
pub struct StepTable {
    /// The kernel's name.
    pub entry: Option<Located<String>>,
    /// One statement in the source's language, in place of `entry`, `args` and `launch`.
    pub call: Option<Located<String>>,
    /// Statements that run once before `call`, untimed. What they declare is in scope for it.
    pub setup: Option<Located<String>>,
    /// What reads some inputs once, untimed, as a library does that repacks its weights.
    pub pack: Option<Pack>,
    /// A file for each language: `c`, `cpp`, `cuda`, `hip`, `wgsl` or a plugin's. Of a list, the
    /// first is included and the rest are linked.
    #[serde(default = "no_source")]
    pub source: SourceTable,
    /// Buffer names, and numbers such as `{ u32 = "n" }`, in the kernel's order.
    #[serde(default)]
    pub args: Vec<Located<NameOr<IndexMap<String, Number>>>>,
    pub launch: Option<Launch>,
    #[serde(default)]
    pub defines: IndexMap<String, Located<Number>>,
    #[serde(default)]
    pub flags: Vec<String>,
    pub threads: Option<Located<Number>>,
    /// The `in` buffers that it may destroy. They are written again before each iteration.
    #[serde(default)]
    pub overwrites: Vec<Located<String>>,
    /// In place of a source. Only the builder can give one.
    #[serde(skip)]
    pub closure: Option<Closure>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table, as in { reads = ["w"], call = "plan.load(w)" }"#
)]
pub struct Pack {
    /// The `in` buffers that it reads. It runs again whenever they have been written.
    pub reads: Vec<Located<String>>,
    /// Statements, with what `setup` declares in scope.
    pub call: Located<String>,
}

/// A file, or from the builder also its text.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Source {
    /// Its path, or with `text` the name that messages give it.
    pub path: String,
    pub text: Option<Arc<str>>,
}

impl From<String> for Source {
    fn from(path: String) -> Self {
        Self { path, text: None }
    }
}

/// One source, or a list of them.
#[derive(Clone)]
pub struct Files(pub Vec<Source>);

pub struct Closure {
    /// The name that a worker knows its builder by.
    pub workload: String,
    pub takes: Vec<Takes>,
    pub code: Loop,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a launch, as in { groups = [16], size = [256] }")]
pub struct Launch {
    pub groups: Located<Vec<Number>>,
    pub size: Option<Located<Vec<Number>>>,
    pub shared_bytes: Option<Located<Number>>,
}

/// A number, or in a string an expression over the axes.
pub struct Number(pub Expr);

/// One expression, or a list of them.
pub struct Conditions(pub Vec<Expr>);

/// A bare name, or a table.
pub enum NameOr<T> {
    Name(String),
    Table(T),
}

/// The axes that some numbers use.
pub fn axes_of<'a>(numbers: impl IntoIterator<Item = &'a Number>) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for number in numbers {
        number.0.add_axes_to(&mut names);
    }
    names
}

impl Manifest {
    /// Those of the variants, and `[prepare]`.
    pub fn steps(&self) -> impl Iterator<Item = &StepTable> {
        let of_variants = self.variants.values().flat_map(|steps| &steps.value);
        of_variants.chain(self.prepare.iter().map(|step| &step.value))
    }

    /// The words in braces in the paths of the buffers' files, which may be axes.
    pub fn names_in_paths(&self) -> impl Iterator<Item = &str> {
        let paths = self.buffers.values().flat_map(|Located { value: buffer, .. }| {
            let init = match buffer.init.as_ref().map(|located| &located.value) {
                Some(NameOr::Table(Init::File(path))) => Some(path),
                _ => None,
            };
            init.into_iter().chain(buffer.expected.iter().map(|located| &located.value))
        });
        let after_braces = paths.flat_map(|path| path.split('{').skip(1));
        after_braces.filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    /// The numbers in the buffers and the work.
    pub fn case_numbers(&self) -> impl Iterator<Item = &Number> {
        let buffers = self.buffers.values().map(|located| &located.value);
        let inits = buffers.clone().flat_map(|buffer| {
            match buffer.init.as_ref().map(|located| &located.value) {
                Some(NameOr::Table(Init::Uniform(numbers) | Init::Normal(numbers))) => &numbers[..],
                Some(NameOr::Table(Init::Constant(number))) => std::slice::from_ref(number),
                _ => &[],
            }
        });
        let sizes = buffers.flat_map(|buffer| &buffer.shape);
        sizes
            .chain(&self.work.bytes)
            .chain(&self.work.flops)
            .map(|located| &located.value)
            .chain(inits)
    }
}

impl StepTable {
    /// Whether a compiler and a linker of the system's build its source in this language.
    pub fn is_linked(&self, language: &str) -> bool {
        ["c", "cpp"].contains(&language) || self.call.is_some() && C_FAMILY.contains(&language)
    }

    /// Its `setup`, its `pack` and its `call`.
    pub fn code(&self) -> impl Iterator<Item = &Located<String>> {
        self.setup.iter().chain(self.pack.iter().map(|pack| &pack.call)).chain(&self.call)
    }

    fn typed_numbers(&self) -> impl Iterator<Item = (&String, &Number)> {
        let tables = self.args.iter().filter_map(|arg| match &arg.value {
            NameOr::Table(table) => Some(table),
            NameOr::Name(_) => None,
        });
        tables.flatten()
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Number> {
        self.typed_numbers().map(|(_, number)| number)
    }

    pub fn scalar_types(&self) -> impl Iterator<Item = &String> {
        self.typed_numbers().map(|(name, _)| name)
    }

    pub fn numbers(&self) -> impl Iterator<Item = &Number> {
        let grids =
            self.launch.iter().flat_map(|launch| [&launch.groups].into_iter().chain(&launch.size));
        let shared = self.launch.iter().flat_map(|launch| &launch.shared_bytes);
        let single =
            self.defines.values().chain(&self.threads).chain(shared).map(|located| &located.value);
        self.scalars().chain(single).chain(grids.flat_map(|located| &located.value))
    }
}
