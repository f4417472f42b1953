//! Quantiles of rows in many bins, without a search.
//!
//! A test weight moves a quantile by about its own size, so a bin's quantiles at one level nearly
//! all lie among a few neighbouring scores. A large batch copies those out once for each bin, and a
//! row then needs one vector comparison.

use super::block::Block;
use crate::level::{Level, Side};
use crate::memory::collected;
use crate::table::{BLOCK, Bin, Table};

const WIDTH: usize = 16;
/// Fewer rows for each bin than this do not repay the copies.
const ROWS_PER_BIN: usize = 32;

/// A stretch of a bin's cumulative weights, and the score for each count of them below a target.
#[repr(align(64))]
struct Anchor {
    weights: [f64; WIDTH],
    /// NaN where the answer lies outside the stretch.
    scores: [f64; WIDTH + 1],
}

impl Anchor {
    fn new(table: &Table, bin: &Bin, level: Level) -> Self {
        // The quantile of a weightless row. Weight moves a lower bound down, and an upper one up.
        let origin = table.quantile(bin, level, 0.0);
        let behind = if level.side == Side::Lower { WIDTH - 2 } else { 0 };
        let (before, after) = (bin.positions().start - 1, bin.positions().end);
        let start = origin.saturating_sub(behind).max(before);
        let mut anchor = Self { weights: [f64::INFINITY; WIDTH], scores: [f64::NAN; WIDTH + 1] };
        anchor.weights[0] =
            if start > before { table.weights.keys[start - 1] } else { f64::NEG_INFINITY };
        for (slot, position) in (1..WIDTH).zip(start..=after) {
            anchor.weights[slot] = table.weights.keys[position];
            anchor.scores[slot] = table.scores.keys[position];
        }
        anchor
    }

    #[inline(always)]
    fn score(&self, target: f64) -> f64 {
        // This many comparisons vectorise as a mask, and not as a sum.
        let bits = self.weights.iter().enumerate().map(|(bit, &at)| u32::from(at < target) << bit);
        self.scores[bits.fold(0, |mask, bit| mask | bit).count_ones() as usize]
    }
}

/// A level, and every bin's [`Anchor`] for it, or none if the batch has no use for them.
pub struct Anchors {
    pub level: Level,
    of_bins: Vec<Anchor>,
}

impl Anchors {
    pub fn new(batch: super::Batch, level: Level) -> Self {
        let (table, rows) = (batch.table, batch.rows.bins.map_or(0, <[_]>::len));
        let bins = if rows >= ROWS_PER_BIN * table.bins.len() { &table.bins[..] } else { &[] };
        Self { level, of_bins: collected(bins.iter().map(|bin| Anchor::new(table, bin, level))) }
    }

    /// Leaves the score of each lane's quantile in `scores`, unless searching for all is quicker.
    #[inline(always)]
    pub fn find(&self, block: &mut Block, level: Level, scores: &mut [f64; BLOCK]) -> bool {
        if self.of_bins.is_empty() || block.strays {
            return false;
        }
        for lane in block.lanes() {
            scores[lane] = level.weight(block.total[lane], block.test[lane]);
        }
        for lane in block.lanes() {
            scores[lane] = self.of_bins[block.bin_number[lane] as usize].score(scores[lane]);
        }
        // Without weight of its own, a row has its own rule at the top of the table.
        let missed = |score: f64, test: f64| {
            score.is_nan() | ((score == f64::INFINITY) & !level.may_overshoot(test))
        };
        let misses: usize =
            block.lanes().map(|lane| usize::from(missed(scores[lane], block.test[lane]))).sum();
        if (1..=BLOCK / 8).contains(&misses) {
            for lane in block.lanes() {
                if missed(scores[lane], block.test[lane]) {
                    scores[lane] =
                        block.table.quantile_score(block.bin(lane), level, block.test[lane]);
                }
            }
        }
        block.strays = misses > BLOCK / 8;
        !block.strays
    }
}
