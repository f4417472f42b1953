//! Single rows for `shiftcps.Predictor`, as `shiftcps._engine.protocol.Server` describes them.

use std::cell::Cell;

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::parts::part;
use crate::{ColumnKind, Error, Features, Label, Model, Prediction, Workspace, category_code};

/// A row's cells, and the memory for answering it.
type Room = Box<(Vec<f64>, Workspace)>;

thread_local! {
    static ROOM: Cell<Option<Room>> = const { Cell::new(None) };
}

/// What the caller gives beside a row: the outputs, the ratio, the sigma and the bin's label.
type Given<'py> = (Option<Vec<f64>>, Option<f64>, Option<f64>, Option<Bound<'py, PyAny>>);

#[pyclass(frozen, module = "shiftcps._engine._rust")]
pub struct Server {
    model: Model,
    /// Each column's key in a mapping, and whether any part reads it.
    columns: Vec<(Py<PyAny>, bool)>,
    has_only_numbers: bool,
    /// Takes a column and an unusual value, and gives its cell.
    convert: Py<PyAny>,
}

impl Server {
    fn cell(&self, column: usize, value: &Bound<PyAny>) -> PyResult<f64> {
        match self.model.column_kinds()[column] {
            _ if !self.columns[column].1 || value.is_none() => return Ok(f64::NAN),
            ColumnKind::Number => {
                if let Ok(float) = value.cast::<PyFloat>() {
                    return Ok(float.value());
                } else if value.is_instance_of::<PyInt>() {
                    return value.extract();
                }
            }
            ColumnKind::Category => {
                if let Ok(Ok(text)) = value.cast_exact::<PyString>().map(|text| text.to_str()) {
                    return Ok(category_code(text));
                } else if value.is_exact_instance_of::<PyInt>() {
                    return Ok(category_code(value.str()?.to_str()?));
                }
            }
            _ => {}
        }
        self.convert.bind(value.py()).call1((column, value))?.extract()
    }

    fn read(&self, row: &Bound<PyAny>, cells: &mut Vec<f64>) -> PyResult<()> {
        let check = |len| match len == self.columns.len() {
            true => Ok(()),
            false => Err(PyValueError::new_err("the row has the wrong length")),
        };
        cells.clear();
        if let Ok(mapping) = row.cast::<PyDict>() {
            check(mapping.len())?;
            for (column, (key, _)) in self.columns.iter().enumerate() {
                let value = mapping.get_item(key)?.ok_or_else(|| PyKeyError::new_err(column))?;
                cells.push(self.cell(column, &value)?);
            }
        } else if let Ok(array) = row.cast_exact::<PyArray1<f64>>()
            && self.has_only_numbers
        {
            // SAFETY: as for `arrays::values`; the copy is made before any Python code runs.
            cells.extend_from_slice(unsafe { array.as_slice() }?);
        } else if row.is_exact_instance_of::<PyList>()
            || row.is_exact_instance_of::<PyTuple>()
            || row.is_exact_instance_of::<PyArray1<f64>>()
        {
            check(row.len()?)?;
            for (column, value) in (0..self.columns.len()).zip(row.try_iter()?) {
                cells.push(self.cell(column, &value?)?);
            }
        } else {
            return Err(PyValueError::new_err("the row is not a dict, a list or a tuple"));
        }
        Ok(())
    }

    fn answer<T>(
        &self,
        row: &Bound<PyAny>,
        (outputs, ratio, sigma, bin): Given,
        query: impl FnOnce(Prediction) -> Result<T, Error>,
    ) -> PyResult<T> {
        // Taken, not borrowed: `convert` runs Python code, which may ask about another row.
        let mut room = ROOM.take().unwrap_or_default();
        let (cells, workspace) = &mut *room;
        self.read(row, cells)?;
        let bin = bin.as_ref().map(|bin| match bin.cast::<PyString>() {
            Ok(text) => text.to_str().map(Label::Text),
            Err(_) => bin.extract().map(Label::Integer),
        });
        let outputs = outputs.as_deref().unwrap_or_default();
        let features = Features { cells, outputs, ratio, sigma, bin: bin.transpose()? };
        let answer = query(self.model.predict(features, workspace)?)?;
        ROOM.set(Some(room));
        Ok(answer)
    }
}

#[pymethods]
impl Server {
    #[new]
    fn new(model: &Bound<PyAny>, keys: Vec<Py<PyAny>>, convert: Py<PyAny>) -> PyResult<Self> {
        let part = part(model)?;
        let model = super::arrays::allocating(|| Model::from_part(&part))??;
        crate::input::check_length("keys", keys.len(), model.column_kinds().len())?;
        let mut columns: Vec<_> = keys.into_iter().map(|key| (key, false)).collect();
        for column in part.positions("columns", columns.len())? {
            columns[column].1 = true;
        }
        let has_only_numbers = model.column_kinds().iter().all(|&kind| kind == ColumnKind::Number);
        Ok(Self { model, columns, has_only_numbers, convert })
    }

    #[pyo3(signature = (row, confidence, given, /))]
    fn interval(&self, row: &Bound<PyAny>, confidence: f64, given: Given) -> PyResult<(f64, f64)> {
        self.answer(row, given, |prediction| prediction.interval(confidence))
    }

    #[pyo3(signature = (row, confidence, given, /))]
    fn set<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        confidence: f64,
        given: Given,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        self.answer(row, given, |prediction| {
            let members = PyArray1::zeros(row.py(), prediction.outputs().len(), false);
            // SAFETY: the array is new, so nothing else refers to it.
            prediction.set(confidence, unsafe { members.as_slice_mut() }.unwrap_or_default())?;
            Ok(members)
        })
    }
}
