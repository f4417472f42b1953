//! The exact CRPS of a bin's scores, renormalised to total weight one.
//!
//! The CRPS integrates `F^2` below the label and `(1 - F)^2` above it. Both are constant between
//! neighbouring scores, so all gaps but the label's own are summed in advance. Every term is
//! positive and `1 - F` is summed from the top, so nothing cancels however far out the scores lie.

use bytemuck::Zeroable;

use super::Table;
use crate::memory::zeroed;
use crate::sum::Sum;

/// The gap below the score at the same table position.
#[derive(Debug, Clone, Copy, Zeroable)]
pub struct Gap {
    other_gaps: f64,
    below_squared: f64,
    above_squared: f64,
}

impl Gap {
    /// The CRPS of a score in this gap, which runs from `low` to `high`.
    #[inline(always)]
    pub fn crps(&self, score: f64, low: f64, high: f64) -> f64 {
        // The outermost gaps are endless, and have no weight beyond them.
        let under = if self.below_squared > 0.0 { self.below_squared * (score - low) } else { 0.0 };
        let over = if self.above_squared > 0.0 { self.above_squared * (high - score) } else { 0.0 };
        self.other_gaps + under + over
    }
}

pub fn gaps(table: &Table) -> Vec<Gap> {
    let (scores, weights) = (&table.scores.keys, &table.weights.keys);
    let mut gaps = zeroed::<Gap>(scores.len());
    for bin in &table.bins {
        let (first, end) = (bin.positions().start, bin.positions().end);
        if bin.len == 0 {
            gaps[first].other_gaps = f64::INFINITY;
            continue;
        }
        let (mut area, mut area_below) = (Sum::default(), 0.0);
        for position in first + 1..=end {
            let below_squared = (weights[position - 1] / bin.total).powi(2);
            gaps[position] = Gap { other_gaps: area_below, below_squared, above_squared: 0.0 };
            area_below = area.add(below_squared * (scores[position] - scores[position - 1]));
        }
        let (mut area, mut area_above) = (Sum::default(), 0.0);
        let (mut weight, mut weight_above) = (Sum::default(), 0.0);
        let mut points = table.points[bin.points()].iter().rev().peekable();
        for position in (first..end).rev() {
            while let Some(point) = points.next_if(|point| point.score >= scores[position]) {
                weight_above = weight.add(point.ratio / bin.scale);
            }
            let gap = &mut gaps[position];
            gap.above_squared = (weight_above / bin.total).powi(2);
            gap.other_gaps += area_above;
            area_above = area.add(gap.above_squared * (scores[position] - scores[position - 1]));
        }
    }
    gaps
}
