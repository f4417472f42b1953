//! Sums that keep their rounding error.

/// The rounded sum of two numbers, and exactly what the rounding lost (Knuth's two-sum).
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// A running total as accurate as one kept in twice the precision.
#[derive(Debug, Default, Clone, Copy)]
pub struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    /// Adds a term and returns the new total.
    #[inline(always)]
    pub fn add(&mut self, term: f64) -> f64 {
        let (rounded, lost) = two_sum(self.rounded, term);
        self.rounded = rounded;
        self.lost += lost;
        rounded + self.lost
    }
}
