//! A calibrated system, and its answers for one row.

use crate::input::{Domain, Given};
use crate::level::Level;
use crate::table::{Bin, Table, smoothed, test_weight};
use crate::{Calibration, Distributions, Error, Row, Rows, Side};

/// A weighted split conformal predictive system.
///
/// Its guarantees are marginal over the calibration set and the test row. They assume that the
/// calibration rows are independent draws that the model never saw, that the label depends on the
/// inputs in the same way in the target, and that the likelihood ratios are right up to a constant.
#[derive(Debug)]
pub struct PredictiveSystem {
    pub(crate) table: Table,
    pub(crate) given: Given,
}

impl PredictiveSystem {
    /// Sorts the calibration scores and sums their weights.
    ///
    /// # Errors
    /// For no rows or too many, lengths that differ, a number that is not finite, a negative ratio,
    /// ratios that are all zero, or a sigma that is not positive.
    pub fn new(calibration: Calibration) -> Result<Self, Error> {
        calibration.check()?;
        let Calibration { residuals, ratios, sigmas, bins } = calibration;
        let Some(sigmas) = sigmas else {
            return Ok(Self::from_scores(residuals, ratios, bins, false));
        };
        let scores: Vec<f64> =
            residuals.iter().zip(sigmas).map(|(residual, sigma)| residual / sigma).collect();
        Domain::FINITE.check("residuals / sigmas", &scores)?;
        Ok(Self::from_scores(&scores, ratios, bins, true))
    }

    /// Takes checked input.
    pub(crate) fn from_scores(
        scores: &[f64],
        ratios: Option<&[f64]>,
        bins: Option<&[u32]>,
        scaled: bool,
    ) -> Self {
        let given = Given { ratios: ratios.is_some(), sigmas: scaled, bins: bins.is_some() };
        Self { table: Table::new(scores, ratios, bins), given }
    }

    /// Whether the calibration had likelihood ratios, so that test rows need one.
    pub fn has_ratios(&self) -> bool {
        self.given.ratios
    }

    /// Whether the calibration had sigmas, so that test rows need one.
    pub fn has_sigmas(&self) -> bool {
        self.given.sigmas
    }

    /// Whether the calibration had bins, so that test rows need one.
    pub fn has_bins(&self) -> bool {
        self.given.bins
    }

    /// The distributions of a batch of rows.
    ///
    /// # Errors
    /// For a bad number or length, or if the rows and the calibration differ in which of ratios,
    /// sigmas and bins they have.
    pub fn predict<'a>(&'a self, rows: Rows<'a>) -> Result<Distributions<'a>, Error> {
        rows.check(self.given)?;
        Ok(Distributions::new(&self.table, rows))
    }

    /// `Q(y, tau)`: the weight of the scores below `y`'s, plus `tau` of those tied with it and of
    /// the row's own. At the true label, with a uniform `tau`, it is exactly uniform.
    ///
    /// # Errors
    /// As [`Self::predict`], and for a NaN `y` or a `tau` outside `[0, 1]`.
    ///
    /// ```
    /// # use shiftcps::{Calibration, PredictiveSystem, Row};
    /// let calibration = Calibration::new(&[1.0, 2.0, 2.0, 3.0]).likelihood_ratios(&[1.0, 2.0, 3.0, 4.0]);
    /// let system = PredictiveSystem::new(calibration)?;
    /// assert_eq!(system.cdf(Row::new(0.0).likelihood_ratio(2.0), 2.0, 0.5)?, 0.375);
    /// # Ok::<(), shiftcps::Error>(())
    /// ```
    pub fn cdf(&self, row: Row, y: f64, tau: f64) -> Result<f64, Error> {
        let (bin, test) = self.place(&row)?;
        let score = score(&row, y)?;
        Domain::PROBABILITY.check("tau", &[tau])?;
        let weights = self.table.weights_around(self.table.scores.find(bin, score), score);
        Ok(smoothed(weights, tau, bin.total, test))
    }

    /// A quantile of the row's label. A bound that the data cannot support is infinite.
    ///
    /// # Errors
    /// As [`Self::predict`], and for a `level` outside `[0, 1]`.
    ///
    /// ```
    /// # use shiftcps::{Calibration, PredictiveSystem, Row, Side};
    /// let system = PredictiveSystem::new(Calibration::new(&[1.0, 2.0, 3.0]))?;
    /// assert_eq!(system.quantile(Row::new(10.0), 0.75, Side::Upper)?, 13.0);
    /// assert_eq!(system.quantile(Row::new(10.0), 0.8, Side::Upper)?, f64::INFINITY);
    /// # Ok::<(), shiftcps::Error>(())
    /// ```
    pub fn quantile(&self, row: Row, level: f64, side: Side) -> Result<f64, Error> {
        let (bin, test) = self.place(&row)?;
        Domain::PROBABILITY.check("level", &[level])?;
        let level = Level::new(level, side);
        Ok(level.label(self.table.quantile_score(bin, level, test), row.y_hat, row.sigma))
    }

    /// The closed central interval that holds the label with probability at least `confidence`.
    ///
    /// # Errors
    /// As [`Self::predict`], and for a `confidence` outside `[0, 1]`.
    pub fn interval(&self, row: Row, confidence: f64) -> Result<(f64, f64), Error> {
        let (bin, test) = self.place(&row)?;
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        let [low, high] = Level::central(confidence);
        // Both searches come first, so that the processor overlaps them.
        let (first, last) =
            (self.table.quantile_score(bin, low, test), self.table.quantile_score(bin, high, test));
        Ok((low.label(first, row.y_hat, row.sigma), high.label(last, row.y_hat, row.sigma)))
    }

    /// The CRPS at `y` of the calibration scores, renormalised to total weight one; infinite in an
    /// empty bin. The first call on a system allocates the sums behind it.
    ///
    /// # Errors
    /// As [`Self::predict`], and for a NaN `y`.
    pub fn crps(&self, row: Row, y: f64) -> Result<f64, Error> {
        let (bin, _) = self.place(&row)?;
        let score = score(&row, y)?;
        let position = self.table.scores.find(bin, score);
        Ok(row.sigma.unwrap_or(1.0) * self.table.crps(self.table.gaps(), position, score))
    }

    /// Checks a row, and gives its bin and its weight there.
    #[inline(always)]
    fn place(&self, row: &Row) -> Result<(&Bin, f64), Error> {
        row.as_rows().check(self.given)?;
        let bin = &self.table.bins[self.table.bin_number(row.bin.unwrap_or(0))];
        Ok((bin, test_weight(row.ratio.unwrap_or(1.0), bin.scale, bin.total)))
    }
}

#[inline(always)]
fn score(row: &Row, y: f64) -> Result<f64, Error> {
    Domain::NUMBER.check("y", &[y])?;
    Ok(row.sigma.map_or(y - row.y_hat, |sigma| (y - row.y_hat) / sigma))
}
