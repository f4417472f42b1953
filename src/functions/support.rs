//! Where the source has rows, as `shiftcps.ratios.support.Support` describes it.

use std::collections::BTreeMap;

use super::curve::Map;
use super::{Function, Inputs, Room, each, larger, no_gathers};
use crate::parts::{Loaded, Part};

/// Gives `floor` to a cell below `low` or above `high`.
#[derive(Debug)]
struct Fence {
    low: f64,
    high: f64,
    floor: f64,
    missing: f64,
}

/// The floors that one column sets under a row's ratio.
#[derive(Debug, Default)]
pub struct Floors {
    fences: Vec<Fence>,
    maps: Vec<Map>,
}

impl Floors {
    #[inline(always)]
    pub fn raise<const N: usize>(&self, cells: &[f64; N], least: &mut [f64; N]) {
        for &Fence { low, high, floor, missing } in &self.fences {
            no_gathers::<N>();
            *least = each(|lane| {
                let floor = if (cells[lane] < low) | (cells[lane] > high) { floor } else { 0.0 };
                larger(if cells[lane].is_nan() { missing } else { floor }, least[lane])
            });
        }
        for map in &self.maps {
            let floors = map.at(cells);
            *least = each(|lane| larger(floors[lane], least[lane]));
        }
    }
}

/// Columns with their floors, in order.
#[derive(Debug)]
pub struct Support(pub Vec<(usize, Floors)>);

impl Support {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        let columns = part.positions("columns", usize::MAX)?;
        let field = |name| part.floats(name, columns.len());
        let (low, high, floor, missing) =
            (field("low")?, field("high")?, field("floor")?, field("missing")?);
        let mut floors = BTreeMap::<usize, Floors>::new();
        for (at, &column) in columns.iter().enumerate() {
            let fence =
                Fence { low: low[at], high: high[at], floor: floor[at], missing: missing[at] };
            floors.entry(column).or_default().fences.push(fence);
        }
        for (column, map) in Map::of_columns(part.get("levels")?)? {
            floors.entry(column).or_default().maps.push(map);
        }
        Ok(Self(floors.into_iter().collect()))
    }
}

impl Function for Support {
    fn outputs(&self) -> usize {
        1
    }

    fn least_columns(&self) -> usize {
        self.0.last().map_or(0, |(column, _)| column + 1)
    }

    fn room(&self) -> usize {
        0
    }

    #[cfg(feature = "python")]
    fn cost(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn lanes<const N: usize>(&self, inputs: Inputs, out: &mut [[f64; N]], _: Room<N>) {
        let mut least = [0.0; N];
        for (column, floors) in &self.0 {
            floors.raise(&inputs.cells.lanes(*column), &mut least);
        }
        out[0] = least;
    }
}
