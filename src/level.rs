//! From a probability level to a cumulative weight to search for.
//!
//! With calibration weight `W` and test weight `v`, the distribution function passes level `b`
//! where the cumulative weight passes `b W + (b - tau) v`.

use crate::rounding::{above, label, lower_label, upper_label};

/// Which quantile to give, since the test row's own weight has no place among the scores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The label falls below this bound with probability at most the level. May be infinite.
    Lower,
    /// The label falls above this bound with probability at most one minus the level. May be infinite.
    Upper,
    /// The quantile of the calibration scores alone, with no guarantee. NaN in an empty bin.
    Point,
    /// `Lower` below one half, `Point` at one half and `Upper` above.
    Outer,
}

/// How far a level may miss an exact tie and still count as one: `1 - 0.9` is not `0.1`.
/// It vanishes at 0 and 1, where no rounding may turn an infinite bound into a finite one.
#[inline(always)]
fn slack(level: f64) -> f64 {
    (4.0 * f64::EPSILON).min(level.min(1.0 - level) / 1024.0)
}

/// The first cumulative weight at or past this is the first at which `Q(., tau) >= level`.
#[inline(always)]
pub(crate) fn weight_reaching(level: f64, tau: f64, total: f64, test: f64) -> f64 {
    let level = level - slack(level);
    level * total + (level - tau) * test
}

/// The first cumulative weight at or past this is the first at which `Q(., tau) > level`.
#[inline(always)]
pub(crate) fn weight_exceeding(level: f64, tau: f64, total: f64, test: f64) -> f64 {
    let level = level + slack(level);
    above(level * total + (level - tau) * test)
}

/// A level with its side settled, so never [`Side::Outer`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Level {
    pub level: f64,
    pub side: Side,
}

impl Level {
    #[inline]
    pub fn new(level: f64, side: Side) -> Self {
        let side = match side {
            Side::Outer if level < 0.5 => Side::Lower,
            Side::Outer if level > 0.5 => Side::Upper,
            Side::Outer => Side::Point,
            settled => settled,
        };
        Self { level, side }
    }

    /// The two ends of a central interval.
    #[inline]
    pub fn central(confidence: f64) -> [Self; 2] {
        let tail = (1.0 - confidence) / 2.0;
        [Self::new(tail, Side::Lower), Self::new(1.0 - tail, Side::Upper)]
    }

    /// The quantile is the first score whose cumulative weight is at least this.
    #[inline(always)]
    pub fn weight(self, total: f64, test: f64) -> f64 {
        match self.side {
            Side::Lower => weight_exceeding(self.level, 1.0, total, test),
            // Weights too small to change a sum still count at level 1.
            _ if self.level == 1.0 => f64::INFINITY,
            Side::Upper => weight_reaching(self.level, 0.0, total, test),
            _ => weight_reaching(self.level, 0.0, total, 0.0).max(f64::MIN_POSITIVE),
        }
    }

    /// Whether the quantile may lie above every calibration score.
    #[inline(always)]
    pub fn may_overshoot(self, test: f64) -> bool {
        self.side == Side::Lower || (self.side == Side::Upper && test > 0.0)
    }

    /// The label for the quantile's score, rounded outward if it is a bound.
    #[inline(always)]
    pub fn label(self, score: f64, y_hat: f64, sigma: Option<f64>) -> f64 {
        match self.side {
            Side::Lower => lower_label(score, y_hat, sigma),
            Side::Upper => upper_label(score, y_hat, sigma),
            // Only an empty bin has no finite score to give.
            _ if score.is_infinite() => f64::NAN,
            _ => label(score, y_hat, sigma),
        }
    }
}
