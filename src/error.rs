//! The crate's one error type.

/// Why an input was refused. A call that fails changes nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number lies outside what its argument allows.
    #[error("{argument} must be {expected}, but position {position} is {value}")]
    Value {
        /// The argument's name.
        argument: &'static str,
        /// What the argument allows.
        expected: &'static str,
        /// The first bad position; 0 for a single number.
        position: usize,
        /// The number there.
        value: f64,
    },
    /// Two arguments that match by position differ in length.
    #[error("{argument} has {found} values, but there are {expected} rows")]
    Length {
        /// The argument's name.
        argument: &'static str,
        /// The number of rows.
        expected: usize,
        /// The argument's length.
        found: usize,
    },
    /// The calibration set is empty, or has more than [`MAX_POINTS`](crate::MAX_POINTS) rows.
    #[error("calibration needs between 1 and {max} rows, but got {0}", max = crate::MAX_POINTS)]
    Size(usize),
    /// No calibration row has any weight.
    #[error("likelihood_ratios are all zero, so no calibration row resembles the target")]
    NoWeight,
    /// Ratios, sigmas or bins were given at only one of calibration and prediction.
    #[error("{0} must be given at both calibration and prediction, or at neither")]
    Unmatched(&'static str),
    /// A row brings more or less than its model takes.
    #[error("the model takes {expected} {argument} for a row, but got {found}")]
    Features {
        /// What there are too many or too few of.
        argument: &'static str,
        /// How many the model takes.
        expected: usize,
        /// How many the row has.
        found: usize,
    },
    /// The wrapped model refuses such a row, as it would in Python.
    #[error("the model has no answer for a row with this missing, infinite or unknown value")]
    NoAnswer,
    /// A regressor was asked for a set, or a classifier for bounds.
    #[error("{0}")]
    Task(&'static str),
}
