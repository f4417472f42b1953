//! A row as a [`Model`] takes it, and the checks on it.

use super::{Model, Task};
use crate::input::Domain;
use crate::{Error, Label};

/// One code in four billion is lower, so a number below this is a category's position or value.
const LEAST_CODE: f64 = (1 << 20) as f64;

/// What a column's cells hold. In any of them, NaN is a missing value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    /// The number itself; 0 or 1 for a boolean.
    Number,
    /// Seconds since 1970 began in UTC.
    Time,
    /// Seconds.
    Duration,
    /// The [`category_code`] of the value's text.
    Category,
}

impl ColumnKind {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "number" => Some(Self::Number),
            "time" => Some(Self::Time),
            "duration" => Some(Self::Duration),
            "category" | "other" => Some(Self::Category),
            _ => None,
        }
    }
}

/// The cell that stands for a category: the first 52 bits of its text's 8-byte BLAKE2b digest.
///
/// The text is as Python prints it, and a whole number has no decimals: `"3"`, `"2.5"`, `"True"`.
pub fn category_code(text: &str) -> f64 {
    let digest = blake2b_simd::Params::new().hash_length(8).hash(text.as_bytes());
    let bits = digest.as_bytes().iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    (bits >> 12) as f64
}

/// One row's cells, with whatever [`Model::needs`] lists.
#[derive(Debug, Clone, Copy)]
pub struct Features<'a> {
    pub(crate) cells: &'a [f64],
    pub(crate) outputs: &'a [f64],
    pub(crate) ratio: Option<f64>,
    pub(crate) sigma: Option<f64>,
    pub(crate) bin: Option<Label<'a>>,
}

impl<'a> Features<'a> {
    /// Starts from a cell for each column, in order. See [`ColumnKind`].
    pub fn new(cells: &'a [f64]) -> Self {
        Self { cells, outputs: &[], ratio: None, sigma: None, bin: None }
    }

    /// Sets the wrapped model's prediction, quantiles or probabilities.
    pub fn outputs(self, outputs: &'a [f64]) -> Self {
        Self { outputs, ..self }
    }

    /// Sets the row's likelihood ratio.
    pub fn likelihood_ratio(self, ratio: f64) -> Self {
        Self { ratio: Some(ratio), ..self }
    }

    /// Sets the row's difficulty.
    pub fn sigma(self, sigma: f64) -> Self {
        Self { sigma: Some(sigma), ..self }
    }

    /// Sets the row's bin.
    pub fn bin(self, bin: impl Into<Label<'a>>) -> Self {
        Self { bin: Some(bin.into()), ..self }
    }

    pub(super) fn check(&self, model: &Model) -> Result<(), Error> {
        let needs = model.needs();
        for (argument, expected, found) in [
            ("cells", model.kinds.len(), self.cells.len()),
            ("outputs", needs.outputs, self.outputs.len()),
            ("likelihood ratios", needs.likelihood_ratio.into(), self.ratio.iter().len()),
            ("sigmas", needs.sigma.into(), self.sigma.iter().len()),
            ("bins", needs.bin.into(), self.bin.iter().len()),
        ] {
            if expected != found {
                return Err(Error::Features { argument, expected, found });
            }
        }
        for &position in &model.categories {
            let value = self.cells[position];
            if value < LEAST_CODE || value.fract() > 0.0 {
                let expected = "a category_code in a column of categories";
                return Err(Error::Value { argument: "cells", expected, position, value });
            }
        }
        let outputs = match &model.task {
            Task::Classes(classes) if classes.takes_probabilities() => {
                Domain::new(-1e-6, 1.0 + 1e-6, "between 0 and 1")
            }
            _ => Domain::FINITE,
        };
        outputs.check("outputs", self.outputs)?;
        Domain::RATIO.check("likelihood_ratio", self.ratio.as_slice())?;
        Domain::POSITIVE.check("sigma", self.sigma.as_slice())
    }
}
