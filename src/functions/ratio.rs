//! A learnt likelihood ratio, as `shiftcps.ratios.model.RatioModel` describes it.

use std::collections::BTreeMap;

use super::curve::{Curve, Map};
use super::support::{Floors, Support};
use super::{Cells, Function, Inputs, Room, each, larger, no_gathers, smaller};
use crate::parts::{Loaded, Matrix, Part, require};
use crate::trees::Trees;

const MISMATCH: &str = "the parts of its ratio do not match each other";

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
    floors: Floors,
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
        part.expect("learnt_ratio")?;
        let mut columns = BTreeMap::<usize, Uses>::new();
        let sums = add_shares(part.get("projection")?, &mut columns)?;
        for (column, floors) in Support::from_part(part.get("support")?)?.0 {
            columns.entry(column).or_default().floors = floors;
        }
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
    fn lanes<const N: usize>(
        &self,
        Inputs { cells, .. }: Inputs,
        out: &mut [[f64; N]],
        mut room: Room<N>,
    ) {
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
                    no_gathers::<N>();
                    *sum = each(|lane| sum[lane] + weight * term[lane]);
                }
            }
            for (feature, map) in &uses.maps {
                features[*feature] = map.at(&own);
            }
            uses.floors.raise(&own, &mut least);
        }
        for (feature, sum, map) in &self.projected {
            features[*feature] = map.at(&sums[*sum]);
        }

        let mut scores = [self.intercept; N];
        for &(left, right, coefficient) in &self.terms {
            no_gathers::<N>();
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
