//! The extension module `shiftcps._engine._rust`. It only converts; the statistics are elsewhere.

mod arrays;
mod atoms;
mod functions;
mod knots;
mod model;
mod online;
mod online_adaptive;
mod online_monitor;
mod pairs;
mod parts;
mod table;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

impl From<crate::Error> for PyErr {
    fn from(error: crate::Error) -> Self {
        PyValueError::new_err(error.to_string())
    }
}

#[pymodule]
mod _rust {
    #[pymodule_export]
    use super::arrays::checked;
    #[pymodule_export]
    use super::atoms::{listed_cdf, listed_crps, listed_quantiles, pooled_quantiles, ridge_atoms};
    #[pymodule_export]
    use super::functions::{Compiled, Walker};
    #[pymodule_export]
    use super::knots::{knot_labels, knot_scores, sorted_rows};
    #[pymodule_export]
    use super::model::Server;
    #[pymodule_export]
    use super::online::OnlineTable;
    #[pymodule_export]
    use super::online_adaptive::Tracker;
    #[pymodule_export]
    use super::online_monitor::{Martingale, Reference};
    #[pymodule_export]
    use super::pairs::Pairs;
    #[pymodule_export]
    use super::table::Table;
}
