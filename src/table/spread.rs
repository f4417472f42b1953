//! A cheap, non-decreasing estimate of a number's rank.
//!
//! Evenly spaced cells would put nearly all of a heavy-tailed sample into a few. So a number is
//! first turned into a key that is linear near the sample's middle and logarithmic far from it,
//! which the bits of a float give for free. The keys' range is cut into equal pieces, and each
//! piece gets cells in proportion to its share of the sample. They span only the part of the piece
//! that the sample is in, so that a tight cluster is spread too.

use crate::memory::collected;

const SAMPLES_PER_PIECE: usize = 8;
const MAX_PIECES: usize = 1024;

/// A straight line from numbers to cells.
#[derive(Debug, Clone, Copy)]
struct Piece {
    low: f64,
    slope: f64,
    first_cell: f64,
    last_cell: f64,
}

impl Piece {
    fn fit(sorted: &[f64], first_cell: f64, last_cell: f64) -> Self {
        let mut piece = Self { low: 0.0, slope: 0.0, first_cell, last_cell };
        if let [least, .., greatest] = *sorted {
            // A few strays beside a cluster share the end cells.
            let trimmed = sorted.len() / 16;
            let (low, high) = (sorted[trimmed], sorted[sorted.len() - 1 - trimmed]);
            let margin = (high - low) / 2.0;
            piece.low = least.max(low - margin);
            let slope = (last_cell - first_cell) / (greatest.min(high + margin) - piece.low);
            piece.slope = if slope.is_finite() { slope } else { 0.0 };
        }
        piece
    }

    #[inline(always)]
    fn cell(&self, x: f64) -> usize {
        let cell = self.first_cell + (x - self.low) * self.slope;
        let cell = if cell > self.first_cell { cell } else { self.first_cell };
        let cell = if cell < self.last_cell { cell } else { self.last_cell };
        // Adding 2^52 leaves the nearest whole number in the low bits, sooner than a checked cast.
        (cell + (1_u64 << 52) as f64).to_bits() as u32 as usize
    }
}

#[derive(Debug)]
pub struct Spread {
    centre: f64,
    linear_width: f64,
    lowest_key: i64,
    highest_key: i64,
    /// The left shift that makes the keys' range fill 64 bits.
    stretch: u32,
    piece_bits: u32,
    pieces: Vec<Piece>,
}

impl Spread {
    /// Spreads numbers like those in `sorted` evenly over `0..=cells`.
    pub fn fit(sorted: &[f64], cells: usize) -> Self {
        let at = |quarters: usize| {
            sorted.get(sorted.len().saturating_sub(1) * quarters / 4).map_or(0.0, |&x| x)
        };
        let piece_count =
            (sorted.len() / SAMPLES_PER_PIECE).clamp(2, MAX_PIECES).next_power_of_two();
        let mut spread = Self {
            centre: at(2),
            linear_width: (at(3) - at(1)).clamp(f64::MIN_POSITIVE, f64::MAX),
            lowest_key: 0,
            highest_key: 0,
            stretch: 0,
            piece_bits: piece_count.ilog2(),
            pieces: Vec::new(),
        };
        (spread.lowest_key, spread.highest_key) = (spread.key(at(0)), spread.key(at(4)));
        spread.stretch = (spread.highest_key.abs_diff(spread.lowest_key) | 1).leading_zeros();

        let cell_at =
            |rank: usize| (rank as u64 * cells as u64 / sorted.len().max(1) as u64) as f64;
        let mut start = 0;
        let fit_piece = |piece: usize| {
            let end = sorted.partition_point(|&x| spread.piece(x) <= piece);
            let start = std::mem::replace(&mut start, end);
            Piece::fit(&sorted[start..end], cell_at(start), cell_at(end))
        };
        spread.pieces = collected((0..piece_count).map(fit_piece));
        spread
    }

    #[inline(always)]
    fn key(&self, x: f64) -> i64 {
        let offset = x - self.centre;
        let distance = (offset.abs() + self.linear_width)
            .to_bits()
            .wrapping_sub(self.linear_width.to_bits()) as i64;
        distance ^ (offset.to_bits() as i64 >> 63)
    }

    /// The piece that `x` falls in. It reads no table, so a loop of these vectorises.
    #[inline(always)]
    pub fn piece(&self, x: f64) -> usize {
        let key = self.key(x).max(self.lowest_key).min(self.highest_key);
        let position = (key.wrapping_sub(self.lowest_key) as u64) << self.stretch;
        (position >> (64 - self.piece_bits)) as usize
    }

    #[inline(always)]
    pub fn cell_in(&self, piece: usize, x: f64) -> usize {
        self.pieces[piece].cell(x)
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        self.cell_in(self.piece(x), x)
    }
}
