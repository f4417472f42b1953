//! The kernels of cross-conformal and full systems, as `shiftcps._engine.protocol` describes them.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, filled, values};
use crate::Side;
use crate::atoms::listed::{self, Buckets};
use crate::atoms::pooled::{self, Run, Search};
use crate::atoms::{for_rows, quantile, ridge};
use crate::level::Level;
use crate::table::smoothed;

fn mismatch() -> PyErr {
    PyValueError::new_err("the arrays' shapes do not match")
}

fn matrix<'a>(array: &'a Array<'_>) -> PyResult<(&'a [f64], usize, usize)> {
    match *array.shape() {
        [height, width] => Ok((values(array)?, height, width)),
        _ => Err(mismatch()),
    }
}

fn sized<'a>(array: &'a Array<'_>, sizes: &[usize]) -> PyResult<&'a [f64]> {
    if sizes.contains(&array.len()) { values(array) } else { Err(mismatch()) }
}

/// A row of a matrix that has either one for each test row, or one for all.
fn row_of(matrix: &[f64], width: usize, row: usize) -> &[f64] {
    if matrix.len() == width { matrix } else { &matrix[row * width..][..width] }
}

/// Answers `job(buckets, row, atoms, weights, out)` for each row of listed atoms.
fn query_listed<'py>(
    atoms: &Array<'py>,
    weights: &Array<'_>,
    shape: &[usize],
    job: impl Fn(&mut Buckets, usize, &[f64], &[f64], &mut [f64]) + Send + Sync,
) -> PyResult<Array<'py>> {
    let (py, (atoms, rows, count)) = (atoms.py(), matrix(atoms)?);
    let (weights, width) = (sized(weights, &[count, atoms.len()])?, *shape.get(1).unwrap_or(&1));
    if rows != shape[0] || !(1..=crate::MAX_POINTS).contains(&count) {
        return Err(mismatch());
    }
    let (array, ()) = filled(py, shape, |out| {
        for_rows(out, width, count / 2 + width, |first, part| {
            let mut buckets = Buckets::default();
            for (row, out) in (first..).zip(part.chunks_mut(width)) {
                job(&mut buckets, row, row_of(atoms, count, row), row_of(weights, count, row), out);
            }
        })
    })?;
    Ok(array)
}

/// A number for each row, or one for all.
fn per_row<'a>(rows: usize, numbers: &'a Floats) -> PyResult<&'a [f64]> {
    let numbers = numbers.values()?;
    if [1, rows].contains(&numbers.len()) { Ok(numbers) } else { Err(mismatch()) }
}

/// A matrix of queries, with a row for each test row or one for all, and its width.
fn queries<'a>(rows: usize, array: &'a Array) -> PyResult<(&'a [f64], usize)> {
    let (queries, height, width) = matrix(array)?;
    if [1, rows].contains(&height) { Ok((queries, width)) } else { Err(mismatch()) }
}

#[pyfunction]
pub fn listed_cdf<'py>(
    atoms: Array<'py>,
    weights: Array,
    total: f64,
    test: Floats,
    y: Array,
    tau: Floats,
) -> PyResult<Array<'py>> {
    let rows = matrix(&atoms)?.1;
    let (test, (y, width), tau) = (per_row(rows, &test)?, queries(rows, &y)?, per_row(rows, &tau)?);
    query_listed(&atoms, &weights, &[rows, width], |_, row, atoms, weights, out| {
        let (test, tau) = (row_of(test, 1, row)[0], row_of(tau, 1, row)[0]);
        for (out, &y) in out.iter_mut().zip(row_of(y, width, row)) {
            *out = smoothed(listed::weight_below(atoms, weights, y), tau, total, test);
        }
    })
}

#[pyfunction]
pub fn listed_quantiles<'py>(
    atoms: Array<'py>,
    weights: Array,
    total: f64,
    test: Floats,
    levels: Array,
    side: Side,
) -> PyResult<Array<'py>> {
    let rows = matrix(&atoms)?.1;
    let (test, (levels, width)) = (per_row(rows, &test)?, queries(rows, &levels)?);
    query_listed(&atoms, &weights, &[rows, width], |buckets, row, atoms, weights, out| {
        buckets.load(atoms, weights);
        let test = row_of(test, 1, row)[0];
        for (out, &level) in out.iter_mut().zip(row_of(levels, width, row)) {
            *out = quantile(Level::new(level, side), total, test, |at| buckets.select(at));
        }
    })
}

#[pyfunction]
pub fn listed_crps<'py>(atoms: Array<'py>, weights: Array, y: Array) -> PyResult<Array<'py>> {
    let y = values(&y)?;
    query_listed(&atoms, &weights, &[y.len()], |buckets, row, atoms, weights, out| {
        out[0] = buckets.crps(atoms, weights, y[row])
    })
}

#[pyfunction]
pub fn ridge_atoms<'py>(
    training: (Array, Array, Array, f64),
    influences: Array<'py>,
    predictions: Array,
    inflations: Array,
) -> PyResult<Array<'py>> {
    let (py, (influences, rows, count)) = (influences.py(), matrix(&influences)?);
    let (predictions, inflations) = (sized(&predictions, &[rows])?, sized(&inflations, &[rows])?);
    let training = ridge::Training {
        labels: sized(&training.0, &[count])?,
        residuals: sized(&training.1, &[count])?,
        freedoms: sized(&training.2, &[count])?,
        tolerance: training.3,
    };
    let (array, ()) = filled(py, &[rows, count], |out| {
        for_rows(out, count, count / 8, |first, part| {
            for (row, out) in (first..).zip(part.chunks_mut(count)) {
                let own = row_of(influences, count, row);
                ridge::atoms(training, own, predictions[row], inflations[row], out);
            }
        })
    })?;
    Ok(array)
}

#[pyfunction]
pub fn pooled_quantiles<'py>(
    runs: (Array, Array, Array<i64>),
    y_hat: Array<'py>,
    sigmas: Option<Array>,
    shares: Option<Array>,
    test: Floats,
    levels: Array,
    side: Side,
) -> PyResult<Array<'py>> {
    let (py, (y_hat, folds, rows)) = (y_hat.py(), matrix(&y_hat)?);
    let (scores, edges) = (values(&runs.0)?, values(&runs.2)?);
    let held = sized(&runs.1, &[scores.len()])?;
    let sigmas = sigmas.as_ref().map(|sigmas| sized(sigmas, &[y_hat.len()])).transpose()?;
    let shares = shares.as_ref().map(|shares| sized(shares, &[y_hat.len()])).transpose()?;
    let (test, (levels, width)) = (per_row(rows, &test)?, queries(rows, &levels)?);
    let run = |edges: &[i64]| {
        let span = edges[0] as usize..edges[1] as usize;
        let (scores, held) = (scores.get(span.clone())?, held.get(span)?);
        Some(Run { scores, held, y_hat: 0.0, sigma: 1.0, share: 1.0 })
    };
    let runs: Option<Vec<Run>> = edges.windows(2).map(run).collect();
    let runs = runs.filter(|runs| runs.len() == folds).ok_or_else(mismatch)?;
    let (array, ()) = filled(py, &[rows, width], |out| {
        for_rows(out, width, 8 * folds * width, |first, part| {
            let (mut runs, mut search) = (runs.clone(), Search::default());
            for (row, out) in (first..).zip(part.chunks_mut(width)) {
                for (fold, run) in runs.iter_mut().enumerate() {
                    let cell = fold * rows + row;
                    run.y_hat = y_hat[cell];
                    run.sigma = sigmas.map_or(1.0, |sigmas| sigmas[cell]);
                    run.share = shares.map_or(1.0, |shares| shares[cell]);
                }
                let (total, test) = (pooled::total(&runs), row_of(test, 1, row)[0]);
                for (out, &level) in out.iter_mut().zip(row_of(levels, width, row)) {
                    let level = Level::new(level, side);
                    *out = quantile(level, total, test, |at| search.select(&runs, at, level.side));
                }
            }
        })
    })?;
    Ok(array)
}
