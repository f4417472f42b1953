//! Distributions whose atoms change order from row to row, so that no one table serves them all.
//!
//! Full conformal systems list each row's atoms, and cross-conformal ones pool a sorted run for each
//! fold. Only the Python package uses these kernels, and it checks their input.

pub mod listed;
pub mod pooled;
pub mod ridge;

use crate::level::Level;
use crate::parallel;

/// A quantile of atoms that weigh `total`, given `select`, which finds an atom by cumulative weight.
pub fn quantile(level: Level, total: f64, test: f64, select: impl FnOnce(f64) -> f64) -> f64 {
    match level.weight(total, test) {
        weight if weight <= 0.0 => f64::NEG_INFINITY,
        weight if weight > total && level.may_overshoot(test) => f64::INFINITY,
        weight => select(weight),
    }
}

/// Calls `job(first_row, part)` on parts of `out`, which has `width` values for each row. A row takes
/// about as long as `cost` searches of a table.
pub fn for_rows(
    out: &mut [f64],
    width: usize,
    cost: usize,
    job: impl Fn(usize, &mut [f64]) + Sync,
) {
    let (width, cost) = (width.max(1), cost.max(1));
    let (work, rows) = ((out.len() / width).saturating_mul(cost), parallel::CHUNK.div_ceil(cost));
    parallel::all(work, out.chunks_mut(rows * width).enumerate(), |(index, part)| {
        job(index * rows, part);
        true
    });
}
