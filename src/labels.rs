//! From the labels that Python gave bins to the ids that the table uses.

use std::collections::HashMap;

use serde_json::Value;

/// A bin's label. As in Python, `1`, `1.0` and `true` are the same one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Label<'a> {
    /// A string.
    Text(&'a str),
    /// An integer or a boolean.
    Integer(i64),
    /// A float.
    Float(f64),
}

impl<'a> From<&'a str> for Label<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Label<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<bool> for Label<'_> {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl From<f64> for Label<'_> {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl Label<'_> {
    /// Writes a whole float as the integer that it equals.
    fn canonical(self) -> Self {
        match self {
            Self::Float(float)
                if float.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&float) =>
            {
                Self::Integer(float as i64)
            }
            other => other,
        }
    }
}

/// The labels of a loaded system's bins.
#[derive(Debug, Default)]
pub struct BinLabels {
    texts: HashMap<String, u32>,
    integers: HashMap<i64, u32>,
    float_bits: HashMap<u64, u32>,
}

impl BinLabels {
    /// None if a label repeats or is of a type that the format does not allow.
    pub(super) fn from_json(values: &[Value]) -> Option<Self> {
        let mut labels = Self::default();
        for (value, id) in values.iter().zip(0..) {
            let label = match value {
                Value::String(text) => Label::Text(text),
                Value::Bool(flag) => Label::from(*flag),
                _ if value.is_f64() => Label::Float(value.as_f64()?),
                _ => Label::Integer(value.as_i64()?),
            };
            let repeated = match label.canonical() {
                Label::Text(text) => labels.texts.insert(text.to_owned(), id),
                Label::Integer(integer) => labels.integers.insert(integer, id),
                Label::Float(float) => labels.float_bits.insert(float.to_bits(), id),
            };
            if repeated.is_some() {
                return None;
            }
        }
        Some(labels)
    }

    /// The id for [`Row::bin`](crate::Row::bin). A label that calibration never saw gets
    /// `u32::MAX`, which gives infinite bounds. It does not allocate.
    pub fn id<'a>(&self, label: impl Into<Label<'a>>) -> u32 {
        let id = match label.into().canonical() {
            Label::Text(text) => self.texts.get(text),
            Label::Integer(integer) => self.integers.get(&integer),
            Label::Float(float) => self.float_bits.get(&float.to_bits()),
        };
        id.copied().unwrap_or(u32::MAX)
    }
}
