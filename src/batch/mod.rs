//! Queries on many rows at once. Lengths and values have been checked by the caller.
//!
//! Each kernel takes a block of rows through a few short loops, each of which either vectorises or
//! does nothing but overlap loads. AVX2 and AVX-512 versions are chosen at run time.

#![allow(clippy::needless_range_loop, reason = "a lane indexes several arrays at once")]

mod anchors;
mod block;

use anchors::Anchors;
pub use block::Grid;
use block::{Block, Span};
use multiversion::multiversion;

use crate::input::Domain;
use crate::level::{Level, Side, weight_exceeding, weight_reaching};
use crate::memory::{collected, prefetch};
use crate::rounding::{above, first_label, last_label, lower_label, upper_label};
use crate::table::{BLOCK, Gap, Table, smoothed};
use crate::{Rows, parallel};

/// The most scores that a sweep passes.
const SWEEP: usize = 32;
/// Lanes swept together: as many as fit in registers.
const GROUP: usize = 16;

/// Test rows against a table. Results are written in C order, one row of `out` for each.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    pub table: &'a Table,
    pub rows: Rows<'a>,
}

impl Batch<'_> {
    fn width(self, out: &[f64]) -> usize {
        out.len() / self.rows.y_hat.len().max(1)
    }

    fn expect_quantiles(self, count: usize) {
        if self.rows.ratios.is_some() || self.rows.bins.is_some() {
            self.table.weights.expect(count, &self.table.bins);
        }
    }

    /// `Q(y, tau)` for each label of each row.
    pub fn cdf(self, y: Grid<f64>, tau: &[f64], out: &mut [f64]) {
        self.table.scores.expect(out.len(), &self.table.bins);
        let width = self.width(out);
        parallel::fill(out, 1, |first, out| cdf(self, y, Grid::new(tau, 1), first, width, out));
    }

    /// The CRPS of one label for each row.
    pub fn crps(self, y: &[f64], out: &mut [f64]) {
        self.table.scores.expect(out.len(), &self.table.bins);
        let gaps = self.table.gaps();
        parallel::fill(out, 1, |first, out| crps(self, gaps, Grid::new(y, 1), first, out));
    }

    /// Each row's quantile at each level. Says whether all are finite.
    pub fn quantiles(self, levels: &[Level], out: &mut [f64]) -> bool {
        self.expect_quantiles(out.len());
        let levels = collected(levels.iter().map(|&level| Anchors::new(self, level)));
        parallel::fill(out, levels.len(), |first, out| quantiles(self, &levels, first, out))
    }

    /// Each row's central interval. Says whether all are finite.
    pub fn intervals(self, confidence: f64, out: &mut [f64]) -> bool {
        self.expect_quantiles(out.len());
        let [low, high] = Level::central(confidence).map(|end| Anchors::new(self, end));
        parallel::fill(out, 2, |first, out| intervals(self, Some(&low), &high, first, out))
    }

    /// Intervals centred on the predictions, for a table of absolute scores. Says whether all are
    /// finite.
    #[cfg(feature = "python")]
    pub fn symmetric_intervals(self, confidence: f64, out: &mut [f64]) -> bool {
        self.expect_quantiles(out.len());
        let high = Anchors::new(self, Level::new(confidence, Side::Upper));
        parallel::fill(out, 2, |first, out| intervals(self, None, &high, first, out))
    }

    /// The point quantile at each cell's own level.
    pub fn draw(self, levels: Grid<f64>, out: &mut [f64]) {
        self.table.weights.expect(out.len(), &self.table.bins);
        let width = self.width(out);
        parallel::fill(out, 1, |first, out| draw(self, levels, first, width, out));
    }

    /// For each row, the first and last label whose `Q(y, tau)` is in the central `confidence`.
    pub fn randomised_intervals(self, confidence: f64, tau: &[f64], out: &mut [f64]) {
        self.table.weights.expect(out.len(), &self.table.bins);
        let levels = Level::central(confidence).map(|end| end.level);
        parallel::fill(out, 2, |first, out| {
            randomised_intervals(self, levels, Grid::new(tau, 1), first, out)
        });
    }

    /// Each row's share of the weight in its bin.
    pub fn test_mass(self, out: &mut [f64]) {
        // No calibration score lies below minus infinity, so only the test weight is counted there.
        self.cdf(Grid::new(&[f64::NEG_INFINITY], 1), &[1.0], out);
    }
}

/// Cuts `out`, which has `values` numbers a cell and starts at cell `first`, into blocks.
#[inline(always)]
fn blocks(
    first: usize,
    width: usize,
    values: usize,
    out: &mut [f64],
) -> impl Iterator<Item = (Span, &mut [f64])> {
    let span = move |index: usize, len: usize| Span {
        first: first + index * BLOCK,
        len: len / values,
        width,
    };
    out.chunks_mut(BLOCK * values)
        .enumerate()
        .map(move |(index, out)| (span(index, out.len()), out))
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn cdf(
    batch: Batch,
    y: Grid<f64>,
    tau: Grid<f64>,
    first: usize,
    width: usize,
    out: &mut [f64],
) -> bool {
    let mut block = Block::new(batch.table, batch.rows);
    let [mut scores, mut taus, mut below, mut up_to] = [[0.0; BLOCK]; 4];
    for (span, out) in blocks(first, width, 1, out) {
        block.load(span);
        y.load(span, &mut scores);
        tau.load(span, &mut taus);
        block.score(&mut scores);
        block.find(&batch.table.scores, &scores, |near| prefetch(&batch.table.weights.keys, near));
        for lane in block.lanes() {
            (below[lane], up_to[lane]) =
                batch.table.weights_around(block.position[lane] as usize, scores[lane]);
        }
        for (lane, out) in block.lanes().zip(out) {
            *out = smoothed(
                (below[lane], up_to[lane]),
                taus[lane],
                block.total[lane],
                block.test[lane],
            );
        }
    }
    true
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn crps(batch: Batch, gaps: &[Gap], y: Grid<f64>, first: usize, out: &mut [f64]) -> bool {
    let mut block = Block::new(batch.table, batch.rows);
    let mut scores = [0.0; BLOCK];
    for (span, out) in blocks(first, 1, 1, out) {
        block.load(span);
        y.load(span, &mut scores);
        block.score(&mut scores);
        block.find(&batch.table.scores, &scores, |near| prefetch(gaps, near));
        for (lane, out) in block.lanes().zip(out) {
            *out = block.sigma[lane]
                * batch.table.crps(gaps, block.position[lane] as usize, scores[lane]);
        }
    }
    true
}

/// Leaves the score of each lane's quantile at `level_of(lane)` in `scores`, by a search for each.
#[inline(always)]
fn search_quantiles(
    block: &mut Block,
    level_of: impl Fn(usize) -> Level,
    scores: &mut [f64; BLOCK],
) {
    let table = block.table;
    for lane in block.lanes() {
        scores[lane] = level_of(lane).weight(block.total[lane], block.test[lane]);
    }
    block.find(&table.weights, scores, |near| prefetch(&table.scores.keys, near));
    for lane in block.lanes() {
        let (bin, position) = (block.bin(lane), block.position[lane] as usize);
        scores[lane] = table.scores.keys
            [bin.quantile(level_of(lane), position, scores[lane], block.test[lane])];
    }
}

/// Leaves the score of each lane's quantile at one level in `scores`.
///
/// A test weight moves a quantile by about its own size, so those of one bin usually fall among a
/// few neighbouring scores. Sweeping every lane past each of those is quicker than searching.
#[inline(always)]
fn quantile_scores(block: &mut Block, anchors: &Anchors, side: Side, scores: &mut [f64; BLOCK]) {
    let level = Level::new(anchors.level.level, side);
    let Some([lightest, heaviest]) = block.test_range else {
        if !anchors.find(block, level, scores) {
            search_quantiles(block, |_| level, scores);
        }
        return;
    };
    let (table, bin) = (block.table, block.bin(0));
    let (one, other) = (table.quantile(bin, level, lightest), table.quantile(bin, level, heaviest));
    let (first, last) = (one.min(other), one.max(other));
    if first == last {
        return scores[block.lanes()].fill(table.scores.keys[first]);
    }
    // Without weight of its own, a row has its own rule at the top of the table.
    if last - first > SWEEP || (lightest == 0.0 && last >= bin.positions().end) {
        return search_quantiles(block, |_| level, scores);
    }
    let steps = table.weights.keys[first..last].iter().zip(&table.scores.keys[first + 1..]);
    let groups =
        scores.as_chunks_mut::<GROUP>().0.iter_mut().zip(block.test.as_chunks::<GROUP>().0);
    for (scores, tests) in groups.take(block.lanes().len().div_ceil(GROUP)) {
        let (mut targets, mut found) = ([0.0; GROUP], [table.scores.keys[first]; GROUP]);
        for lane in 0..GROUP {
            targets[lane] = level.weight(bin.total, tests[lane]);
        }
        for (&weight, &next) in steps.clone() {
            for lane in 0..GROUP {
                found[lane] = if weight < targets[lane] { next } else { found[lane] };
            }
        }
        *scores = found;
    }
}

/// Turns scores into labels, rounded as `level`'s side asks.
#[inline(always)]
fn to_labels(block: &Block, level: Level, values: &mut [f64; BLOCK]) {
    if block.is_scaled() {
        for lane in block.lanes() {
            values[lane] = level.label(values[lane], block.y_hat[lane], Some(block.sigma[lane]));
        }
    } else {
        for lane in block.lanes() {
            values[lane] = level.label(values[lane], block.y_hat[lane], None);
        }
    }
}

#[inline(always)]
fn block_quantiles(block: &mut Block, anchors: &Anchors, side: Side, values: &mut [f64; BLOCK]) {
    quantile_scores(block, anchors, side, values);
    to_labels(block, Level::new(anchors.level.level, side), values);
}

/// Writes each row's two bounds. Without a `low` level, the lower bound mirrors the upper.
#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn intervals(
    batch: Batch,
    low: Option<&Anchors>,
    high: &Anchors,
    first: usize,
    out: &mut [f64],
) -> bool {
    let mut block = Block::new(batch.table, batch.rows);
    let ([mut lows, mut highs], mut finite) = ([[0.0; BLOCK]; 2], true);
    for (index, (span, out)) in blocks(first, 1, 2, out).enumerate() {
        block.load(span);
        if index == 0 || !block.is_uniform() {
            block.measure_tests();
            quantile_scores(&mut block, high, Side::Upper, &mut highs);
            match low {
                Some(low) => quantile_scores(&mut block, low, Side::Lower, &mut lows),
                None => block.lanes().for_each(|lane| lows[lane] = -highs[lane]),
            }
        }
        let pairs = out.as_chunks_mut().0;
        let ends = |lane: usize, sigma| {
            let y_hat = block.y_hat[lane];
            [lower_label(lows[lane], y_hat, sigma), upper_label(highs[lane], y_hat, sigma)]
        };
        if block.is_scaled() {
            for (lane, pair) in block.lanes().zip(pairs) {
                *pair = ends(lane, Some(block.sigma[lane]));
            }
        } else {
            for (lane, pair) in block.lanes().zip(pairs) {
                *pair = ends(lane, None);
            }
        }
        finite &= Domain::FINITE.holds(out);
    }
    finite
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn quantiles(batch: Batch, levels: &[Anchors], first: usize, out: &mut [f64]) -> bool {
    let mut block = Block::new(batch.table, batch.rows);
    let (mut values, mut finite) = ([0.0; BLOCK], true);
    for (span, out) in blocks(first, 1, levels.len(), out) {
        block.load(span);
        block.measure_tests();
        for (column, anchors) in levels.iter().enumerate() {
            // Naming each side compiles the loops once for it, with no test of the side inside them.
            match anchors.level.side {
                Side::Lower => block_quantiles(&mut block, anchors, Side::Lower, &mut values),
                Side::Upper => block_quantiles(&mut block, anchors, Side::Upper, &mut values),
                _ => block_quantiles(&mut block, anchors, Side::Point, &mut values),
            }
            finite &= Domain::FINITE.holds(&values[block.lanes()]);
            for (row, &value) in out.chunks_exact_mut(levels.len()).zip(&values) {
                row[column] = value;
            }
        }
    }
    finite
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn draw(batch: Batch, levels: Grid<f64>, first: usize, width: usize, out: &mut [f64]) -> bool {
    let mut block = Block::new(batch.table, batch.rows);
    let [mut lane_levels, mut values] = [[0.0; BLOCK]; 2];
    for (span, out) in blocks(first, width, 1, out) {
        block.load(span);
        levels.load(span, &mut lane_levels);
        search_quantiles(
            &mut block,
            |lane| Level::new(lane_levels[lane], Side::Point),
            &mut values,
        );
        to_labels(&block, Level::new(0.5, Side::Point), &mut values);
        out.copy_from_slice(&values[..span.len]);
    }
    true
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512dq+avx512bw+bmi2+popcnt",
    "x86_64+avx2+bmi2+popcnt"
))]
fn randomised_intervals(
    batch: Batch,
    levels: [f64; 2],
    tau: Grid<f64>,
    first: usize,
    out: &mut [f64],
) -> bool {
    let (table, mut block) = (batch.table, Block::new(batch.table, batch.rows));
    let [mut taus, mut targets, mut lows, mut highs] = [[0.0; BLOCK]; 4];
    for (span, out) in blocks(first, 1, 2, out) {
        block.load(span);
        tau.load(span, &mut taus);
        for lane in block.lanes() {
            targets[lane] =
                weight_reaching(levels[0], taus[lane], block.total[lane], block.test[lane]);
        }
        first_labels_reaching(table, &mut block, &taus, &targets, &mut lows);
        for lane in block.lanes() {
            targets[lane] =
                weight_exceeding(levels[1], taus[lane], block.total[lane], block.test[lane]);
        }
        first_labels_reaching(table, &mut block, &taus, &targets, &mut highs);
        for (lane, ends) in block.lanes().zip(out.chunks_exact_mut(2)) {
            let (low, past) = (lows[lane], highs[lane]);
            let high = if past < f64::INFINITY { 0.0 - above(-past) } else { past };
            (ends[0], ends[1]) =
                if low < past { (low, high) } else { (f64::INFINITY, f64::NEG_INFINITY) };
        }
    }
    true
}

/// The first label at which the weight below, plus `tau` of the weight tied, reaches each target.
#[inline(always)]
fn first_labels_reaching(
    table: &Table,
    block: &mut Block,
    taus: &[f64; BLOCK],
    targets: &[f64; BLOCK],
    labels: &mut [f64; BLOCK],
) {
    block.find(&table.weights, targets, |near| prefetch(&table.scores.keys, near));
    let mut placed = [0.0; BLOCK];
    for lane in block.lanes() {
        let position = block.position[lane] as usize;
        let (below, up_to) = (table.weights.keys[position - 1], table.weights.keys[position]);
        placed[lane] = if taus[lane] < 1.0 { below + taus[lane] * (up_to - below) } else { up_to };
        labels[lane] = table.scores.keys[position - usize::from(targets[lane] <= 0.0)];
    }
    for lane in block.lanes() {
        let (score, y_hat, sigma) = (labels[lane], block.y_hat[lane], Some(block.sigma[lane]));
        let (at, last) = (first_label(score, y_hat, sigma), last_label(score, y_hat, sigma));
        labels[lane] =
            if placed[lane] >= targets[lane] || last.is_infinite() { at } else { above(last) };
    }
}
