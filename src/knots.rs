//! The map between labels and scores for a model that predicts quantiles or samples.
//!
//! A row's sorted predictions are knots, each with a level. A label's score is its level on the
//! broken line through them. Beyond the ends the line goes on at its end-to-end slope, so scores
//! leave [0, 1] rather than pile up there when the model is too narrow. Equal knots make a jump,
//! and a label on one takes the middle of it. The score never falls as the label rises, in floating
//! point too, which is all that the conformal guarantee needs.

#[cfg(feature = "python")]
use crate::parallel;

/// A row narrower than this share of a typical one says nothing of its spread, and counts as typical.
const NO_WIDTH: f64 = 1e-6;
/// More than the rounding of a trip from a label to its score and back, relative to the score.
const ROUND_TRIP: f64 = 16.0 * f64::EPSILON;

/// Increasing levels in [0, 1], at least one, and a typical distance from first knot to last.
#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub levels: &'a [f64],
    pub typical_width: f64,
    /// A row that has any width takes at least this for its tails.
    pub least_width: f64,
}

impl Scale<'_> {
    /// The change in label for a unit of score, beyond the end knots.
    fn tail_slope(self, knots: &[f64]) -> f64 {
        let last = self.levels.len() - 1;
        let (width, typical) = (knots[last] - knots[0], self.typical_width);
        let width = if width < NO_WIDTH * typical { typical } else { width.max(self.least_width) };
        if last == 0 { width } else { width / (self.levels[last] - self.levels[0]) }
    }

    #[cfg(feature = "python")]
    pub fn score(self, knots: &[f64], y: f64) -> f64 {
        let levels = self.levels;
        let below = knots.partition_point(|&knot| knot < y);
        if knots.get(below) == Some(&y) {
            let last_tied = knots.partition_point(|&knot| knot <= y).max(1) - 1;
            return (levels[below] + levels[last_tied]) / 2.0;
        }
        let from = below.max(1) - 1;
        if below == 0 || below == knots.len() {
            return levels[from] + (y - knots[from]) / self.tail_slope(knots);
        }
        let share = (y - knots[from]) / (knots[below] - knots[from]);
        (levels[from] + share * (levels[below] - levels[from])).min(levels[below])
    }

    /// Finds a score among the levels. `outward` is -1 for a lower bound and 1 for an upper one,
    /// whose labels then take in every label with that score; or 0.
    pub fn place(self, score: f64, outward: f64) -> Place {
        let levels = self.levels;
        let margin = outward * ROUND_TRIP * (score.abs() + 1.0);
        let score = if score.is_finite() { score + margin } else { score };
        let above = levels.partition_point(|&level| level <= score);
        let from = above.max(1) - 1;
        if above == 0 || above == levels.len() {
            return Place::Beyond { from, by: score - levels[from] };
        }
        Place::Between { from, share: (score - levels[from]) / (levels[above] - levels[from]) }
    }

    pub fn label(self, knots: &[f64], place: Place) -> f64 {
        match place {
            Place::Beyond { from, by } => knots[from] + by * self.tail_slope(knots),
            Place::Between { from, share } => {
                (knots[from] + share * (knots[from + 1] - knots[from])).min(knots[from + 1])
            }
        }
    }

    /// Fills `out`, which has `width` values a row, with `cell(row's knots, row, column)`.
    #[cfg(feature = "python")]
    pub fn fill(
        self,
        out: &mut [f64],
        width: usize,
        knots: &[f64],
        cell: impl Fn(&[f64], usize, usize) -> f64 + Sync,
    ) {
        let count = self.levels.len();
        parallel::fill(out, width, |first, out| {
            let rows = out.chunks_exact_mut(width).zip(knots[first * count..].chunks_exact(count));
            for (row, (out, knots)) in (first..).zip(rows) {
                out.iter_mut().enumerate().for_each(|(at, out)| *out = cell(knots, row, at));
            }
            true
        });
    }
}

/// Where a score lies, from the knot at position `from`.
#[derive(Clone, Copy)]
pub enum Place {
    Beyond { from: usize, by: f64 },
    Between { from: usize, share: f64 },
}

/// Joins matrices side by side, each given with its width, and sorts each row of the result. That
/// mends quantiles that cross.
#[cfg(feature = "python")]
pub fn sort_rows(out: &mut [f64], blocks: &[(&[f64], usize)]) {
    let count = blocks.iter().map(|&(_, width)| width).sum();
    parallel::fill(out, count, |first, out| {
        let mut start = 0;
        for &(block, width) in blocks {
            let (rows, block) = (out.chunks_exact_mut(count), &block[first * width..]);
            if width == count {
                out.copy_from_slice(&block[..out.len()]);
            } else if width == 1 {
                rows.zip(block).for_each(|(row, &value)| row[start] = value);
            } else if width > 1 {
                let pairs = rows.zip(block.chunks_exact(width));
                pairs.for_each(|(row, part)| row[start..][..width].copy_from_slice(part));
            }
            start += width;
        }
        match count {
            2 => sort_short::<2>(out),
            3 => sort_short::<3>(out),
            4 => sort_short::<4>(out),
            5 => sort_short::<5>(out),
            _ => out.chunks_exact_mut(count).for_each(|row| row.sort_unstable_by(f64::total_cmp)),
        }
        true
    });
}

/// Sorts rows of `COUNT` values without branches, which crossing quantiles would mispredict.
#[cfg(feature = "python")]
fn sort_short<const COUNT: usize>(values: &mut [f64]) {
    for row in values.as_chunks_mut::<COUNT>().0 {
        for end in 1..COUNT {
            for at in (0..end).rev() {
                let (a, b) = (row[at], row[at + 1]);
                (row[at], row[at + 1]) = (if a < b { a } else { b }, if a < b { b } else { a });
            }
        }
    }
}
