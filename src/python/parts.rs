//! From `shiftcps._io.Part` to the crate's own, so that one reader serves files and estimators.

use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::parts::{Elements, LoadError, Part, Value};

impl From<LoadError> for PyErr {
    fn from(error: LoadError) -> Self {
        PyValueError::new_err(match error {
            LoadError::Invalid(reason) => reason,
            other => other.to_string(),
        })
    }
}

pub fn part(object: &Bound<PyAny>) -> PyResult<Part> {
    let fields = object.getattr("fields")?.cast_into::<PyDict>()?;
    let fields = fields.iter().map(|(name, item)| Ok((name.extract()?, value(&item)?)));
    Ok(Part { kind: object.getattr("kind")?.extract()?, fields: fields.collect::<PyResult<_>>()? })
}

fn value(object: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if object.is_none() {
        Value::Null
    } else if object.is_instance_of::<PyBool>() {
        Value::Bool(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Value::Integer(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Value::Float(object.extract()?)
    } else if object.is_instance_of::<PyString>() {
        Value::Text(object.extract()?)
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        Value::List(object.try_iter()?.map(|item| value(&item?)).collect::<PyResult<_>>()?)
    } else if let Ok(array) = object.cast::<PyUntypedArray>() {
        let elements = (elements(object).map(Elements::F64))
            .or_else(|| elements(object).map(Elements::I64))
            .or_else(|| elements(object).map(Elements::I32))
            .or_else(|| elements(object).map(Elements::U32))
            .or_else(|| elements(object).map(Elements::Bool));
        let unknown = || PyValueError::new_err("it holds an array of an unknown type");
        Value::Array(elements.ok_or_else(unknown)?, array.shape().to_vec())
    } else {
        Value::Part(part(object)?)
    })
}

fn elements<T: Element + Copy>(object: &Bound<PyAny>) -> Option<Vec<T>> {
    // A copy is in C order and aligned, which an array from a pickle need not be.
    let copy = object.cast::<PyArrayDyn<T>>().ok()?.call_method0("copy").ok()?;
    copy.cast::<PyArrayDyn<T>>().ok()?.to_vec().ok()
}
