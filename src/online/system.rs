//! A predictive system that learns from each label.

use multiversion::multiversion;

use super::weights::{Arrival, ONE, Weights, units};
use super::{Forecaster, UP_TO_ONE, at, check_labels, row_at};
use crate::input::{Domain, Given, check_column};
use crate::level::Level;
use crate::memory::{collected, zeroed};
use crate::table::{smoothed, test_weight};
use crate::{Calibration, Error, MAX_POINTS, PredictiveSystem, Row, Rows, Side};

/// A [`PredictiveSystem`] that takes one more residual, and answers, in amortised `O(log n)`.
///
/// The first point settles whether the system is weighted; every later point and row must agree.
/// Rows have no sigma or bin. While no point has any weight, every bound is infinite.
///
/// ```
/// use shiftcps::{OnlinePredictiveSystem, Row};
///
/// let mut system = OnlinePredictiveSystem::new(Some(19), 1.0)?;
/// for residual in 1..=100 {
///     system.update(residual.into(), None)?;
/// }
/// assert_eq!(system.interval(Row::new(0.0), 0.9)?, (82.0, 100.0));
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct OnlinePredictiveSystem {
    pub(crate) weights: Weights,
    pub(crate) weighted: Option<bool>,
}

/// What a system said of each row before it learnt that row's label.
#[derive(Debug, Clone, PartialEq)]
pub struct Replay {
    /// `Q(y, tau)` at the true label.
    pub p_values: Vec<f64>,
    /// The central interval's ends.
    pub intervals: Vec<[f64; 2]>,
}

impl OnlinePredictiveSystem {
    /// An empty system that keeps the last `window` points, and multiplies the weights of those it
    /// holds by `decay` as each new one arrives.
    ///
    /// # Errors
    /// For a window of 0 or above [`MAX_POINTS`], or a decay outside `(0, 1]`.
    pub fn new(window: Option<usize>, decay: f64) -> Result<Self, Error> {
        UP_TO_ONE.check("decay", &[decay])?;
        if let Some(size) = window.filter(|size| !(1..=MAX_POINTS).contains(size)) {
            return Err(Error::Size(size));
        }
        Ok(Self { weights: Weights::new(window, decay), weighted: None })
    }

    /// The number of points held.
    pub fn len(&self) -> usize {
        self.weights.points.len()
    }

    /// Whether no point is held.
    pub fn is_empty(&self) -> bool {
        self.weights.points.is_empty()
    }

    /// Learns one residual `y - y_hat`.
    ///
    /// # Errors
    /// For a number that is not finite, a negative ratio, a ratio given for only some points, or
    /// more than [`MAX_POINTS`] points held.
    #[inline]
    pub fn update(&mut self, residual: f64, likelihood_ratio: Option<f64>) -> Result<(), Error> {
        Domain::FINITE.check("residual", &[residual])?;
        let row = Row { ratio: likelihood_ratio, ..Row::new(0.0) };
        self.check_learnable(row.as_rows())?;
        self.learn(row, residual);
        Ok(())
    }

    /// Learns residuals, oldest first. One ratio may stand for all.
    ///
    /// # Errors
    /// As [`Self::update`], and for lengths that differ.
    pub fn extend(&mut self, residuals: &[f64], ratios: Option<&[f64]>) -> Result<(), Error> {
        Domain::FINITE.check("residuals", residuals)?;
        self.check_learnable(Rows { ratios, ..Rows::new(residuals) })?;
        if ratios.is_some() || !residuals.is_empty() {
            self.weighted = Some(ratios.is_some());
        }
        let ratios = ratios.unwrap_or(&[1.0]);
        self.weights.extend(residuals.iter().enumerate().map(|(i, &score)| (score, at(ratios, i))));
        Ok(())
    }

    /// As [`PredictiveSystem::interval`], on the points held now.
    ///
    /// # Errors
    /// For a bad row, or a `confidence` outside `[0, 1]`.
    #[inline]
    pub fn interval(&self, row: Row, confidence: f64) -> Result<(f64, f64), Error> {
        self.check(row.as_rows())?;
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        Ok(self.interval_at(self.place(row), row, confidence).into())
    }

    /// As [`PredictiveSystem::cdf`], on the points held now.
    ///
    /// # Errors
    /// For a bad row, a NaN `y`, or a `tau` outside `[0, 1]`.
    pub fn cdf(&self, row: Row, y: f64, tau: f64) -> Result<f64, Error> {
        self.check(row.as_rows())?;
        Domain::NUMBER.check("y", &[y])?;
        Domain::PROBABILITY.check("tau", &[tau])?;
        Ok(cdf_from(self.weights.tree.weights_around(y - row.y_hat), self.place(row), tau))
    }

    /// As [`PredictiveSystem::quantile`], on the points held now.
    ///
    /// # Errors
    /// For a bad row, or a `level` outside `[0, 1]`.
    pub fn quantile(&self, row: Row, level: f64, side: Side) -> Result<f64, Error> {
        self.check(row.as_rows())?;
        Domain::PROBABILITY.check("level", &[level])?;
        Ok(self.quantile_at(self.place(row), row, Level::new(level, side)))
    }

    /// Answers for each row in turn, then learns its label. Uniform `taus` give exact p-values.
    ///
    /// # Errors
    /// As [`Self::update`], [`Self::cdf`] and [`Self::interval`], before any row is learnt.
    ///
    /// ```
    /// # use shiftcps::{OnlinePredictiveSystem, Rows};
    /// let mut system = OnlinePredictiveSystem::new(None, 1.0)?;
    /// let replay = system.replay(Rows::new(&[0.0, 0.0]), &[1.0, 2.0], &[0.5], 0.9)?;
    /// assert_eq!(replay.p_values, [0.5, 0.75]);
    /// # Ok::<(), shiftcps::Error>(())
    /// ```
    pub fn replay(
        &mut self,
        rows: Rows,
        y: &[f64],
        taus: &[f64],
        confidence: f64,
    ) -> Result<Replay, Error> {
        self.check_learnable(rows)?;
        check_labels(rows, y)?;
        check_column("taus", taus.len(), y.len())?;
        Domain::PROBABILITY.check("taus", taus)?;
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        Ok(replay(self, rows, y, taus, confidence))
    }

    /// A fixed system of the points held now. Under decay it is weighted, by the decayed ratios:
    /// give a row the ratio 1 if the stream has none.
    ///
    /// # Errors
    /// If no point has any weight.
    pub fn snapshot(&self) -> Result<PredictiveSystem, Error> {
        let (residuals, ratios) = self.decayed_points();
        let weighted = self.weighted == Some(true) || self.weights.decay < 1.0;
        let ratios = weighted.then_some(ratios.as_slice());
        PredictiveSystem::new(Calibration { ratios, ..Calibration::new(&residuals) })
    }

    /// The residuals, oldest first, and their ratios after decay.
    pub(crate) fn decayed_points(&self) -> (Vec<f64>, Vec<f64>) {
        let weights = &self.weights;
        let fresh = Arrival { ratio: 1.0, time: weights.now };
        let ratios = weights.points.iter().map(|point| weights.relative(point.1, fresh));
        (collected(weights.points.iter().map(|point| point.0)), collected(ratios))
    }

    #[inline]
    fn check(&self, rows: Rows) -> Result<(), Error> {
        let ratios = self.weighted.unwrap_or(rows.ratios.is_some());
        rows.check(Given { ratios, sigmas: false, bins: false })
    }

    /// The total weight, and a checked row's own.
    #[inline(always)]
    fn place(&self, row: Row) -> (f64, f64) {
        let weights = &self.weights;
        let total = weights.tree.total() as f64 / ONE;
        let arrival = Arrival { ratio: row.ratio.unwrap_or(1.0), time: weights.now };
        (total, test_weight(weights.relative(arrival, weights.anchor), 1.0, total))
    }

    #[inline(always)]
    fn interval_at(&self, place: (f64, f64), row: Row, confidence: f64) -> [f64; 2] {
        let [low, high] = Level::central(confidence);
        [self.quantile_at(place, row, low), self.quantile_at(place, row, high)]
    }

    #[inline(always)]
    fn quantile_at(&self, (total, test): (f64, f64), row: Row, level: Level) -> f64 {
        let tree = &self.weights.tree;
        let wanted = units(level.weight(total, test));
        let score = match wanted.min(tree.total()) {
            held if held < wanted && level.may_overshoot(test) => f64::INFINITY,
            0 => f64::NEG_INFINITY,
            held => tree.reaching(held),
        };
        level.label(score, row.y_hat, None)
    }
}

#[inline(always)]
fn cdf_from((below, up_to): (u128, u128), (total, test): (f64, f64), tau: f64) -> f64 {
    smoothed((below as f64 / ONE, up_to as f64 / ONE), tau, total, test)
}

#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn replay(
    system: &mut OnlinePredictiveSystem,
    rows: Rows,
    y: &[f64],
    taus: &[f64],
    confidence: f64,
) -> Replay {
    let (mut p_values, mut intervals) = (zeroed(y.len()), zeroed(y.len()));
    system.weights.reserve(y.len());
    for (index, &y) in y.iter().enumerate() {
        let row = row_at(rows, index);
        let place = system.place(row);
        intervals[index] = system.interval_at(place, row, confidence);
        system.weighted = Some(row.ratio.is_some());
        let around = system.weights.rank_and_push(y - row.y_hat, row.ratio.unwrap_or(1.0));
        p_values[index] = cdf_from(around, place, at(taus, index));
    }
    Replay { p_values, intervals }
}

impl Forecaster for OnlinePredictiveSystem {
    fn cdf(&self, row: Row, y: f64, tau: f64) -> Result<f64, Error> {
        self.cdf(row, y, tau)
    }

    fn quantile(&self, row: Row, level: f64, side: Side) -> Result<f64, Error> {
        self.quantile(row, level, side)
    }

    #[inline]
    fn check_learnable(&self, rows: Rows) -> Result<(), Error> {
        let size = self.len() + rows.y_hat.len();
        if self.weights.window.is_none() && size > MAX_POINTS {
            return Err(Error::Size(size));
        }
        self.check(rows)
    }

    #[inline]
    fn reserve(&mut self, more: usize) {
        self.weights.reserve(more);
    }

    #[inline]
    fn learn(&mut self, row: Row, y: f64) {
        self.weights.push(y - row.y_hat, row.ratio.unwrap_or(1.0));
        self.weighted = Some(row.ratio.is_some());
    }
}
