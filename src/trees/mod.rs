//! Sums over an ensemble of decision trees, without a branch that depends on the data.
//!
//! A row is first turned into integer *words* (see [`words`]), after which every split, numeric or
//! categorical and whatever it does with a missing value, is one shift and one comparison. Then:
//!
//! - A single row walks many trees in lockstep, so that their loads overlap.
//! - A block of rows walks a large tree in lockstep.
//! - A block meets a small tree by testing all of its splits, which vectorises. A split that sends
//!   a row right strikes out the leaves to its left, and the row's leaf is the first that remains.
//!
//! Leaves are always added in the order of the trees, so that all three give the same bits.

mod build;
mod cells;
mod words;

pub use cells::Cells;
use multiversion::multiversion;
use words::{Test, Words};

use crate::lanes::no_gathers;

/// Rows that meet a tree together.
pub const LANES: usize = 32;
/// Walks that advance together.
const LOCKSTEP: usize = 16;

/// A split, whose right child follows its left; or a leaf, which leads back to itself.
#[derive(Debug, Clone, Copy)]
struct Node {
    test: Test,
    left: u32,
}

/// A split of a small tree, with a bit for each leaf that a row may still reach if it goes right.
#[derive(Debug, Clone, Copy)]
struct Strike {
    test: Test,
    survivors: u64,
}

#[derive(Debug)]
struct Tree {
    root: u32,
    /// For a small tree: its splits, and its leaves from left to right.
    small: Option<(Vec<Strike>, Box<[u32; 64]>)>,
}

/// A checked ensemble.
#[derive(Debug)]
pub struct Trees {
    words: Words,
    trees: Vec<Tree>,
    nodes: Vec<Node>,
    /// For each node that is a leaf, its row of `values`.
    leaves: Vec<u32>,
    values: Vec<f64>,
    width: usize,
    /// Whether each partial sum is rounded to single precision.
    single: bool,
}

impl Trees {
    /// Roughly the nanoseconds for a row.
    #[cfg(feature = "python")]
    pub fn cost(&self) -> usize {
        self.trees.iter().map(|tree| if tree.small.is_some() { 3 } else { 32 }).sum()
    }

    /// The number of trees.
    #[cfg(feature = "python")]
    pub fn count(&self) -> usize {
        self.trees.len()
    }

    /// The number of values in a leaf.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The fewest cells that a row may have.
    pub fn least_columns(&self) -> usize {
        self.words.least_columns()
    }

    /// Writes each row's sum of leaves. One row allocates nothing once `scratch` has served one.
    pub fn sums(&self, cells: Cells, out: &mut [f64], scratch: &mut Vec<i64>) {
        out[..cells.rows * self.width].fill(0.0);
        sums(self, cells, out, scratch);
    }

    /// Writes the leaf that each row reaches in each tree.
    #[cfg(feature = "python")]
    pub fn leaves(&self, cells: Cells, out: &mut [i64], scratch: &mut Vec<i64>) {
        let count = self.count();
        self.visit(cells, scratch, |tree, first, leaves| {
            for (row, &leaf) in (first..).zip(leaves) {
                out[row * count + tree] = leaf.into();
            }
        });
    }

    /// Calls `reach(tree, first row, leaves of that row and the next)`; for any row, in tree order.
    #[inline(always)]
    fn visit(
        &self,
        cells: Cells,
        scratch: &mut Vec<i64>,
        mut reach: impl FnMut(usize, usize, &[u32]),
    ) {
        let (rows, slots) = (cells.rows, self.words.slots());
        if rows < LANES / 4 {
            scratch.resize(scratch.len().max(slots), 0);
            let words = scratch.as_chunks_mut::<1>().0;
            for row in 0..rows {
                self.words.fill(cells.skip(row), words);
                for (group, trees) in self.trees.chunks(LOCKSTEP).enumerate() {
                    let roots = std::array::from_fn(|at| trees[at.min(trees.len() - 1)].root);
                    let leaves = self.walk(roots, words, |_| 0);
                    for at in 0..trees.len() {
                        reach(group * LOCKSTEP + at, row, &leaves[at..=at]);
                    }
                }
            }
            return;
        }
        // As many rows as keep their words in the cache share each pass over the trees.
        let groups = (512 / slots).clamp(1, 16).min(rows.div_ceil(LANES));
        scratch.resize(scratch.len().max(groups * slots * LANES + 8), 0);
        let aligned = scratch.as_ptr().align_offset(64).min(8);
        let words = &mut scratch[aligned..].as_chunks_mut::<LANES>().0[..groups * slots];
        for start in (0..rows).step_by(groups * LANES) {
            let firsts = (start..rows).step_by(LANES);
            for (first, words) in firsts.clone().zip(words.chunks_exact_mut(slots)) {
                self.words.fill(cells.skip(first), words);
            }
            for (number, tree) in self.trees.iter().enumerate() {
                for (first, words) in firsts.clone().zip(words.chunks_exact(slots)) {
                    reach(number, first, &self.meet(tree, words)[..LANES.min(rows - first)]);
                }
            }
        }
    }

    /// The leaves of one tree for a group of rows.
    #[inline(always)]
    fn meet(&self, tree: &Tree, words: &[[i64; LANES]]) -> [u32; LANES] {
        let mut found = [0; LANES];
        if let Some((strikes, leaves)) = &tree.small {
            let mut remaining = [u64::MAX; LANES];
            for &Strike { test, survivors } in strikes {
                for (remaining, &word) in remaining.iter_mut().zip(&words[test.slot()]) {
                    *remaining &= if test.goes_right(word) { survivors } else { u64::MAX };
                }
            }
            for (found, remaining) in found.iter_mut().zip(remaining) {
                *found = leaves[remaining.trailing_zeros() as usize % 64];
            }
        } else {
            for (part, found) in found.as_chunks_mut().0.iter_mut().enumerate() {
                *found = self.walk([tree.root; LOCKSTEP], words, |at| part * LOCKSTEP + at);
            }
        }
        found
    }

    /// Follows each of `nodes` to its leaf, for the row in `lane(position)`.
    #[inline(always)]
    fn walk<const N: usize>(
        &self,
        mut nodes: [u32; LOCKSTEP],
        words: &[[i64; N]],
        lane: impl Fn(usize) -> usize,
    ) -> [u32; LOCKSTEP] {
        assert!(words.len() >= self.words.slots());
        loop {
            let mut moved = 0;
            for (at, node) in nodes.iter_mut().enumerate() {
                no_gathers::<LOCKSTEP>();
                // SAFETY: `Trees::from_part` made every root and child a position in `self.nodes`.
                let Node { test, left } = *unsafe { self.nodes.get_unchecked(*node as usize) };
                // SAFETY: every test came from `self.words`, so its slot is below the length above.
                let word = unsafe { words.get_unchecked(test.slot()) }[lane(at) % N];
                let next = left + u32::from(test.goes_right(word));
                moved |= next ^ *node;
                *node = next;
            }
            if moved == 0 {
                return nodes.map(|node| self.leaves[node as usize]);
            }
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+bmi1+bmi2", "x86_64+avx2+bmi1+bmi2"))]
fn sums(trees: &Trees, cells: Cells, out: &mut [f64], scratch: &mut Vec<i64>) {
    let (values, width) = (trees.values.as_slice(), trees.width);
    match (width, trees.single) {
        (1, false) => trees.visit(cells, scratch, add_numbers(values, out, |sum| sum)),
        (1, true) => trees.visit(cells, scratch, add_numbers(values, out, to_single)),
        (_, single) => trees.visit(
            cells,
            scratch,
            #[inline(always)]
            |_, first, leaves| {
                for (sums, &leaf) in out[first * width..].chunks_exact_mut(width).zip(leaves) {
                    add_vector(sums, &values[leaf as usize * width..][..width]);
                    if single {
                        sums.iter_mut().for_each(|sum| *sum = to_single(*sum));
                    }
                }
            },
        ),
    }
}

#[inline(always)]
fn to_single(sum: f64) -> f64 {
    f64::from(sum as f32)
}

#[inline(always)]
fn add_numbers(
    values: &[f64],
    out: &mut [f64],
    round: impl Fn(f64) -> f64,
) -> impl FnMut(usize, usize, &[u32]) {
    #[inline(always)]
    move |_, first, leaves| {
        for (sum, &leaf) in out[first..].iter_mut().zip(leaves) {
            // SAFETY: `Trees::from_part` made every leaf a position in the values.
            *sum = round(*sum + unsafe { values.get_unchecked(leaf as usize) });
        }
    }
}

/// Adds in whole vectors. The last one overlaps its neighbour, which then gives the same sums.
#[inline(always)]
fn add_vector(sums: &mut [f64], values: &[f64]) {
    let add = |sums: &[f64; 8], values: &[f64; 8]| std::array::from_fn(|at| sums[at] + values[at]);
    let Some(last) = sums.last_chunk().zip(values.last_chunk()).map(|(a, b)| add(a, b)) else {
        return sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    };
    for (sums, values) in sums.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
        *sums = add(sums, values);
    }
    *sums.last_chunk_mut().expect("there was a last chunk above") = last;
}
