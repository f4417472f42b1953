//! Searching a column of sorted runs for many numbers at once.
//!
//! One binary search waits for memory at every step. Here a block of searches moves through each
//! stage together, so that their loads overlap:
//!
//! 1. An index of estimated ranks narrows each search to a cell, which usually holds a key or two.
//! 2. Searches with more than a window of keys left halve their range in lockstep, without branches.
//! 3. One vector comparison counts the keys in the window that are below the target.
//!
//! The index is built once enough searches have been made to repay it. It never changes an answer.

use std::hint::select_unpredictable;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Bin;
use super::spread::Spread;
use crate::memory::{prefetch, zeroed};

/// Searches that move together.
pub const BLOCK: usize = 128;
/// Keys compared at once. Every run is followed by this many infinities.
pub const WINDOW: usize = 4;

/// More keys than this, with their index and weights, outgrow a core's own cache.
const CACHED_KEYS: usize = 50_000;

/// One non-decreasing run of keys for each bin.
#[derive(Debug)]
pub struct Column {
    pub keys: Vec<f64>,
    index: OnceLock<Index>,
    unindexed_searches: AtomicUsize,
}

#[derive(Debug)]
struct Index {
    /// For each bin, its rank estimate and where its cells begin in `starts`.
    bins: Vec<(Spread, usize)>,
    /// The position of the first key in or after each cell.
    starts: Vec<u32>,
}

impl Index {
    fn new(keys: &[f64], bins: &[Bin]) -> Self {
        let mut starts = zeroed::<u32>(bins.iter().map(|bin| bin.len as usize + 2).sum());
        let mut offset = 0;
        let index_bin = |bin: &Bin| {
            let run = &keys[bin.positions()];
            let spread = Spread::fit(run, run.len());
            let starts = &mut starts[offset..][..run.len() + 2];
            for &key in run {
                starts[spread.cell(key) + 1] += 1;
            }
            let mut position = bin.first;
            for start in starts {
                position += *start;
                *start = position;
            }
            offset += run.len() + 2;
            (spread, offset - run.len() - 2)
        };
        Self { bins: bins.iter().map(index_bin).collect(), starts }
    }
}

impl Column {
    pub fn new(keys: Vec<f64>) -> Self {
        Self { keys, index: OnceLock::new(), unindexed_searches: AtomicUsize::new(0) }
    }

    /// Announces a batch of searches, which builds the index once that pays.
    pub fn expect(&self, searches: usize, bins: &[Bin]) {
        if self.index.get().is_none() {
            let so_far = self.unindexed_searches.fetch_add(searches, Ordering::Relaxed) + searches;
            if so_far > 256 + self.keys.len() / 8 {
                self.index.get_or_init(|| Index::new(&self.keys, bins));
            }
        }
    }

    /// The position of the bin's first key that is at least `target`, or the one after its last.
    #[inline(always)]
    pub fn find(&self, bin: &Bin, target: f64) -> usize {
        let range = self.index.get().map_or(bin.positions(), |index| {
            let (spread, offset) = &index.bins[bin.number as usize];
            let edges = &index.starts[offset + spread.cell(target)..][..2];
            edges[0] as usize..edges[1] as usize
        });
        // Alone, a search waits for each comparison, so it makes three at a time.
        let (keys, mut start, mut len) = (self.keys.as_slice(), range.start, range.len());
        while len > WINDOW {
            let quarter = len / 4;
            let passed = |part| usize::from(keys[start + part * quarter - 1] < target);
            start += quarter * (passed(1) + passed(2) + passed(3));
            len -= 3 * quarter;
        }
        start + count_below(keys, start, target) as usize
    }

    /// [`Self::find`] for up to [`BLOCK`] targets, each in the bin numbered `bin_of(lane)`.
    /// `approach` may be called with a position near each answer, before that is known.
    #[inline(always)]
    pub fn find_all(
        &self,
        bins: &[Bin],
        bin_of: impl Fn(usize) -> usize,
        targets: &[f64],
        found: &mut [u32],
        approach: impl Fn(usize),
    ) {
        let (keys, found) = (self.keys.as_slice(), &mut found[..targets.len()]);
        let lens = &mut [0_u32; BLOCK][..targets.len()];
        if let Some(index) = self.index.get() {
            let large = keys.len() > CACHED_KEYS;
            for (lane, (cell, &target)) in found.iter_mut().zip(targets).enumerate() {
                let (spread, offset) = &index.bins[bin_of(lane)];
                *cell = (offset + spread.cell(target)) as u32;
                if large {
                    prefetch(&index.starts[*cell as usize]);
                }
            }
            for (start, len) in found.iter_mut().zip(lens.iter_mut()) {
                let edges = &index.starts[*start as usize..][..2];
                (*start, *len) = (edges[0], edges[1] - edges[0]);
                if large {
                    prefetch(&keys[edges[0] as usize]);
                    approach(edges[0] as usize);
                }
            }
        } else {
            for (lane, (start, len)) in found.iter_mut().zip(lens.iter_mut()).enumerate() {
                let bin = &bins[bin_of(lane)];
                (*start, *len) = (bin.first, bin.len);
            }
        }
        halve(keys, targets, found, lens);
        for (start, &target) in found.iter_mut().zip(targets) {
            *start += count_below(keys, *start as usize, target);
        }
    }
}

/// How many keys of the window at `start` are below `target`.
#[inline(always)]
fn count_below(keys: &[f64], start: usize, target: f64) -> u32 {
    keys[start..][..WINDOW].iter().map(|&key| u32::from(key < target)).sum()
}

/// Halves the long ranges until each answer lies within a window of its start.
#[inline(always)]
fn halve(keys: &[f64], targets: &[f64], starts: &mut [u32], lens: &mut [u32]) {
    let mut longest = lens.iter().fold(0, |longest, &len| longest.max(len));
    if longest as usize <= WINDOW {
        return;
    }
    let (mut long_lanes, mut count) = ([0_u8; BLOCK], 0);
    for (lane, &len) in lens.iter().enumerate() {
        long_lanes[count % BLOCK] = lane as u8;
        count += usize::from(len as usize > WINDOW);
    }
    while longest as usize > WINDOW {
        for &lane in &long_lanes[..count] {
            let lane = usize::from(lane);
            let middle = starts[lane] + lens[lane] / 2;
            starts[lane] =
                select_unpredictable(keys[middle as usize] < targets[lane], middle, starts[lane]);
            lens[lane] = lens[lane].div_ceil(2);
        }
        longest = longest.div_ceil(2);
    }
}
