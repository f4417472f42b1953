//! A wrapped model, as `shiftcps.serving.learner.Learner` describes it.

use super::curve::Categories;
use super::{Function, Inputs, Room, each, larger, no_gathers};
use crate::parts::{Loaded, Matrix, Part, require};
use crate::trees::Trees;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Link {
    Identity,
    Exp,
    ExpM1,
    Softmax,
}

#[derive(Debug)]
struct Term {
    column: usize,
    centre: f64,
    fill: f64,
    weights: Vec<f64>,
}

#[derive(Debug)]
struct Lookup {
    column: usize,
    categories: Categories,
    values: Vec<f64>,
}

#[derive(Debug)]
pub struct Learner {
    intercept: Vec<f64>,
    terms: Vec<Term>,
    lookups: Vec<Lookup>,
    /// Trees, and the first output that they add to.
    groves: Vec<(Trees, usize)>,
    divisor: f64,
    link: Link,
}

impl Learner {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("learner")?;
        let intercept: &[f64] = part.get("intercept")?;
        let (outputs, columns) = (intercept.len(), part.positions("columns", usize::MAX)?);
        let weights: Matrix = part.get("weights")?;
        let mismatch = "the parts of its model do not match each other";
        require(
            outputs > 0 && (weights.rows, weights.width) == (columns.len(), outputs),
            mismatch,
        )?;
        let centres = part.floats("centres", columns.len())?;
        let fills = part.floats("fills", columns.len())?;
        let terms = weights.values.chunks(outputs).enumerate().map(|(at, weights)| Term {
            column: columns[at],
            centre: centres[at],
            fill: fills[at],
            weights: weights.to_vec(),
        });
        let lookups = part.each("lookups", |lookup| {
            let (cells, values): (&[f64], Matrix) = (lookup.get("cells")?, lookup.get("values")?);
            require((values.rows, values.width) == (cells.len() + 2, outputs), mismatch)?;
            let (column, categories) = (lookup.get("column")?, Categories::new(cells)?);
            Ok(Lookup { column, categories, values: values.values.to_vec() })
        })?;
        let groves = part.each("groves", |grove| {
            let (trees, first) = (Trees::from_part(grove.get("trees")?)?, grove.get("first")?);
            require(first + trees.width() <= outputs, mismatch)?;
            Ok((trees, first))
        })?;
        let link = match part.get("link")? {
            "identity" => Link::Identity,
            "exp" => Link::Exp,
            "expm1" => Link::ExpM1,
            "softmax" => Link::Softmax,
            _ => return Err(part.fault("link")),
        };
        let (intercept, divisor) = (intercept.to_vec(), part.get("divisor")?);
        Ok(Self { intercept, terms: terms.collect(), lookups, groves, divisor, link })
    }
}

impl Function for Learner {
    fn outputs(&self) -> usize {
        self.intercept.len()
    }

    fn least_columns(&self) -> usize {
        let terms = self.terms.iter().map(|term| term.column + 1);
        let lookups = self.lookups.iter().map(|lookup| lookup.column + 1);
        let groves = self.groves.iter().map(|(trees, _)| trees.least_columns());
        terms.chain(lookups).chain(groves).max().unwrap_or(0)
    }

    fn room(&self) -> usize {
        self.outputs()
    }

    #[cfg(feature = "python")]
    fn cost(&self) -> usize {
        let trees: usize = self.groves.iter().map(|(trees, _)| trees.cost()).sum();
        trees + self.terms.len() + 4 * (self.lookups.len() + self.outputs())
    }

    #[inline(always)]
    fn lanes<const N: usize>(
        &self,
        Inputs { cells, .. }: Inputs,
        out: &mut [[f64; N]],
        mut room: Room<N>,
    ) {
        let outputs = self.outputs();
        out.iter_mut().zip(&self.intercept).for_each(|(sums, &start)| *sums = [start; N]);
        for Term { column, centre, fill, weights } in &self.terms {
            let own = cells.lanes::<N>(*column);
            let term =
                each::<N>(|lane| if own[lane].is_nan() { *fill } else { own[lane] } - centre);
            for (sums, weight) in out.iter_mut().zip(weights) {
                no_gathers::<N>();
                *sums = each(|lane| sums[lane] + term[lane] * weight);
            }
        }
        for Lookup { column, categories, values } in &self.lookups {
            let rows = categories.positions(&cells.lanes::<N>(*column));
            for (output, sums) in out.iter_mut().enumerate() {
                no_gathers::<N>();
                *sums = each(|lane| sums[lane] + values[rows[lane] * outputs + output]);
            }
        }
        let leaves = room.take(outputs).as_flattened_mut();
        for (trees, first) in &self.groves {
            let width = trees.width();
            trees.sums(cells, leaves, room.words);
            for (at, sums) in out[*first..][..width].iter_mut().enumerate() {
                no_gathers::<N>();
                *sums = each(|lane| sums[lane] + leaves[lane * width + at]);
            }
        }
        let all = out.as_flattened_mut();
        all.iter_mut().for_each(|sum| *sum /= self.divisor);
        match self.link {
            Link::Identity => {}
            Link::Exp => all.iter_mut().for_each(|sum| *sum = sum.exp()),
            Link::ExpM1 => all.iter_mut().for_each(|sum| *sum = sum.exp_m1()),
            Link::Softmax => softmax(out),
        }
    }
}

#[inline(always)]
pub fn softmax<const N: usize>(scores: &mut [[f64; N]]) {
    let top = scores.iter().fold(scores[0], |top, own| each(|lane| larger(own[lane], top[lane])));
    let mut total = [0.0; N];
    for own in scores.iter_mut() {
        *own = each(|lane| (own[lane] - top[lane]).exp());
        total = each(|lane| total[lane] + own[lane]);
    }
    scores.iter_mut().for_each(|own| *own = each(|lane| own[lane] / total[lane]));
}
