//! Parts: what a file holds, as plain data under tags. `docs/file-format.md` lists them.
//!
//! A part may hold anything, so each getter checks its field, and names the one at fault.

use std::collections::BTreeMap;
use std::io;

/// The newest format that this release reads.
pub const FORMAT_VERSION: u64 = 2;

/// Why a file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The file could not be opened.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is from a newer release.
    #[error("the file has format version {0}, and this shiftcps reads up to {FORMAT_VERSION}")]
    Newer(u64),
    /// The file is truncated, corrupt, inconsistent or too large, or holds something else.
    #[error("not a valid shiftcps file: {0}")]
    Invalid(String),
}

pub type Loaded<T> = Result<T, LoadError>;

pub fn invalid(reason: impl ToString) -> LoadError {
    LoadError::Invalid(reason.to_string())
}

pub fn require(condition: bool, reason: &str) -> Loaded<()> {
    if condition { Ok(()) } else { Err(invalid(reason)) }
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Part(Part),
    /// The elements in C order, and the shape.
    Array(Elements, Vec<usize>),
}

#[derive(Debug, Clone)]
pub enum Elements {
    F64(Vec<f64>),
    I64(Vec<i64>),
    I32(Vec<i32>),
    U32(Vec<u32>),
    Bool(Vec<bool>),
}

#[derive(Debug, Clone)]
pub struct Part {
    pub kind: String,
    pub fields: BTreeMap<String, Value>,
}

/// A type that a field may have.
pub trait Field<'a>: Sized {
    fn of(value: &'a Value) -> Option<Self>;
}

/// A two-dimensional array.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T = f64> {
    pub values: &'a [T],
    pub rows: usize,
    pub width: usize,
}

macro_rules! field {
    ($type:ty, $pattern:pat => $found:expr) => {
        impl<'a> Field<'a> for $type {
            fn of(value: &'a Value) -> Option<Self> {
                if let $pattern = value { $found } else { None }
            }
        }
    };
    ($($element:ty: $variant:ident),*) => {$(
        field!(&'a [$element], Value::Array(Elements::$variant(values), shape) => {
            (shape.len() == 1).then_some(values.as_slice())
        });
        field!(Matrix<'a, $element>, Value::Array(Elements::$variant(values), shape) => {
            (shape.len() == 2).then(|| Matrix { values, rows: shape[0], width: shape[1] })
        });
    )*};
}

field!(bool, Value::Bool(flag) => Some(*flag));
field!(usize, Value::Integer(integer) => (*integer).try_into().ok());
field!(f64, Value::Float(float) => Some(*float));
field!(&'a str, Value::Text(text) => Some(text));
field!(&'a [Value], Value::List(items) => Some(items));
field!(&'a Part, Value::Part(part) => Some(part));
field!(f64: F64, i64: I64, i32: I32, u32: U32, bool: Bool);

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn of(value: &'a Value) -> Option<Self> {
        if let Value::Null = value { Some(None) } else { T::of(value).map(Some) }
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn of(value: &'a Value) -> Option<Self> {
        <&[Value]>::of(value)?.iter().map(T::of).collect()
    }
}

impl Part {
    /// A field of the type asked for. An absent one is null.
    pub fn get<'a, T: Field<'a>>(&'a self, name: &str) -> Loaded<T> {
        T::of(self.fields.get(name).unwrap_or(&Value::Null)).ok_or_else(|| self.fault(name))
    }

    /// A vector of `len` floats.
    pub fn floats(&self, name: &str, len: usize) -> Loaded<&[f64]> {
        let values: &[f64] = self.get(name)?;
        if values.len() == len { Ok(values) } else { Err(self.fault(name)) }
    }

    /// A vector of positions below `end`.
    pub fn positions(&self, name: &str, end: usize) -> Loaded<Vec<usize>> {
        let position = |&at: &i64| usize::try_from(at).ok().filter(|&at| at < end);
        let positions: Option<_> = self.get::<&[i64]>(name)?.iter().map(position).collect();
        positions.ok_or_else(|| self.fault(name))
    }

    /// What `build` makes of an inner part, if there is one.
    pub fn optional<T>(
        &self,
        name: &str,
        build: impl FnOnce(&Part) -> Loaded<T>,
    ) -> Loaded<Option<T>> {
        self.get::<Option<&Part>>(name)?.map(build).transpose()
    }

    /// What `build` makes of each part in a list.
    pub fn each<T>(&self, name: &str, build: impl FnMut(&Part) -> Loaded<T>) -> Loaded<Vec<T>> {
        self.get::<Vec<&Part>>(name)?.into_iter().map(build).collect()
    }

    pub fn expect(&self, kind: &str) -> Loaded<()> {
        if self.kind == kind { Ok(()) } else { Err(self.misplaced(kind)) }
    }

    pub fn misplaced(&self, wanted: &str) -> LoadError {
        invalid(format!("it holds a part of kind '{:.40}' where '{wanted}' belongs", self.kind))
    }

    pub fn fault(&self, name: &str) -> LoadError {
        invalid(format!("its {:.40} has no valid '{name}'", self.kind))
    }
}
