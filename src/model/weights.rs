//! From a row to its weight, as `shiftcps.ratios.kinds.Ratio` and `shapes.Tempering` describe it.

use crate::functions::{Function, Inputs, Ratio, Scratch, Support, apply};
use crate::parts::{Loaded, Part, require};

/// Finite, yet so large that the row takes all the mass.
const UNSUPPORTED: f64 = 1e12;

#[derive(Debug)]
enum Source {
    /// Nothing is weighted.
    None,
    /// Every test row has the ratio one.
    Equal,
    Given,
    Learnt(Box<Ratio>),
}

#[derive(Debug)]
struct Tempering {
    cap: f64,
    limit: f64,
    support: Support,
}

pub struct Weighed {
    /// None if rows have no weights.
    pub weight: Option<f64>,
    /// What a shape takes for the ratio: one, unless the weights are tempered.
    pub untempered: f64,
    /// Whether the row lies beyond the source.
    pub beyond: bool,
}

#[derive(Debug)]
pub struct Weights {
    source: Source,
    /// Under a label shift, each class's ratio, or NaN where it is unknown.
    pub by_class: Option<Vec<f64>>,
    /// The limits of a learnt ratio.
    clip: (f64, f64),
    pub scale: f64,
    pooling: f64,
    cap: f64,
    tempering: Option<Tempering>,
}

impl Weights {
    pub fn from_part(part: &Part, tempering: Option<&Part>) -> Loaded<Self> {
        let (source, by_class) = match part.get("source")? {
            "none" => (Source::None, None),
            "equal" => (Source::Equal, None),
            "given" => (Source::Given, None),
            "learnt" => (Source::Learnt(Ratio::from_part(part.get("model")?)?.into()), None),
            "class" => (Source::Equal, Some(part.get::<&[f64]>("by_class")?.to_vec())),
            _ => return Err(part.fault("source")),
        };
        let tempering = tempering.map(|part| -> Loaded<_> {
            let (cap, limit) = (part.get("cap")?, part.get("limit")?);
            require(cap > 0.0 && limit > 0.0, "its tempering is not positive")?;
            Ok(Tempering { cap, limit, support: Support::from_part(part.get("support")?)? })
        });
        let &[low, high, scale, pooling, cap] = part.floats("rule", 5)? else {
            return Err(part.fault("rule"));
        };
        let is_positive = low >= 0.0 && high >= low && scale > 0.0 && pooling >= 0.0 && cap > 0.0;
        require(is_positive, "its weights are not positive")?;
        Ok(Self {
            clip: (low, high),
            source,
            by_class,
            scale,
            pooling,
            cap,
            tempering: tempering.transpose()?,
        })
    }

    pub fn are_used(&self) -> bool {
        !matches!(self.source, Source::None) || self.tempering.is_some()
    }

    pub fn are_given(&self) -> bool {
        matches!(self.source, Source::Given)
    }

    pub fn least_columns(&self) -> usize {
        let fenced = self.tempering.as_ref().map_or(0, |own| own.support.least_columns());
        fenced.max(if let Source::Learnt(ratio) = &self.source { ratio.least_columns() } else { 0 })
    }

    /// A row that is `far` lies beyond the source, whatever its support says.
    pub fn weigh(
        &self,
        row: Inputs,
        given: Option<f64>,
        far: bool,
        scratch: &mut Scratch,
    ) -> Weighed {
        let mut ratio = [given.unwrap_or(1.0)];
        if let Source::Learnt(model) = &self.source {
            apply(&**model, row, &mut ratio, scratch);
            ratio[0] = ratio[0].clamp(self.clip.0, self.clip.1);
        }
        let scaled = (ratio[0] * self.scale).min(f64::MAX);
        let pooled = if self.pooling == 0.0 { scaled } else { 1.0 / (1.0 / scaled + self.pooling) };
        let ratio = pooled.min(self.cap);
        let Some(Tempering { cap, limit, support }) = &self.tempering else {
            let weight = self.are_used().then_some(ratio);
            return Weighed { weight, untempered: 1.0, beyond: false };
        };
        let mut floor = [0.0];
        apply(support, row, &mut floor, scratch);
        let beyond = far || floor[0] > 0.0 || ratio > *limit;
        let weight = if beyond { UNSUPPORTED } else { ratio.min(*cap) / cap };
        Weighed { weight: Some(weight), untempered: ratio, beyond }
    }
}
