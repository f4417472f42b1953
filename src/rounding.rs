//! From a score back to labels.
//!
//! A label's score is `(y - y_hat) / sigma` as floating point computes it, so several labels, or
//! none, may share one score, and `y_hat + sigma * score` need not be among them. These functions
//! find the ends of that run of labels exactly. They have no branches, so that they vectorise.

use crate::sum::two_sum;

/// The next number above a finite `x`.
#[inline(always)]
pub fn above(x: f64) -> f64 {
    let bits = (x + 0.0).to_bits() as i64;
    f64::from_bits(bits.wrapping_add(1 | (bits >> 63)) as u64)
}

#[inline(always)]
fn below(x: f64) -> f64 {
    -above(-x)
}

/// The largest residual whose score is at most `score`: the plain product or a neighbour of it.
#[inline(always)]
fn last_residual(score: f64, sigma: f64) -> f64 {
    let product = sigma * score;
    let fitting = if product / sigma <= score { product } else { below(product) };
    if (above(product) / sigma <= score) & (score != 0.0) { above(product) } else { fitting }
}

/// The largest label whose residual is at most `residual`; NaN if their sum is infinite.
#[inline(always)]
fn last_within(residual: f64, y_hat: f64) -> f64 {
    // `y - y_hat` rounds to `residual` up to halfway to the next number.
    let (sum, lost) = two_sum(y_hat, residual);
    let nearest = sum + (lost + 0.5 * (above(residual) - residual));
    if nearest - y_hat <= residual { nearest } else { below(nearest) }
}

/// The largest label whose score is at most `score`.
#[inline(always)]
pub fn last_label(score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
    let last = last_within(sigma.map_or(score, |sigma| last_residual(score, sigma)), y_hat);
    let plain = label(score, y_hat, sigma);
    if (plain.abs() < f64::INFINITY) & !last.is_nan() { last + 0.0 } else { plain }
}

/// The smallest label whose score is at least `score`.
#[inline(always)]
pub fn first_label(score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
    0.0 - last_label(-score, -y_hat, sigma)
}

/// The label for a score, with ordinary rounding.
#[inline(always)]
pub fn label(score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
    y_hat + sigma.map_or(score, |sigma| sigma * score)
}

/// [`label`], raised where needed to take in every label whose score is at most `score`.
#[inline(always)]
pub fn upper_label(score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
    let plain = label(score, y_hat, sigma);
    // Without a sigma, the comparison below is guard enough against infinities.
    let last = sigma.map_or(last_within(score, y_hat), |_| last_label(score, y_hat, sigma));
    if last > plain { last } else { plain }
}

/// [`label`], lowered where needed to take in every label whose score is at least `score`.
#[inline(always)]
pub fn lower_label(score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
    0.0 - upper_label(-score, -y_hat, sigma)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn number() -> impl Strategy<Value = f64> {
        prop_oneof![(-99..99).prop_map(|tenths| f64::from(tenths) / 10.0), -1e9..1e9, -1e-9..1e-9]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_last_label_is_inside_and_the_next_is_not(
            score in number().prop_filter("underflow is ignored", |&score| score != 0.0),
            y_hat in number(),
            sigma in proptest::option::of(1e-3..1e3),
        ) {
            let score_of = |y: f64| (y - y_hat) / sigma.unwrap_or(1.0);
            let last = last_label(score, y_hat, sigma);
            prop_assert!(score_of(last) <= score && score_of(last.next_up()) > score);
        }
    }
}
