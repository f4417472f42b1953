//! Weighted quantiles of several sorted runs, each moved and scaled, without merging them.
//!
//! This is quickselect over ranges. An atom is the pivot, one search in each run finds the weight
//! at or below it, and every run loses the part on the wrong side. Pivots are interpolated from the
//! weight still missing, so a few rounds suffice; every third is a midpoint, to bound the worst case.

use crate::level::Side;
use crate::rounding::{lower_label, upper_label};
use crate::sum::Sum;

/// One fold's atoms for one test row: `y_hat + sigma * score`, with `share` times its weights.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    pub scores: &'a [f64],
    /// The weight at or before each score.
    pub held: &'a [f64],
    pub y_hat: f64,
    pub sigma: f64,
    pub share: f64,
}

impl Run<'_> {
    #[inline(always)]
    fn label(&self, score: f64) -> f64 {
        self.y_hat + self.sigma * score
    }

    #[inline(always)]
    fn weight_before(&self, position: usize) -> f64 {
        if position > 0 { self.share * self.held[position - 1] } else { 0.0 }
    }

    /// The first position in `low..high` whose label fails `test`, or `high`.
    #[inline(always)]
    fn cut(&self, low: usize, high: usize, test: impl Fn(f64) -> bool) -> usize {
        low + self.scores[low..high].partition_point(|&score| test(self.label(score)))
    }
}

/// The weight of all the runs' atoms.
pub fn total(runs: &[Run]) -> f64 {
    let mut sum = Sum::default();
    runs.iter().fold(0.0, |_, run| sum.add(run.weight_before(run.scores.len())))
}

/// The part of a run that may still hold the answer, and where the latest pivot cuts it.
#[derive(Debug, Clone, Copy)]
struct Range {
    run: usize,
    low: usize,
    high: usize,
    cut: usize,
}

/// Working space, reused from query to query.
#[derive(Debug, Default)]
pub struct Search {
    open: Vec<Range>,
    /// For each run, how many of its atoms lie below the answer.
    below: Vec<usize>,
}

impl Search {
    /// The first atom with `target` weight at or below it, or else the last. As a bound, it moves
    /// outward to take in every label that ties with it in score space.
    pub fn select(&mut self, runs: &[Run], target: f64, side: Side) -> f64 {
        let atom = self.find(runs, target);
        let runs = runs.iter().zip(&self.below);
        if side == Side::Lower {
            runs.filter_map(|(run, &below)| {
                Some(lower_label(*run.scores.get(below)?, run.y_hat, Some(run.sigma)))
            })
            .fold(atom, f64::min)
        } else if side == Side::Upper {
            runs.filter_map(|(run, &below)| {
                let tied = run.scores.get(below).is_some_and(|&score| run.label(score) <= atom);
                let end =
                    if tied { run.cut(below, run.scores.len(), |at| at <= atom) } else { below };
                Some(upper_label(*run.scores[..end].last()?, run.y_hat, Some(run.sigma)))
            })
            .fold(atom, f64::max)
        } else {
            atom
        }
    }

    fn find(&mut self, runs: &[Run], target: f64) -> f64 {
        let Self { open, below } = self;
        below.clear();
        below.resize(runs.len(), 0);
        open.clear();
        let whole =
            |(run, each): (usize, &Run)| Range { run, low: 0, high: each.scores.len(), cut: 0 };
        open.extend(runs.iter().enumerate().map(whole).filter(|range| range.high > 0));
        let mut weight_high = total(runs);
        let (mut weight_low, mut settled) = (0.0, Sum::default());
        let (mut answer, mut pivot, mut round) = (None, f64::NAN, 0_usize);
        while !open.is_empty() {
            round += 1;
            // Among equally long ranges, as in leave-one-out, a scattered choice avoids sorted input.
            let scattered = &open[round.wrapping_mul(0x9E37_79B9) % open.len()];
            let length = |range: &Range| range.high - range.low;
            let longest =
                open.iter().fold(scattered, |a, b| if length(b) > length(a) { b } else { a });
            let missing = (target - weight_low) / (weight_high - weight_low);
            let fraction = if round.is_multiple_of(3) { 0.5 } else { missing };
            let step = ((fraction * length(longest) as f64) as usize).min(length(longest) - 1);
            pivot = runs[longest.run].label(runs[longest.run].scores[longest.low + step]);
            if pivot.is_nan() {
                return pivot;
            }

            let (mut sum, mut weight) = (settled, 0.0);
            for range in open.iter_mut() {
                let run = &runs[range.run];
                range.cut = run.cut(range.low, range.high, |label| label <= pivot);
                weight = sum.add(run.weight_before(range.cut));
            }
            let reached = weight >= target;
            if reached {
                (answer, weight_high) = (Some(pivot), weight);
            } else {
                weight_low = weight;
            }
            open.retain_mut(|range| {
                let run = &runs[range.run];
                if !reached {
                    range.low = range.cut;
                } else if range.cut > range.low && run.label(run.scores[range.cut - 1]) == pivot {
                    range.high = run.cut(range.low, range.cut - 1, |label| label < pivot);
                } else {
                    range.high = range.cut;
                }
                if range.low == range.high {
                    below[range.run] = range.low;
                    settled.add(run.weight_before(range.low));
                }
                range.low < range.high
            });
        }
        answer.unwrap_or_else(|| {
            for (below, run) in below.iter_mut().zip(runs) {
                *below = run.cut(0, run.scores.len(), |label| label < pivot);
            }
            pivot
        })
    }
}
