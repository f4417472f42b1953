//! A classifier's last steps: from probabilities to a set of classes.

use super::Prediction;
use crate::parts::{Loaded, Part, Value, require};
use crate::{BinLabels, Error, Label, Row, Side};

/// As `shiftcps.scores.classes` defines them. A higher score is a less plausible class.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Conformity {
    Hinge,
    Margin,
    Ranked {
        penalty: f64,
        free_ranks: usize,
    },
    /// The outputs are the scores.
    Given,
}

#[derive(Debug)]
pub struct Classes {
    pub labels: Vec<Value>,
    pub bins: Option<BinLabels>,
    conformity: Conformity,
    /// The table's bins are numbered `bin * width + class`, or by bin alone if this is zero.
    width: usize,
}

impl Classes {
    pub fn from_parts(part: &Part, system: &Part) -> Loaded<Self> {
        let labels: &[Value] = part.get("labels")?;
        require(labels.iter().all(|label| Label::plain(label).is_some()), "a class has no label")?;
        let conformity = match part.get("conformity")? {
            "hinge" => Conformity::Hinge,
            "margin" => Conformity::Margin,
            "raps" => Conformity::Ranked {
                penalty: part.get("penalty")?,
                free_ranks: part.get("free_ranks")?,
            },
            "given" => Conformity::Given,
            _ => return Err(part.fault("conformity")),
        };
        let (width, gamma): (usize, f64) = (system.get("width")?, system.get("gamma")?);
        require(width <= labels.len() && gamma == 1.0, "its system does not match its classes")?;
        let bins = system.get::<Option<_>>("labels")?.map(BinLabels::new).transpose()?;
        let is_grouped = system.get::<&Part>("table")?.get::<Option<&[Value]>>("labels")?.is_some();
        require(is_grouped == (width > 0 || bins.is_some()), "its table does not match its bins")?;
        Ok(Self { labels: labels.to_vec(), bins, conformity, width })
    }

    pub fn takes_probabilities(&self) -> bool {
        self.conformity != Conformity::Given
    }

    /// Writes each class's score. `order` is room for sorting.
    pub fn scores(&self, probabilities: &[f64], order: &mut Vec<usize>, scores: &mut Vec<f64>) {
        scores.clear();
        scores.extend(probabilities);
        if let Conformity::Margin | Conformity::Ranked { .. } = self.conformity {
            order.clear();
            order.extend(0..scores.len());
            order.sort_unstable_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
        }
        match self.conformity {
            Conformity::Given => {}
            Conformity::Hinge => scores.iter_mut().for_each(|own| *own = 1.0 - *own),
            Conformity::Margin => {
                let highest = probabilities[order[0]];
                scores.iter_mut().for_each(|own| *own = highest - *own);
                let runner_up = order.get(1).map_or(0.0, |&class| probabilities[class].max(0.0));
                scores[order[0]] = runner_up - highest;
            }
            Conformity::Ranked { penalty, free_ranks } => {
                let (mut ahead, mut last, mut score) = (0.0, f64::NAN, 0.0);
                for (rank, &class) in (1_usize..).zip(&*order) {
                    if probabilities[class] != last {
                        score = ahead + penalty * rank.saturating_sub(free_ranks) as f64;
                    }
                    (scores[class], last) = (score, probabilities[class]);
                    ahead += last;
                }
            }
        }
    }

    pub fn set(
        &self,
        row: &Prediction,
        confidence: f64,
        members: &mut [bool],
    ) -> Result<(), Error> {
        let (model, miss_rate) = (row.model, 1.0 - confidence);
        let by_class = model.weights.by_class.as_deref();
        let mut highest = f64::NAN;
        for (class, member) in members.iter_mut().enumerate() {
            let own_ratio = by_class.map(|ratios| ratios[class] * model.weights.scale);
            if own_ratio.is_some_and(f64::is_nan) {
                *member = true;
                continue;
            }
            if highest.is_nan() || self.width > 0 || by_class.is_some() {
                let bin = i64::from(row.bin.unwrap_or(0));
                let group = match self.width {
                    0 => row.bin.map(i64::from),
                    width if class < width => Some(bin.saturating_mul(width as i64) + class as i64),
                    _ => Some(-1),
                };
                let bin = group.map(|group| model.bin_labels.id(group));
                let test = Row { y_hat: 0.0, ratio: own_ratio.or(row.weight), sigma: None, bin };
                highest = -model.system.quantile(test, miss_rate, Side::Lower)?;
            }
            *member = miss_rate < 1.0 && row.scores[class] <= highest;
        }
        Ok(())
    }
}
