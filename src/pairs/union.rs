//! A bound on the lower tail of a sum, whatever the dependence between its terms.
//!
//! If `A + B <= limit < a + b`, then `A < a` or `B < b`. So the tail has at most twice the larger
//! of those two probabilities, and the best pair is where they cross.

use super::Pairs;
use crate::parallel;

impl Pairs {
    /// Writes, for each limit, the least over pairs with a larger sum of the larger of the members'
    /// shares; or 1 without such a pair. A member's share is the weight before it plus its
    /// sample's test weight, over the sample's total plus that test weight.
    pub fn least_share(&self, limits: &[f64], tests: [&[f64]; 2], out: &mut [f64]) {
        let parts = out.chunks_mut(parallel::CHUNK).enumerate();
        parallel::all(limits.len().saturating_mul(16), parts, |(part, out)| {
            for (cell, out) in (part * parallel::CHUNK..).zip(out) {
                *out = self.crossing(limits[cell], tests[0][cell], tests[1][cell]);
            }
            true
        });
    }

    /// Bisects over `a`. Each step narrows the range in which to look for its partner in `b`.
    fn crossing(&self, limit: f64, test_a: f64, test_b: f64) -> f64 {
        let (a, b) = (self.a.values(), self.b.values());
        let (total_a, total_b) = (self.a.total() + test_a, self.b.total() + test_b);
        let (mut members, mut partners) = (0..a.len(), 0..b.len());
        let mut least = 1.0_f64;
        while !members.is_empty() {
            let i = members.start.midpoint(members.end);
            let j = partners.start + b[partners.clone()].partition_point(|b| a[i] + b <= limit);
            let share_a = (self.a.before[i] + test_a) / total_a;
            let share_b = (self.b.before[j] + test_b) / total_b;
            least = least.min(share_a.max(share_b));
            if share_a < share_b {
                (members.start, partners.end) = (i + 1, j);
            } else {
                (members.end, partners.start) = (i, j);
            }
        }
        least
    }
}
