//! Adaptive conformal inference (ACI), and its dynamically tuned form (DtACI).
//!
//! ACI asks the system for the miss rate `alpha`, and after each label adds `gamma (target - miss)`
//! to it. DtACI runs eight such experts with different steps, and asks for their mean, weighted by
//! each one's recent pinball loss. That mean need not miss at the target rate even though every
//! expert does, so a slow ACI step on the intervals really issued is added to it.

use super::adaptive::bound;
use super::{Forecaster, INSIDE_UNIT, Rule, UP_TO_ONE};
use crate::{Error, Row, Side};

const EXPERTS: usize = 8;
/// The step of DtACI's first expert, and of its correction. Each further expert doubles it.
const SLOWEST: f64 = 0.001;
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
    gamma: f64,
    /// How fast the experts' weights follow their losses.
    eta: f64,
    /// What `gamma` moves. In DtACI, each expert's miss rate follows, and then each one's weight.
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
        Self::new(confidence, gamma, vec![1.0 - confidence])
    }

    /// DtACI, which needs no step. The share missed is within `(1129 + d) / n` of its target, and
    /// far closer in practice.
    ///
    /// # Errors
    /// For a `confidence` outside `(0, 1)`.
    pub fn dtaci(confidence: f64) -> Result<Self, Error> {
        let (alphas, weights) = ([1.0 - confidence; EXPERTS], [1.0 / EXPERTS as f64; EXPERTS]);
        Self::new(confidence, SLOWEST, [&[0.0][..], &alphas, &weights].concat())
    }

    fn new(confidence: f64, gamma: f64, state: Vec<f64>) -> Result<Self, Error> {
        INSIDE_UNIT.check("confidence", &[confidence])?;
        let target = 1.0 - confidence;
        let spread = 3.0 / HORIZON * ((EXPERTS as f64 * HORIZON).ln() + 2.0);
        Ok(Self { target, gamma, eta: spread.sqrt() / (target * confidence), state })
    }

    /// The miss rate now asked of the system. It may leave `[0, 1]`.
    pub fn alpha(&self) -> f64 {
        let Some((alphas, weights)) = self.state[1..].split_at_checked(EXPERTS) else {
            return self.state[0];
        };
        // Summed as offsets, so that experts who agree give exactly their own rate.
        let offset: f64 = alphas.iter().zip(weights).map(|(a, w)| (a - alphas[0]) * w).sum();
        self.state[0] + (alphas[0] + offset)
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
        let target = self.target;
        self.state[0] += self.gamma * (target - f64::from(y < low || y > high));
        let Some((alphas, weights)) = self.state[1..].split_at_mut_checked(EXPERTS) else {
            return Ok(());
        };
        // The least miss rate at which the system would now leave this label out.
        let beta = (2.0 * system.cdf(row, y, 1.0)?.min(1.0 - system.cdf(row, y, 0.0)?)).min(1.0);
        let losses: [f64; EXPERTS] =
            std::array::from_fn(|j| target * (beta - alphas[j]) - (beta - alphas[j]).min(0.0));
        let least = losses.into_iter().fold(f64::INFINITY, f64::min);
        for j in 0..EXPERTS {
            weights[j] *= (self.eta * (least - losses[j])).exp();
            let missed = beta <= alphas[j] && alphas[j] > 0.0;
            alphas[j] += SLOWEST * f64::from(1 << j) * (target - f64::from(missed));
        }
        let scale = (1.0 - MIXING) / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight = *weight * scale + MIXING / EXPERTS as f64);
        Ok(())
    }
}
