//! Rust closures over typed slices.
//!
//! A user's [`Kernel`] reaches a backend as a [`Closure`]. The backend makes a [`Value`] of each
//! argument, and hands them to the closure's [`Loop`].

use std::fmt;
use std::hint::black_box;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Arg, ElementType, Scalar};

/// A closure with a loop compiled around it, so that an iteration costs no indirect call. It takes
/// the arguments and the iterations, and gives `None` if the arguments are not the closure's.
pub type Loop = Arc<dyn Fn(&mut [Value<'_>], u64) -> Option<()> + Send + Sync>;

/// A closure with its arguments.
#[derive(Clone, Serialize, Deserialize)]
pub struct Closure {
    /// Its workload and its variant, by which a worker finds its own copy of the code.
    pub name: (String, String),
    /// No buffer stands twice.
    pub args: Vec<Arg>,
    /// The host threads that it says it uses.
    pub threads: Option<usize>,
    /// The code, which cannot leave its process.
    #[serde(skip)]
    pub code: Option<Loop>,
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Closure").field(&self.name).field(&self.args).finish()
    }
}

/// One argument as a runner holds it.
#[non_exhaustive]
pub enum Value<'a> {
    /// A number.
    Scalar(Scalar),
    /// A buffer's contents.
    Bytes(&'a mut [u8]),
}

/// What a closure says of one parameter.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    /// `T`.
    Scalar(ElementType),
    /// `&[T]`.
    Slice(ElementType),
    /// `&mut [T]`.
    MutSlice(ElementType),
}

/// A type that a closure can take. Do not implement this trait.
pub trait Parameter {
    /// The same type with any lifetime.
    type Item<'a>;
    /// What it is.
    const TAKES: Takes;
    /// Gives a value this type, once for a batch.
    fn cast<'a>(value: &'a mut Value<'_>) -> Option<Self::Item<'a>>;
    /// Lends it to one call.
    fn lend<'a>(item: &'a mut Self::Item<'_>) -> Self::Item<'a>;
}

macro_rules! parameters {
    ($($type:ty: $element:ident, $from_bits:expr;)+) => {$(
        impl Parameter for $type {
            type Item<'a> = $type;
            const TAKES: Takes = Takes::Scalar(ElementType::$element);
            fn cast(value: &mut Value<'_>) -> Option<$type> {
                let Value::Scalar(scalar) = value else { return None };
                Some($from_bits(scalar.bits as _))
            }
            #[inline]
            fn lend(item: &mut $type) -> $type {
                *item
            }
        }

        impl Parameter for &[$type] {
            type Item<'a> = &'a [$type];
            const TAKES: Takes = Takes::Slice(ElementType::$element);
            fn cast<'a>(value: &'a mut Value<'_>) -> Option<&'a [$type]> {
                Some(<&mut [$type]>::cast(value)?)
            }
            #[inline]
            fn lend<'a>(item: &'a mut &[$type]) -> &'a [$type] {
                item
            }
        }

        impl Parameter for &mut [$type] {
            type Item<'a> = &'a mut [$type];
            const TAKES: Takes = Takes::MutSlice(ElementType::$element);
            fn cast<'a>(value: &'a mut Value<'_>) -> Option<&'a mut [$type]> {
                let Value::Bytes(bytes) = value else { return None };
                bytemuck::try_cast_slice_mut(bytes).ok()
            }
            #[inline]
            fn lend<'a>(item: &'a mut &mut [$type]) -> &'a mut [$type] {
                item
            }
        }
    )+};
}

parameters! {
    f32: F32, f32::from_bits;
    f64: F64, f64::from_bits;
    i8: I8, u8::cast_signed;
    i16: I16, u16::cast_signed;
    i32: I32, u32::cast_signed;
    i64: I64, u64::cast_signed;
    u8: U8, std::convert::identity::<u8>;
    u16: U16, std::convert::identity::<u16>;
    u32: U32, std::convert::identity::<u32>;
    u64: U64, std::convert::identity::<u64>;
}

#[cfg(target_pointer_width = "64")]
parameters! { usize: U64, std::convert::identity::<usize>; }

/// A closure or function that can be a variant: one of `N` parameters, up to twelve, each of them
/// `T`, `&[T]` or `&mut [T]` for a primitive number `T`. Write the parameters' types out.
///
/// An f16 or bf16 buffer comes as `u16` bits, and an fp8 or bool buffer as `u8`. What the closure returns
/// counts as used, so the work behind it is not optimised away. Do not implement this trait.
#[diagnostic::on_unimplemented(
    message = "this is not a closure of {N} parameters that are numbers or slices of numbers",
    note = "name one argument for each parameter, and write the types, as in `|x: &[f32], y: &mut [f32]|`"
)]
pub trait Kernel<Signature, const N: usize>: Send + Sync + 'static {
    #[doc(hidden)]
    fn parts(self) -> ([Takes; N], Loop);
}

macro_rules! kernels {
    ($($count:literal: $($name:ident $type:ident),*;)+) => {$(
        impl<Code, R, $($type: Parameter),*> Kernel<fn($($type),*) -> R, $count> for Code
        where
            Code: Fn($($type),*) -> R + Fn($($type::Item<'_>),*) -> R + Send + Sync + 'static,
        {
            fn parts(self) -> ([Takes; $count], Loop) {
                // Only through a function can the compiler tell which of the two bounds is meant.
                #[inline(always)]
                #[allow(clippy::too_many_arguments)]
                fn call<R, $($type),*>(code: &impl Fn($($type),*) -> R, $($name: $type),*) {
                    black_box(code($(black_box($name)),*));
                }
                let repeat = move |values: &mut [Value<'_>], iterations: u64| {
                    let [$($name),*] = values else { return None };
                    $(let mut $name = $type::cast($name)?;)*
                    // Unrolled, so that the counter and its branch stay out of the shortest times.
                    for _ in 0..iterations / 4 {
                        call(&self, $($type::lend(&mut $name)),*);
                        call(&self, $($type::lend(&mut $name)),*);
                        call(&self, $($type::lend(&mut $name)),*);
                        call(&self, $($type::lend(&mut $name)),*);
                    }
                    for _ in 0..iterations % 4 {
                        call(&self, $($type::lend(&mut $name)),*);
                    }
                    Some(())
                };
                ([$($type::TAKES),*], Arc::new(repeat))
            }
        }
    )+};
}

/// The most parameters that a closure has.
pub const MAX_PARAMETERS: usize = 12;

kernels! {
    0: ;
    1: a A;
    2: a A, b B;
    3: a A, b B, c C;
    4: a A, b B, c C, d D;
    5: a A, b B, c C, d D, e E;
    6: a A, b B, c C, d D, e E, f F;
    7: a A, b B, c C, d D, e E, f F, g G;
    8: a A, b B, c C, d D, e E, f F, g G, h H;
    9: a A, b B, c C, d D, e E, f F, g G, h H, i I;
    10: a A, b B, c C, d D, e E, f F, g G, h H, i I, j J;
    11: a A, b B, c C, d D, e E, f F, g G, h H, i I, j J, k K;
    12: a A, b B, c C, d D, e E, f F, g G, h H, i I, j J, k K, l L;
}
