//! The engine's online table, as `shiftcps._engine.streams.OnlineTable` describes it.

use std::ops::Range;

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, allocating, filled, try_run, values};
use crate::input::{check_column, check_length};
use crate::memory::{collected, require, with_capacity};
use crate::online::weights::Arrival;
use crate::{Error, OnlinePredictiveSystem, Row, Rows, Side};

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
/// Residuals, ratios and arrival times; the time now; the anchor; and whether it is weighted.
type State<F, I> = (F, F, I, i64, (f64, i64), Option<bool>);

/// A step of a stream costs about as much as this many values of a batch.
const STEP: usize = 16;
/// Steps between two looks for Ctrl-C.
const STRETCH: usize = 1 << 16;

/// Runs `job` on stretches of `0..steps`, and stops between them for a signal. A batch of up to a
/// sixteenth of the points `held` is one stretch, so that its caller need keep no copy to go back to.
pub fn interruptible(
    py: Python,
    steps: usize,
    held: usize,
    mut job: impl Send + FnMut(Range<usize>) -> Result<(), Error>,
) -> PyResult<()> {
    let stretch = STRETCH.max(held / 16);
    for start in (0..steps.max(1)).step_by(stretch) {
        py.check_signals()?;
        let part = start..steps.min(start + stretch);
        try_run(py, STEP * part.len(), || job(part))??;
    }
    Ok(())
}

/// Some rows of a column in which one value may stand for all.
fn cut<'a>(column: &'a [f64], part: &Range<usize>) -> &'a [f64] {
    if column.len() == 1 { column } else { &column[part.clone()] }
}

#[pyclass(module = "shiftcps._engine._rust")]
pub struct OnlineTable(pub(super) OnlinePredictiveSystem);

fn row(y_hat: f64, ratio: Option<f64>) -> Row {
    Row { ratio, ..Row::new(y_hat) }
}

#[pymethods]
impl OnlineTable {
    #[new]
    fn new(window: Option<usize>, decay: f64) -> PyResult<Self> {
        Ok(Self(OnlinePredictiveSystem::new(window, decay)?))
    }

    fn copy(&self) -> PyResult<Self> {
        allocating(|| {
            require::<u8>(self.0.len() * size_of::<(f64, Arrival)>() + self.0.weights.tree.bytes());
            Self(self.0.clone())
        })
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn weighted(&self) -> Option<bool> {
        self.0.weighted
    }

    #[pyo3(signature = (residual, ratio, /))]
    fn update(&mut self, residual: f64, ratio: Option<f64>) -> PyResult<()> {
        Ok(allocating(|| self.0.update(residual, ratio))??)
    }

    fn extend(&mut self, py: Python, residuals: Array, ratios: Option<Floats>) -> PyResult<()> {
        let (residuals, held) = (values(&residuals)?, self.0.len());
        let ratios = ratios.as_ref().map(Floats::values).transpose()?;
        check_column("ratios", ratios.map_or(1, <[_]>::len), residuals.len())?;
        if residuals.len() > held {
            // One sort takes them all.
            return Ok(try_run(py, STEP * residuals.len(), || self.0.extend(residuals, ratios))??);
        }
        interruptible(py, residuals.len(), held, |part| {
            self.0.extend(&residuals[part.clone()], ratios.map(|ratios| cut(ratios, &part)))
        })
    }

    #[pyo3(signature = (y, tau, y_hat, ratio, /))]
    fn cdf_one(&self, y: f64, tau: f64, y_hat: f64, ratio: Option<f64>) -> PyResult<f64> {
        Ok(self.0.cdf(row(y_hat, ratio), y, tau)?)
    }

    #[pyo3(signature = (level, side, y_hat, ratio, /))]
    fn quantile_one(
        &self,
        level: f64,
        side: Side,
        y_hat: f64,
        ratio: Option<f64>,
    ) -> PyResult<f64> {
        Ok(self.0.quantile(row(y_hat, ratio), level, side)?)
    }

    #[pyo3(signature = (confidence, y_hat, ratio, /))]
    fn interval_one(
        &self,
        confidence: f64,
        y_hat: f64,
        ratio: Option<f64>,
    ) -> PyResult<(f64, f64)> {
        Ok(self.0.interval(row(y_hat, ratio), confidence)?)
    }

    fn replay<'py>(
        &mut self,
        y_hat: Array,
        ratios: Option<Floats>,
        y: Array<'py>,
        taus: Floats,
        confidence: f64,
    ) -> PyResult<(Vector<'py>, Array<'py>)> {
        let (py, y, taus) = (y.py(), values(&y)?, taus.values()?);
        let ratios = ratios.as_ref().map(Floats::values).transpose()?;
        let rows = Rows { ratios, ..Rows::new(values(&y_hat)?) };
        rows.check_lengths()?;
        check_length("y", y.len(), rows.y_hat.len())?;
        check_column("taus", taus.len(), y.len())?;
        let mut p_values = allocating(|| with_capacity(y.len()))?;
        let (intervals, result) = filled(py, &[y.len(), 2], |out| {
            Python::attach(|py| {
                interruptible(py, y.len(), self.0.len(), |part| {
                    let ratios = ratios.map(|ratios| cut(ratios, &part));
                    let rows = Rows { ratios, ..Rows::new(&rows.y_hat[part.clone()]) };
                    let done =
                        self.0.replay(rows, &y[part.clone()], cut(taus, &part), confidence)?;
                    out.as_chunks_mut().0[part].copy_from_slice(&done.intervals);
                    p_values.extend(done.p_values);
                    Ok(())
                })
            })
        })?;
        result.map(|()| (p_values.into_pyarray(py), intervals))
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let (residuals, ratios) = allocating(|| self.0.decayed_points())?;
        Ok((residuals.into_pyarray(py), ratios.into_pyarray(py)))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<State<Vector<'py>, Vector<'py, i64>>> {
        let weights = &self.0.weights;
        allocating(|| {
            (
                collected(weights.points.iter().map(|point| point.0)).into_pyarray(py),
                collected(weights.points.iter().map(|point| point.1.ratio)).into_pyarray(py),
                collected(weights.points.iter().map(|point| point.1.time)).into_pyarray(py),
                weights.now,
                (weights.anchor.ratio, weights.anchor.time),
                self.0.weighted,
            )
        })
    }

    fn restore(&mut self, state: State<Array, Array<i64>>) -> PyResult<()> {
        let (residuals, ratios, times, now, (ratio, time), weighted) = state;
        let arrivals = values(&ratios)?.iter().zip(values(&times)?);
        let arrivals = arrivals.map(|(&ratio, &time)| Arrival { ratio, time });
        let points = values(&residuals)?.iter().copied().zip(arrivals);
        let weights = &mut self.0.weights;
        weights.points = allocating(|| collected(points))?.into();
        (weights.now, weights.anchor, self.0.weighted) = (now, Arrival { ratio, time }, weighted);
        let fits = allocating(|| weights.rebuild())?;
        if fits { Ok(()) } else { Err(PyValueError::new_err("its weights overflow")) }
    }
}
