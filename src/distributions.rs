//! The checked interface to batches.

use crate::batch::{Batch, Grid};
use crate::input::{Domain, check_column};
use crate::level::Level;
use crate::memory::zeroed;
use crate::table::Table;
use crate::{Error, Rows, Side};

/// One predictive distribution for each row of a batch, from
/// [`PredictiveSystem::predict`](crate::PredictiveSystem::predict).
///
/// Each answer equals that of the system's method for one row. A slice of one value stands for
/// every row; any other wrong length, or a number outside its range, is an [`Error`].
///
/// ```
/// use shiftcps::{Calibration, PredictiveSystem, Rows};
///
/// let system = PredictiveSystem::new(Calibration::new(&[-1.0, 0.0, 1.0]))?;
/// let distributions = system.predict(Rows::new(&[10.0, 20.0]))?;
/// assert_eq!(distributions.interval(0.5)?, [[9.0, 11.0], [19.0, 21.0]]);
/// assert_eq!(distributions.cdf(&[10.5, 20.0], &[0.5])?, [0.625, 0.5]);
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Distributions<'a>(Batch<'a>);

impl<'a> Distributions<'a> {
    pub(crate) fn new(table: &'a Table, rows: Rows<'a>) -> Self {
        Self(Batch { table, rows })
    }

    /// `Q(y, tau)` for each row.
    pub fn cdf(&self, y: &[f64], tau: &[f64]) -> Result<Vec<f64>, Error> {
        self.check("y", y, Domain::NUMBER)?;
        self.check("tau", tau, Domain::PROBABILITY)?;
        Ok(self.collect(|out| self.0.cdf(Grid::new(y, 1), tau, out)))
    }

    /// Each row's quantile at one level.
    pub fn quantile(&self, level: f64, side: Side) -> Result<Vec<f64>, Error> {
        Domain::PROBABILITY.check("level", &[level])?;
        Ok(self.collect(|out| _ = self.0.quantiles(&[Level::new(level, side)], out)))
    }

    /// Each row's closed central interval.
    pub fn interval(&self, confidence: f64) -> Result<Vec<[f64; 2]>, Error> {
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        Ok(self.collect(|out: &mut [[f64; 2]]| {
            _ = self.0.intervals(confidence, out.as_flattened_mut())
        }))
    }

    /// The first and last label whose `Q(y, tau)` lies in the central `confidence`. With a uniform
    /// `tau` for each row, it covers with exactly that probability. An empty one is `[inf, -inf]`.
    pub fn randomised_interval(
        &self,
        confidence: f64,
        tau: &[f64],
    ) -> Result<Vec<[f64; 2]>, Error> {
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        self.check("tau", tau, Domain::PROBABILITY)?;
        Ok(self.collect(|out: &mut [[f64; 2]]| {
            self.0.randomised_intervals(confidence, tau, out.as_flattened_mut())
        }))
    }

    /// Each row's point quantile at its own level. Uniform levels give a sample.
    pub fn draw(&self, levels: &[f64]) -> Result<Vec<f64>, Error> {
        self.check("levels", levels, Domain::PROBABILITY)?;
        Ok(self.collect(|out| self.0.draw(Grid::new(levels, 1), out)))
    }

    /// Each row's CRPS.
    pub fn crps(&self, y: &[f64]) -> Result<Vec<f64>, Error> {
        self.check("y", y, Domain::NUMBER)?;
        Ok(self.collect(|out| self.0.crps(y, out)))
    }

    /// Each row's share of the weight: the probability that the calibration scores cannot place.
    pub fn test_mass(&self) -> Vec<f64> {
        self.collect(|out| self.0.test_mass(out))
    }

    fn check(&self, argument: &'static str, values: &[f64], domain: Domain) -> Result<(), Error> {
        check_column(argument, values.len(), self.0.rows.y_hat.len())?;
        domain.check(argument, values)
    }

    fn collect<T: bytemuck::Zeroable>(&self, fill: impl FnOnce(&mut [T])) -> Vec<T> {
        let mut out = zeroed(self.0.rows.y_hat.len());
        fill(&mut out);
        out
    }
}
