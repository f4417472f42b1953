//! The sums of two samples, as `shiftcps._engine.protocol.Pairs` describes them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, allocating, filled, try_run, values};
use crate::memory::zeroed;
use crate::pairs;

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Pairs(pairs::Pairs);

fn sample<'a>((scores, weights): &'a (Array<'_>, Array<'_>)) -> PyResult<(&'a [f64], &'a [f64])> {
    let (scores, weights) = (values(scores)?, values(weights)?);
    if scores.is_empty() || scores.len() != weights.len() || !scores.is_sorted() {
        return Err(PyValueError::new_err("a sample needs sorted values, and a weight for each"));
    }
    Ok((scores, weights))
}

impl Pairs {
    /// Answers queries that each take a pass over both samples, so that even one may be slow.
    fn swept<'py>(
        &self,
        queries: &Array<'py>,
        answer: fn(&pairs::Pairs, &[f64], &mut [f64]),
    ) -> PyResult<Array<'py>> {
        let (py, queries) = (queries.py(), values(queries)?);
        let answers = try_run(py, queries.len().saturating_mul(self.0.size()), || {
            let mut answers = zeroed(queries.len());
            answer(&self.0, queries, &mut answers);
            answers
        })?;
        Ok(filled(py, &[answers.len()], |out| out.copy_from_slice(&answers))?.0)
    }
}

#[pymethods]
impl Pairs {
    #[new]
    fn new(a: (Array, Array), b: (Array, Array)) -> PyResult<Self> {
        let (a, b) = (sample(&a)?, sample(&b)?);
        allocating(|| Self(pairs::Pairs::new(a, b)))
    }

    fn weight_up_to<'py>(&self, limits: Array<'py>) -> PyResult<Array<'py>> {
        self.swept(&limits, pairs::Pairs::weight_up_to)
    }

    fn select<'py>(&self, targets: Array<'py>) -> PyResult<Array<'py>> {
        self.swept(&targets, pairs::Pairs::select)
    }

    fn least_share<'py>(
        &self,
        limits: Array<'py>,
        tests_a: Array<'py>,
        tests_b: Array<'py>,
    ) -> PyResult<Array<'py>> {
        let (py, limits) = (limits.py(), values(&limits)?);
        let tests = [values(&tests_a)?, values(&tests_b)?];
        if tests.iter().any(|each| each.len() != limits.len()) {
            return Err(PyValueError::new_err("each limit needs a test weight in each sample"));
        }
        Ok(filled(py, &[limits.len()], |out| self.0.least_share(limits, tests, out))?.0)
    }
}
