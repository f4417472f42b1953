//! Trained functions of cells, as `shiftcps._engine.protocol` describes them.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, run};
use super::parts::part;
use crate::functions::{Cells, Function, Learner, Ratio, Scratch, apply};
use crate::parallel;
use crate::trees::Trees;

/// Rows that a thread takes at a time.
const CHUNK: usize = 1024;
/// The nanoseconds of what `parallel` counts as a row.
const ROW_COST: usize = 8;

/// What a job needs of its cells, and what it gives and costs for each row.
#[derive(Clone, Copy)]
struct Size {
    least_columns: usize,
    outputs: usize,
    cost: usize,
}

/// A new (rows, outputs) array, filled by `job` from parts of `cells`, in either order.
fn answer<'py, T: numpy::Element + Send>(
    cells: &Array<'py>,
    Size { least_columns, outputs, cost }: Size,
    job: impl Fn(Cells, &mut [T]) + Sync + Send,
) -> PyResult<Array<'py, T>> {
    let py = cells.py();
    let (rows, columns) = match *cells.shape() {
        [rows, columns] if columns >= least_columns => (rows, columns),
        _ => return Err(PyValueError::new_err(format!("it reads {least_columns} columns"))),
    };
    let shape = ((rows, outputs), numpy::dtype::<T>(py));
    let array: Array<T> = py.import("numpy")?.call_method1("empty", shape)?.cast_into()?;
    // SAFETY: the answer is new, so nothing else refers to it; for the cells, see `arrays::values`.
    let (values, out) = unsafe { (cells.as_slice()?, array.as_slice_mut()?) };
    let cells = match cells.is_c_contiguous() {
        true => Cells::by_rows(values, rows, columns),
        false => Cells::by_columns(values, rows),
    };
    let work = rows.saturating_mul(cost) / ROW_COST;
    run(py, work, || {
        parallel::all(work, out.chunks_mut(CHUNK * outputs).enumerate(), |(part, out)| {
            job(cells.skip(part * CHUNK).take(CHUNK), out);
            true
        })
    });
    Ok(array)
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Walker(Trees);

impl Walker {
    fn size(&self, outputs: usize) -> Size {
        Size { least_columns: self.0.least_columns(), outputs, cost: self.0.cost() }
    }
}

#[pymethods]
impl Walker {
    #[new]
    fn new(trees: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Trees::from_part(&part(&trees.call_method0("to_part")?)?)?))
    }

    fn sums<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py>> {
        let job = |cells: Cells, out: &mut [f64]| self.0.sums(cells, out, &mut Vec::new());
        answer(&cells, self.size(self.0.width()), job)
    }

    fn leaves<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py, i64>> {
        let job = |cells: Cells, out: &mut [i64]| self.0.leaves(cells, out, &mut Vec::new());
        answer(&cells, self.size(self.0.count()), job)
    }
}

type Job = Box<dyn Fn(Cells, &mut [f64]) + Send + Sync>;

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Compiled(Size, Job);

impl Compiled {
    fn of(function: impl Function + Send + 'static) -> Self {
        let (least_columns, outputs) = (function.least_columns(), function.outputs());
        let size = Size { least_columns, outputs, cost: function.cost() };
        Self(
            size,
            Box::new(move |cells, out| apply(&function, cells, out, &mut Scratch::default())),
        )
    }
}

#[pymethods]
impl Compiled {
    #[new]
    fn new(function: &Bound<PyAny>) -> PyResult<Self> {
        let part = part(&function.call_method0("to_part")?)?;
        Ok(match part.kind.as_str() {
            "learner" => Self::of(Learner::from_part(&part)?),
            _ => Self::of(Ratio::from_part(&part)?),
        })
    }

    fn __call__<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py>> {
        answer(&cells, self.0, &self.1)
    }
}
