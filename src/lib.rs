//! Calibrated predictive distributions for any model, which stay calibrated when the inputs shift.
//!
//! A [`PredictiveSystem`] is a sorted table of calibration scores with cumulative weights. With a
//! model's prediction and a likelihood ratio for a new row, it gives that row's distribution
//! function, quantiles, intervals and CRPS, each by one search.
//!
//! ```
//! use shiftcps::{Calibration, PredictiveSystem, Row};
//!
//! let residuals: Vec<f64> = (1..=99).map(f64::from).collect();
//! let ratios = vec![1.0; 99];
//! let system = PredictiveSystem::new(Calibration::new(&residuals).likelihood_ratios(&ratios))?;
//!
//! let familiar = Row::new(100.0).likelihood_ratio(1.0);
//! assert_eq!(system.interval(familiar, 0.9)?, (105.0, 195.0));
//!
//! // The calibration set says too little about a row that is this much likelier in the target.
//! let foreign = Row::new(100.0).likelihood_ratio(1000.0);
//! assert_eq!(system.interval(foreign, 0.9)?, (f64::NEG_INFINITY, f64::INFINITY));
//! # Ok::<(), shiftcps::Error>(())
//! ```
//!
//! Single queries neither allocate nor lock, so threads can share one system.
//! [`PredictiveSystem::predict`] answers batches, on several threads when they are large; the
//! variables `SHIFTCPS_NUM_THREADS` and then `OMP_NUM_THREADS` limit how many.
//!
//! The feature `npz` reads what Python saved: `PredictiveSystem::load` a system, and `Model::load`
//! a whole estimator, which answers from a row's features.

#[cfg(feature = "python")]
mod atoms;
mod batch;
mod distributions;
mod error;
#[cfg(feature = "model")]
mod functions;
mod input;
#[cfg(feature = "model")]
mod knots;
#[cfg(feature = "model")]
mod labels;
#[cfg(feature = "model")]
mod lanes;
mod level;
mod memory;
#[cfg(feature = "model")]
mod model;
#[cfg(feature = "npz")]
mod npz;
mod online;
#[cfg(feature = "python")]
mod pairs;
mod parallel;
#[cfg(feature = "model")]
mod parts;
#[cfg(feature = "python")]
mod python;
mod rounding;
mod sum;
mod system;
mod table;
#[cfg(feature = "model")]
mod trees;

pub use distributions::Distributions;
pub use error::Error;
pub use input::{Calibration, MAX_POINTS, Row, Rows};
pub use level::Side;
pub use online::{
    Adaptive, AdaptiveIntervals, AdaptiveQuantiles, OnlinePredictiveSystem, ReferenceSample,
    Replay, ShiftMonitor,
};
pub use system::PredictiveSystem;
#[cfg(feature = "model")]
pub use {
    labels::{BinLabels, Label},
    model::{ColumnKind, Features, Model, Needs, Prediction, Workspace, category_code},
    parts::LoadError,
};

/// Runs the manual's examples as tests.
#[cfg(all(doctest, feature = "npz"))]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
