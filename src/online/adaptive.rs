//! What the rules that follow drift have in common: the system beneath, and the loop over labels.

use std::borrow::Borrow;
use std::ops::Range;

pub(crate) use sealed::{Forecaster, Rule};

use super::{check_labels, row_at};
use crate::input::{Domain, check_length};
use crate::memory::zeroed;
use crate::{Error, PredictiveSystem, Row, Rows, Side};

/// These methods trust their input, so only this crate can name them.
mod sealed {
    use super::{Error, Row, Rows, Side};

    /// A fixed or an online system.
    pub trait Forecaster {
        fn cdf(&self, row: Row, y: f64, tau: f64) -> Result<f64, Error>;
        fn quantile(&self, row: Row, level: f64, side: Side) -> Result<f64, Error>;
        fn check_learnable(&self, rows: Rows) -> Result<(), Error>;
        /// Makes room to learn `more` labels.
        fn reserve(&mut self, _more: usize) {}
        /// Takes a checked row and label.
        fn learn(&mut self, row: Row, y: f64);
    }

    /// A way to choose levels from past errors.
    pub trait Rule {
        /// How many bounds a forecast has.
        fn width(&self) -> usize;
        /// Writes the row's bounds.
        fn issue(&self, system: &impl Forecaster, row: Row, out: &mut [f64]) -> Result<(), Error>;
        /// Moves the levels for a checked label; `None` stands for the bounds as they are now.
        fn adapt(
            &mut self,
            system: &impl Forecaster,
            row: Row,
            y: f64,
            issued: Option<&[f64]>,
        ) -> Result<(), Error>;
    }
}

impl<T: Borrow<PredictiveSystem>> Forecaster for T {
    fn cdf(&self, row: Row, y: f64, tau: f64) -> Result<f64, Error> {
        PredictiveSystem::cdf(self.borrow(), row, y, tau)
    }

    fn quantile(&self, row: Row, level: f64, side: Side) -> Result<f64, Error> {
        PredictiveSystem::quantile(self.borrow(), row, level, side)
    }

    fn check_learnable(&self, rows: Rows) -> Result<(), Error> {
        rows.check(self.borrow().given)
    }

    fn learn(&mut self, _: Row, _: f64) {}
}

/// Learning from labels, for [`AdaptiveIntervals`](crate::AdaptiveIntervals) and
/// [`AdaptiveQuantiles`](crate::AdaptiveQuantiles).
///
/// `system` is a [`PredictiveSystem`], a reference or `Arc` to one, or an
/// [`OnlinePredictiveSystem`](crate::OnlinePredictiveSystem), which learns each label too.
pub trait Adaptive: Rule {
    /// Learns one label. If others were learnt since this row's forecast, pass that forecast as
    /// `issued`, so that the label is judged by what was really said.
    ///
    /// # Errors
    /// For a row that the system refuses, a residual that is not finite, or `issued` bounds that
    /// are NaN or of the wrong number.
    fn update(
        &mut self,
        system: &mut impl Forecaster,
        row: Row,
        y: f64,
        issued: Option<&[f64]>,
    ) -> Result<(), Error> {
        system.check_learnable(row.as_rows())?;
        check_labels(row.as_rows(), &[y])?;
        if let Some(issued) = issued {
            check_length("issued", issued.len(), self.width())?;
            Domain::NUMBER.check("issued", issued)?;
        }
        system.reserve(1);
        self.adapt(system, row, y, issued)?;
        system.learn(row, y);
        Ok(())
    }

    /// Forecasts each row in turn, and learns its label after `delay` more forecasts, or at the
    /// end. Returns the bounds, row after row.
    ///
    /// # Errors
    /// As [`Self::update`], before any label is learnt.
    fn replay(
        &mut self,
        system: &mut impl Forecaster,
        rows: Rows,
        y: &[f64],
        delay: usize,
    ) -> Result<Vec<f64>, Error> {
        system.check_learnable(rows)?;
        check_labels(rows, y)?;
        let (mut bounds, delay) = (zeroed(y.len() * self.width()), delay.min(y.len()));
        replay_steps(self, system, rows, y, delay, 0..y.len() + delay, &mut bounds)?;
        Ok(bounds)
    }
}

/// Some of the `y.len() + delay` steps of a checked [`Adaptive::replay`], given room for all bounds.
pub(crate) fn replay_steps(
    rule: &mut (impl Rule + ?Sized),
    system: &mut impl Forecaster,
    rows: Rows,
    y: &[f64],
    delay: usize,
    steps: Range<usize>,
    bounds: &mut [f64],
) -> Result<(), Error> {
    let width = rule.width();
    system.reserve(steps.len());
    for step in steps {
        if step < y.len() {
            rule.issue(system, row_at(rows, step), &mut bounds[step * width..][..width])?;
        }
        if let Some(index) = step.checked_sub(delay) {
            let row = row_at(rows, index);
            rule.adapt(system, row, y[index], Some(&bounds[index * width..][..width]))?;
            system.learn(row, y[index]);
        }
    }
    Ok(())
}

impl<T: Rule> Adaptive for T {}

/// The bound at a level that may have left `(0, 1)`, where it is infinite.
#[inline]
pub(super) fn bound(
    system: &impl Forecaster,
    row: Row,
    level: f64,
    side: Side,
) -> Result<f64, Error> {
    let inside = system.quantile(row, level.clamp(0.0, 1.0), side)?;
    Ok(match level {
        ..=0.0 => f64::NEG_INFINITY,
        1.0.. => f64::INFINITY,
        _ => inside,
    })
}
