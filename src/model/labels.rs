//! A regressor's last steps: from the system's answers to values that the label can take.

use crate::Side;
use crate::knots::Scale;
use crate::level::Level;
use crate::parts::{Loaded, Part, require};

/// A half goes to the even side, and so does what rounding has put just beside it.
const NEAR_HALF: f64 = 1.0 / (1 << 20) as f64;

#[derive(Debug)]
struct Knots {
    levels: Vec<f64>,
    typical_width: f64,
    least_width: f64,
}

#[derive(Debug)]
pub struct Labels {
    /// None where the scores are residuals.
    knots: Option<Knots>,
    /// The least and greatest label of a row within the source, then of one beyond it.
    ranges: [(f64, f64); 2],
    whole: bool,
}

impl Labels {
    pub fn from_parts(range: &Part, system: &Part) -> Loaded<Self> {
        let knots = if system.kind == "predictive" {
            None
        } else {
            system.expect("quantile")?;
            let levels: &[f64] = system.get("levels")?;
            let (typical_width, least_width) =
                (system.get("typical_width")?, system.get("least_width")?);
            let rising = levels.is_sorted_by(|a, b| a < b);
            let inside = levels.iter().all(|level| (0.0..=1.0).contains(level));
            let wide = typical_width > 0.0 && least_width > 0.0;
            require(rising && inside && wide, "its levels or widths are out of order")?;
            Some(Knots { levels: levels.to_vec(), typical_width, least_width })
        };
        let whole = range.get("whole")?;
        let ends = |low, high| {
            let low = range.get::<Option<f64>>(low)?.unwrap_or(f64::NEG_INFINITY);
            let high = range.get::<Option<f64>>(high)?.unwrap_or(f64::INFINITY);
            let ends = if whole { (low.ceil() + 0.0, high.floor()) } else { (low, high) };
            require(ends.0 <= ends.1, "no label lies in its range").map(|()| ends)
        };
        Ok(Self { knots, ranges: [ends("low", "high")?, ends("firm_low", "firm_high")?], whole })
    }

    pub fn outputs(&self) -> usize {
        self.knots.as_ref().map_or(1, |knots| knots.levels.len())
    }

    /// What the system takes for the prediction.
    pub fn offset(&self, outputs: &[f64]) -> f64 {
        if self.knots.is_some() { 0.0 } else { outputs[0] }
    }

    /// The median of sorted outputs.
    pub fn centre(&self, outputs: &[f64]) -> f64 {
        let levels = self.knots.as_ref().map_or(&[][..], |knots| &knots.levels);
        let below = levels.partition_point(|&level| level <= 0.5).max(1) - 1;
        let Some(next) = levels.get(below + 1).filter(|_| levels[below] < 0.5) else {
            return outputs[below];
        };
        let share = (0.5 - levels[below]) / (next - levels[below]);
        outputs[below] + share * (outputs[below + 1] - outputs[below])
    }

    pub fn interval(&self, outputs: &[f64], (low, high): (f64, f64), beyond: bool) -> (f64, f64) {
        let (mut low, mut high) = (self.label(outputs, low, -1.0), self.label(outputs, high, 1.0));
        if self.whole && low.ceil() > high.floor() {
            low = rounded(low / 2.0 + high / 2.0);
            high = low;
        } else if self.whole {
            (low, high) = (low.ceil() + 0.0, high.floor());
        }
        let (least, most) = self.ranges[usize::from(beyond)];
        (low.clamp(least, most), high.clamp(least, most))
    }

    pub fn quantile(
        &self,
        outputs: &[f64],
        value: f64,
        level: f64,
        side: Side,
        beyond: bool,
    ) -> f64 {
        let outward = match Level::new(level, side).side {
            Side::Lower => -1.0,
            Side::Upper => 1.0,
            _ => 0.0,
        };
        let label = self.label(outputs, value, outward);
        let (least, most) = self.ranges[usize::from(beyond)];
        if self.whole { rounded(label) } else { label }.clamp(least, most)
    }

    fn label(&self, outputs: &[f64], value: f64, outward: f64) -> f64 {
        let Some(Knots { levels, typical_width, least_width }) = &self.knots else {
            return value;
        };
        let scale = Scale { levels, typical_width: *typical_width, least_width: *least_width };
        scale.label(outputs, scale.place(value, outward))
    }
}

fn rounded(value: f64) -> f64 {
    let below = value.floor();
    let last = below + if below % 2.0 == 0.0 { 0.5 + NEAR_HALF } else { 0.5 - NEAR_HALF };
    below + f64::from(value > last)
}
