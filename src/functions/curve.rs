//! Functions of one number: broken lines, and tables of categories.

use super::{each, larger, no_gathers, smaller};
use crate::parts::{Loaded, Part, require};

/// Up to this many keys, comparing a block with each is quicker than searching.
const SCAN: usize = 48;

/// For each lane, the position of the last key at or below it; or 0.
#[inline(always)]
pub fn last_at_most<const N: usize>(keys: &[f64], values: &[f64; N]) -> [usize; N] {
    let (mut found, mut len) = ([0; N], keys.len());
    if N > 1 && len <= SCAN {
        for &key in keys.iter().skip(1) {
            no_gathers::<N>();
            for lane in 0..N {
                found[lane] += usize::from(key <= values[lane]);
            }
        }
        return found;
    }
    while len > 1 {
        let half = len / 2;
        for lane in 0..N {
            no_gathers::<N>();
            // SAFETY: `found[lane] + len` never exceeds the number of keys, and `half < len`.
            let key = *unsafe { keys.get_unchecked(found[lane] + half) };
            found[lane] += std::hint::select_unpredictable(key <= values[lane], half, 0);
        }
        len -= half;
    }
    found
}

/// Increasing categories.
#[derive(Debug)]
pub struct Categories(Vec<f64>);

impl Categories {
    pub fn new(cells: &[f64]) -> Loaded<Self> {
        require(cells.is_sorted_by(|a, b| a < b), "its categories are not in order")?;
        Ok(Self(cells.to_vec()))
    }

    /// Each cell's position; the number of categories if it is unknown, and one more if missing.
    #[inline(always)]
    pub fn positions<const N: usize>(&self, cells: &[f64; N]) -> [usize; N] {
        let mut found = last_at_most(&self.0, cells);
        for (found, cell) in found.iter_mut().zip(cells) {
            no_gathers::<N>();
            let unlisted = self.0.len() + usize::from(cell.is_nan());
            *found = if self.0.get(*found) == Some(cell) { *found } else { unlisted };
        }
        found
    }
}

/// A broken line, level beyond its ends. It gives what `numpy.interp` does.
#[derive(Debug)]
pub struct Curve {
    knots: Vec<f64>,
    /// At each knot: the knot, the value, and the slope from there on.
    pieces: Vec<[f64; 3]>,
}

impl Curve {
    pub fn new(knots: &[f64], values: &[f64]) -> Loaded<Self> {
        let finite = knots.iter().chain(values).all(|number| number.is_finite());
        let matched = !knots.is_empty() && knots.len() == values.len();
        require(finite && matched && knots.is_sorted(), "it has a curve that is not a function")?;
        let pieces = (0..knots.len()).map(|at| {
            let slope = |next| (values[at + 1] - values[at]) / (next - knots[at]);
            [knots[at], values[at], knots.get(at + 1).map_or(0.0, slope)]
        });
        Ok(Self { knots: knots.to_vec(), pieces: pieces.collect() })
    }

    /// NaN gives NaN.
    #[inline(always)]
    pub fn at<const N: usize>(&self, points: &[f64; N]) -> [f64; N] {
        let (first, last) = (self.knots[0], self.knots[self.knots.len() - 1]);
        let inside = each::<N>(|lane| smaller(last, larger(first, points[lane])));
        let found = last_at_most(&self.knots, points);
        let [mut knots, mut values, mut slopes] = [[0.0; N]; 3];
        for lane in 0..N {
            no_gathers::<N>();
            // SAFETY: there is a piece for each knot, and at least one.
            [knots[lane], values[lane], slopes[lane]] =
                *unsafe { self.pieces.get_unchecked(found[lane]) };
        }
        each(|lane| {
            let (past, value) = (inside[lane] - knots[lane], values[lane]);
            // On a knot the slope may be infinite.
            if past == 0.0 { value } else { slopes[lane] * past + value }
        })
    }
}

/// A function of one cell.
#[derive(Debug)]
pub enum Map {
    Curve {
        curve: Curve,
        missing: f64,
    },
    /// The values end with those of an unknown cell and of a missing one.
    Lookup(Categories, Vec<f64>),
}

impl Map {
    /// Each map of a part, with its column.
    pub fn all(part: &Part) -> Loaded<Vec<(i64, Self)>> {
        let (columns, exact): (&[i64], &[bool]) = (part.get("columns")?, part.get("exact")?);
        let (count, knots) = (columns.len(), part.get::<&[f64]>("knots")?);
        let (values, starts) =
            (part.floats("values", knots.len())?, part.positions("starts", knots.len() + 1)?);
        let (missing, other) = (part.floats("missing", count)?, part.floats("other", count)?);
        require(
            starts.len() == count + 1 && starts.is_sorted() && exact.len() == count,
            "its maps do not match in length",
        )?;
        let map = |at: usize| {
            let own = starts[at]..starts[at + 1];
            let (knots, values) = (&knots[own.clone()], &values[own]);
            let map = if exact[at] {
                Self::Lookup(Categories::new(knots)?, [values, &[other[at], missing[at]]].concat())
            } else {
                Self::Curve { curve: Curve::new(knots, values)?, missing: missing[at] }
            };
            Ok((columns[at], map))
        };
        (0..count).map(map).collect()
    }

    /// As [`Self::all`], where every map is of a cell.
    pub fn of_columns(part: &Part) -> Loaded<Vec<(usize, Self)>> {
        let maps = Self::all(part)?.into_iter().map(|(_, map)| map);
        Ok(part.positions("columns", usize::MAX)?.into_iter().zip(maps).collect())
    }

    #[inline(always)]
    pub fn at<const N: usize>(&self, cells: &[f64; N]) -> [f64; N] {
        match self {
            Self::Curve { curve, missing } => {
                let values = curve.at(cells);
                each(|lane| if cells[lane].is_nan() { *missing } else { values[lane] })
            }
            Self::Lookup(categories, values) => {
                let positions = categories.positions(cells);
                each(|lane| {
                    no_gathers::<N>();
                    values[positions[lane]]
                })
            }
        }
    }
}
