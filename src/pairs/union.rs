//! A bound on the lower tail of a sum, whatever the dependence between its terms.
//!
//! If `A + B <= limit < a + b`, then `A < a` or `B < b`. So the tail has at most twice the larger
//! of those two probabilities. As `a` rises its least partner `b` falls, so the best pair is where
//! the probabilities cross: a bisection over `a`, with one over `b` at each step.

use std::array::from_fn;
use std::hint::select_unpredictable;

use super::Pairs;
use crate::parallel;

/// Bisections run in lockstep and without branches, so that their loads overlap.
const LANES: usize = 8;

impl Pairs {
    /// Writes, for each limit, the least over pairs with a larger sum of the larger of the members'
    /// shares; or 1 without such a pair. A member's share is the weight before it plus its
    /// sample's test weight, over the sample's total plus that test weight.
    pub fn least_share(&self, limits: &[f64], tests: [&[f64]; 2], out: &mut [f64]) {
        let parts = out.chunks_mut(parallel::CHUNK).enumerate();
        parallel::all(limits.len().saturating_mul(8), parts, |(part, out)| {
            let starts = (part * parallel::CHUNK..).step_by(LANES);
            for (start, out) in starts.zip(out.chunks_mut(LANES)) {
                // Spare lanes repeat the last query.
                let lanes =
                    |column: &[f64]| from_fn(|lane| column[start + lane.min(out.len() - 1)]);
                let least = self.crossings(lanes(limits), tests.map(lanes));
                out.copy_from_slice(&least[..out.len()]);
            }
            true
        });
    }

    fn crossings(&self, limits: [f64; LANES], tests: [[f64; LANES]; 2]) -> [f64; LANES] {
        let (a, b) = (self.a.values(), self.b.values());
        let mut least = [1.0_f64; LANES];
        let mut is_before_crossing = |members: [usize; LANES]| {
            let values = members.map(|i| a[i]);
            let is_within = |j: [usize; LANES]| from_fn(|k| values[k] + b[j[k]] <= limits[k]);
            let last = last_where(b.len(), is_within);
            let any_within = is_within(last);
            from_fn(|k| {
                let partner = last[k] + usize::from(any_within[k]);
                let share_a = self.a.share_before(members[k], tests[0][k]);
                let share_b = self.b.share_before(partner, tests[1][k]);
                least[k] = least[k].min(share_a.max(share_b));
                share_a < share_b
            })
        };
        is_before_crossing([0; LANES]);
        last_where(a.len(), is_before_crossing);
        least
    }
}

/// Each lane's last position at which a test holds that holds up to some point; or else 0. The
/// test is tried on both sides of that point, except at position 0.
#[inline(always)]
fn last_where(
    mut size: usize,
    mut holds: impl FnMut([usize; LANES]) -> [bool; LANES],
) -> [usize; LANES] {
    let mut last = [0; LANES];
    while size > 1 {
        let half = size / 2;
        let held = holds(last.map(|position| position + half));
        last = from_fn(|k| select_unpredictable(held[k], last[k] + half, last[k]));
        size -= half;
    }
    last
}
