//! Passing NumPy arrays in and out.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use multiversion::multiversion;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::input::Domain;
use crate::memory::OutOfMemory;
use crate::parallel;

/// An aligned NumPy array. One that is not is copied on the way in: pickle's out-of-band buffers,
/// which Dask sends, may start at any byte.
#[derive(IntoPyObject)]
pub struct Array<'py, T: Element = f64>(pub Bound<'py, PyArrayDyn<T>>);

impl<'py, T: Element> FromPyObject<'_, 'py> for Array<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArrayDyn<T>>()?.to_owned();
        if array.data().is_aligned() {
            return Ok(Self(array));
        }
        Ok(Self(array.call_method0("copy")?.cast_into()?))
    }
}

impl<'py, T: Element> Deref for Array<'py, T> {
    type Target = Bound<'py, PyArrayDyn<T>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Below this many values, releasing the GIL costs more than it gives other threads.
const DETACH_FROM: usize = 4_096;

/// The values of a C-ordered array.
pub fn values<'a, T: Element>(array: &'a Bound<'_, PyArrayDyn<T>>) -> PyResult<&'a [T]> {
    // `as_slice` alone would accept Fortran order.
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the engine takes C-ordered arrays"));
    }
    // SAFETY: this crate writes only to arrays that it has just made. rust-numpy's borrow flags
    // would guard against nothing else, since Python code ignores them, and they take a global lock.
    Ok(unsafe { array.as_slice() }?)
}

/// A float or an array of them.
pub enum Floats<'py> {
    One(f64),
    Many(Array<'py>),
}

impl<'py> FromPyObject<'_, 'py> for Floats<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyArrayDyn<f64>>() {
            Ok(_) => Ok(Self::Many(object.extract()?)),
            Err(_) => Ok(Self::One(object.cast::<PyFloat>()?.value())),
        }
    }
}

impl Floats<'_> {
    pub fn values(&self) -> PyResult<&[f64]> {
        match self {
            Self::One(value) => Ok(std::slice::from_ref(value)),
            Self::Many(array) => values(array),
        }
    }
}

/// Runs `job`, without the GIL if it spans enough values.
pub fn run<T: Ungil>(py: Python<'_>, size: usize, job: impl Ungil + FnOnce() -> T) -> T {
    if size < DETACH_FROM { job() } else { py.detach(job) }
}

/// Runs `job`, and raises `MemoryError` if one of [`crate::memory`]'s allocations fails in it.
pub fn allocating<T>(job: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(job)).map_err(|cause| match cause.downcast::<OutOfMemory>() {
        Ok(_) => PyMemoryError::new_err("shiftcps could not allocate enough memory"),
        Err(other) => resume_unwind(other),
    })
}

/// [`run`], for a job that is [`allocating`].
pub fn try_run<T: Ungil>(
    py: Python<'_>,
    size: usize,
    job: impl Ungil + FnOnce() -> T,
) -> PyResult<T> {
    allocating(|| run(py, size, job))
}

/// A new array, which `fill` must write all of, with what `fill` returned. NumPy allocates it, so
/// running out of memory is a `MemoryError` and small arrays come from NumPy's cache.
pub fn filled<'py, T: Send>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl Send + FnOnce(&mut [f64]) -> T,
) -> PyResult<(Array<'py>, T)> {
    let array: Bound<PyArrayDyn<f64>> = if shape
        .iter()
        .try_fold(1_usize, |size, &len| size.checked_mul(len))
        .is_some_and(|size| size < DETACH_FROM)
    {
        // SAFETY: any bits are a float, and `fill` writes every value before Python sees them.
        unsafe { PyArrayDyn::new(py, shape, false) }
    } else {
        py.import("numpy")?.call_method1("empty", (shape,))?.cast_into()?
    };
    // SAFETY: the array is new, so nothing else refers to it.
    let out = unsafe { array.as_slice_mut() }?;
    let result = try_run(py, out.len(), || fill(out))?;
    Ok((Array(array), result))
}

#[multiversion(targets("x86_64+avx2"))]
fn holds(domain: Domain, values: &[f64]) -> bool {
    domain.holds(values)
}

/// The array, or a copy of it, if it is a plain contiguous float64 vector within `[low, high]`.
#[pyfunction]
pub fn checked<'py>(
    object: &Bound<'py, PyAny>,
    low: f64,
    high: f64,
    copy: bool,
) -> PyResult<Option<Array<'py>>> {
    // Subclasses, such as masked arrays, mean more than their numbers.
    let Ok(array) = object.cast_exact::<PyArray1<f64>>().map(|array| array.to_dyn()) else {
        return Ok(None);
    };
    let Ok(source) = values(array) else {
        return Ok(None);
    };
    let (py, domain) = (object.py(), Domain::new(low, high, ""));
    if !copy {
        let all_hold = || {
            parallel::all(source.len() / 8, source.chunks(4 * parallel::CHUNK), |part| {
                holds(domain, part)
            })
        };
        return Ok(run(py, source.len(), all_hold).then(|| Array(array.clone())));
    }
    let (copied, ok) = filled(py, &[source.len()], |out| {
        // Parts of a huge page each, so that two threads do not wait for the same one.
        let parts = out.chunks_mut(1 << 18).zip(source.chunks(1 << 18));
        parallel::all(source.len() / 8, parts, |(out, part)| {
            out.chunks_mut(2048).zip(part.chunks(2048)).all(|(out, part)| {
                out.copy_from_slice(part);
                holds(domain, out)
            })
        })
    })?;
    Ok(ok.then_some(copied))
}
