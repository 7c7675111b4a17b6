//! Uses the processor's wide registers in a binary that must also run without them.

/// Runs `work` with AVX2 and FMA where the processor has them. Only what is inlined into it gains,
/// so mark the closure and what it calls `#[inline(always)]`. Make each closure `move`: what it
/// borrows is read again after every store, and the loop is then not vectorised.
#[inline(always)]
pub fn with_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has both features, as was just seen.
        return unsafe { wide(work) };
    }
    work()
}
