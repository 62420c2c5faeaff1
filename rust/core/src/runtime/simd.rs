//! The choice of instruction set, made at run time.

use std::sync::LazyLock;

pub use fearless_simd::Level;

/// The most rows that any instruction set handles in one tile.
pub const TILE_ROWS: usize = 32;

/// The instruction sets that this CPU can run, fastest first.
pub fn available_levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [(if cfg!(target_arch = "aarch64") { "neon" } else { "generic" }, Some(best))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

static CHOSEN: LazyLock<(&'static str, Level)> = LazyLock::new(|| {
    let levels = available_levels();
    let wanted = std::env::var("QFRAME_SIMD").unwrap_or_default();
    *levels.iter().find(|(name, _)| *name == wanted).unwrap_or(&levels[0])
});

/// The instruction set in use: the fastest, unless `QFRAME_SIMD` names another available one.
#[inline]
pub fn level() -> Level {
    CHOSEN.1
}

pub fn level_name() -> &'static str {
    CHOSEN.0
}

/// Compiles plain loops for each instruction set and runs the best. Mark the closure, and
/// whatever it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(level(), _simd => body())
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch is only a hint and never faults, and every x86-64 has SSE. Stable Rust
    // has no safe way to issue one.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
