//! The points that a stream holds, and their weights under a window and decay.
//!
//! A point's weight is its ratio times `decay` to the power of its age. Ageing changes no weight
//! relative to another, so each is measured once against an *anchor* point, straight from the two
//! arrival times: no error builds up from step to step. The tree holds it as a whole number of
//! units, 2^80 for the anchor. When the total leaves the range that this serves well, the heaviest
//! point becomes the anchor and the tree is rebuilt.

use std::collections::VecDeque;

use multiversion::multiversion;

use super::tree::Tree;
use crate::memory::{collected, exhausted, require, with_capacity};

/// The units in the anchor's weight.
pub const ONE: f64 = (1_u128 << 80) as f64;
/// A total below this would show the rounding to units.
const LEAST_TOTAL: u128 = 1 << 72;
/// One more weight on top of this still fits.
const MOST_TOTAL: u128 = 1 << 126;
/// Under decay, a point this much lighter than a newer one can never matter again.
const FORGOTTEN: f64 = 1.0 / (1_u128 << 64) as f64;

#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub ratio: f64,
    pub time: i64,
}

#[derive(Debug, Clone)]
pub struct Weights {
    /// Scores, oldest first.
    pub points: VecDeque<(f64, Arrival)>,
    pub window: Option<usize>,
    pub decay: f64,
    /// The number of points so far, which is the time of the newest.
    pub now: i64,
    pub anchor: Arrival,
    pub tree: Tree,
}

impl Weights {
    pub fn new(window: Option<usize>, decay: f64) -> Self {
        let (anchor, tree) = (Arrival { ratio: 1.0, time: 0 }, Tree::new(Vec::new()));
        Self { points: VecDeque::new(), window, decay, now: 0, anchor, tree }
    }

    /// Makes room for `more` points, so that running out of memory changes nothing.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) {
        let more = self.reserve_points(more);
        self.tree.reserve(more);
        // Left over if there was no memory to do this after the last point.
        if self.tree.total() >= MOST_TOTAL {
            self.move_anchor();
        }
    }

    /// Returns how many of them the window lets it grow by.
    #[inline(always)]
    fn reserve_points(&mut self, more: usize) -> usize {
        let held = self.points.len();
        let more = self.window.map_or(more, |window| more.min(window.saturating_sub(held) + 1));
        if self.points.capacity() - held < more {
            require::<(f64, Arrival)>(more.max(held));
            self.points.try_reserve(more).unwrap_or_else(|_| exhausted());
        }
        more
    }

    /// Adds one checked point.
    #[inline]
    pub fn push(&mut self, score: f64, ratio: f64) {
        push(self, score, ratio);
    }

    /// As [`Self::push`], and returns the units below the score and up to it from before. It is
    /// compiled into its caller, for that caller's processor.
    #[inline(always)]
    pub fn rank_and_push(&mut self, score: f64, ratio: f64) -> (u128, u128) {
        self.reserve(1);
        self.tree.expect(score);
        if let (Some(_), Some(next_to_leave)) = (self.window, self.points.get(1)) {
            self.tree.expect(next_to_leave.0);
        }
        let arrival = self.record(score, ratio);
        let around = self.tree.add(score + 0.0, self.units(arrival));
        let mut changed = ratio > 0.0;
        while let Some((score, old)) = self.pop_expired() {
            let units = self.units(old);
            if units > 0 {
                self.tree.remove(score, units);
                changed = true;
            }
        }
        if changed && !(LEAST_TOTAL..MOST_TOTAL).contains(&self.tree.total()) {
            self.move_anchor();
        }
        around
    }

    /// Adds checked points, by one sort if they outnumber those held.
    pub fn extend(&mut self, points: impl ExactSizeIterator<Item = (f64, f64)>) {
        if points.len() <= self.points.len() {
            self.reserve(points.len());
            return points.for_each(|(score, ratio)| self.push(score, ratio));
        }
        self.reserve_points(points.len());
        for (score, ratio) in points {
            self.record(score, ratio);
            self.pop_expired();
        }
        self.move_anchor();
    }

    /// The weight of `point` when `other`'s is one.
    #[inline(always)]
    pub fn relative(&self, point: Arrival, other: Arrival) -> f64 {
        let quotient = point.ratio / other.ratio;
        if self.decay == 1.0 || point.ratio == 0.0 {
            return quotient;
        }
        let age = (other.time - point.time) as f64;
        let factor = self.decay.powf(age);
        if quotient.is_normal() && factor.is_normal() {
            return quotient * factor;
        }
        // Their product may be in range although they are not. Fourth roots leave enough room.
        let root =
            point.ratio.sqrt().sqrt() / other.ratio.sqrt().sqrt() * self.decay.powf(age / 4.0);
        (root * root) * (root * root)
    }

    /// Fills the tree from the points. It is false if their weights do not fit this anchor.
    #[cfg(feature = "python")]
    pub fn rebuild(&mut self) -> bool {
        let entries = collected(self.points.iter().map(|&(score, at)| (score, self.units(at))));
        let fits = entries.iter().fold(0, |sum, entry| entry.1.saturating_add(sum)) < MOST_TOTAL;
        if fits {
            self.tree = Tree::new(entries);
        }
        fits
    }

    #[inline(always)]
    fn units(&self, point: Arrival) -> u128 {
        units(self.relative(point, self.anchor))
    }

    #[inline(always)]
    fn record(&mut self, score: f64, ratio: f64) -> Arrival {
        self.now += 1;
        let arrival = Arrival { ratio, time: self.now };
        // Weightless points never move the anchor, so decay would not get to forget them.
        if ratio > 0.0 || self.decay == 1.0 {
            self.points.push_back((score + 0.0, arrival));
        }
        arrival
    }

    #[inline(always)]
    fn pop_expired(&mut self) -> Option<(f64, Arrival)> {
        let age = (self.now - self.points.front()?.1.time) as usize;
        if age >= self.window? { self.points.pop_front() } else { None }
    }

    #[cold]
    fn move_anchor(&mut self) {
        let (mut heaviest, mut kept) = (None, with_capacity(self.points.len()));
        for &point in self.points.iter().rev() {
            let weight = heaviest.map_or(f64::INFINITY, |newer| self.relative(point.1, newer));
            if weight > 1.0 && point.1.ratio > 0.0 {
                heaviest = Some(point.1);
            }
            if weight >= FORGOTTEN || self.decay == 1.0 {
                kept.push(point);
            }
        }
        kept.reverse();
        let anchor = heaviest.unwrap_or(self.anchor);
        let entries = kept.iter().map(|&(score, at)| (score, units(self.relative(at, anchor))));
        self.tree = Tree::new(collected(entries));
        (self.points, self.anchor) = (kept.into(), anchor);
    }
}

#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn push(weights: &mut Weights, score: f64, ratio: f64) {
    weights.rank_and_push(score, ratio);
}

/// A weight in units, rounded up so that none vanishes, and capped above any total.
#[inline(always)]
pub fn units(weight: f64) -> u128 {
    let scaled = (weight * ONE).min(MOST_TOTAL as f64);
    if scaled < (1_u64 << 52) as f64 {
        return u128::from(scaled.ceil() as u64);
    }
    // A whole number: shifting its digits is quicker than the general conversion.
    let bits = scaled.to_bits();
    u128::from(bits & ((1 << 52) - 1) | 1 << 52) << ((bits >> 52) - 1075)
}
