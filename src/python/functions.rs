//! Trained functions of cells, as `shiftcps._engine.protocol` describes them.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Array, run};
use super::parts::part;
use crate::functions::{
    Blend, Cells, Function, Inputs, Learner, Ratio, Scratch, Shape, Support, apply,
};
use crate::input::check_length;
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
    extras: usize,
    outputs: usize,
    cost: usize,
}

/// A matrix in C or Fortran order, with at least `least` columns.
fn cells_of<'a>(array: &'a Array, least: usize) -> PyResult<Cells<'a>> {
    // SAFETY: as for `arrays::values`.
    let values = unsafe { array.as_slice() }?;
    match *array.shape() {
        [rows, columns] if columns >= least && array.is_c_contiguous() => {
            Ok(Cells::by_rows(values, rows, columns))
        }
        [rows, columns] if columns >= least => Ok(Cells::by_columns(values, rows)),
        _ => Err(PyValueError::new_err(format!("it reads {least} columns"))),
    }
}

/// A new (rows, outputs) array, which `job` fills a part at a time.
fn answer<'py, T: numpy::Element + Send>(
    [cells, extras]: [&Array<'py>; 2],
    size: Size,
    job: impl Fn(Inputs, &mut [T]) + Sync + Send,
) -> PyResult<Array<'py, T>> {
    let py = cells.py();
    let (cells, extras) = (cells_of(cells, size.least_columns)?, cells_of(extras, size.extras)?);
    check_length("extras", extras.rows, cells.rows)?;
    let shape = ((cells.rows, size.outputs), numpy::dtype::<T>(py));
    let array: Array<T> = py.import("numpy")?.call_method1("empty", shape)?.extract()?;
    // SAFETY: the array is new, so nothing else refers to it.
    let parts = unsafe { array.as_slice_mut() }?.chunks_mut(CHUNK * size.outputs).enumerate();
    let work = cells.rows.saturating_mul(size.cost) / ROW_COST;
    run(py, work, || {
        parallel::all(work, parts, |(part, out)| {
            job(Inputs { cells, extras }.part(part * CHUNK, CHUNK), out);
            true
        })
    });
    Ok(array)
}

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Walker(Trees);

impl Walker {
    fn size(&self, outputs: usize) -> Size {
        Size { least_columns: self.0.least_columns(), extras: 0, outputs, cost: self.0.cost() }
    }
}

#[pymethods]
impl Walker {
    #[new]
    fn new(trees: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Trees::from_part(&part(&trees.call_method0("to_part")?)?)?))
    }

    fn sums<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py>> {
        let job = |rows: Inputs, out: &mut [f64]| self.0.sums(rows.cells, out, &mut Vec::new());
        answer([&cells; 2], self.size(self.0.width()), job)
    }

    fn leaves<'py>(&self, cells: Array<'py>) -> PyResult<Array<'py, i64>> {
        let job = |rows: Inputs, out: &mut [i64]| self.0.leaves(rows.cells, out, &mut Vec::new());
        answer([&cells; 2], self.size(self.0.count()), job)
    }
}

type Job = Box<dyn Fn(Inputs, &mut [f64]) + Send + Sync>;

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Compiled(Size, Job);

impl Compiled {
    fn of(function: impl Function + Send + 'static) -> Self {
        let (least_columns, outputs) = (function.least_columns(), function.outputs());
        let size =
            Size { least_columns, extras: function.extras(), outputs, cost: function.cost() };
        Self(size, Box::new(move |rows, out| apply(&function, rows, out, &mut Scratch::default())))
    }
}

#[pymethods]
impl Compiled {
    #[new]
    fn new(function: &Bound<PyAny>) -> PyResult<Self> {
        let part = part(&function.call_method0("to_part")?)?;
        Ok(match part.kind.as_str() {
            "learner" => Self::of(Learner::from_part(&part)?),
            "shape" => Self::of(Shape::from_part(&part)?),
            "support" => Self::of(Support::from_part(&part)?),
            "class_blend" => Self::of(Blend::from_part(&part)?),
            _ => Self::of(Ratio::from_part(&part)?),
        })
    }

    #[pyo3(signature = (cells, extras=None))]
    fn __call__<'py>(&self, cells: Array<'py>, extras: Option<Array<'py>>) -> PyResult<Array<'py>> {
        answer([&cells, extras.as_ref().unwrap_or(&cells)], self.0, &self.1)
    }
}
