//! Which bin a row falls in.

use std::collections::HashMap;

use super::Features;
use crate::Label;
use crate::parts::{Loaded, Matrix, Part, require};

#[derive(Debug)]
pub enum Bins {
    /// The caller names the bin.
    Given,
    /// The label is the number of edges below the prediction, or below the difficulty.
    Prediction(Vec<f64>),
    /// Without sigmas, the difficulty is the distance between these two sorted outputs.
    Difficulty(Vec<f64>, [usize; 2]),
    /// The label is the position of the row's cells in these columns among those known.
    Columns(Vec<usize>, HashMap<Vec<u64>, i64>),
}

/// Equal cells have equal bits, and so do missing ones.
fn bits(cell: f64) -> u64 {
    if cell.is_nan() { u64::MAX } else { (cell + 0.0).to_bits() }
}

impl Bins {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        let edges = || {
            let edges: &[f64] = part.get("edges")?;
            if edges.is_sorted() { Ok(edges.to_vec()) } else { Err(part.fault("edges")) }
        };
        Ok(match part.get("source")? {
            "given" => Self::Given,
            "prediction" => Self::Prediction(edges()?),
            "difficulty" => Self::Difficulty(edges()?, [part.get("first")?, part.get("last")?]),
            "columns" => {
                let (columns, cells) = (part.positions("columns", usize::MAX)?, part.get("cells")?);
                let Matrix { values, width, .. } = cells;
                require(
                    width == columns.len() && width > 0,
                    "its bins do not match their columns",
                )?;
                let keys = values.chunks(width).map(|row| row.iter().copied().map(bits).collect());
                Self::Columns(columns, keys.zip(0..).collect())
            }
            _ => return Err(part.fault("source")),
        })
    }

    pub fn least_columns(&self) -> usize {
        match self {
            Self::Columns(columns, _) => columns.iter().max().map_or(0, |last| last + 1),
            _ => 0,
        }
    }

    pub fn label<'a>(
        &self,
        features: Features<'a>,
        centre: f64,
        (outputs, sigma): (&[f64], Option<f64>),
        key: &mut Vec<u64>,
    ) -> Label<'a> {
        let below = |edges: &[f64], value| edges.partition_point(|&edge| edge < value) as i64;
        match self {
            Self::Given => features.bin.unwrap_or(Label::Integer(-1)),
            Self::Prediction(edges) => below(edges, centre).into(),
            Self::Difficulty(edges, [first, last]) => {
                below(edges, sigma.unwrap_or(outputs[*last] - outputs[*first])).into()
            }
            Self::Columns(columns, known) => {
                key.clear();
                key.extend(columns.iter().map(|&column| bits(features.cells[column])));
                known.get(key).copied().unwrap_or(-1).into()
            }
        }
    }
}
