//! Streams: a system that learns each label, levels that follow drift, and an alarm.

mod adaptive;
mod intervals;
mod martingale;
mod quantiles;
mod reference;
mod system;
mod tree;
pub(crate) mod weights;

pub use adaptive::Adaptive;
#[cfg(feature = "python")]
pub(crate) use adaptive::replay_steps;
pub(crate) use adaptive::{Forecaster, Rule};
pub use intervals::AdaptiveIntervals;
#[cfg(feature = "python")]
pub(crate) use martingale::BETS;
pub use martingale::ShiftMonitor;
pub use quantiles::AdaptiveQuantiles;
pub use reference::ReferenceSample;
pub use system::{OnlinePredictiveSystem, Replay};

use crate::input::{Domain, check_length};
use crate::{Error, Row, Rows};

const INSIDE_UNIT: Domain =
    Domain::new(f64::MIN_POSITIVE, 1.0_f64.next_down(), "above 0 and below 1");
const UP_TO_ONE: Domain = Domain::new(f64::MIN_POSITIVE, 1.0, "above 0 and at most 1");

/// The value for one row, from a slice in which one value may stand for every row.
#[inline]
fn at<T: Copy>(values: &[T], index: usize) -> T {
    values[index.min(values.len() - 1)]
}

#[inline]
fn row_at(rows: Rows, index: usize) -> Row {
    Row {
        y_hat: rows.y_hat[index],
        ratio: rows.ratios.map(|ratios| at(ratios, index)),
        sigma: rows.sigmas.map(|sigmas| at(sigmas, index)),
        bin: rows.bins.map(|bins| at(bins, index)),
    }
}

/// Checks that each row has a label, and a finite residual.
#[inline]
fn check_labels(rows: Rows, y: &[f64]) -> Result<(), Error> {
    check_length("y", y.len(), rows.y_hat.len())?;
    let mut residuals = y.iter().zip(rows.y_hat).map(|(y, y_hat)| y - y_hat).enumerate();
    match residuals.find(|(_, residual)| !residual.is_finite()) {
        None => Ok(()),
        Some((position, value)) => {
            Err(Error::Value { argument: "y - y_hat", expected: "finite", position, value })
        }
    }
}
