//! The engine's martingale and reference sample; see `shiftcps._engine.streams`.
//!
//! Their one caller holds a lock of its own, which also covers its random draws.

use numpy::prelude::*;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, run, values};
use super::online::{STEP, Vector};
use crate::online::BETS;
use crate::{ReferenceSample, ShiftMonitor};

/// Each bet's capital and exponent, the number of steps, and the step of the alarm.
type State = ([f64; BETS], [f64; BETS], u64, Option<u64>);

#[pyclass(module = "shiftcps._engine._rust")]
pub struct Martingale(ShiftMonitor);

#[pymethods]
impl Martingale {
    #[new]
    fn new(false_alarm: f64) -> PyResult<Self> {
        Ok(Self(ShiftMonitor::new(false_alarm)?))
    }

    fn update<'py>(&mut self, py: Python<'py>, p_values: Floats) -> PyResult<Vector<'py>> {
        let p_values = p_values.values()?;
        Ok(run(py, STEP * p_values.len(), || self.0.update(p_values))?.into_pyarray(py))
    }

    fn log_value(&self) -> f64 {
        self.0.log_martingale()
    }

    fn alarm_step(&self) -> Option<u64> {
        self.0.alarm_step()
    }

    fn state(&self) -> State {
        (self.0.capital, self.0.exponents, self.0.steps, self.0.alarm_step)
    }

    fn restore(&mut self, state: State) {
        (self.0.capital, self.0.exponents, self.0.steps, self.0.alarm_step) = state;
    }
}

#[pyclass(module = "shiftcps._engine._rust")]
pub struct Reference(ReferenceSample);

#[pymethods]
impl Reference {
    #[new]
    fn new(memory: usize) -> PyResult<Self> {
        Ok(Self(ReferenceSample::new(memory)?))
    }

    fn p_values<'py>(&mut self, residuals: Array<'py>, draws: Array) -> PyResult<Vector<'py>> {
        let (py, residuals) = (residuals.py(), values(&residuals)?);
        let draws = values(&draws)?.as_chunks().0;
        Ok(run(py, STEP * residuals.len(), || self.0.p_values(residuals, draws))?.into_pyarray(py))
    }

    fn residuals<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.residuals().into_pyarray(py)
    }
}
