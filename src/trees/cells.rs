//! A view of some rows of numbers.

use crate::lanes::no_gathers;

/// Rows of cells, laid out by row or by column.
#[derive(Debug, Clone, Copy)]
pub struct Cells<'a> {
    values: &'a [f64],
    pub rows: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Cells<'a> {
    pub fn by_rows(values: &'a [f64], rows: usize, columns: usize) -> Self {
        Self { values, rows, row_step: columns, column_step: 1 }
    }

    pub fn by_columns(values: &'a [f64], rows: usize) -> Self {
        Self { values, rows, row_step: 1, column_step: rows }
    }

    /// All but the first `rows` rows.
    #[inline(always)]
    pub fn skip(self, rows: usize) -> Self {
        let values = self.values.get(rows * self.row_step..).unwrap_or_default();
        Self { values, rows: self.rows - rows, ..self }
    }

    /// At most the first `rows` rows.
    #[inline(always)]
    pub fn take(self, rows: usize) -> Self {
        Self { rows: self.rows.min(rows), ..self }
    }

    /// One column of the first `N` rows. The last row stands in for any that are lacking.
    #[inline(always)]
    pub fn lanes<const N: usize>(self, column: usize) -> [f64; N] {
        let last = self.rows.min(N) - 1;
        let values = &self.values[column * self.column_step..][..=last * self.row_step];
        if let (1, Some(&lanes)) = (self.row_step, values.first_chunk()) {
            return lanes;
        }
        let mut lanes = [0.0; N];
        for (lane, cell) in lanes.iter_mut().enumerate() {
            no_gathers::<N>();
            // SAFETY: `values` was just cut to end at the last row's cell.
            *cell = *unsafe { values.get_unchecked(lane.min(last) * self.row_step) };
        }
        lanes
    }
}
