//! Rows as integers, so that every kind of split is the same test.
//!
//! A numeric column has a word that sorts as its cell does, and a second one if splits disagree on
//! which way a missing cell goes. A categorical column has one bit for each of its splits, which
//! is set if the row goes left there; a row's category is thus looked up once, not at each split.

use std::collections::BTreeMap;

use super::Cells;

/// A row goes right if its word in some slot, once shifted, is above a threshold.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
pub struct Test {
    threshold: i64,
    /// The slot, times 64, plus the shift.
    place: u32,
}

impl Test {
    /// No row goes right.
    pub const NEVER: Self = Self { threshold: i64::MAX, place: 0 };

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.place / 64) as usize
    }

    #[inline(always)]
    pub fn goes_right(self, word: i64) -> bool {
        word.wrapping_shl(self.place) > self.threshold
    }
}

/// An integer that sorts as the number does, with both zeros alike.
#[inline(always)]
fn key(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// As [`key`], with `missing` for NaN.
#[inline(always)]
fn key_or(cell: f64, missing: i64) -> i64 {
    if cell.is_nan() { missing } else { key(cell) }
}

#[derive(Debug)]
struct Numeric {
    column: usize,
    slot: usize,
    missing: i64,
}

#[derive(Debug)]
struct Categorical {
    column: usize,
    slots: Vec<usize>,
    keys: Vec<i64>,
    /// For each key, the slots in which it sets bits, and those bits.
    bits: Vec<Vec<(usize, i64)>>,
}

/// How a row's cells become words.
#[derive(Debug)]
pub struct Words {
    numeric: Vec<Numeric>,
    categorical: Vec<Categorical>,
    slots: usize,
}

impl Words {
    /// The number of words in a row; at least one.
    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn least_columns(&self) -> usize {
        let numeric = self.numeric.iter().map(|numeric| numeric.column + 1);
        numeric.chain(self.categorical.iter().map(|kind| kind.column + 1)).max().unwrap_or(0)
    }

    /// Writes the words of the first `N` rows, each in its lane.
    #[inline(always)]
    pub fn fill<const N: usize>(&self, cells: Cells, words: &mut [[i64; N]]) {
        for &Numeric { column, slot, missing } in &self.numeric {
            for (word, cell) in words[slot].iter_mut().zip(cells.lanes::<N>(column)) {
                *word = key_or(cell, missing);
            }
        }
        for Categorical { column, slots, keys, bits } in &self.categorical {
            slots.iter().for_each(|&slot| words[slot] = [0; N]);
            for (lane, cell) in cells.lanes::<N>(*column).into_iter().enumerate() {
                if let Ok(found) = keys.binary_search(&key_or(cell, i64::MAX)) {
                    bits[found].iter().for_each(|&(slot, bits)| words[slot][lane] |= bits);
                }
            }
        }
    }
}

#[derive(Default)]
struct CategoricalDraft {
    splits: u32,
    slots: Vec<usize>,
    bits: BTreeMap<i64, Vec<(usize, i64)>>,
}

/// Gives each split its test, and learns which words those need.
#[derive(Default)]
pub struct WordsDraft {
    numeric: BTreeMap<(usize, bool), usize>,
    categorical: BTreeMap<usize, CategoricalDraft>,
    slots: usize,
}

impl WordsDraft {
    pub fn at_most(&mut self, column: usize, threshold: f64, missing_left: bool) -> Test {
        let slot = *self.numeric.entry((column, missing_left)).or_insert(self.slots);
        self.slots = self.slots.max(slot + 1);
        Test { threshold: key(threshold), place: 64 * slot as u32 }
    }

    pub fn one_of(&mut self, column: usize, categories: &[f64], missing_left: bool) -> Test {
        let draft = self.categorical.entry(column).or_default();
        let shift = draft.splits % 64;
        draft.splits += 1;
        if shift == 0 {
            draft.slots.push(self.slots);
            self.slots += 1;
        }
        let (slot, bit) = (draft.slots[draft.slots.len() - 1], 1 << (63 - shift));
        for key in categories.iter().map(|&cell| key(cell)).chain(missing_left.then_some(i64::MAX))
        {
            let entries = draft.bits.entry(key).or_default();
            match entries.last_mut() {
                Some((last, bits)) if *last == slot => *bits |= bit,
                _ => entries.push((slot, bit)),
            }
        }
        // The shift makes the split's bit the sign.
        Test { threshold: -1, place: 64 * slot as u32 + shift }
    }

    pub fn finish(self) -> Words {
        let numeric = self.numeric.into_iter().map(|((column, missing_left), slot)| Numeric {
            column,
            slot,
            missing: if missing_left { i64::MIN } else { i64::MAX },
        });
        let categorical = self.categorical.into_iter().map(|(column, draft)| {
            let (keys, bits) = draft.bits.into_iter().unzip();
            Categorical { column, slots: draft.slots, keys, bits }
        });
        let slots = self.slots.max(1);
        Words { numeric: numeric.collect(), categorical: categorical.collect(), slots }
    }
}
