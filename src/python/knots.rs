//! The kernels for models of quantiles, as `shiftcps._engine.protocol.Engine` describes them.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, filled, values};
use crate::knots::{Scale, sort_rows};

fn mismatch() -> PyErr {
    PyValueError::new_err("the shapes of the knots, their levels and the queries do not match")
}

/// The shape of the answer to `cells`, and the step between its rows: zero if all share one.
fn layout(knots: &Array, levels: &[f64], cells: &Array) -> PyResult<([usize; 2], usize)> {
    match (knots.shape(), cells.shape()) {
        (&[rows, count], &[height, width])
            if count > 0 && count == levels.len() && (height == rows || height == 1) =>
        {
            Ok(([rows, width], if height == 1 { 0 } else { width }))
        }
        _ => Err(mismatch()),
    }
}

#[pyfunction]
pub fn sorted_rows<'py>(py: Python<'py>, blocks: Vec<Array<'py>>) -> PyResult<Array<'py>> {
    let rows = *blocks.first().and_then(|block| block.shape().first()).ok_or_else(mismatch)?;
    let parts = blocks.iter().map(|block| match *block.shape() {
        [height, width] if height == rows => Ok((values(block)?, width)),
        _ => Err(mismatch()),
    });
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    let shape = [rows, parts.iter().map(|&(_, width)| width).sum()];
    Ok(filled(py, &shape, |out| sort_rows(out, &parts))?.0)
}

#[pyfunction]
pub fn knot_scores<'py>(
    knots: Array<'py>,
    levels: Array,
    typical_width: f64,
    least_width: f64,
    y: Array,
) -> PyResult<Array<'py>> {
    let scale = Scale { levels: values(&levels)?, typical_width, least_width };
    let (shape, step) = layout(&knots, scale.levels, &y)?;
    let (rows, y) = (values(&knots)?, values(&y)?);
    let cell = |knots: &[f64], row, at| scale.score(knots, y[row * step + at]);
    Ok(filled(knots.py(), &shape, |out| scale.fill(out, shape[1], rows, cell))?.0)
}

#[pyfunction]
pub fn knot_labels<'py>(
    knots: Array<'py>,
    levels: Array,
    typical_width: f64,
    least_width: f64,
    scores: Array,
    outward: Array,
) -> PyResult<Array<'py>> {
    let scale = Scale { levels: values(&levels)?, typical_width, least_width };
    let (shape, step) = layout(&knots, scale.levels, &scores)?;
    let (rows, scores, outward) = (values(&knots)?, values(&scores)?, values(&outward)?);
    if outward.len() != shape[1] {
        return Err(mismatch());
    }
    let place = |row: usize, at: usize| scale.place(scores[row * step + at], outward[at]);
    let fill = |out: &mut [f64]| {
        if step == 0 {
            let shared: Vec<_> = (0..shape[1]).map(|at| place(0, at)).collect();
            scale.fill(out, shape[1], rows, |knots, _, at| scale.label(knots, shared[at]));
        } else {
            scale.fill(out, shape[1], rows, |knots, row, at| scale.label(knots, place(row, at)));
        }
    };
    Ok(filled(knots.py(), &shape, fill)?.0)
}
