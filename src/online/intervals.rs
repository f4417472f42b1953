//! Adaptive conformal inference (ACI), and its dynamically tuned form (DtACI).
//!
//! ACI asks the system for the miss rate `alpha`, and after each label adds `gamma (target - miss)`
//! to it. DtACI runs eight such experts with different steps, and asks for their mean, weighted by
//! each one's recent pinball loss.

use super::adaptive::bound;
use super::{Forecaster, INSIDE_UNIT, Rule, UP_TO_ONE};
use crate::{Error, Row, Side};

const EXPERTS: usize = 8;
/// The length of the stretches over which DtACI competes with its best expert.
const HORIZON: f64 = 500.0;
/// The share of weight spread evenly at each step, so that a poor expert can come back.
const MIXING: f64 = 0.5 / HORIZON;

/// Intervals whose level follows the errors made, so that they cover under any drift.
///
/// Labels go in through [`Adaptive`](crate::Adaptive).
///
/// ```
/// use shiftcps::{Adaptive, AdaptiveIntervals, Calibration, PredictiveSystem, Row};
///
/// let residuals: Vec<f64> = (1..=99).map(f64::from).collect();
/// let mut system = PredictiveSystem::new(Calibration::new(&residuals))?;
/// let mut adaptive = AdaptiveIntervals::aci(0.9, 0.05)?;
/// assert_eq!(adaptive.interval(&system, Row::new(0.0))?, (5.0, 95.0));
/// adaptive.update(&mut system, Row::new(0.0), 200.0, None)?;
/// assert_eq!(adaptive.interval(&system, Row::new(0.0))?, (2.0, 98.0));
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct AdaptiveIntervals {
    target: f64,
    gammas: Vec<f64>,
    /// How fast the experts' weights follow their losses.
    eta: f64,
    /// Each expert's miss rate, then each one's weight.
    pub(crate) state: Vec<f64>,
}

impl AdaptiveIntervals {
    /// ACI with step `gamma`. Over any `n` labels, each at most `d` forecasts late, the share missed
    /// is within `(max(confidence, 1 - confidence) + gamma (d + 1)) / (gamma n)` of its target.
    ///
    /// # Errors
    /// For a `confidence` outside `(0, 1)` or a `gamma` outside `(0, 1]`.
    pub fn aci(confidence: f64, gamma: f64) -> Result<Self, Error> {
        UP_TO_ONE.check("gamma", &[gamma])?;
        Self::new(confidence, vec![gamma])
    }

    /// DtACI, which needs no step. Its coverage is close to the target but has no exact bound.
    ///
    /// # Errors
    /// For a `confidence` outside `(0, 1)`.
    pub fn dtaci(confidence: f64) -> Result<Self, Error> {
        Self::new(confidence, (0..EXPERTS).map(|j| 0.001 * f64::from(1 << j)).collect())
    }

    fn new(confidence: f64, gammas: Vec<f64>) -> Result<Self, Error> {
        INSIDE_UNIT.check("confidence", &[confidence])?;
        let (target, experts) = (1.0 - confidence, gammas.len());
        let spread = 3.0 / HORIZON * ((EXPERTS as f64 * HORIZON).ln() + 2.0);
        let state = [vec![target; experts], vec![1.0 / experts as f64; experts]].concat();
        Ok(Self { target, gammas, eta: spread.sqrt() / (target * confidence), state })
    }

    /// The miss rate now asked of the system. It may leave `[0, 1]`.
    pub fn alpha(&self) -> f64 {
        let (alphas, weights) = self.state.split_at(self.gammas.len());
        // Summed as offsets, so that experts who agree give exactly their own rate.
        alphas[0] + alphas.iter().zip(weights).map(|(a, w)| (a - alphas[0]) * w).sum::<f64>()
    }

    /// The row's closed interval: the whole line while [`Self::alpha`] is at most 0, and the empty
    /// `(inf, -inf)` while it is at least 1.
    ///
    /// # Errors
    /// For a row that the system refuses.
    pub fn interval(&self, system: &impl Forecaster, row: Row) -> Result<(f64, f64), Error> {
        let tail = self.alpha() / 2.0;
        let low = bound(system, row, tail, Side::Lower)?;
        let high = bound(system, row, 1.0 - tail, Side::Upper)?;
        Ok(if tail < 0.5 { (low, high) } else { (f64::INFINITY, f64::NEG_INFINITY) })
    }
}

impl Rule for AdaptiveIntervals {
    fn width(&self) -> usize {
        2
    }

    fn issue(&self, system: &impl Forecaster, row: Row, out: &mut [f64]) -> Result<(), Error> {
        (out[0], out[1]) = self.interval(system, row)?;
        Ok(())
    }

    fn adapt(
        &mut self,
        system: &impl Forecaster,
        row: Row,
        y: f64,
        issued: Option<&[f64]>,
    ) -> Result<(), Error> {
        let (low, high) = match issued {
            Some(ends) => (ends[0], ends[1]),
            None => self.interval(system, row)?,
        };
        let (missed, target) = (f64::from(y < low || y > high), self.target);
        if let [gamma] = self.gammas[..] {
            self.state[0] += gamma * (target - missed);
            return Ok(());
        }
        // The least miss rate at which the system would now leave this label out.
        let beta = (2.0 * system.cdf(row, y, 1.0)?.min(1.0 - system.cdf(row, y, 0.0)?)).min(1.0);
        let misses = |alpha: f64| f64::from(beta <= alpha && alpha > 0.0);
        // What a late label's own interval did beyond today's is charged to every expert.
        let lateness = missed - misses(self.alpha());
        let (alphas, weights) = self.state.split_at_mut(EXPERTS);
        let losses: [f64; EXPERTS] =
            std::array::from_fn(|j| target * (beta - alphas[j]) - (beta - alphas[j]).min(0.0));
        let least = losses.into_iter().fold(f64::INFINITY, f64::min);
        for j in 0..EXPERTS {
            weights[j] *= (self.eta * (least - losses[j])).exp();
            alphas[j] += self.gammas[j] * (target - misses(alphas[j]) - lateness);
        }
        let scale = (1.0 - MIXING) / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight = *weight * scale + MIXING / EXPERTS as f64);
        Ok(())
    }
}
