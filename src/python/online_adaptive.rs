//! The engine's tracker, as `shiftcps._engine.streams.Tracker` describes it.

use pyo3::prelude::*;

use super::arrays::{Array, allocating, filled, values};
use super::online::{OnlineTable, interruptible};
use super::table::{PyRows, Table, rows_of};
use crate::input::check_length;
use crate::online::{Forecaster, Rule, replay_steps};
use crate::{Adaptive, AdaptiveIntervals, AdaptiveQuantiles, Row};

type PyRow = (f64, Option<f64>, Option<f64>, Option<u32>);

fn row_of((y_hat, ratio, sigma, bin): PyRow) -> Row {
    Row { y_hat, ratio, sigma, bin }
}

enum AnyRule {
    Intervals(AdaptiveIntervals),
    Quantiles(AdaptiveQuantiles),
}

#[pyclass(module = "shiftcps._engine._rust")]
pub struct Tracker(AnyRule);

/// Evaluates `$body` with the rule and the table's system, whichever kinds they are.
macro_rules! with_parts {
    ($any_rule:expr, $table:expr, |$rule:ident, $system:ident| $body:expr) => {
        match $any_rule {
            AnyRule::Intervals($rule) => with_parts!(@system $table, $system, $body),
            AnyRule::Quantiles($rule) => with_parts!(@system $table, $system, $body),
        }
    };
    (@system $table:expr, $system:ident, $body:expr) => {
        if let Ok(table) = $table.cast::<Table>() {
            let $system = &mut &table.get().0;
            $body
        } else {
            let $system = &mut $table.cast::<OnlineTable>()?.try_borrow_mut()?.0;
            $body
        }
    };
}

#[pymethods]
impl Tracker {
    #[staticmethod]
    fn of_intervals(confidence: f64, gamma: Option<f64>) -> PyResult<Self> {
        Ok(Self(AnyRule::Intervals(match gamma {
            Some(gamma) => AdaptiveIntervals::aci(confidence, gamma)?,
            None => AdaptiveIntervals::dtaci(confidence)?,
        })))
    }

    #[staticmethod]
    fn of_quantiles(levels: Array, gamma: f64) -> PyResult<Self> {
        Ok(Self(AnyRule::Quantiles(AdaptiveQuantiles::new(values(&levels)?, gamma)?)))
    }

    fn levels(&self) -> Vec<f64> {
        match &self.0 {
            AnyRule::Intervals(rule) => vec![rule.alpha()],
            AnyRule::Quantiles(rule) => rule.levels(),
        }
    }

    #[pyo3(signature = (table, row, /))]
    fn issue(&self, table: &Bound<PyAny>, row: PyRow) -> PyResult<Vec<f64>> {
        with_parts!(&self.0, table, |rule, system| {
            let mut bounds = vec![0.0; rule.width()];
            rule.issue(system, row_of(row), &mut bounds)?;
            Ok(bounds)
        })
    }

    #[pyo3(signature = (table, row, y, issued, /))]
    fn update(
        &mut self,
        table: &Bound<PyAny>,
        row: PyRow,
        y: f64,
        issued: Vec<f64>,
    ) -> PyResult<()> {
        with_parts!(&mut self.0, table, |rule, system| {
            Ok(allocating(|| rule.update(system, row_of(row), y, Some(&issued)))??)
        })
    }

    fn replay<'py>(
        &mut self,
        table: &Bound<PyAny>,
        rows: PyRows,
        y: Array<'py>,
        delay: usize,
    ) -> PyResult<Array<'py>> {
        let (py, rows, y) = (y.py(), rows_of(&rows)?, values(&y)?);
        check_length("y", y.len(), rows.y_hat.len())?;
        let held = table.cast::<OnlineTable>().map_or(0, |table| table.borrow().0.len());
        let delay = delay.min(y.len());
        with_parts!(&mut self.0, table, |rule, system| {
            system.check_learnable(rows)?;
            let (bounds, result) = filled(py, &[y.len(), rule.width()], |out| {
                Python::attach(|py| {
                    interruptible(py, y.len() + delay, held, |steps| {
                        replay_steps(rule, system, rows, y, delay, steps, out)
                    })
                })
            })?;
            result.map(|()| bounds)
        })
    }

    fn state(&self) -> Vec<f64> {
        match &self.0 {
            AnyRule::Intervals(rule) => rule.state.clone(),
            AnyRule::Quantiles(rule) => rule.state.clone(),
        }
    }

    fn restore(&mut self, state: Vec<f64>) -> PyResult<()> {
        let own = match &mut self.0 {
            AnyRule::Intervals(rule) => &mut rule.state,
            AnyRule::Quantiles(rule) => &mut rule.state,
        };
        check_length("state", state.len(), own.len())?;
        *own = state;
        Ok(())
    }
}
