//! The engine's table, as `shiftcps._engine.protocol.Table` describes it.

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, allocating, filled, try_run, values};
use crate::batch::{Batch, Grid};
use crate::input::check_column;
use crate::level::Level;
use crate::memory::collected;
use crate::{Calibration, PredictiveSystem, Row, Rows, Side};

pub type PyRows<'py> =
    (Array<'py>, Option<Floats<'py>>, Option<Floats<'py>>, Option<Array<'py, u32>>);
type Points<'py> = (Array<'py>, Array<'py>, Bound<'py, PyArray1<i64>>);

impl FromPyObject<'_, '_> for Side {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.extract::<&str>()? {
            "lower" => Ok(Self::Lower),
            "upper" => Ok(Self::Upper),
            "point" => Ok(Self::Point),
            "outer" => Ok(Self::Outer),
            other => Err(PyValueError::new_err(format!("unknown side {other:?}"))),
        }
    }
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Table(pub(super) PredictiveSystem);

#[inline]
pub fn rows_of<'a>((y_hat, ratios, sigmas, bins): &'a PyRows<'_>) -> PyResult<Rows<'a>> {
    Ok(Rows {
        y_hat: values(y_hat)?,
        ratios: ratios.as_ref().map(Floats::values).transpose()?,
        sigmas: sigmas.as_ref().map(Floats::values).transpose()?,
        bins: bins.as_deref().map(values).transpose()?,
    })
}

impl Table {
    fn batch<'a>(&'a self, rows: &'a PyRows<'_>) -> PyResult<Batch<'a>> {
        let rows = rows_of(rows)?;
        rows.check_lengths()?;
        Ok(Batch { table: &self.0.table, rows })
    }
}

fn column<'a>(argument: &'static str, floats: &'a Floats<'_>, batch: Batch) -> PyResult<&'a [f64]> {
    let values = floats.values()?;
    check_column(argument, values.len(), batch.rows.y_hat.len())?;
    Ok(values)
}

/// An input that is a column or a matrix, and the shape of its answer.
fn grid<'a>(
    argument: &'static str,
    floats: &'a Floats<'_>,
    batch: Batch,
) -> PyResult<(Grid<'a, f64>, Vec<usize>)> {
    let rows = batch.rows.y_hat.len();
    if let Floats::Many(array) = floats
        && let &[height, width] = array.shape()
    {
        check_column(argument, height, rows)?;
        return Ok((Grid::new(values(array)?, width), vec![rows, width]));
    }
    Ok((Grid::new(column(argument, floats, batch)?, 1), vec![rows]))
}

#[pymethods]
impl Table {
    #[new]
    fn new(
        scores: Array,
        ratios: Option<Array>,
        bins: Option<Array<u32>>,
        scaled: bool,
    ) -> PyResult<Self> {
        let calibration = Calibration {
            ratios: ratios.as_deref().map(values).transpose()?,
            bins: bins.as_deref().map(values).transpose()?,
            ..Calibration::new(values(&scores)?)
        };
        calibration.check_sizes()?;
        let Calibration { residuals, ratios, bins, .. } = calibration;
        Ok(Self(try_run(scores.py(), residuals.len(), || {
            PredictiveSystem::from_scores(residuals, ratios, bins, scaled)
        })?))
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<Points<'py>> {
        let table = &self.0.table;
        let field = |get: fn(&crate::table::Point) -> f64| {
            let fill = |out: &mut [f64]| {
                out.iter_mut().zip(&table.points).for_each(|(out, point)| *out = get(point))
            };
            filled(py, &[table.points.len()], fill).map(|(array, ())| array)
        };
        let starts = table.bins.iter().map(|bin| bin.points().start as i64);
        Ok((
            field(|point| point.score)?,
            field(|point| point.ratio)?,
            allocating(|| collected(starts))?.into_pyarray(py),
        ))
    }

    fn cdf<'py>(
        &self,
        py: Python<'py>,
        rows: PyRows,
        y: Floats,
        tau: Floats,
    ) -> PyResult<Array<'py>> {
        let batch = self.batch(&rows)?;
        let ((y, shape), tau) = (grid("y", &y, batch)?, column("tau", &tau, batch)?);
        Ok(filled(py, &shape, |out| batch.cdf(y, tau, out))?.0)
    }

    fn crps<'py>(&self, py: Python<'py>, rows: PyRows, y: Floats) -> PyResult<Array<'py>> {
        let batch = self.batch(&rows)?;
        let y = column("y", &y, batch)?;
        Ok(filled(py, &[batch.rows.y_hat.len()], |out| batch.crps(y, out))?.0)
    }

    fn quantiles<'py>(
        &self,
        py: Python<'py>,
        rows: PyRows,
        levels: Floats,
        side: Side,
    ) -> PyResult<(Array<'py>, bool)> {
        let batch = self.batch(&rows)?;
        let levels = levels.values()?.iter().map(|&level| Level::new(level, side));
        let levels = allocating(|| collected(levels))?;
        filled(py, &[batch.rows.y_hat.len(), levels.len()], |out| batch.quantiles(&levels, out))
    }

    fn intervals<'py>(
        &self,
        py: Python<'py>,
        rows: PyRows,
        confidence: f64,
    ) -> PyResult<(Array<'py>, bool)> {
        let batch = self.batch(&rows)?;
        filled(py, &[batch.rows.y_hat.len(), 2], |out| batch.intervals(confidence, out))
    }

    fn symmetric_intervals<'py>(
        &self,
        py: Python<'py>,
        rows: PyRows,
        confidence: f64,
    ) -> PyResult<(Array<'py>, bool)> {
        let batch = self.batch(&rows)?;
        filled(py, &[batch.rows.y_hat.len(), 2], |out| batch.symmetric_intervals(confidence, out))
    }

    fn randomised_intervals<'py>(
        &self,
        py: Python<'py>,
        rows: PyRows,
        confidence: f64,
        tau: Floats,
    ) -> PyResult<Array<'py>> {
        let batch = self.batch(&rows)?;
        let tau = column("tau", &tau, batch)?;
        Ok(filled(py, &[batch.rows.y_hat.len(), 2], |out| {
            batch.randomised_intervals(confidence, tau, out)
        })?
        .0)
    }

    fn draw<'py>(&self, py: Python<'py>, rows: PyRows, levels: Floats) -> PyResult<Array<'py>> {
        let batch = self.batch(&rows)?;
        let (levels, shape) = grid("levels", &levels, batch)?;
        Ok(filled(py, &shape, |out| batch.draw(levels, out))?.0)
    }

    #[pyo3(signature = (y, tau, y_hat, ratio, sigma, bin, /))]
    fn cdf_one(
        &self,
        y: f64,
        tau: f64,
        y_hat: f64,
        ratio: Option<f64>,
        sigma: Option<f64>,
        bin: Option<u32>,
    ) -> PyResult<f64> {
        Ok(self.0.cdf(Row { y_hat, ratio, sigma, bin }, y, tau)?)
    }

    #[pyo3(signature = (level, side, y_hat, ratio, sigma, bin, /))]
    fn quantile_one(
        &self,
        level: f64,
        side: Side,
        y_hat: f64,
        ratio: Option<f64>,
        sigma: Option<f64>,
        bin: Option<u32>,
    ) -> PyResult<f64> {
        Ok(self.0.quantile(Row { y_hat, ratio, sigma, bin }, level, side)?)
    }

    #[pyo3(signature = (confidence, y_hat, ratio, sigma, bin, /))]
    fn interval_one(
        &self,
        confidence: f64,
        y_hat: f64,
        ratio: Option<f64>,
        sigma: Option<f64>,
        bin: Option<u32>,
    ) -> PyResult<(f64, f64)> {
        Ok(self.0.interval(Row { y_hat, ratio, sigma, bin }, confidence)?)
    }
}
