//! A test martingale that waits for a change.
//!
//! Capital starts at one, in reserve. After `t` steps `1 / sqrt(t + 1)` is still there, and the
//! rest has been handed evenly to twelve bets. A bet multiplies its capital by a density of the
//! p-value, so it is fair while p-values are uniform. Since the reserve shrinks so slowly, a change
//! after `t` quiet steps starts only about `1.5 ln t` behind one at the outset.

use std::f64::consts::LN_2;

use multiversion::multiversion;

use super::INSIDE_UNIT;
use crate::Error;
use crate::input::Domain;
use crate::memory::collected;

pub(crate) const BETS: usize = 12;
/// A bet's capital is a float times a whole power of this, 2^127, so its logarithm is unbounded.
const BASE: f64 = (1_u128 << 127) as f64;
const LOG_BASE: f64 = 127.0 * LN_2;

/// Raises an alarm when p-values stop being independent and uniform.
///
/// While they are both, the chance that it ever does is at most `false_alarm`, by Ville's
/// inequality. A [`ReferenceSample`](crate::ReferenceSample) gives such p-values; a fixed
/// calibration set does not.
///
/// ```
/// let mut monitor = shiftcps::ShiftMonitor::new(0.01)?;
/// monitor.update(&[0.3, 0.9, 0.5, 0.1])?;
/// assert_eq!(monitor.alarm_step(), None);
/// monitor.update(&[0.99; 20])?;
/// assert!(monitor.alarm_step().is_some());
/// # Ok::<(), shiftcps::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct ShiftMonitor {
    log_threshold: f64,
    pub(crate) capital: [f64; BETS],
    pub(crate) exponents: [f64; BETS],
    pub(crate) steps: u64,
    pub(crate) alarm_step: Option<u64>,
}

impl ShiftMonitor {
    /// A monitor that has seen nothing.
    ///
    /// # Errors
    /// For a `false_alarm` outside `(0, 1)`.
    pub fn new(false_alarm: f64) -> Result<Self, Error> {
        INSIDE_UNIT.check("false_alarm", &[false_alarm])?;
        let (capital, exponents) = ([0.0; BETS], [0.0; BETS]);
        Ok(Self {
            log_threshold: -false_alarm.ln(),
            capital,
            exponents,
            steps: 0,
            alarm_step: None,
        })
    }

    /// Bets on each p-value in turn, and returns the martingale's logarithm after each.
    ///
    /// # Errors
    /// For a p-value outside `[0, 1]`, before any is used.
    pub fn update(&mut self, p_values: &[f64]) -> Result<Vec<f64>, Error> {
        Domain::PROBABILITY.check("p_values", p_values)?;
        let mut path = collected(p_values.iter().copied());
        bet(self, &mut path);
        Ok(path)
    }

    /// The natural logarithm of the capital: the evidence against "nothing has changed".
    pub fn log_martingale(&self) -> f64 {
        let top = self.exponents.into_iter().fold(0.0, f64::max);
        if top == 0.0 {
            return (self.capital.iter().sum::<f64>() + reserve(self.steps)).ln();
        }
        // Whatever is three powers behind the leader, and the reserve, round away.
        let shares = self.capital.iter().zip(self.exponents).map(|(&capital, exponent)| {
            [capital, capital / BASE, capital / (BASE * BASE), 0.0]
                [(top - exponent).min(3.0) as usize]
        });
        shares.sum::<f64>().ln() + top * LOG_BASE
    }

    /// The position, from 0, of the p-value that first took the capital to `1 / false_alarm`.
    pub fn alarm_step(&self) -> Option<u64> {
        self.alarm_step
    }

    /// Moves whole powers of [`BASE`] between each bet's float and its exponent.
    fn rescale(&mut self) {
        for (capital, exponent) in self.capital.iter_mut().zip(&mut self.exponents) {
            if *capital > BASE * BASE {
                (*capital, *exponent) = (*capital / BASE, *exponent + 1.0);
            } else if *capital < BASE && *exponent > 0.0 {
                (*capital, *exponent) = (*capital * BASE, *exponent - 1.0);
            }
        }
    }
}

/// Replaces each p-value with the martingale's logarithm after it.
#[multiversion(targets("x86_64+avx2"))]
fn bet(monitor: &mut ShiftMonitor, path: &mut [f64]) {
    let mut held = reserve(monitor.steps);
    let mut plain = monitor.exponents == [0.0; BETS];
    for value in path {
        monitor.steps += 1;
        let before = std::mem::replace(&mut held, reserve(monitor.steps));
        let (stake, payoffs) = ((before - held) / BETS as f64, payoffs(*value));
        // Once there is an exponent the float is at least BASE, and the stake rounds away.
        for (capital, payoff) in monitor.capital.iter_mut().zip(payoffs.as_flattened()) {
            *capital = (*capital + stake) * payoff;
        }
        let total = monitor.capital.iter().sum::<f64>();
        *value = if plain && total <= BASE * BASE {
            (total + held).ln()
        } else {
            monitor.rescale();
            plain = monitor.exponents == [0.0; BETS];
            monitor.log_martingale()
        };
        if *value >= monitor.log_threshold {
            monitor.alarm_step.get_or_insert(monitor.steps - 1);
        }
    }
}

#[inline]
fn reserve(steps: u64) -> f64 {
    1.0 / (steps as f64 + 1.0).sqrt()
}

/// A gentle, a bold and an outlier's bet that labels are higher, lower, wider or narrower. Each
/// has mean one for a uniform p-value.
#[inline(always)]
fn payoffs(p_value: f64) -> [[f64; 3]; 4] {
    let outward = (2.0 * p_value - 1.0).abs();
    [p_value, 1.0 - p_value, outward, 1.0 - outward].map(|u| {
        let (square, fourth) = (u * u, (u * u) * (u * u));
        [0.7 + 0.6 * u, 0.1 + 2.7 * square, 0.8 + 3.4 * ((fourth * fourth) * (fourth * fourth))]
    })
}
