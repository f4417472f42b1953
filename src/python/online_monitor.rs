//! The engine's martingale and reference sample; see `shiftcps._engine.streams`.

use numpy::prelude::*;
use pyo3::prelude::*;

use super::arrays::{Array, allocating, values};
use super::online::{Vector, interruptible};
use crate::input::check_length;
use crate::memory::{require, with_capacity};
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

    fn update<'py>(&mut self, py: Python<'py>, p_values: Array) -> PyResult<Vector<'py>> {
        let p_values = values(&p_values)?;
        let mut path = allocating(|| with_capacity(p_values.len()))?;
        interruptible(py, p_values.len(), 0, |part| {
            self.0.update(&p_values[part]).map(|done| path.extend(done))
        })?;
        Ok(path.into_pyarray(py))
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
        check_length("draws", draws.len(), residuals.len())?;
        let mut p_values = allocating(|| with_capacity(residuals.len()))?;
        interruptible(py, residuals.len(), self.size(), |part| {
            let done = self.0.p_values(&residuals[part.clone()], &draws[part]);
            done.map(|done| p_values.extend(done))
        })?;
        Ok(p_values.into_pyarray(py))
    }

    fn copy(&self) -> PyResult<Self> {
        allocating(|| {
            require::<u8>(self.0.counts.bytes());
            Self(self.0.clone())
        })
    }

    fn size(&self) -> usize {
        self.0.counts.total() as usize
    }

    fn residuals<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(allocating(|| self.0.residuals())?.into_pyarray(py))
    }
}
