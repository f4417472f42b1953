//! Searching a column of sorted runs for many numbers at once.
//!
//! One binary search waits for memory at every step. Here a block of searches moves through each
//! stage together, so that their loads overlap:
//!
//! 1. An index of estimated ranks narrows each search to a cell, which usually holds a key or two.
//! 2. One vector comparison counts the keys below the target, in a window from the cell's start.
//! 3. The few searches that pass the whole window halve their range in lockstep, without branches.
//!
//! The index is built once enough searches have been made to repay it. It never changes an answer.

use std::hint::select_unpredictable;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Bin;
use super::spread::Spread;
use crate::memory::{collected, prefetch, zeroed};
use crate::parallel::cached;

/// Searches that move together.
pub const BLOCK: usize = 128;
/// Keys compared at once. Every run is followed by this many infinities.
pub const WINDOW: usize = 8;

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
        Self { bins: collected(bins.iter().map(index_bin)), starts }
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
                cached(&self.index, || Index::new(&self.keys, bins));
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

    /// [`Self::find`] for up to [`BLOCK`] targets, each in the bin that `numbers` gives, or else the
    /// first. `approach` may be called with positions near each answer, before that is known.
    #[inline(always)]
    pub fn find_all(
        &self,
        bins: &[Bin],
        numbers: Option<&[u32; BLOCK]>,
        targets: &[f64],
        found: &mut [u32; BLOCK],
        approach: impl Fn(usize),
    ) {
        let (keys, lanes) = (self.keys.as_slice(), 0..targets.len().min(BLOCK));
        let (mut cells, mut unsettled) = ([0_u32; BLOCK], Unsettled::new());
        let Some(index) = self.index.get() else {
            for lane in lanes {
                let bin = &bins[numbers.map_or(0, |numbers| numbers[lane] as usize)];
                found[lane] = bin.first;
                unsettled.push(lane, bin.len);
            }
            return unsettled.halve(keys, targets, found);
        };
        let starts = index.starts.as_slice();
        if let Some(numbers) = numbers {
            for lane in lanes.clone() {
                let (spread, offset) = &index.bins[numbers[lane] as usize];
                cells[lane] = (offset + spread.cell(targets[lane])) as u32;
            }
        } else {
            let spread = &index.bins[0].0;
            for lane in lanes.clone() {
                cells[lane] = spread.piece(targets[lane]) as u32;
            }
            for lane in lanes.clone() {
                cells[lane] = spread.cell_in(cells[lane] as usize, targets[lane]) as u32;
            }
        }
        if keys.len() > CACHED_KEYS {
            lanes.clone().for_each(|lane| prefetch(starts, cells[lane] as usize));
            for lane in lanes.clone() {
                let start = starts[cells[lane] as usize] as usize;
                prefetch(keys, start);
                prefetch(keys, start + WINDOW - 1);
                approach(start - 1);
                approach(start + 3);
            }
        }
        for lane in lanes {
            let cell = cells[lane] as usize;
            let below = count_below(keys, starts[cell] as usize, targets[lane]);
            found[lane] = starts[cell] + below;
            if below as usize == WINDOW {
                unsettled.push(lane, starts[cell + 1] - found[lane]);
            }
        }
        unsettled.halve(keys, targets, found);
    }
}

/// How many keys of the window at `start` are below `target`.
#[inline(always)]
fn count_below(keys: &[f64], start: usize, target: f64) -> u32 {
    let window = &keys[start..start + WINDOW];
    // Left to itself, the compiler compares in one vector and then adds the bits one by one.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and each load is of two of the window's eight keys.
    unsafe {
        use std::arch::x86_64::*;
        let pair = |first: usize| {
            let keys = _mm_loadu_pd(window[first..first + 2].as_ptr());
            _mm_castpd_si128(_mm_cmplt_pd(keys, _mm_set1_pd(target)))
        };
        let halves = (_mm_packs_epi32(pair(0), pair(2)), _mm_packs_epi32(pair(4), pair(6)));
        _mm_movemask_epi8(_mm_packs_epi16(halves.0, halves.1)).count_ones() / 2
    }
    #[cfg(not(target_arch = "x86_64"))]
    window.iter().map(|&key| u32::from(key < target)).sum()
}

/// The searches of a block that may have more than a window of keys left.
struct Unsettled {
    lanes: [u8; BLOCK],
    lens: [u32; BLOCK],
    count: usize,
}

impl Unsettled {
    #[inline(always)]
    fn new() -> Self {
        Self { lanes: [0; BLOCK], lens: [0; BLOCK], count: 0 }
    }

    #[inline(always)]
    fn push(&mut self, lane: usize, len: u32) {
        (self.lanes[self.count], self.lens[self.count]) = (lane as u8, len);
        self.count += 1;
    }

    /// Moves each search from the start of its range to its answer.
    #[inline(always)]
    fn halve(&mut self, keys: &[f64], targets: &[f64], starts: &mut [u32; BLOCK]) {
        let (lanes, lens) = (&self.lanes[..self.count], &mut self.lens[..self.count]);
        let mut longest = lens.iter().fold(0, |longest, &len| longest.max(len));
        while longest as usize > WINDOW {
            for (&lane, len) in lanes.iter().zip(lens.iter_mut()) {
                let (start, target) = (&mut starts[usize::from(lane)], targets[usize::from(lane)]);
                let middle = *start + *len / 2;
                *start = select_unpredictable(keys[middle as usize] < target, middle, *start);
                *len = len.div_ceil(2);
            }
            longest = longest.div_ceil(2);
        }
        for lane in lanes.iter().map(|&lane| usize::from(lane)) {
            starts[lane] += count_below(keys, starts[lane] as usize, targets[lane]);
        }
    }
}
