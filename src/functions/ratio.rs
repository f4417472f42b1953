//! A learnt likelihood ratio, as `shiftcps.ratios.model.RatioModel` describes it.

use std::collections::BTreeMap;

use super::curve::{Categories, Curve};
use super::{Cells, Function, Room, each, larger, smaller};
use crate::parts::{Loaded, Matrix, Part, require};
use crate::trees::Trees;

const MISMATCH: &str = "the parts of its ratio do not match each other";

/// A function of one cell.
#[derive(Debug)]
enum Map {
    Curve {
        curve: Curve,
        missing: f64,
    },
    /// The values end with those of an unknown cell and of a missing one.
    Lookup(Categories, Vec<f64>),
}

impl Map {
    /// Each map of a part, with its column.
    fn all(part: &Part) -> Loaded<Vec<(i64, Self)>> {
        let (columns, exact): (&[i64], &[bool]) = (part.get("columns")?, part.get("exact")?);
        let (count, knots) = (columns.len(), part.get::<&[f64]>("knots")?);
        let (values, starts) =
            (part.floats("values", knots.len())?, part.positions("starts", knots.len() + 1)?);
        let (missing, other) = (part.floats("missing", count)?, part.floats("other", count)?);
        require(starts.len() == count + 1 && starts.is_sorted() && exact.len() == count, MISMATCH)?;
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

    #[inline(always)]
    fn at<const N: usize>(&self, cells: &[f64; N]) -> [f64; N] {
        match self {
            Self::Curve { curve, missing } => {
                let values = curve.at(cells);
                each(|lane| if cells[lane].is_nan() { *missing } else { values[lane] })
            }
            Self::Lookup(categories, values) => {
                let positions = categories.positions(cells);
                each(|lane| values[positions[lane]])
            }
        }
    }
}

/// Gives `floor` to a cell below `low` or above `high`.
#[derive(Debug)]
struct Fence {
    low: f64,
    high: f64,
    floor: f64,
    missing: f64,
}

/// A column's share in the projected sums.
#[derive(Debug)]
struct Share {
    low: f64,
    high: f64,
    centre: f64,
    weights: Vec<f64>,
}

/// All that is done with one column, so that it is read once.
#[derive(Debug, Default)]
struct Uses {
    shares: Vec<Share>,
    /// Maps, each with the feature that it gives.
    maps: Vec<(usize, Map)>,
    fences: Vec<Fence>,
    floors: Vec<Map>,
}

#[derive(Debug)]
pub struct Ratio {
    columns: Vec<(usize, Uses)>,
    sums: usize,
    /// Maps of the projected sums: the feature, the sum and the map.
    projected: Vec<(usize, usize, Map)>,
    /// The number of maps. One more feature is the constant one.
    features: usize,
    intercept: f64,
    /// Two features and their product's coefficient.
    terms: Vec<(usize, usize, f64)>,
    trees: Option<Trees>,
    link: Curve,
}

impl Ratio {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("ratio")?;
        let mut columns = BTreeMap::<usize, Uses>::new();
        let sums = add_shares(part.get("projection")?, &mut columns)?;
        add_support(part.get("support")?, &mut columns)?;
        let (maps, mut projected) = (Map::all(part.get("maps")?)?, Vec::new());
        let features = maps.len();
        for (feature, (column, map)) in maps.into_iter().enumerate() {
            match usize::try_from(column) {
                Ok(column) => columns.entry(column).or_default().maps.push((feature, map)),
                Err(_) if (!column as usize) < sums => {
                    projected.push((feature, !column as usize, map));
                }
                Err(_) => return Err(part.fault("maps")),
            }
        }

        let (left, right) = (part.positions("left", features)?, part.get::<&[i64]>("right")?);
        let coefficients = part.floats("coefficients", left.len())?;
        let known = |feature: &i64| (-1..features as i64).contains(feature);
        require(right.len() == left.len() && right.iter().all(known), MISMATCH)?;
        let terms = (0..left.len())
            .map(|at| (left[at], usize::try_from(right[at]).unwrap_or(features), coefficients[at]));
        let trees = part.optional("trees", Trees::from_part)?;
        let fits = |trees: &Trees| trees.width() == 1 && trees.least_columns() <= features;
        require(trees.as_ref().is_none_or(fits), MISMATCH)?;
        Ok(Self {
            columns: columns.into_iter().collect(),
            sums,
            projected,
            features,
            intercept: part.get("intercept")?,
            terms: terms.collect(),
            trees,
            link: Curve::new(part.get("link_scores")?, part.get("link_logs")?)?,
        })
    }
}

/// Returns the number of sums.
fn add_shares(part: &Part, uses: &mut BTreeMap<usize, Uses>) -> Loaded<usize> {
    let (columns, weights) =
        (part.positions("columns", usize::MAX)?, part.get::<Matrix>("weights")?);
    require(weights.width == columns.len() && weights.rows <= weights.values.len(), MISMATCH)?;
    let [low, high, centre] =
        ["low", "high", "centre"].map(|name| part.floats(name, columns.len()));
    let (low, high, centre) = (low?, high?, centre?);
    for (at, &column) in columns.iter().enumerate() {
        let weights = weights.values.iter().skip(at).step_by(columns.len()).copied().collect();
        let share = Share { low: low[at], high: high[at], centre: centre[at], weights };
        uses.entry(column).or_default().shares.push(share);
    }
    Ok(weights.rows)
}

fn add_support(part: &Part, uses: &mut BTreeMap<usize, Uses>) -> Loaded<()> {
    let columns = part.positions("columns", usize::MAX)?;
    let field = |name| part.floats(name, columns.len());
    let (low, high, floor, missing) =
        (field("low")?, field("high")?, field("floor")?, field("missing")?);
    for (at, &column) in columns.iter().enumerate() {
        let fence = Fence { low: low[at], high: high[at], floor: floor[at], missing: missing[at] };
        uses.entry(column).or_default().fences.push(fence);
    }
    for (column, map) in Map::all(part.get("levels")?)? {
        let column = column.try_into().map_err(|_| part.fault("levels"))?;
        uses.entry(column).or_default().floors.push(map);
    }
    Ok(())
}

impl Function for Ratio {
    fn outputs(&self) -> usize {
        1
    }

    fn least_columns(&self) -> usize {
        self.columns.last().map_or(0, |(column, _)| column + 1)
    }

    fn room(&self) -> usize {
        self.features + 1 + self.sums
    }

    #[cfg(feature = "python")]
    fn cost(&self) -> usize {
        8 + self.columns.len() + 3 * self.features + self.trees.as_ref().map_or(0, Trees::cost)
    }

    #[inline(always)]
    fn lanes<const N: usize>(&self, cells: Cells, out: &mut [[f64; N]], mut room: Room<N>) {
        let (features, sums) = (room.take(self.features + 1), room.take(self.sums));
        features[self.features] = [1.0; N];
        sums.fill([0.0; N]);
        let mut least = [0.0; N];
        for (column, uses) in &self.columns {
            let own = cells.lanes::<N>(*column);
            for Share { low, high, centre, weights } in &uses.shares {
                let term = each::<N>(|lane| smaller(*high, larger(*low, own[lane])) - centre);
                let term = each::<N>(|lane| if term[lane].is_nan() { 0.0 } else { term[lane] });
                for (sum, weight) in sums.iter_mut().zip(weights) {
                    *sum = each(|lane| sum[lane] + weight * term[lane]);
                }
            }
            for (feature, map) in &uses.maps {
                features[*feature] = map.at(&own);
            }
            for &Fence { low, high, floor, missing } in &uses.fences {
                least = each(|lane| {
                    let floor = if (own[lane] < low) | (own[lane] > high) { floor } else { 0.0 };
                    larger(if own[lane].is_nan() { missing } else { floor }, least[lane])
                });
            }
            for map in &uses.floors {
                let floors = map.at(&own);
                least = each(|lane| larger(floors[lane], least[lane]));
            }
        }
        for (feature, sum, map) in &self.projected {
            features[*feature] = map.at(&sums[*sum]);
        }

        let mut scores = [self.intercept; N];
        for &(left, right, coefficient) in &self.terms {
            let (left, right) = (&features[left], &features[right]);
            scores = each(|lane| scores[lane] + coefficient * left[lane] * right[lane]);
        }
        if let Some(trees) = &self.trees {
            let mut leaves = [0.0; N];
            trees.sums(Cells::by_columns(features.as_flattened(), N), &mut leaves, room.words);
            scores = each(|lane| scores[lane] + leaves[lane]);
        }
        let logs = self.link.at(&scores);
        out[0] = each(|lane| larger(least[lane], logs[lane].exp()));
    }
}
