//! A workload as the user describes it, in a manifest or through the builder.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::closure::{Loop, Takes};
use kernmark_core::{ElementType, Role};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Located;
use crate::expr::Expr;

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
    /// Lists of integers. Every combination runs.
    #[serde(default)]
    pub axes: IndexMap<String, Located<Vec<i64>>>,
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
    /// Ways to compute the same thing, each a pipeline of steps.
    #[serde(default)]
    pub variants: IndexMap<String, Located<Vec<Step>>>,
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
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    deny_unknown_fields,
    expecting = r#"a buffer, as in { type = "f32", shape = ["n"], role = "in" }"#
)]
pub struct Buffer {
    #[serde(rename = "type")]
    pub element: ElementType,
    pub shape: Vec<Located<Number>>,
    pub role: Role,
    pub init: Option<Located<NameOr<Init>>>,
    /// A `.npy` file with the right contents.
    pub expected: Option<Located<String>>,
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a step, with `entry`, `source` and `args`")]
pub struct Step {
    /// The kernel's name.
    pub entry: Located<String>,
    /// A file for each language: `c`, `cuda`, `hip`, `wgsl` or a plugin's.
    pub source: Located<IndexMap<String, Located<Source>>>,
    /// Buffer names, and numbers such as `{ u32 = "n" }`, in the kernel's order.
    #[serde(default)]
    pub args: Vec<Located<NameOr<IndexMap<String, Number>>>>,
    pub launch: Option<Launch>,
    #[serde(default)]
    pub defines: IndexMap<String, Located<Number>>,
    #[serde(default)]
    pub flags: Vec<String>,
    pub threads: Option<Located<Number>>,
    /// In place of a source. Only the builder can give one.
    #[serde(skip)]
    pub closure: Option<Closure>,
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

/// A number, or in a string an integer expression over the axes.
pub enum Number {
    Integer(Expr),
    Float(f64),
}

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
        if let Number::Integer(expr) = number {
            expr.add_axes_to(&mut names);
        }
    }
    names
}

impl Manifest {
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

impl Step {
    pub fn scalars(&self) -> impl Iterator<Item = &Number> {
        let tables = self.args.iter().filter_map(|arg| match &arg.value {
            NameOr::Table(table) => Some(table),
            NameOr::Name(_) => None,
        });
        tables.flat_map(IndexMap::values)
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

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any;
        impl Visitor<'_> for Any {
            type Value = Number;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, or an expression in quotes")
            }
            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Number, E> {
                self.visit_i64(value.into())
            }
            fn visit_i64<E: de::Error>(self, value: i64) -> Result<Number, E> {
                Ok(Number::Integer(Expr::Number(value)))
            }
            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Number, E> {
                Ok(Number::Float(value))
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
                Expr::parse(text).map(Number::Integer).map_err(E::custom)
            }
        }
        deserializer.deserialize_any(Any)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NameOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Any<T> {
            type Value = NameOr<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(
                    "a name in quotes, or a table such as { u32 = 8 } or { uniform = [0, 1] }",
                )
            }
            fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
                Ok(NameOr::Name(name.into()))
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let table = T::deserialize(de::value::MapAccessDeserializer::new(&mut map))?;
                match map.next_key::<String>()? {
                    Some(key) => {
                        Err(de::Error::custom(format!("`{key}` is one key too many here")))
                    }
                    None => Ok(NameOr::Table(table)),
                }
            }
        }
        deserializer.deserialize_any(Any(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Conditions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any;
        impl<'de> Visitor<'de> for Any {
            type Value = Conditions;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a condition in quotes, or a list of them")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Conditions, E> {
                Ok(Conditions(vec![Expr::parse(text).map_err(E::custom)?]))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Conditions, A::Error> {
                let mut all = Vec::new();
                while let Some(text) = list.next_element::<String>()? {
                    all.push(Expr::parse(&text).map_err(de::Error::custom)?);
                }
                Ok(Conditions(all))
            }
        }
        deserializer.deserialize_any(Any)
    }
}
