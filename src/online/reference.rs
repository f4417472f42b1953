//! Independent p-values from bounded memory.
//!
//! Each residual is ranked among those held, and joins them. Its p-value is then independent of
//! the unordered sample, and so of all later p-values. Dropping the *oldest* residual would break
//! that, because it uses the order. Dropping one at random does not.

use multiversion::multiversion;

use super::tree::Tree;
use crate::input::{Domain, check_length};
use crate::memory::with_capacity;
use crate::table::smoothed;
use crate::{Error, MAX_POINTS};

/// Turns exchangeable residuals into independent uniform p-values, for a
/// [`ShiftMonitor`](crate::ShiftMonitor).
///
/// ```
/// let mut sample = shiftcps::ReferenceSample::new(1000)?;
/// // In real use, these pairs are independent uniform draws.
/// let p_values = sample.p_values(&[1.0, 2.0], &[[0.5, 0.5], [0.5, 0.5]])?;
/// assert_eq!(p_values, [0.5, 0.75]);
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ReferenceSample {
    pub(crate) counts: Tree,
    memory: u32,
}

impl ReferenceSample {
    /// An empty sample that holds up to `memory` residuals.
    ///
    /// # Errors
    /// For a `memory` of 0 or above [`MAX_POINTS`].
    pub fn new(memory: usize) -> Result<Self, Error> {
        if !(1..=MAX_POINTS).contains(&memory) {
            return Err(Error::Size(memory));
        }
        Ok(Self { counts: Tree::new(Vec::new()), memory: memory as u32 })
    }

    /// Ranks and adds each residual in turn. Of its two uniform draws, one breaks ties and the
    /// other picks the residual to drop.
    ///
    /// # Errors
    /// For a residual that is not finite, a draw outside `[0, 1]`, or lengths that differ.
    pub fn p_values(&mut self, residuals: &[f64], draws: &[[f64; 2]]) -> Result<Vec<f64>, Error> {
        Domain::FINITE.check("residuals", residuals)?;
        check_length("draws", draws.len(), residuals.len())?;
        Domain::PROBABILITY.check("draws", draws.as_flattened())?;
        Ok(rank_and_add(self, residuals, draws))
    }

    /// The residuals held, in order of size.
    pub fn residuals(&self) -> Vec<f64> {
        let mut residuals = with_capacity(self.counts.total() as usize);
        for (residual, count) in self.counts.entries() {
            residuals.resize(residuals.len() + count as usize, residual);
        }
        residuals
    }
}

#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn rank_and_add(sample: &mut ReferenceSample, residuals: &[f64], draws: &[[f64; 2]]) -> Vec<f64> {
    let (counts, mut p_values) = (&mut sample.counts, with_capacity(residuals.len()));
    counts.reserve(residuals.len().min(sample.memory as usize));
    for (&residual, &[tau, choice]) in residuals.iter().zip(draws) {
        counts.reserve(1);
        let (held, (below, up_to)) = (counts.total() as u32, counts.add(residual + 0.0, 1));
        p_values.push(smoothed(
            ((below as u32).into(), (up_to as u32).into()),
            tau,
            held.into(),
            1.0,
        ));
        if held == sample.memory {
            let rank = ((choice * f64::from(held + 1)) as u32).min(held);
            counts.remove(counts.reaching((rank + 1).into()), 1);
        }
    }
    p_values
}
