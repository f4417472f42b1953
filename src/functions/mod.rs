//! Trained functions of a row's cells: a wrapped model, a likelihood ratio, a model of the errors.
//!
//! Each is written once, for `N` rows side by side. A batch takes [`LANES`] rows at a time, so that
//! every step is a vector operation; a single row takes one lane and allocates nothing. A lane's
//! arithmetic does not depend on `N`, so neither does its answer.

mod blend;
mod curve;
mod learner;
mod ratio;
mod shape;
mod support;

pub use blend::Blend;
pub use learner::Learner;
use multiversion::multiversion;
pub use ratio::Ratio;
pub use shape::Shape;
pub use support::Support;

use crate::lanes::{each, larger, no_gathers, smaller};
pub use crate::trees::{Cells, LANES};

/// Rows' cells, and beside them what earlier functions gave, such as the model's prediction.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub cells: Cells<'a>,
    pub extras: Cells<'a>,
}

impl<'a> Inputs<'a> {
    pub fn one(cells: &'a [f64], extras: &'a [f64]) -> Self {
        Self { cells: Cells::by_columns(cells, 1), extras: Cells::by_columns(extras, 1) }
    }

    /// At most `rows` rows, from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, rows: usize) -> Self {
        let [cells, extras] = [self.cells, self.extras].map(|all| all.skip(first).take(rows));
        Self { cells, extras }
    }
}

/// Room to work in. It grows on first use, and is then reused.
#[derive(Debug, Default)]
pub struct Scratch {
    numbers: Vec<f64>,
    words: Vec<i64>,
}

/// What is left of a [`Scratch`].
pub struct Room<'a, const N: usize> {
    free: &'a mut [[f64; N]],
    pub words: &'a mut Vec<i64>,
}

impl<'a, const N: usize> Room<'a, N> {
    /// Takes `count` numbers for each lane. They hold whatever was last left there.
    #[inline(always)]
    pub fn take(&mut self, count: usize) -> &'a mut [[f64; N]] {
        self.free.split_off_mut(..count).expect("a function takes no more than its `room`")
    }

    /// Lends what is left.
    #[inline(always)]
    pub fn lend(&mut self) -> Room<'_, N> {
        Room { free: self.free, words: self.words }
    }
}

pub trait Function: Sync {
    /// The number of outputs.
    fn outputs(&self) -> usize;

    /// The fewest cells that a row may have.
    fn least_columns(&self) -> usize;

    /// The number of extras that a row has.
    #[cfg(feature = "python")]
    fn extras(&self) -> usize {
        0
    }

    /// The numbers that `lanes` takes from its room.
    fn room(&self) -> usize;

    /// Roughly the nanoseconds for a row, which decide whether threads are worth starting.
    #[cfg(feature = "python")]
    fn cost(&self) -> usize;

    /// Writes each output for the first `N` rows. The last row stands in for any that are lacking.
    fn lanes<const N: usize>(&self, inputs: Inputs, out: &mut [[f64; N]], room: Room<N>);
}

/// Writes `function`'s outputs for each row, row by row.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+bmi1+bmi2", "x86_64+avx2+bmi1+bmi2"))]
pub fn apply<F: Function>(function: &F, inputs: Inputs, out: &mut [f64], scratch: &mut Scratch) {
    if inputs.cells.rows < LANES / 4 {
        in_lanes::<F, 1>(function, inputs, out, scratch);
    } else {
        in_lanes::<F, LANES>(function, inputs, out, scratch);
    }
}

#[inline(always)]
fn in_lanes<F: Function, const N: usize>(
    function: &F,
    inputs: Inputs,
    out: &mut [f64],
    Scratch { numbers, words }: &mut Scratch,
) {
    let outputs = function.outputs();
    numbers.resize(numbers.len().max((outputs + function.room()) * N + 8), 0.0);
    let aligned = numbers.as_ptr().align_offset(64).min(8);
    let mut room = Room { free: numbers[aligned..].as_chunks_mut::<N>().0, words };
    let lanes = room.take(outputs);
    for (group, out) in out.chunks_mut(N * outputs).enumerate() {
        function.lanes(inputs.part(group * N, N), lanes, room.lend());
        for (lane, row) in out.chunks_exact_mut(outputs).enumerate() {
            for (value, output) in row.iter_mut().zip(&*lanes) {
                no_gathers::<N>();
                *value = output[lane % N];
            }
        }
    }
}
