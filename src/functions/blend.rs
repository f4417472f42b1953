//! Calibrated probabilities, as `shiftcps.shapes.blend.ClassBlend` describes them.

use super::curve::Map;
use super::learner::softmax;
use super::{Cells, Function, Inputs, Room, each, larger};
use crate::parts::{Loaded, Part, require};
use crate::trees::Trees;

/// Its extras are the wrapped model's probabilities.
#[derive(Debug)]
pub struct Blend {
    /// The trees read these maps of columns.
    maps: Vec<(usize, Map)>,
    trees: Trees,
    /// For the model's probabilities, then for the forest's frequencies.
    floors: [f64; 2],
    exponents: [f64; 2],
    offsets: Vec<f64>,
}

impl Blend {
    pub fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("class_blend")?;
        let trees = Trees::from_part(part.get("trees")?)?;
        let maps = Map::of_columns(part.get("maps")?)?;
        require(trees.least_columns() <= maps.len(), "its blend's trees do not match its maps")?;
        let pair = |name| part.floats(name, 2).map(|pair| [pair[0], pair[1]]);
        let offsets = part.floats("offsets", trees.width())?.to_vec();
        Ok(Self { maps, trees, floors: pair("floors")?, exponents: pair("exponents")?, offsets })
    }
}

impl Function for Blend {
    fn outputs(&self) -> usize {
        self.offsets.len()
    }

    fn least_columns(&self) -> usize {
        self.maps.iter().map(|(column, _)| column + 1).max().unwrap_or(0)
    }

    #[cfg(feature = "python")]
    fn extras(&self) -> usize {
        self.outputs()
    }

    fn room(&self) -> usize {
        self.maps.len() + self.outputs()
    }

    #[cfg(feature = "python")]
    fn cost(&self) -> usize {
        self.trees.cost() + 16 * self.outputs()
    }

    #[inline(always)]
    fn lanes<const N: usize>(&self, inputs: Inputs, out: &mut [[f64; N]], mut room: Room<N>) {
        let (classes, Self { floors, exponents, .. }) = (self.outputs(), self);
        let frequencies = room.take(classes).as_flattened_mut();
        let features = room.take(self.maps.len());
        for (feature, (column, map)) in features.iter_mut().zip(&self.maps) {
            *feature = map.at(&inputs.cells.lanes(*column));
        }
        self.trees.sums(Cells::by_columns(features.as_flattened(), N), frequencies, room.words);
        for (class, (scores, offset)) in out.iter_mut().zip(&self.offsets).enumerate() {
            let own = inputs.extras.lanes::<N>(class);
            *scores = each(|lane| {
                exponents[0] * (larger(0.0, own[lane]) + floors[0]).ln()
                    + exponents[1] * (frequencies[lane * classes + class] + floors[1]).ln()
                    + offset
            });
        }
        softmax(out);
    }
}
