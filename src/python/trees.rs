//! Tree ensembles, as `shiftcps._engine.protocol.Walker` describes them.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, run, values};
use crate::parallel;
use crate::trees::{TreeArrays, Trees};

/// Rows that a thread takes at a time.
const CHUNK: usize = 1024;

#[derive(FromPyObject)]
struct Arrays<'py> {
    roots: Array<'py, i32>,
    feature: Array<'py, i32>,
    threshold: Array<'py>,
    left: Array<'py, i32>,
    right: Array<'py, i32>,
    missing_left: Array<'py, bool>,
    category_counts: Array<'py, i32>,
    categories: Array<'py>,
    values: Array<'py>,
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Walker(Trees);

impl Walker {
    /// A new (rows, width) array, with `job(cells, columns, out, scratch)` run on its parts.
    fn answer<'py, T: numpy::Element + Send>(
        &self,
        cells: &Array<'py>,
        width: usize,
        job: impl Fn(&[f64], usize, &mut [T], &mut Vec<i64>) + Sync + Send,
    ) -> PyResult<Array<'py, T>> {
        let (py, least) = (cells.py(), self.0.least_columns());
        let (rows, columns) = match *cells.shape() {
            [rows, columns] if columns >= least => (rows, columns),
            _ => return Err(PyValueError::new_err(format!("the trees read {least} columns"))),
        };
        let shape = ((rows, width), numpy::dtype::<T>(py));
        let array: Array<T> = py.import("numpy")?.call_method1("empty", shape)?.cast_into()?;
        // SAFETY: the array is new, so nothing else refers to it.
        let (cells, out) = (values(cells)?, unsafe { array.as_slice_mut() }?);
        let work = rows.saturating_mul(self.0.count()) / 4;
        run(py, work, || {
            parallel::all(work, out.chunks_mut(CHUNK * width).enumerate(), |(part, out)| {
                job(&cells[part * CHUNK * columns..], columns, out, &mut Vec::new());
                true
            })
        });
        Ok(array)
    }
}

#[pymethods]
impl Walker {
    #[new]
    fn new(trees: Arrays) -> PyResult<Self> {
        let arrays = TreeArrays {
            roots: values(&trees.roots)?,
            feature: values(&trees.feature)?,
            threshold: values(&trees.threshold)?,
            left: values(&trees.left)?,
            right: values(&trees.right)?,
            missing_left: values(&trees.missing_left)?,
            category_counts: values(&trees.category_counts)?,
            categories: values(&trees.categories)?,
            values: values(&trees.values)?,
            width: trees.values.shape().get(1).copied().unwrap_or(0),
        };
        Trees::new(arrays).map(Self).map_err(PyValueError::new_err)
    }

    fn sums<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py>> {
        self.answer(&cells, self.0.width(), |cells, columns, out, scratch| {
            self.0.sums(cells, columns, out, scratch);
        })
    }

    fn leaves<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py, i64>> {
        self.answer(&cells, self.0.count(), |cells, columns, out, scratch| {
            self.0.leaves(cells, columns, out, scratch);
        })
    }
}
