//! The engine's tracker, as `shiftcps._engine.streams.Tracker` describes it.

use std::sync::Mutex;

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{Array, filled, run, values};
use super::online::{OnlineTable, STEP, Vector, lock};
use super::table::{PyRows, Table, rows_of};
use crate::input::check_length;
use crate::online::{Rule, replay_into};
use crate::{Adaptive, AdaptiveIntervals, AdaptiveQuantiles, Row};

type PyRow = (f64, Option<f64>, Option<f64>, Option<u32>);

fn row_of((y_hat, ratio, sigma, bin): PyRow) -> Row {
    Row { y_hat, ratio, sigma, bin }
}

#[derive(FromPyObject)]
enum System {
    Fixed(Py<Table>),
    Online(Py<OnlineTable>),
}

enum AnyRule {
    Intervals(AdaptiveIntervals),
    Quantiles(AdaptiveQuantiles),
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Tracker {
    system: System,
    width: usize,
    rule: Mutex<AnyRule>,
}

/// Evaluates `$body` with the rule and the system, whichever kinds they are, locked in that order.
macro_rules! with_parts {
    ($tracker:expr, $py:expr, |$rule:ident, $system:ident| $body:expr) => {
        match &mut *lock($py, &$tracker.rule) {
            AnyRule::Intervals($rule) => with_parts!(@system $tracker, $py, $system, $body),
            AnyRule::Quantiles($rule) => with_parts!(@system $tracker, $py, $system, $body),
        }
    };
    (@system $tracker:expr, $py:expr, $system:ident, $body:expr) => {
        match &$tracker.system {
            System::Fixed(table) => {
                let $system = &mut &table.get().0;
                $body
            }
            System::Online(table) => {
                let $system = &mut *lock($py, &table.get().0);
                $body
            }
        }
    };
}

impl AnyRule {
    fn state(&mut self) -> &mut Vec<f64> {
        match self {
            Self::Intervals(rule) => &mut rule.state,
            Self::Quantiles(rule) => &mut rule.state,
        }
    }
}

#[pymethods]
impl Tracker {
    #[staticmethod]
    fn of_intervals(system: System, confidence: f64, gamma: Option<f64>) -> PyResult<Self> {
        let rule = match gamma {
            Some(gamma) => AdaptiveIntervals::aci(confidence, gamma)?,
            None => AdaptiveIntervals::dtaci(confidence)?,
        };
        Ok(Self { system, width: rule.width(), rule: Mutex::new(AnyRule::Intervals(rule)) })
    }

    #[staticmethod]
    fn of_quantiles(system: System, levels: Array, gamma: f64) -> PyResult<Self> {
        let rule = AdaptiveQuantiles::new(values(&levels)?, gamma)?;
        Ok(Self { system, width: rule.width(), rule: Mutex::new(AnyRule::Quantiles(rule)) })
    }

    fn levels(&self, py: Python) -> Vec<f64> {
        match &*lock(py, &self.rule) {
            AnyRule::Intervals(rule) => vec![rule.alpha()],
            AnyRule::Quantiles(rule) => rule.levels(),
        }
    }

    #[pyo3(signature = (row, /))]
    fn interval(&self, py: Python, row: PyRow) -> PyResult<(f64, f64)> {
        let mut ends = [0.0; 2];
        check_length("interval", ends.len(), self.width)?;
        with_parts!(self, py, |rule, system| rule.issue(system, row_of(row), &mut ends))?;
        Ok(ends.into())
    }

    #[pyo3(signature = (row, /))]
    fn issue<'py>(&self, py: Python<'py>, row: PyRow) -> PyResult<Vector<'py>> {
        let mut bounds = vec![0.0; self.width];
        with_parts!(self, py, |rule, system| rule.issue(system, row_of(row), &mut bounds))?;
        Ok(PyArray1::from_slice(py, &bounds))
    }

    #[pyo3(signature = (y, row, issued, /))]
    fn update(&self, py: Python, y: f64, row: PyRow, issued: Option<Bound<PyAny>>) -> PyResult<()> {
        let ends: [f64; 2];
        let issued = match &issued {
            None => None,
            Some(bounds) if bounds.is_instance_of::<PyTuple>() => {
                ends = bounds.extract::<(f64, f64)>()?.into();
                Some(&ends[..])
            }
            // Subclasses, such as masked arrays, mean more than their numbers.
            Some(bounds) => Some(values(bounds.cast_exact::<PyArray1<f64>>()?.to_dyn())?),
        };
        Ok(with_parts!(self, py, |rule, system| rule.update(system, row_of(row), y, issued))?)
    }

    fn replay<'py>(&self, rows: PyRows, y: Array<'py>, delay: usize) -> PyResult<Array<'py>> {
        let (py, rows, y) = (y.py(), rows_of(&rows)?, values(&y)?);
        // Waiting for a lock needs the interpreter, which `filled` may have let go.
        let (bounds, result) = filled(py, &[y.len(), self.width], |out| {
            Python::attach(|py| {
                with_parts!(self, py, |rule, system| {
                    run(py, STEP * out.len(), || replay_into(rule, system, rows, y, delay, out))
                })
            })
        })?;
        result?;
        Ok(bounds)
    }

    fn state(&self, py: Python) -> Vec<f64> {
        lock(py, &self.rule).state().clone()
    }

    fn restore(&self, py: Python, state: Vec<f64>) -> PyResult<()> {
        let mut rule = lock(py, &self.rule);
        check_length("state", state.len(), rule.state().len())?;
        *rule.state() = state;
        Ok(())
    }
}
