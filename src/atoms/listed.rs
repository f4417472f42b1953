//! One row's atoms, listed in no order.
//!
//! A counting sort deals them into evenly spaced buckets, and only the buckets that a query looks
//! into are sorted. Outliers share the two end buckets, so the worst case is one comparison sort.

use multiversion::multiversion;

use crate::memory::require;
use crate::sum::Sum;

/// Values from which the buckets' range is judged.
const SAMPLE: usize = 32;

/// Sums kept side by side, so that they vectorise.
const LANES: usize = 16;

/// The weight of the atoms below `y`, and of those at or below it. This needs no order.
#[multiversion(targets("x86_64+avx2"))]
pub fn weight_below(values: &[f64], weights: &[f64], y: f64) -> (f64, f64) {
    let (mut below, mut up_to) = ([0.0; LANES], [0.0; LANES]);
    let mut add = |values: &[f64], weights: &[f64]| {
        for (lane, (&value, &weight)) in values.iter().zip(weights).enumerate() {
            below[lane] += if value < y { weight } else { 0.0 };
            up_to[lane] += if value <= y { weight } else { 0.0 };
        }
    };
    let (values, weights) = (values.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    for (values, weights) in values.0.iter().zip(weights.0) {
        add(values, weights);
    }
    add(values.1, weights.1);
    (below.iter().sum(), up_to.iter().sum())
}

#[derive(Debug, Default, Clone, Copy)]
struct Atom {
    value: f64,
    weight: f64,
}

/// Working space, reused from row to row.
#[derive(Debug, Default)]
pub struct Buckets {
    atoms: Vec<Atom>,
    homes: Vec<u32>,
    /// Where each bucket starts in `atoms`, and where the last ends.
    starts: Vec<u32>,
    /// The weight at or before each atom. It is right at buckets' ends, and within sorted buckets.
    held: Vec<f64>,
    sorted: Vec<bool>,
}

#[multiversion(targets("x86_64+avx2"))]
fn find_homes(values: &[f64], count: usize, homes: &mut [u32]) {
    let sample = values.iter().step_by(values.len().div_ceil(SAMPLE));
    let (low, high) =
        sample.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let margin = (high - low) / 4.0;
    let (origin, scale) = (low - margin, count as f64 / (6.0 * margin));
    let last = (count - 1) as f64;
    for (home, &value) in homes.iter_mut().zip(values) {
        let place = (value - origin) * scale;
        let place = if place > 0.0 { place } else { 0.0 };
        // Adding 2^52 leaves the nearest whole number in the low bits, and unlike a cast vectorises.
        *home = (if place < last { place } else { last } + (1_u64 << 52) as f64).to_bits() as u32;
    }
}

impl Buckets {
    fn deal(&mut self, values: &[f64], weights: &[f64], count: usize) {
        require::<[Atom; 3]>(values.len().saturating_sub(self.atoms.len()));
        self.atoms.resize(values.len(), Atom::default());
        self.homes.resize(values.len(), 0);
        find_homes(values, count, &mut self.homes);
        self.starts.clear();
        self.starts.resize(count + 1, 0);
        let (starts, atoms) = (self.starts.as_mut_slice(), self.atoms.as_mut_slice());
        for &home in &self.homes {
            starts[home as usize] += 1;
        }
        let mut end = 0;
        for start in starts.iter_mut() {
            end += *start;
            *start = end;
        }
        for ((&home, &value), &weight) in self.homes.iter().zip(values).zip(weights) {
            let start = &mut starts[home as usize];
            *start -= 1;
            atoms[*start as usize] = Atom { value, weight };
        }
    }

    /// Takes a row's atoms, for [`Self::select`].
    pub fn load(&mut self, values: &[f64], weights: &[f64]) {
        let count = values.len() / 8 + 1;
        self.deal(values, weights, count);
        self.sorted.clear();
        self.sorted.resize(count, false);
        self.held.resize(values.len(), 0.0);
        accumulate(0.0, &self.atoms, &mut self.held);
    }

    /// The first atom with a positive `target` weight at or below it, or else the last that has any.
    pub fn select(&mut self, target: f64) -> f64 {
        let position = self.held.partition_point(|&held| held < target);
        if position == self.atoms.len() {
            let weighted = self.atoms.iter().filter(|atom| atom.weight > 0.0);
            return weighted.fold(f64::NAN, |last, atom| last.max(atom.value));
        }
        let bucket = self.starts.partition_point(|&start| start as usize <= position) - 1;
        let (start, end) = (self.starts[bucket] as usize, self.starts[bucket + 1] as usize);
        if !std::mem::replace(&mut self.sorted[bucket], true) {
            sort(&mut self.atoms[start..end]);
            let before = if start > 0 { self.held[start - 1] } else { 0.0 };
            accumulate(before, &self.atoms[start..end], &mut self.held[start..end - 1]);
        }
        let mut found = start + self.held[start..end - 1].partition_point(|&held| held < target);
        // The bucket's end was summed in another order, and may exceed its neighbour by rounding.
        while found > start && self.atoms[found].weight == 0.0 {
            found -= 1;
        }
        self.atoms[found].value
    }

    /// The CRPS at `y` of atoms whose weights sum to one.
    pub fn crps(&mut self, values: &[f64], weights: &[f64], y: f64) -> f64 {
        if y.is_infinite() {
            return f64::INFINITY;
        }
        self.deal(values, weights, 2 * values.len());
        self.sort_all();
        // Twice the pinball loss of each atom at the middle of its own levels. No term is negative,
        // and each side is summed from its own end, so nothing cancels.
        let (below, above) = self.atoms.split_at(self.atoms.partition_point(|atom| atom.value < y));
        let add = |(loss, outside): (f64, f64), atom: &Atom| {
            let term = atom.weight * (2.0 * outside + atom.weight) * (atom.value - y).abs();
            (loss + term, outside + atom.weight)
        };
        below.iter().fold((0.0, 0.0), add).0 + above.iter().rev().fold((0.0, 0.0), add).0
    }

    fn sort_all(&mut self) {
        let atoms = self.atoms.as_mut_slice();
        for edges in self.starts.windows(2).filter(|edges| edges[1] - edges[0] > 16) {
            sort(&mut atoms[edges[0] as usize..edges[1] as usize]);
        }
        // No atom is now more than a small bucket from its place.
        for next in 1..atoms.len() {
            let (atom, mut place) = (atoms[next], next);
            while place > 0 && atoms[place - 1].value > atom.value {
                atoms[place] = atoms[place - 1];
                place -= 1;
            }
            atoms[place] = atom;
        }
    }
}

fn sort(atoms: &mut [Atom]) {
    atoms.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
}

fn accumulate(before: f64, atoms: &[Atom], held: &mut [f64]) {
    let mut sum = Sum::default();
    sum.add(before);
    for (held, atom) in held.iter_mut().zip(atoms) {
        *held = sum.add(atom.weight);
    }
}
