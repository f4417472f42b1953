//! A cheap, non-decreasing estimate of a number's rank.
//!
//! Evenly spaced cells would put nearly all of a heavy-tailed sample into a few. So a number is
//! first turned into a key that is linear near the sample's middle and logarithmic far from it,
//! which the bits of a float give for free. The keys' range is cut into equal pieces, and each
//! piece gets cells in proportion to its share of the sample.

const SAMPLES_PER_PIECE: usize = 8;
const MAX_PIECES: usize = 1024;

#[derive(Debug, Clone, Copy, Default)]
struct Piece {
    first_cell: u32,
    cells: u32,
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
    pieces: Box<[Piece]>,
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
            pieces: Box::default(),
        };
        (spread.lowest_key, spread.highest_key) = (spread.key(at(0)), spread.key(at(4)));
        spread.stretch = (spread.highest_key.abs_diff(spread.lowest_key) | 1).leading_zeros();

        let first_cell = |piece: usize| {
            let earlier = sorted.partition_point(|&x| spread.locate(x).0 < piece);
            (earlier as u64 * cells as u64 / sorted.len().max(1) as u64) as u32
        };
        let edges: Vec<u32> = (0..=piece_count).map(first_cell).collect();
        spread.pieces = edges
            .windows(2)
            .map(|edge| Piece { first_cell: edge[0], cells: edge[1] - edge[0] })
            .collect();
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

    /// The piece that `x` falls in, and how far along it, in units of 2^-32.
    #[inline(always)]
    fn locate(&self, x: f64) -> (usize, u64) {
        let key = self.key(x).max(self.lowest_key).min(self.highest_key);
        let position = (key.wrapping_sub(self.lowest_key) as u64) << self.stretch;
        ((position >> (64 - self.piece_bits)) as usize, (position << self.piece_bits) >> 32)
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        let (piece, along) = self.locate(x);
        let Piece { first_cell, cells } = self.pieces[piece];
        first_cell as usize + ((along * u64::from(cells)) >> 32) as usize
    }
}
