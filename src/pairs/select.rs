//! Weighted order statistics of the sums.
//!
//! The range of sums is halved until a window holds few enough pairs to list and sort. Only windows
//! that hold a target are entered, and nearby targets share the way there.

use super::{Pairs, STRIDE};
use crate::memory::{collected, with_capacity};
use crate::sum::Sum;

/// The most pairs listed at once for the sake of many targets.
const MOST_LISTED: usize = 1 << 18;

/// A place between two neighbouring sums.
#[derive(Clone, Copy)]
struct Cut {
    /// The sums on either side.
    below: f64,
    above: f64,
    /// The number and the weight of the pairs below.
    pairs: u64,
    weight: f64,
}

/// A cumulative weight to reach, and the position of its answer.
type Target = (f64, usize);

impl Pairs {
    /// Writes the least sum at which the cumulative weight reaches each target, or else the largest.
    pub fn select(&self, targets: &[f64], out: &mut [f64]) {
        let mut targets: Vec<Target> = collected(targets.iter().copied().zip(0..targets.len()));
        let mut windows = vec![(self.bottom(), self.top(), &mut targets[..])];
        while let Some((start, end, targets)) = windows.pop() {
            if targets.is_empty() {
                continue;
            }
            let (first, last) = (start.above, end.below);
            // Sorting this many pairs costs about as much as tracing one more staircase.
            let few = (self.size() / 8).max(MOST_LISTED.min(4 * targets.len()));
            if first >= last {
                targets.iter().for_each(|&(_, position)| out[position] = last);
            } else if end.pairs - start.pairs <= few as u64 {
                self.select_by_listing(start, end, targets, out);
            } else {
                let middle = first.max(f64::MIN) / 2.0 + last.min(f64::MAX) / 2.0;
                let cut = self.cut(if first < middle && middle < last { middle } else { first });
                let (lower, upper) = partition(targets, cut.weight);
                windows.extend([(start, cut, lower), (cut, end, upper)]);
            }
        }
    }

    fn bottom(&self) -> Cut {
        let above = self.a.values()[0] + self.b.values()[0];
        Cut { below: f64::NAN, above, pairs: 0, weight: 0.0 }
    }

    fn top(&self) -> Cut {
        let (a, b) = (self.a.values(), self.b.values());
        Cut {
            below: a[a.len() - 1] + b[b.len() - 1],
            above: f64::NAN,
            pairs: a.len() as u64 * b.len() as u64,
            weight: self.a.total() * self.b.total(),
        }
    }

    /// The cut above the sums that are at most `limit`.
    fn cut(&self, limit: f64) -> Cut {
        let mut cut = Cut { below: f64::NEG_INFINITY, above: f64::INFINITY, pairs: 0, weight: 0.0 };
        let (mut count, mut sum) = (self.a.weights.len(), Sum::default());
        for (&b, &weight) in self.b.values().iter().zip(&self.b.weights) {
            count = self.a.descend(count, b, limit);
            cut.below = cut.below.max(self.a.padded[count + STRIDE - 1] + b);
            cut.above = cut.above.min(self.a.values().get(count).map_or(f64::INFINITY, |a| a + b));
            cut.pairs += count as u64;
            cut.weight = sum.add(weight * self.a.before[count]);
        }
        cut
    }

    fn select_by_listing(&self, start: Cut, end: Cut, targets: &[Target], out: &mut [f64]) {
        let mut listed = with_capacity((end.pairs - start.pairs) as usize);
        let mut count = self.a.weights.len();
        for (&b, &weight) in self.b.values().iter().zip(&self.b.weights) {
            count = self.a.descend(count, b, end.below);
            let row = self.a.values()[..count].iter().zip(&self.a.weights[..count]).rev();
            let row = row.map(|(a, own)| (a + b, own * weight));
            listed.extend(row.take_while(|&(sum, _)| sum >= start.above));
        }
        listed.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let mut sum = Sum::default();
        sum.add(start.weight);
        listed.iter_mut().for_each(|(_, weight)| *weight = sum.add(*weight));
        for &(target, position) in targets {
            let found = listed.partition_point(|&(_, weight)| weight < target);
            out[position] = listed.get(found).map_or(end.below, |&(sum, _)| sum);
        }
    }
}

/// Splits targets into those that `weight` reaches and the rest.
fn partition(targets: &mut [Target], weight: f64) -> (&mut [Target], &mut [Target]) {
    let mut reached = 0;
    for position in 0..targets.len() {
        let is_reached = targets[position].0 <= weight;
        targets.swap(reached, position);
        reached += usize::from(is_reached);
    }
    targets.split_at_mut(reached)
}
