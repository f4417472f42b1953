//! Adaptive conformal inference for many quantiles at once.
//!
//! Each level has a hidden tracker. The system is asked for the trackers' isotonic regression, so
//! quantiles never cross, and each tracker then moves by the error of the quantile published for
//! it. Sorting the trackers, or overwriting them with the regression, would lose calibration.

use super::adaptive::bound;
use super::{Forecaster, INSIDE_UNIT, Rule, UP_TO_ONE};
use crate::{Error, Row, Side};

/// Quantiles that never cross, whose levels follow the errors made.
///
/// Labels go in through [`Adaptive`](crate::Adaptive). After `n` of them, the share at or below a
/// quantile differs from its level by exactly its tracker's net movement over `gamma n`.
///
/// ```
/// use shiftcps::{Adaptive, AdaptiveQuantiles, Calibration, PredictiveSystem, Row};
///
/// let residuals: Vec<f64> = (1..=99).map(f64::from).collect();
/// let mut system = PredictiveSystem::new(Calibration::new(&residuals))?;
/// let mut adaptive = AdaptiveQuantiles::new(&[0.1, 0.5, 0.9], 0.1)?;
/// adaptive.update(&mut system, Row::new(0.0), 200.0, None)?;
/// assert_eq!(adaptive.quantiles(&system, Row::new(0.0))?, [11.0, 55.0, 99.0]);
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct AdaptiveQuantiles {
    targets: Vec<f64>,
    gamma: f64,
    /// The hidden trackers.
    pub(crate) state: Vec<f64>,
}

impl AdaptiveQuantiles {
    /// Tracks `levels` with step `gamma`.
    ///
    /// # Errors
    /// For levels that are outside `(0, 1)` or not increasing, or a `gamma` outside `(0, 1]`.
    pub fn new(levels: &[f64], gamma: f64) -> Result<Self, Error> {
        INSIDE_UNIT.check("levels", levels)?;
        UP_TO_ONE.check("gamma", &[gamma])?;
        if let Some(position) = (1..levels.len()).find(|&j| levels[j] <= levels[j - 1]) {
            let value = levels[position];
            return Err(Error::Value {
                argument: "levels",
                expected: "increasing",
                position,
                value,
            });
        }
        Ok(Self { targets: levels.to_vec(), gamma, state: levels.to_vec() })
    }

    /// The levels now asked of the system, in order. They may leave `[0, 1]`.
    pub fn levels(&self) -> Vec<f64> {
        // Pools adjacent violators: each block is a mean and a count.
        let mut blocks: Vec<(f64, usize)> = Vec::with_capacity(self.state.len());
        for &tracker in &self.state {
            let (mut mean, mut count) = (tracker, 1);
            while let Some((earlier, more)) = blocks.pop_if(|block| block.0 > mean) {
                mean = (earlier * more as f64 + mean * count as f64) / (more + count) as f64;
                count += more;
            }
            blocks.push((mean, count));
        }
        let mut levels = Vec::with_capacity(self.state.len());
        blocks.iter().for_each(|&(mean, count)| levels.resize(levels.len() + count, mean));
        levels
    }

    /// The row's quantiles, one for each level.
    ///
    /// # Errors
    /// For a row that the system refuses.
    pub fn quantiles(&self, system: &impl Forecaster, row: Row) -> Result<Vec<f64>, Error> {
        let (mut values, mut highest) = (self.levels(), f64::NEG_INFINITY);
        for value in &mut values {
            let side = if *value < 0.5 { Side::Lower } else { Side::Upper };
            // Levels a rounding error apart, on the two sides, could otherwise cross.
            highest = highest.max(bound(system, row, *value, side)?);
            *value = highest;
        }
        Ok(values)
    }
}

impl Rule for AdaptiveQuantiles {
    fn width(&self) -> usize {
        self.targets.len()
    }

    fn issue(&self, system: &impl Forecaster, row: Row, out: &mut [f64]) -> Result<(), Error> {
        out.copy_from_slice(&self.quantiles(system, row)?);
        Ok(())
    }

    fn adapt(
        &mut self,
        system: &impl Forecaster,
        row: Row,
        y: f64,
        issued: Option<&[f64]>,
    ) -> Result<(), Error> {
        let issued = match issued {
            Some(quantiles) => quantiles,
            None => &self.quantiles(system, row)?,
        };
        for ((tracker, target), &quantile) in self.state.iter_mut().zip(&self.targets).zip(issued) {
            *tracker += self.gamma * (target - f64::from(y <= quantile));
        }
        Ok(())
    }
}
