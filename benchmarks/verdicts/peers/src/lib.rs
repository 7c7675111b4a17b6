//! The variants of `chain.toml` and `stream.toml`, as closures.

unsafe extern "C" {
    fn chain(steps: u32, x: *const f32, y: *mut f32);
    fn saxpy(n: u32, a: f32, x: *const f32, y: *mut f32);
}

/// Each variant, and the size of its work.
pub const VARIANTS: [(&str, u32); 6] = [
    ("chain/base", 80_000),
    ("chain/same", 80_000),
    ("chain/plus3", 82_400),
    ("stream/base", 1_048_576),
    ("stream/same", 1_048_576),
    ("stream/plus10", STREAM_LENGTH),
];

const STREAM_LENGTH: u32 = 1_153_434;

/// One iteration of a variant, over buffers of its own.
pub fn iteration((name, size): (&str, u32)) -> impl FnMut() + use<> {
    let is_chain = name.starts_with("chain");
    let length = if is_chain { 1 } else { STREAM_LENGTH.max(size) };
    let x: Vec<f32> = (0..length).map(|index| (index as f32 + 1.0).sin()).collect();
    let mut y = x.clone();
    // SAFETY: `chain` uses one element of each buffer and `saxpy` uses `size`, which both have.
    move || unsafe {
        match is_chain {
            true => chain(size, x.as_ptr(), y.as_mut_ptr()),
            false => saxpy(size, 2.0, x.as_ptr(), y.as_mut_ptr()),
        }
    }
}
