//! The sums `a + b` over all pairs from two weighted samples, without listing the pairs.
//!
//! With both samples sorted, the sums form a matrix that rises along its rows and its columns. The
//! pairs at or below a threshold lie under a staircase, which one pass over both samples traces.
//! Everything here is built on that staircase, so memory is linear in the samples' sizes.

mod select;
mod union;

use crate::memory::require;
use crate::parallel;
use crate::sum::Sum;

/// Values of `a` compared at a time. A stair is seldom longer, so the loop seldom branches.
const STRIDE: usize = 4;
/// Staircases traced together, so that the processor overlaps their chains of loads.
const LANES: usize = 4;

struct Sample {
    /// `STRIDE` times minus infinity, and then the values in increasing order.
    padded: Vec<f64>,
    weights: Vec<f64>,
    /// The weight of the first 0, 1, ..., n values.
    before: Vec<f64>,
}

impl Sample {
    fn new(values: &[f64], weights: &[f64]) -> Self {
        assert!(!values.is_empty() && values.len() == weights.len());
        require::<[f64; 3]>(values.len());
        let mut sum = Sum::default();
        Self {
            padded: [&[f64::NEG_INFINITY; STRIDE], values].concat(),
            weights: weights.to_vec(),
            before: [0.0].into_iter().chain(weights.iter().map(|&each| sum.add(each))).collect(),
        }
    }

    fn values(&self) -> &[f64] {
        &self.padded[STRIDE..]
    }

    fn total(&self) -> f64 {
        self.before[self.weights.len()]
    }

    fn share_before(&self, position: usize, test: f64) -> f64 {
        (self.before[position] + test) / (self.total() + test)
    }

    /// How many values have a sum with `other` of at most `limit`, given that at most `count` do.
    #[inline(always)]
    fn descend(&self, mut count: usize, other: f64, limit: f64) -> usize {
        loop {
            let top = &self.padded[count..count + STRIDE];
            let above = top.iter().filter(|&&value| value + other > limit).count();
            count -= above;
            if above < STRIDE {
                return count;
            }
        }
    }
}

/// Two samples. A pair's weight is the product of its members' weights.
pub struct Pairs {
    a: Sample,
    b: Sample,
}

impl Pairs {
    /// Takes each sample as finite values in increasing order, with their positive weights.
    pub fn new(a: (&[f64], &[f64]), b: (&[f64], &[f64])) -> Self {
        Self { a: Sample::new(a.0, a.1), b: Sample::new(b.0, b.1) }
    }

    /// The number of values in both samples, which is the cost of one staircase.
    pub fn size(&self) -> usize {
        self.a.weights.len() + self.b.weights.len()
    }

    /// Writes the weight of the pairs whose sum is at most each limit.
    pub fn weight_up_to(&self, limits: &[f64], out: &mut [f64]) {
        let parts = out.chunks_mut(LANES).zip(limits.chunks(LANES));
        parallel::all(limits.len().saturating_mul(self.size()) / 16, parts, |(out, limits)| {
            match limits.try_into() {
                Ok(full) => out.copy_from_slice(&self.weights_under::<LANES>(full)),
                Err(_) => {
                    for (out, &limit) in out.iter_mut().zip(limits) {
                        [*out] = self.weights_under([limit]);
                    }
                }
            }
            true
        });
    }

    fn weights_under<const N: usize>(&self, limits: [f64; N]) -> [f64; N] {
        let mut counts = [self.a.weights.len(); N];
        let (mut sums, mut totals) = ([Sum::default(); N], [0.0; N]);
        for (&b, &weight) in self.b.values().iter().zip(&self.b.weights) {
            for lane in 0..N {
                counts[lane] = self.a.descend(counts[lane], b, limits[lane]);
                totals[lane] = sums[lane].add(weight * self.a.before[counts[lane]]);
            }
        }
        totals
    }
}
