//! The atoms of a full conformal ridge regression.

use multiversion::multiversion;

/// The training rows of a ridge fit.
#[derive(Debug, Clone, Copy)]
pub struct Training<'a> {
    pub labels: &'a [f64],
    pub residuals: &'a [f64],
    /// One minus each row's leverage.
    pub freedoms: &'a [f64],
    /// An atom this near its own row's label is that label. They are equal in exact arithmetic when
    /// the test row repeats the training row, and rounding must not break such a tie.
    pub tolerance: f64,
}

/// Writes the labels at which the test row's studentised residual meets each training row's.
///
/// `influences` are the weights of the training labels in `prediction`, and `inflation` is the
/// variance of the test residual over the noise's.
#[multiversion(targets("x86_64+avx2"))]
pub fn atoms(
    training: Training<'_>,
    influences: &[f64],
    prediction: f64,
    inflation: f64,
    out: &mut [f64],
) {
    let Training { labels, residuals, freedoms, tolerance } = training;
    let rows = influences.iter().zip(residuals).zip(freedoms).zip(labels);
    for (out, (((&influence, &residual), &freedom), &label)) in out.iter_mut().zip(rows) {
        // Two forms of one value, each free of cancellation on its own side of zero.
        let root = (inflation * freedom + influence * influence).sqrt() + influence.abs();
        let (over, under) = if influence > 0.0 { (inflation, root) } else { (root, freedom) };
        let atom = prediction + residual * (over / under);
        *out = if (atom - label).abs() <= tolerance { label } else { atom };
    }
}
