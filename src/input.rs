//! What callers pass in, and the checks on it.

use crate::Error;

/// The most calibration rows that one system holds, so that table positions fit 32 bits.
pub const MAX_POINTS: usize = 500_000_000;

/// Each bin takes nine more positions.
const MAX_BINS: usize = 400_000_000;

/// A closed range of allowed numbers. NaN lies in none.
#[derive(Clone, Copy)]
pub(crate) struct Domain {
    pub low: f64,
    pub high: f64,
    description: &'static str,
}

impl Domain {
    pub const FINITE: Self = Self::new(f64::MIN, f64::MAX, "finite");
    pub const NUMBER: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY, "a number");
    pub const RATIO: Self = Self::new(0.0, f64::MAX, "finite and not negative");
    pub const POSITIVE: Self = Self::new(0.0_f64.next_up(), f64::MAX, "finite and above zero");
    pub const PROBABILITY: Self = Self::new(0.0, 1.0, "between 0 and 1");

    pub const fn new(low: f64, high: f64, description: &'static str) -> Self {
        Self { low, high, description }
    }

    /// Whether every value is allowed. It has no early exit, so that it vectorises.
    #[inline(always)]
    pub fn holds(self, values: &[f64]) -> bool {
        values.iter().fold(true, |ok, &value| ok & (self.low <= value) & (value <= self.high))
    }

    #[inline]
    pub fn check(self, argument: &'static str, values: &[f64]) -> Result<(), Error> {
        if self.holds(values) {
            return Ok(());
        }
        let position = values.iter().position(|&value| !self.holds(&[value])).unwrap_or(0);
        Err(Error::Value {
            argument,
            expected: self.description,
            position,
            value: values[position],
        })
    }
}

pub(crate) fn check_length(
    argument: &'static str,
    found: usize,
    expected: usize,
) -> Result<(), Error> {
    if found == expected { Ok(()) } else { Err(Error::Length { argument, expected, found }) }
}

/// As [`check_length`], but one value may stand for every row.
pub(crate) fn check_column(argument: &'static str, found: usize, rows: usize) -> Result<(), Error> {
    if found == 1 { Ok(()) } else { check_length(argument, found, rows) }
}

/// Labelled rows that the model was not trained on. All slices have one value for each row.
#[derive(Debug, Clone, Copy)]
pub struct Calibration<'a> {
    pub(crate) residuals: &'a [f64],
    pub(crate) ratios: Option<&'a [f64]>,
    pub(crate) sigmas: Option<&'a [f64]>,
    pub(crate) bins: Option<&'a [u32]>,
}

impl<'a> Calibration<'a> {
    /// Starts from the residuals `y - y_hat`.
    pub fn new(residuals: &'a [f64]) -> Self {
        Self { residuals, ratios: None, sigmas: None, bins: None }
    }

    /// Weights each row by its target density over its source density, up to a constant.
    pub fn likelihood_ratios(self, ratios: &'a [f64]) -> Self {
        Self { ratios: Some(ratios), ..self }
    }

    /// Divides each residual by its row's difficulty.
    pub fn sigmas(self, sigmas: &'a [f64]) -> Self {
        Self { sigmas: Some(sigmas), ..self }
    }

    /// Calibrates each bin apart. Number the bins from 0: an id must be below 65,536 or below the
    /// number of rows.
    pub fn bins(self, bins: &'a [u32]) -> Self {
        Self { bins: Some(bins), ..self }
    }

    /// The checks that bound time and memory, and keep indexing in range.
    pub(crate) fn check_sizes(&self) -> Result<(), Error> {
        let rows = self.residuals.len();
        if rows == 0 || rows > MAX_POINTS {
            return Err(Error::Size(rows));
        }
        check_length("likelihood_ratios", self.ratios.map_or(rows, <[_]>::len), rows)?;
        check_length("sigmas", self.sigmas.map_or(rows, <[_]>::len), rows)?;
        check_length("bins", self.bins.map_or(rows, <[_]>::len), rows)?;
        let bins = self.bins.unwrap_or_default();
        match bins.iter().position(|&bin| bin as usize >= rows.clamp(1 << 16, MAX_BINS)) {
            None => Ok(()),
            Some(position) => Err(Error::Value {
                argument: "bins",
                expected: "numbered from 0",
                position,
                value: bins[position].into(),
            }),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.check_sizes()?;
        Domain::FINITE.check("residuals", self.residuals)?;
        Domain::RATIO.check("likelihood_ratios", self.ratios.unwrap_or_default())?;
        Domain::POSITIVE.check("sigmas", self.sigmas.unwrap_or_default())?;
        if self.ratios.is_some_and(|ratios| ratios.iter().all(|&ratio| ratio == 0.0)) {
            return Err(Error::NoWeight);
        }
        Ok(())
    }
}

/// One test row. It takes whichever of ratio, sigma and bin the calibration had, and no other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub(crate) y_hat: f64,
    pub(crate) ratio: Option<f64>,
    pub(crate) sigma: Option<f64>,
    pub(crate) bin: Option<u32>,
}

impl Row {
    /// Starts from the model's prediction.
    pub fn new(y_hat: f64) -> Self {
        Self { y_hat, ratio: None, sigma: None, bin: None }
    }

    /// Sets the row's likelihood ratio, on the same scale as the calibration's.
    pub fn likelihood_ratio(self, ratio: f64) -> Self {
        Self { ratio: Some(ratio), ..self }
    }

    /// Sets the row's difficulty.
    pub fn sigma(self, sigma: f64) -> Self {
        Self { sigma: Some(sigma), ..self }
    }

    /// Sets the row's bin. One that calibration never saw gives infinite bounds.
    pub fn bin(self, bin: u32) -> Self {
        Self { bin: Some(bin), ..self }
    }

    #[inline]
    pub(crate) fn as_rows(&self) -> Rows<'_> {
        Rows {
            y_hat: std::slice::from_ref(&self.y_hat),
            ratios: self.ratio.as_ref().map(std::slice::from_ref),
            sigmas: self.sigma.as_ref().map(std::slice::from_ref),
            bins: self.bin.as_ref().map(std::slice::from_ref),
        }
    }
}

/// A batch of test rows, like many [`Row`]s. A slice of one value stands for every row.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    pub(crate) y_hat: &'a [f64],
    pub(crate) ratios: Option<&'a [f64]>,
    pub(crate) sigmas: Option<&'a [f64]>,
    pub(crate) bins: Option<&'a [u32]>,
}

impl<'a> Rows<'a> {
    /// Starts from the model's predictions, one for each row.
    pub fn new(y_hat: &'a [f64]) -> Self {
        Self { y_hat, ratios: None, sigmas: None, bins: None }
    }

    /// Sets the rows' likelihood ratios.
    pub fn likelihood_ratios(self, ratios: &'a [f64]) -> Self {
        Self { ratios: Some(ratios), ..self }
    }

    /// Sets the rows' difficulties.
    pub fn sigmas(self, sigmas: &'a [f64]) -> Self {
        Self { sigmas: Some(sigmas), ..self }
    }

    /// Sets the rows' bins.
    pub fn bins(self, bins: &'a [u32]) -> Self {
        Self { bins: Some(bins), ..self }
    }

    #[inline]
    pub(crate) fn check_lengths(&self) -> Result<(), Error> {
        let rows = self.y_hat.len();
        check_column("likelihood_ratios", self.ratios.map_or(1, <[_]>::len), rows)?;
        check_column("sigmas", self.sigmas.map_or(1, <[_]>::len), rows)?;
        check_column("bins", self.bins.map_or(1, <[_]>::len), rows)
    }

    #[inline(always)]
    pub(crate) fn check(&self, given: Given) -> Result<(), Error> {
        for (argument, then, now) in [
            ("likelihood_ratios", given.ratios, self.ratios.is_some()),
            ("sigmas", given.sigmas, self.sigmas.is_some()),
            ("bins", given.bins, self.bins.is_some()),
        ] {
            if then != now {
                return Err(Error::Unmatched(argument));
            }
        }
        self.check_lengths()?;
        Domain::FINITE.check("y_hat", self.y_hat)?;
        Domain::RATIO.check("likelihood_ratios", self.ratios.unwrap_or_default())?;
        Domain::POSITIVE.check("sigmas", self.sigmas.unwrap_or_default())
    }
}

/// Which of the optional inputs a calibration had.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Given {
    pub ratios: bool,
    pub sigmas: bool,
    pub bins: bool,
}
