//! The engine's online table, as `shiftcps._engine.streams.OnlineTable` describes it.

use std::sync::{Mutex, MutexGuard};

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use super::arrays::{Array, Floats, run, values};
use super::table::{PyRows, rows_of};
use crate::online::weights::Arrival;
use crate::{OnlinePredictiveSystem, Row, Side};

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;
/// Residuals, ratios and arrival times; the time now; the anchor; and whether it is weighted.
type State<F, I> = (F, F, I, i64, (f64, i64), Option<bool>);

/// A step of a stream costs about as much as this many values of a batch.
pub const STEP: usize = 16;

/// Locks, letting other threads run while it waits.
pub fn lock<'a, T>(py: Python<'_>, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
    mutex.lock_py_attached(py).expect("no input makes the engine panic")
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct OnlineTable(pub(super) Mutex<OnlinePredictiveSystem>);

fn row(y_hat: f64, ratio: Option<f64>) -> Row {
    Row { ratio, ..Row::new(y_hat) }
}

#[pymethods]
impl OnlineTable {
    #[new]
    fn new(window: Option<usize>, decay: f64) -> PyResult<Self> {
        Ok(Self(Mutex::new(OnlinePredictiveSystem::new(window, decay)?)))
    }

    fn size(&self, py: Python) -> usize {
        lock(py, &self.0).len()
    }

    fn weighted(&self, py: Python) -> Option<bool> {
        lock(py, &self.0).weighted
    }

    #[pyo3(signature = (residual, ratio, /))]
    fn update(&self, py: Python, residual: f64, ratio: Option<f64>) -> PyResult<()> {
        Ok(lock(py, &self.0).update(residual, ratio)?)
    }

    fn extend(&self, py: Python, residuals: Array, ratios: Option<Floats>) -> PyResult<()> {
        let residuals = values(&residuals)?;
        let ratios = ratios.as_ref().map(Floats::values).transpose()?;
        let system = &mut *lock(py, &self.0);
        Ok(run(py, STEP * residuals.len(), || system.extend(residuals, ratios))?)
    }

    #[pyo3(signature = (y, tau, y_hat, ratio, /))]
    fn cdf_one(
        &self,
        py: Python,
        y: f64,
        tau: f64,
        y_hat: f64,
        ratio: Option<f64>,
    ) -> PyResult<f64> {
        Ok(lock(py, &self.0).cdf(row(y_hat, ratio), y, tau)?)
    }

    #[pyo3(signature = (level, side, y_hat, ratio, /))]
    fn quantile_one(
        &self,
        py: Python,
        level: f64,
        side: Side,
        y_hat: f64,
        ratio: Option<f64>,
    ) -> PyResult<f64> {
        Ok(lock(py, &self.0).quantile(row(y_hat, ratio), level, side)?)
    }

    #[pyo3(signature = (confidence, y_hat, ratio, /))]
    fn interval_one(
        &self,
        py: Python,
        confidence: f64,
        y_hat: f64,
        ratio: Option<f64>,
    ) -> PyResult<(f64, f64)> {
        Ok(lock(py, &self.0).interval(row(y_hat, ratio), confidence)?)
    }

    fn replay<'py>(
        &self,
        rows: PyRows,
        y: Array<'py>,
        taus: Floats,
        confidence: f64,
    ) -> PyResult<(Vector<'py>, Matrix<'py>)> {
        let (py, rows, y, taus) = (y.py(), rows_of(&rows)?, values(&y)?, taus.values()?);
        let replay = {
            let system = &mut *lock(py, &self.0);
            run(py, STEP * y.len(), || system.replay(rows, y, taus, confidence))?
        };
        let intervals = replay.intervals.into_flattened().into_pyarray(py).reshape([y.len(), 2])?;
        Ok((replay.p_values.into_pyarray(py), intervals))
    }

    fn points<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>) {
        let (residuals, ratios) = lock(py, &self.0).decayed_points();
        (residuals.into_pyarray(py), ratios.into_pyarray(py))
    }

    fn state<'py>(&self, py: Python<'py>) -> State<Vector<'py>, Vector<'py, i64>> {
        let system = lock(py, &self.0);
        let (weighted, now, anchor) = (system.weighted, system.weights.now, system.weights.anchor);
        let points = system.weights.points.iter().map(|&(score, at)| (score, at.ratio, at.time));
        let (residuals, ratios, times): (Vec<_>, Vec<_>, Vec<_>) = points.collect();
        // Making an array can run Python code, which must not find the lock held.
        drop(system);
        let (residuals, ratios) = (residuals.into_pyarray(py), ratios.into_pyarray(py));
        (residuals, ratios, times.into_pyarray(py), now, (anchor.ratio, anchor.time), weighted)
    }

    fn restore(&self, py: Python, state: State<Array, Array<i64>>) -> PyResult<()> {
        let (residuals, ratios, times, now, (ratio, time), weighted) = state;
        let arrivals = values(&ratios)?.iter().zip(values(&times)?);
        let arrivals = arrivals.map(|(&ratio, &time)| Arrival { ratio, time });
        let points = values(&residuals)?.iter().copied().zip(arrivals).collect();
        let system = &mut *lock(py, &self.0);
        let weights = &mut system.weights;
        (weights.points, weights.now, weights.anchor) = (points, now, Arrival { ratio, time });
        system.weighted = weighted;
        if weights.rebuild() { Ok(()) } else { Err(PyValueError::new_err("its weights overflow")) }
    }
}
