//! Arithmetic on `N` rows side by side, in forms that the compiler turns into good vector code.

/// `step(lane)` for each lane, as vector operations.
#[inline(always)]
pub fn each<const N: usize>(mut step: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut lanes = [0.0; N];
    for (lane, value) in lanes.iter_mut().enumerate() {
        *value = step(lane);
    }
    lanes
}

/// Keeps the loop that calls it from being vectorised, where there are several lanes.
///
/// Left alone, the compiler vectorises a loop *around* the lanes, or one that looks something up
/// for each lane, with gather instructions. Those made the whole prediction twice as slow.
#[inline(always)]
pub fn no_gathers<const N: usize>() {
    if N > 1 {
        std::hint::black_box(());
    }
}

/// The larger, or `b` if either is NaN: one instruction, which `f64::max` is not.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// As [`larger`].
#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
