//! From the labels that Python gave bins to the ids that the table uses.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use crate::parts::{Loaded, Part, Value, invalid, require};
use crate::{Calibration, PredictiveSystem};

/// A bin's label. As in Python, `1`, `1.0` and `true` are the same one.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Label<'a> {
    /// A string.
    Text(&'a str),
    /// An integer or a boolean.
    Integer(i64),
    /// A float.
    Float(f64),
    /// The labels of several columns.
    Tuple(&'a [Label<'a>]),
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

impl<'a> Label<'a> {
    /// A label that is not a tuple.
    pub(crate) fn plain(value: &'a Value) -> Option<Self> {
        match *value {
            Value::Text(ref text) => Some(Self::Text(text)),
            Value::Bool(flag) => Some(flag.into()),
            Value::Integer(integer) => Some(integer.into()),
            Value::Float(float) => Some(float.into()),
            _ => None,
        }
    }

    /// Feeds equal labels alike to a hasher, and no others.
    fn feed(self, hasher: &mut impl Hasher) {
        match self {
            Self::Text(text) => (0_u8, text).hash(hasher),
            Self::Integer(integer) => (1_u8, integer).hash(hasher),
            Self::Float(float)
                if float.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&float) =>
            {
                Self::Integer(float as i64).feed(hasher);
            }
            Self::Float(float) => (2_u8, float.to_bits()).hash(hasher),
            Self::Tuple(labels) => {
                (3_u8, labels.len()).hash(hasher);
                labels.iter().for_each(|label| label.feed(hasher));
            }
        }
    }
}

/// The labels of a loaded system's bins.
#[derive(Debug, Default)]
pub struct BinLabels {
    /// Labels are known by two keyed 64-bit hashes, so that a borrowed one finds its id.
    keys: [RandomState; 2],
    ids: HashMap<[u64; 2], u32>,
}

impl BinLabels {
    pub(crate) fn new(values: &[Value]) -> Loaded<Self> {
        let mut labels = Self::default();
        let plain = |value| Label::plain(value).ok_or_else(|| invalid("a label has a wrong type"));
        for (value, id) in values.iter().zip(0..) {
            let digest = match value {
                Value::List(items) => {
                    let items: Vec<_> = items.iter().map(plain).collect::<Loaded<_>>()?;
                    labels.digest(Label::Tuple(&items))
                }
                _ => labels.digest(plain(value)?),
            };
            require(labels.ids.insert(digest, id).is_none(), "two bins have the same label")?;
        }
        Ok(labels)
    }

    fn digest(&self, label: Label) -> [u64; 2] {
        self.keys.each_ref().map(|key| {
            let mut hasher = key.build_hasher();
            label.feed(&mut hasher);
            hasher.finish()
        })
    }

    /// The id for [`Row::bin`](crate::Row::bin). A label that calibration never saw gets
    /// `u32::MAX`, which gives infinite bounds. It does not allocate.
    pub fn id<'a>(&self, label: impl Into<Label<'a>>) -> u32 {
        self.ids.get(&self.digest(label.into())).copied().unwrap_or(u32::MAX)
    }
}

impl PredictiveSystem {
    /// Checks a file's table of calibration rows, and rebuilds its system.
    pub(crate) fn from_table(part: &Part) -> Loaded<(Self, BinLabels)> {
        part.expect("table")?;
        let (scores, ratios, bins) = (part.get("scores")?, part.get("ratios")?, part.get("bins")?);
        Calibration { ratios, bins, ..Calibration::new(scores) }.check().map_err(invalid)?;
        let bin = |row: usize| bins.map_or(0, |bins| bins[row] as usize);
        let in_order = |row: usize| {
            bin(row) == bin(row - 1) + 1
                || (bin(row) == bin(row - 1) && scores[row - 1] <= scores[row])
        };
        let is_sorted = bin(0) == 0 && (1..scores.len()).all(in_order);
        require(is_sorted, "its rows are not sorted by bin and score")?;
        let labels: Option<&[Value]> = part.get("labels")?;
        let count = bins.map(|_| bin(scores.len() - 1) + 1);
        require(count == labels.map(<[_]>::len), "its bins do not match its labels")?;
        let labels = BinLabels::new(labels.unwrap_or_default())?;
        Ok((Self::from_scores(scores, ratios, bins, part.get("scaled")?), labels))
    }
}
