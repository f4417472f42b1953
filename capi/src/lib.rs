//! The C interface to [`shiftcps::Model`]. It only converts, and no panic leaves it.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{ptr, slice};

use shiftcps::{
    ColumnKind, Features, Label, LoadError, Model, Prediction, Side, Workspace, category_code,
};

/// How a call ended. After a failure, `shiftcps_last_error` says why.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ShiftcpsStatus {
    /// The results are written.
    Ok = 0,
    /// The file could not be opened.
    Io = 1,
    /// The file is damaged or inconsistent, or holds no exported estimator.
    InvalidFile = 2,
    /// The file is from a newer release.
    NewerFile = 3,
    /// A pointer is null, a length or a number is wrong, or the model has no answer for the row.
    BadArgument = 4,
    /// Memory ran out, or the library has a bug.
    Internal = 5,
}

/// A loaded model, with the memory for answering a row. One thread may use it at a time.
pub struct ShiftcpsModel {
    shared: Arc<Shared>,
    workspace: Workspace,
}

struct Shared {
    model: Model,
    columns: Vec<CString>,
    classes: Vec<CString>,
}

/// One row. Zero every field, then set the cells and whatever `export` said it could not save.
#[repr(C)]
pub struct ShiftcpsRow {
    /// A number, seconds or a `shiftcps_category_code` for each column; NaN if it is missing.
    pub cells: *const f64,
    /// The number of cells.
    pub cell_count: usize,
    /// The wrapped model's prediction, quantiles or probabilities.
    pub outputs: *const f64,
    /// The number of outputs.
    pub output_count: usize,
    /// The likelihood ratio.
    pub likelihood_ratio: *const f64,
    /// The difficulty.
    pub sigma: *const f64,
    /// The bin's label, if that is text.
    pub bin_text: *const c_char,
    /// The bin's label, if that is a number.
    pub bin_number: *const f64,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

struct Failure(ShiftcpsStatus, String);

fn bad(reason: impl ToString) -> Failure {
    Failure(ShiftcpsStatus::BadArgument, reason.to_string())
}

fn null() -> Failure {
    bad("a pointer is null")
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

fn guarded(call: impl FnOnce() -> Result<(), Failure>) -> ShiftcpsStatus {
    let Failure(status, reason) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return ShiftcpsStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(_) => Failure(ShiftcpsStatus::Internal, "memory ran out, or this is a bug".into()),
    };
    _ = LAST_ERROR.try_with(|last| last.replace(c_text(&reason)));
    status
}

/// # Safety
/// `text` is null, or ends in a zero byte.
unsafe fn text_at<'a>(text: *const c_char) -> Result<&'a str, Failure> {
    // SAFETY: the caller's promise.
    (!text.is_null())
        .then(|| unsafe { CStr::from_ptr(text) })
        .ok_or_else(null)?
        .to_str()
        .map_err(bad)
}

/// # Safety
/// `first` is null, or points to `count` numbers.
unsafe fn numbers_at<'a>(first: *const f64, count: usize) -> Result<&'a [f64], Failure> {
    match (first.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(null()),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(first, count) }),
    }
}

/// # Safety
/// Each of the row's pointers is null, or points to what its field describes.
unsafe fn predict<'a>(
    model: Option<&'a mut ShiftcpsModel>,
    row: Option<&ShiftcpsRow>,
) -> Result<Prediction<'a>, Failure> {
    let (ShiftcpsModel { shared, workspace }, row) = model.zip(row).ok_or_else(null)?;
    // SAFETY: the caller's promise.
    let features = unsafe {
        let mut features = Features::new(numbers_at(row.cells, row.cell_count)?)
            .outputs(numbers_at(row.outputs, row.output_count)?);
        features =
            row.likelihood_ratio.as_ref().map_or(features, |&r| features.likelihood_ratio(r));
        features = row.sigma.as_ref().map_or(features, |&sigma| features.sigma(sigma));
        features = row.bin_number.as_ref().map_or(features, |&bin| features.bin(bin));
        if row.bin_text.is_null() { features } else { features.bin(text_at(row.bin_text)?) }
    };
    shared.model.predict(features, workspace).map_err(bad)
}

fn handle(shared: Arc<Shared>) -> *mut ShiftcpsModel {
    Box::into_raw(Box::new(ShiftcpsModel { workspace: shared.model.workspace(), shared }))
}

/// The reason for this thread's last failure. It lasts until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Reads a file. On success, `*model` is for `shiftcps_free`.
///
/// # Safety
/// `path` is UTF-8 that ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shiftcps_load(
    path: *const c_char,
    model: Option<&mut *mut ShiftcpsModel>,
) -> ShiftcpsStatus {
    guarded(|| {
        // SAFETY: the caller's promise.
        let (path, out) = (unsafe { text_at(path) }?, model.ok_or_else(null)?);
        let model = Model::load(path).map_err(|error| {
            let status = match error {
                LoadError::Io(_) => ShiftcpsStatus::Io,
                LoadError::Newer(_) => ShiftcpsStatus::NewerFile,
                _ => ShiftcpsStatus::InvalidFile,
            };
            Failure(status, error.to_string())
        })?;
        let columns = (0..model.column_kinds().len()).map(|at| {
            c_text(&model.column_names().map_or(format!("x{at}"), |all| all[at].clone()))
        });
        let classes = model.classes().into_iter().map(|label| match label {
            Label::Text(text) => c_text(text),
            Label::Integer(integer) => c_text(&integer.to_string()),
            Label::Float(float) => c_text(&float.to_string()),
            _ => CString::default(),
        });
        let (columns, classes) = (columns.collect(), classes.collect());
        *out = handle(Arc::new(Shared { model, columns, classes }));
        Ok(())
    })
}

/// Makes a handle for another thread, which shares the model's arrays. Free it like the first.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_share(
    model: Option<&ShiftcpsModel>,
    other: Option<&mut *mut ShiftcpsModel>,
) -> ShiftcpsStatus {
    guarded(|| {
        let (model, other) = model.zip(other).ok_or_else(null)?;
        *other = handle(Arc::clone(&model.shared));
        Ok(())
    })
}

/// Frees a handle. A null one is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_free(model: Option<Box<ShiftcpsModel>>) {
    drop(model);
}

/// The number of cells in a row.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_column_count(model: Option<&ShiftcpsModel>) -> usize {
    model.map_or(0, |own| own.shared.columns.len())
}

/// A column's name, which lasts as long as the handle; null if there is no such column.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_column_name(
    model: Option<&ShiftcpsModel>,
    column: usize,
) -> *const c_char {
    model.and_then(|own| own.shared.columns.get(column)).map_or(ptr::null(), |name| name.as_ptr())
}

/// Whether a column's cells are from `shiftcps_category_code`.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_is_category(model: Option<&ShiftcpsModel>, column: usize) -> bool {
    model.and_then(|own| own.shared.model.column_kinds().get(column)) == Some(&ColumnKind::Category)
}

/// The number of a classifier's classes; zero for a regressor.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_class_count(model: Option<&ShiftcpsModel>) -> usize {
    model.map_or(0, |own| own.shared.classes.len())
}

/// A class's label as text, which lasts as long as the handle; null if there is no such class.
#[unsafe(no_mangle)]
pub extern "C" fn shiftcps_class_name(
    model: Option<&ShiftcpsModel>,
    index: usize,
) -> *const c_char {
    model.and_then(|own| own.shared.classes.get(index)).map_or(ptr::null(), |name| name.as_ptr())
}

/// Writes the cell that stands for a category.
///
/// # Safety
/// `text` is UTF-8 that ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shiftcps_category_code(
    text: *const c_char,
    cell: Option<&mut f64>,
) -> ShiftcpsStatus {
    guarded(|| {
        // SAFETY: the caller's promise.
        *cell.ok_or_else(null)? = category_code(unsafe { text_at(text) }?);
        Ok(())
    })
}

/// Writes a row's central interval. A bound that the data cannot support is infinite.
///
/// # Safety
/// Each of the row's pointers is null, or points to what its field describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shiftcps_interval(
    model: Option<&mut ShiftcpsModel>,
    row: Option<&ShiftcpsRow>,
    confidence: f64,
    low: Option<&mut f64>,
    high: Option<&mut f64>,
) -> ShiftcpsStatus {
    guarded(|| {
        let (low, high) = low.zip(high).ok_or_else(null)?;
        // SAFETY: the caller's promise.
        (*low, *high) = unsafe { predict(model, row) }?.interval(confidence).map_err(bad)?;
        Ok(())
    })
}

/// Writes a row's quantile: a lower bound below level one half, and an upper bound above it.
///
/// # Safety
/// As for `shiftcps_interval`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shiftcps_quantile(
    model: Option<&mut ShiftcpsModel>,
    row: Option<&ShiftcpsRow>,
    level: f64,
    quantile: Option<&mut f64>,
) -> ShiftcpsStatus {
    guarded(|| {
        // SAFETY: the caller's promise.
        let prediction = unsafe { predict(model, row) }?;
        *quantile.ok_or_else(null)? = prediction.quantile(level, Side::Outer).map_err(bad)?;
        Ok(())
    })
}

/// Writes whether each of a classifier's classes is in a row's set.
///
/// # Safety
/// As for `shiftcps_interval`, and `members` has room for `count` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shiftcps_set(
    model: Option<&mut ShiftcpsModel>,
    row: Option<&ShiftcpsRow>,
    confidence: f64,
    members: *mut bool,
    count: usize,
) -> ShiftcpsStatus {
    guarded(|| {
        let members = ptr::NonNull::new(members).ok_or_else(null)?;
        // SAFETY: the caller's promise. Zeroing comes first, since not every byte is a `bool`.
        unsafe {
            let prediction = predict(model, row)?;
            members.write_bytes(0, count);
            prediction.set(confidence, slice::from_raw_parts_mut(members.as_ptr(), count))
        }
        .map_err(bad)
    })
}
