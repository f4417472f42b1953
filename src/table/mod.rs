//! The sorted table of scores with cumulative weights, and what one position in it means.
//!
//! Each bin takes one stretch of two parallel columns. Equal scores are merged, so that one search
//! finds both the weight below a score and the weight at it, and weightless scores are dropped:
//!
//! ```text
//! scores:   -inf   z_1  ...  z_K   inf  ...  inf
//! weights:     0   S_1  ...  S_K   inf  ...  inf
//! ```
//!
//! A bin's weights are divided by its largest, so that no sum overflows and equal weights add up
//! exactly. One more bin, always empty, stands for every bin that calibration never saw.

mod crps;
mod search;
mod sort;
mod spread;

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::Zeroable;
pub use crps::Gap;
pub use search::{BLOCK, Column};

use crate::level::Level;
use crate::memory::{with_capacity, zeroed};
use crate::parallel::cached;
use crate::sum::Sum;

/// Test weights stop here: the calibration weight has long vanished beside it, and sums stay finite.
const MAX_TEST_WEIGHT: f64 = 1e300;

/// One calibration row.
#[derive(Debug, Clone, Copy, Zeroable)]
pub struct Point {
    pub score: f64,
    pub ratio: f64,
}

/// Where one bin lies in the table.
#[derive(Debug, Clone, Copy)]
pub struct Bin {
    number: u32,
    first: u32,
    len: u32,
    points_start: u32,
    points_end: u32,
    /// The ratio that counts as weight one.
    pub scale: f64,
    pub total: f64,
}

impl Bin {
    #[inline(always)]
    pub fn positions(&self) -> Range<usize> {
        self.first as usize..self.first as usize + self.len as usize
    }

    /// The position of a quantile's score, given the one that a search for its `weight` found.
    #[inline(always)]
    pub fn quantile(&self, level: Level, found: usize, weight: f64, test: f64) -> usize {
        let last = self.positions().end - usize::from(!level.may_overshoot(test));
        (found - usize::from(weight <= 0.0)).min(last)
    }

    pub fn points(&self) -> Range<usize> {
        self.points_start as usize..self.points_end as usize
    }
}

/// A test row's weight in a bin. In an empty bin it holds all the mass, whatever its ratio.
#[inline(always)]
pub fn test_weight(ratio: f64, scale: f64, total: f64) -> f64 {
    let weight = ratio / scale;
    let weight = if weight < MAX_TEST_WEIGHT { weight } else { MAX_TEST_WEIGHT };
    if total > 0.0 { weight } else { 1.0 }
}

/// `Q(y, tau)` from the weights below a score and up to it, arranged so that rounding keeps it
/// non-decreasing in both arguments and at most one.
#[inline(always)]
pub fn smoothed((below, up_to): (f64, f64), tau: f64, total: f64, test: f64) -> f64 {
    let up_to = if up_to < total { up_to } else { total };
    let placed = below + tau * (up_to - below);
    (if placed < up_to { placed } else { up_to } + tau * test) / (total + test)
}

#[derive(Debug)]
pub struct Table {
    /// Every calibration row, by bin, then score, then input order.
    pub points: Vec<Point>,
    pub bins: Vec<Bin>,
    pub scores: Column,
    pub weights: Column,
    gaps: OnceLock<Vec<Gap>>,
}

impl Table {
    /// Takes checked input.
    pub fn new(scores: &[f64], ratios: Option<&[f64]>, bins: Option<&[u32]>) -> Self {
        let (points, mut ends) = sort::sorted_points(scores, ratios, bins);
        ends.push(points.len() as u32);
        let capacity = points.len() + ends.len() * (1 + search::WINDOW);
        let (mut scores, mut weights) = (zeroed::<f64>(capacity), zeroed::<f64>(capacity));
        let (mut next, mut points_start) = (0, 0);
        let mut bins = with_capacity(ends.len());
        for points_end in ends {
            let run = &points[points_start as usize..points_end as usize];
            let largest = || extremes(run, |point| point.ratio).1.max(0.0_f64.next_up());
            let scale = if ratios.is_some() { largest() } else { 1.0 };
            let len = accumulate(run, scale, &mut scores[next..], &mut weights[next..]);
            let (first, total) = (next as u32 + 1, weights[next + len]);
            let number = bins.len() as u32;
            bins.push(Bin {
                number,
                first,
                len: len as u32,
                points_start,
                points_end,
                scale,
                total,
            });
            (next, points_start) = (next + 1 + len + search::WINDOW, points_end);
        }
        let column = |mut keys: Vec<f64>| {
            keys.truncate(next);
            keys.shrink_to_fit();
            Column::new(keys)
        };
        Self {
            points,
            bins,
            scores: column(scores),
            weights: column(weights),
            gaps: OnceLock::new(),
        }
    }

    /// The place in `bins` for a caller's bin id.
    #[inline(always)]
    pub fn bin_number(&self, id: u32) -> usize {
        (id as usize).min(self.bins.len() - 1)
    }

    /// The weight below `score` and up to it, given the position that a search for it found.
    #[inline(always)]
    pub fn weights_around(&self, position: usize, score: f64) -> (f64, f64) {
        let weights = &self.weights.keys[position - 1..][..2];
        (weights[0], weights[usize::from(self.scores.keys[position] == score)])
    }

    /// The position of a quantile's score, for a row of weight `test`.
    #[inline(always)]
    pub fn quantile(&self, bin: &Bin, level: Level, test: f64) -> usize {
        let weight = level.weight(bin.total, test);
        bin.quantile(level, self.weights.find(bin, weight), weight, test)
    }

    /// That score itself.
    #[inline(always)]
    pub fn quantile_score(&self, bin: &Bin, level: Level, test: f64) -> f64 {
        self.scores.keys[self.quantile(bin, level, test)]
    }

    /// The sums behind the CRPS, for each position. The first call builds them.
    pub fn gaps(&self) -> &[Gap] {
        cached(&self.gaps, || crps::gaps(self)).as_slice()
    }

    /// The CRPS of a score, given the position that a search for it found.
    #[inline(always)]
    pub fn crps(&self, gaps: &[Gap], position: usize, score: f64) -> f64 {
        gaps[position].crps(score, self.scores.keys[position - 1], self.scores.keys[position])
    }
}

/// The least and greatest of a field, in several lanes so that no comparison waits for the last.
#[inline(always)]
fn extremes(points: &[Point], field: impl Fn(&Point) -> f64) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), (least, greatest): (f64, f64)| {
        (if least < low { least } else { low }, if greatest > high { greatest } else { high })
    };
    let (mut lanes, (groups, rest)) = ([(f64::MAX, f64::MIN); 4], points.as_chunks::<4>());
    for group in groups {
        for (lane, point) in lanes.iter_mut().zip(group) {
            *lane = widen(*lane, (field(point), field(point)));
        }
    }
    let ranges = rest.iter().map(|point| (field(point), field(point)));
    ranges.chain(lanes).fold((f64::MAX, f64::MIN), widen)
}

/// Writes one bin's stretch of the columns, and returns its number of distinct scores.
fn accumulate(points: &[Point], scale: f64, scores: &mut [f64], weights: &mut [f64]) -> usize {
    let (mut len, mut sum, mut previous) = (0, Sum::default(), f64::NEG_INFINITY);
    (scores[0], weights[0]) = (previous, 0.0);
    for point in points {
        let weight = point.ratio / scale;
        if weight > 0.0 {
            len += usize::from(point.score != previous);
            previous = point.score;
            (scores[len], weights[len]) = (point.score, sum.add(weight));
        }
    }
    scores[len + 1..][..search::WINDOW].fill(f64::INFINITY);
    weights[len + 1..][..search::WINDOW].fill(f64::INFINITY);
    len
}
