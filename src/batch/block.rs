//! A block of test rows, copied into small arrays that loops can run over without strides.

use crate::Rows;
use crate::memory::prefetch;
use crate::table::{BLOCK, Bin, Column, Table, test_weight};

/// An input that broadcasts over a result with one row for each test row.
#[derive(Clone, Copy)]
pub struct Grid<'a, T> {
    values: &'a [T],
    row_step: usize,
    column_step: usize,
}

impl<'a, T: Copy> Grid<'a, T> {
    /// `values` in C order, with `columns` to a row. It has one row, or one for each test row.
    pub fn new(values: &'a [T], columns: usize) -> Self {
        let row_step = if values.len() == columns { 0 } else { columns };
        Self { values, row_step, column_step: usize::from(columns > 1) }
    }

    /// Copies the values for `span`'s cells.
    #[inline(always)]
    pub fn load(self, span: Span, buffer: &mut [T; BLOCK]) -> &mut [T] {
        let out = &mut buffer[..span.len];
        if let [value] = self.values {
            out.fill(*value);
        } else if self.row_step == span.width {
            out.copy_from_slice(&self.values[span.first..][..span.len]);
            // The next block arrives while this one is searched.
            for line in (BLOCK..2 * BLOCK).step_by(64 / size_of::<T>()) {
                prefetch(self.values, span.first + line);
            }
        } else {
            let (mut row, mut column) = (span.first / span.width, span.first % span.width);
            for slot in out.iter_mut() {
                *slot = self.values[row * self.row_step + column * self.column_step];
                (row, column) =
                    if column + 1 == span.width { (row + 1, 0) } else { (row, column + 1) };
            }
        }
        out
    }
}

/// Up to [`BLOCK`] consecutive cells of a result that has `width` cells a row.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: usize,
    pub len: usize,
    pub width: usize,
}

/// What the table knows of each cell's row.
pub struct Block<'a> {
    pub table: &'a Table,
    rows: Rows<'a>,
    len: usize,
    pub bin_number: [u32; BLOCK],
    scale: [f64; BLOCK],
    pub total: [f64; BLOCK],
    pub test: [f64; BLOCK],
    /// The least and greatest of `test`, if all rows are in one bin.
    pub test_range: Option<[f64; 2]>,
    /// Whether an earlier block's quantiles lay far from their anchors, as the next ones' will.
    pub strays: bool,
    pub y_hat: [f64; BLOCK],
    pub sigma: [f64; BLOCK],
    pub position: [u32; BLOCK],
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn new(table: &'a Table, rows: Rows<'a>) -> Self {
        let Bin { scale, total, .. } = table.bins[0];
        Self {
            table,
            rows,
            len: 0,
            bin_number: [0; BLOCK],
            scale: [scale; BLOCK],
            total: [total; BLOCK],
            test: [0.0; BLOCK],
            test_range: None,
            strays: false,
            y_hat: [0.0; BLOCK],
            sigma: [1.0; BLOCK],
            position: [0; BLOCK],
        }
    }

    #[inline(always)]
    pub fn load(&mut self, span: Span) {
        // No later block is longer than the first.
        let is_first = std::mem::replace(&mut self.len, span.len) == 0;
        Grid::new(self.rows.y_hat, 1).load(span, &mut self.y_hat);
        if let Some(sigmas) = self.rows.sigmas {
            Grid::new(sigmas, 1).load(span, &mut self.sigma);
        }
        if self.is_uniform() && !is_first {
            return;
        }
        if let Some(bins) = self.rows.bins {
            for (lane, id) in
                Grid::new(bins, 1).load(span, &mut self.bin_number).iter_mut().enumerate()
            {
                let number = self.table.bin_number(*id);
                let bin = &self.table.bins[number];
                (*id, self.scale[lane], self.total[lane]) = (number as u32, bin.scale, bin.total);
            }
        }
        let ratios = Grid::new(self.rows.ratios.unwrap_or(&[1.0]), 1).load(span, &mut self.test);
        for (lane, ratio) in ratios.iter_mut().enumerate() {
            *ratio = test_weight(*ratio, self.scale[lane], self.total[lane]);
        }
    }

    /// The lanes in use, in a form that lets the compiler drop bounds checks.
    #[inline(always)]
    pub fn lanes(&self) -> std::ops::Range<usize> {
        0..self.len.min(BLOCK)
    }

    #[inline(always)]
    pub fn is_scaled(&self) -> bool {
        self.rows.sigmas.is_some()
    }

    /// Whether every row has the same bin and weight, and so the same quantiles of the score.
    #[inline(always)]
    pub fn is_uniform(&self) -> bool {
        self.rows.bins.is_none_or(|bins| bins.len() == 1)
            && self.rows.ratios.is_none_or(|ratios| ratios.len() == 1)
    }

    /// Sets `test_range` for the rows just loaded.
    #[inline(always)]
    pub fn measure_tests(&mut self) {
        if self.rows.bins.is_some_and(|bins| bins.len() > 1) {
            return;
        }
        let lanes = if self.is_uniform() { 1 } else { self.len };
        // Bits order like the weights, and integer extremes vectorise.
        let bits = self.test[..lanes].iter().map(|test| test.abs().to_bits() as i64);
        let range = bits.fold([i64::MAX, 0], |[low, high], bits| [low.min(bits), high.max(bits)]);
        self.test_range = Some(range.map(|bits| f64::from_bits(bits as u64)));
    }

    #[inline(always)]
    pub fn bin(&self, lane: usize) -> &'a Bin {
        &self.table.bins[self.bin_number[lane] as usize]
    }

    /// Turns labels into scores.
    #[inline(always)]
    pub fn score(&self, labels: &mut [f64; BLOCK]) {
        for lane in self.lanes() {
            labels[lane] -= self.y_hat[lane];
        }
        if self.is_scaled() {
            for lane in self.lanes() {
                labels[lane] /= self.sigma[lane];
            }
        }
    }

    /// Searches `column` for each lane's target, and leaves the answers in `position`. In a large
    /// column, `approach` first hears of a position near each, to prefetch what goes with it.
    #[inline(always)]
    pub fn find(&mut self, column: &Column, targets: &[f64; BLOCK], approach: impl Fn(usize)) {
        let (numbers, targets) = (self.rows.bins.map(|_| &self.bin_number), &targets[self.lanes()]);
        column.find_all(&self.table.bins, numbers, targets, &mut self.position, approach);
    }
}
