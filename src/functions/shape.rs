//! A row's quantiles, as `shiftcps.shapes.shape.Shape` describes them.

use super::curve::{Curve, Map};
use super::{Cells, Function, Inputs, Room, each, larger, no_gathers, smaller};
use crate::parts::{Loaded, Matrix, Part, require};
use crate::trees::Trees;

/// A row costs the levels times the edges or the masses, so a file may not have many of any.
const MAX_POINTS: usize = 1024;
const MISMATCH: &str = "the parts of its shape do not match each other";

/// One input's additive effects.
#[derive(Debug)]
struct Term {
    /// A column of the cells, or the complement of one of the extras.
    column: i64,
    map: Map,
    /// For each row of effects but the last: each effect, with its step to the next row.
    pieces: Vec<[f64; 2]>,
    last_piece: usize,
}

/// Returns the terms, and how many sums they add to.
fn terms(part: &Part) -> Loaded<(Vec<Term>, usize)> {
    let (maps, Matrix { values, rows, width }) =
        (Map::all(part.get("maps")?)?, part.get("effects")?);
    let starts = part.positions("starts", rows + 1)?;
    let spaced = starts.is_sorted_by(|start, stop| start + 2 <= *stop);
    let known = maps.iter().all(|&(column, _)| column >= -2);
    require(starts.len() == maps.len() + 1 && rows > 0 && width >= 2 && spaced && known, MISMATCH)?;
    let terms = maps.into_iter().zip(starts.windows(2)).map(|((column, map), ends)| {
        let own: &[f64] = &values[ends[0] * width..ends[1] * width];
        let pieces = own.iter().zip(&own[width..]).map(|(&here, next)| [here, next - here]);
        Term { column, map, pieces: pieces.collect(), last_piece: ends[1] - ends[0] - 2 }
    });
    Ok((terms.collect(), width))
}

/// A forest whose leaves sum to a distribution function at the inner edges.
#[derive(Debug)]
struct Histogram {
    trees: Trees,
    edges: Vec<f64>,
}

impl Histogram {
    fn from_part(part: &Part) -> Loaded<Self> {
        let trees = Trees::from_part(part.get("trees")?)?;
        Ok(Self { edges: part.floats("edges", trees.width() + 2)?.to_vec(), trees })
    }

    fn room(&self) -> usize {
        2 * self.edges.len()
    }

    #[inline(always)]
    fn quantiles<const N: usize>(
        &self,
        features: Cells,
        levels: &[f64],
        out: &mut [[f64; N]],
        mut room: Room<N>,
    ) {
        let width = self.trees.width();
        let (sums, cdf) = (room.take(width).as_flattened_mut(), room.take(width + 2));
        self.trees.sums(features, sums, room.words);
        (cdf[0], cdf[width + 1]) = ([0.0; N], [1.0; N]);
        for (at, shares) in cdf[1..=width].iter_mut().enumerate() {
            *shares = Cells::by_rows(sums, N, width).lanes(at);
        }
        for (out, &level) in out.iter_mut().zip(levels) {
            let mut below = [0; N];
            for shares in &cdf[1..=width] {
                no_gathers::<N>();
                for lane in 0..N {
                    below[lane] += usize::from(shares[lane] < level);
                }
            }
            let [mut low, mut high, mut start, mut stop] = [[0.0; N]; 4];
            for (lane, at) in below.into_iter().enumerate() {
                no_gathers::<N>();
                // SAFETY: `at` is at most `width`, and both slices are two longer than that.
                unsafe {
                    (low[lane], high[lane]) =
                        (cdf.get_unchecked(at)[lane], cdf.get_unchecked(at + 1)[lane]);
                    (start[lane], stop[lane]) =
                        (*self.edges.get_unchecked(at), *self.edges.get_unchecked(at + 1));
                }
            }
            *out = each(|lane| {
                let share = (level - low[lane]) / (high[lane] - low[lane]);
                start[lane] + (stop[lane] - start[lane]) * share
            });
        }
    }
}

/// Its extras are the model's prediction and the likelihood ratio.
#[derive(Debug)]
pub struct Shape {
    levels: Vec<f64>,
    terms: Vec<Term>,
    sums: usize,
    centre: Option<Trees>,
    errors: Histogram,
    unwarp: Curve,
    labels: Option<Histogram>,
    share: f64,
    masses: Vec<f64>,
}

impl Shape {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("shape")?;
        let (terms, sums) = terms(part.get("terms")?)?;
        let shape = Self {
            levels: part.get::<&[f64]>("levels")?.to_vec(),
            terms,
            sums,
            centre: part.optional("centre", Trees::from_part)?,
            errors: Histogram::from_part(part.get("errors")?)?,
            unwarp: Curve::new(part.get("warped")?, part.get("unwarped")?)?,
            labels: part.optional("labels", Histogram::from_part)?,
            share: part.get("share")?,
            masses: part.get::<&[f64]>("masses")?.to_vec(),
        };
        let fit = shape.forests().all(|trees| trees.least_columns() <= shape.features());
        let is_number = shape.centre.as_ref().is_none_or(|trees| trees.width() == 1);
        require(fit && is_number && !shape.levels.is_empty(), MISMATCH)?;
        let sizes =
            shape.forests().map(Trees::width).chain([shape.levels.len(), shape.masses.len()]);
        require(sizes.max() <= Some(MAX_POINTS), "its shape has too many levels, edges or masses")?;
        Ok(shape)
    }

    fn features(&self) -> usize {
        self.terms.len() + self.sums
    }

    fn forests(&self) -> impl Iterator<Item = &Trees> {
        let histograms = self.labels.iter().chain([&self.errors]);
        histograms.map(|histogram| &histogram.trees).chain(&self.centre)
    }

    /// Writes each term's position, and then the sums of their effects.
    #[inline(always)]
    fn describe<const N: usize>(&self, inputs: Inputs, features: &mut [[f64; N]]) {
        let (positions, sums) = features.split_at_mut(self.terms.len());
        sums.fill([0.0; N]);
        for (term, positions) in self.terms.iter().zip(positions) {
            *positions = term.map.at(&match usize::try_from(term.column) {
                Ok(column) => inputs.cells.lanes(column),
                Err(_) => inputs.extras.lanes(!term.column as usize),
            });
            for lane in 0..N {
                let below = (positions[lane] as u32 as usize).min(term.last_piece);
                let past = positions[lane] - below as f64;
                for (sum, [effect, step]) in sums.iter_mut().zip(&term.pieces[below * self.sums..])
                {
                    no_gathers::<N>();
                    sum[lane] += effect + past * step;
                }
            }
        }
    }
}

impl Function for Shape {
    fn outputs(&self) -> usize {
        self.levels.len()
    }

    fn least_columns(&self) -> usize {
        self.terms
            .iter()
            .map(|term| term.column.saturating_add(1).max(0) as usize)
            .max()
            .unwrap_or(0)
    }

    #[cfg(feature = "python")]
    fn extras(&self) -> usize {
        2
    }

    fn room(&self) -> usize {
        let labels = self.labels.as_ref().map_or(0, Histogram::room);
        self.features() + self.outputs() + self.errors.room().max(labels)
    }

    #[cfg(feature = "python")]
    fn cost(&self) -> usize {
        self.forests().map(Trees::cost).sum::<usize>() + 8 * (self.terms.len() + self.outputs())
    }

    #[inline(always)]
    fn lanes<const N: usize>(&self, inputs: Inputs, out: &mut [[f64; N]], mut room: Room<N>) {
        let features = room.take(self.features());
        self.describe(inputs, features);
        let (mut centres, log_scales) =
            (features[self.terms.len()], features[self.terms.len() + 1]);
        let features = Cells::by_columns(features.as_flattened(), N);
        if let Some(trees) = &self.centre {
            let mut leaves = [0.0; N];
            trees.sums(features, &mut leaves, room.words);
            centres = each(|lane| centres[lane] + leaves[lane]);
        }
        let scales = each::<N>(|lane| log_scales[lane].exp());
        self.errors.quantiles(features, &self.levels, out, room.lend());
        for knots in out.iter_mut() {
            *knots = self.unwarp.at(&each(|lane| centres[lane] + scales[lane] * knots[lane]));
        }
        if let Some(labels) = &self.labels {
            let direct = room.take(self.outputs());
            labels.quantiles(features, &self.levels, direct, room);
            for (knots, direct) in out.iter_mut().zip(direct) {
                *knots = each(|lane| knots[lane] + self.share * (direct[lane] - knots[lane]));
                for &mass in &self.masses {
                    no_gathers::<N>();
                    *knots = each(|lane| if direct[lane] == mass { mass } else { knots[lane] });
                }
            }
        }
        sort(out);
    }
}

/// Insertion sort in every lane, which stops early since knots are nearly in order.
#[inline(always)]
fn sort<const N: usize>(knots: &mut [[f64; N]]) {
    for end in 1..knots.len() {
        for at in (0..end).rev() {
            let (a, b) = (knots[at], knots[at + 1]);
            if !(0..N).fold(false, |crossed, lane| crossed | (b[lane] < a[lane])) {
                break;
            }
            knots[at] = each(|lane| smaller(b[lane], a[lane]));
            knots[at + 1] = each(|lane| larger(a[lane], b[lane]));
        }
    }
}
