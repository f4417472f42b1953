//! A stable sort of calibration points by bin and score.
//!
//! Points are dealt into cells by their estimated rank, which leaves runs small enough for the
//! cache. Each run is dealt again into about one cell a point, and insertion finishes the job.
//! Scores that defeat the estimate go to a comparison sort, so the worst case is O(n log n).

use super::spread::Spread;
use super::{Point, extremes};
use crate::memory::{require, with_capacity, zeroed};
use crate::parallel::{self, ROWS_PER_THREAD};

/// The longest run that is dealt into one cell a point.
const CACHED_RUN: usize = 8_192;
/// The most points in a cell that insertion is left to order.
const SHORT_RUN: usize = 24;
const MAX_DEPTH: u32 = 4;

/// The sorted points, and where each bin's run of them ends.
pub fn sorted_points(
    scores: &[f64],
    ratios: Option<&[f64]>,
    bins: Option<&[u32]>,
) -> (Vec<Point>, Vec<u32>) {
    let mut points = zeroed::<Point>(scores.len());
    // Adding zero turns -0.0 into 0.0, so that equal scores are equal bits.
    let point = move |row: usize| Point {
        score: scores[row] + 0.0,
        ratio: ratios.map_or(1.0, |ratios| ratios[row]),
    };
    let mut ends = Vec::new();
    if let Some(bins) = bins {
        let count = bins.iter().max().map_or(0, |&last| last as usize + 1);
        // One more, for the table's empty bin.
        ends = with_capacity(count + 1);
        deal(point, |row| bins[row] as usize, count, &mut points, &mut ends);
    } else if scores.len() <= CACHED_RUN || scores.is_sorted() {
        points.iter_mut().enumerate().for_each(|(row, slot)| *slot = point(row));
        ends.push(scores.len() as u32);
    } else {
        let parts = (scores.len() / (2 * ROWS_PER_THREAD)).clamp(1, 8);
        deal_by_rank(point, parts, &mut points, &mut ends);
    }
    sort_runs(&mut points, &ends);
    (points, if bins.is_some() { ends } else { vec![scores.len() as u32] })
}

/// A stable counting sort into `out`. `ends` receives where each cell ends.
#[inline(always)]
fn deal(
    point: impl Fn(usize) -> Point,
    cell: impl Fn(usize) -> usize,
    cells: usize,
    out: &mut [Point],
    ends: &mut Vec<u32>,
) -> usize {
    ends.clear();
    ends.resize(cells, 0);
    let ends = ends.as_mut_slice();
    for row in 0..out.len() {
        ends[cell(row)] += 1;
    }
    let (mut start, mut fullest) = (0, 0);
    for slot in ends.iter_mut() {
        fullest = fullest.max(*slot);
        start += std::mem::replace(slot, start);
    }
    for row in 0..out.len() {
        let slot = &mut ends[cell(row)];
        out[*slot as usize] = point(row);
        *slot += 1;
    }
    fullest as usize
}

/// Deals more than [`CACHED_RUN`] points of any shape into runs of about a thousand.
///
/// It is a stable counting sort, whose rows come in `parts` that threads may share.
#[inline(always)]
fn deal_by_rank(
    point: impl Fn(usize) -> Point + Sync,
    parts: usize,
    mut out: &mut [Point],
    ends: &mut Vec<u32>,
) {
    let (rows, cells) = (out.len(), (out.len() / 1024).min(1024));
    let mut sample: Vec<f64> =
        (0..rows).step_by(rows / (4 * cells)).map(|row| point(row).score).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let spread = Spread::fit(&sample, cells);

    let (part_len, work) = (rows.div_ceil(parts), parts * ROWS_PER_THREAD);
    let (mut cell_of, mut counts) = (zeroed::<u16>(rows), vec![vec![0; cells + 1]; parts]);
    let tallies = cell_of.chunks_mut(part_len).zip(&mut counts).enumerate();
    parallel::all(work, tallies, |(part, (cell_of, counts))| {
        for (row, cell) in (part * part_len..).zip(cell_of) {
            *cell = spread.cell(point(row).score) as u16;
            counts[usize::from(*cell)] += 1;
        }
        true
    });

    let mut rooms: Vec<Vec<_>> = (0..parts).map(|_| Vec::with_capacity(cells + 1)).collect();
    for cell in 0..=cells {
        for (rooms, counts) in rooms.iter_mut().zip(&counts) {
            rooms.push(out.split_off_mut(..counts[cell]).unwrap_or_default().iter_mut());
        }
        ends.push((rows - out.len()) as u32);
    }
    let moves = cell_of.chunks(part_len).zip(rooms).enumerate();
    parallel::all(work, moves, |(part, (cell_of, mut rooms))| {
        for (row, &cell) in (part * part_len..).zip(cell_of) {
            *rooms[usize::from(cell)].next().expect("its room was counted") = point(row);
        }
        true
    });
}

fn runs<'a>(mut points: &'a mut [Point], ends: &'a [u32]) -> impl Iterator<Item = &'a mut [Point]> {
    let mut start = 0;
    ends.iter().filter_map(move |&end| {
        points.split_off_mut(..(end - std::mem::replace(&mut start, end)) as usize)
    })
}

fn sort_runs(points: &mut [Point], ends: &[u32]) {
    parallel::all(points.len(), runs(points, ends), |run| {
        sort_run(run, 0);
        true
    });
}

fn sort_run(run: &mut [Point], depth: u32) {
    if run.len() <= SHORT_RUN {
        return insertion_sort(run);
    }
    if run.is_sorted_by(|a, b| a.score <= b.score) {
        return;
    }
    // Either way of sorting takes a copy.
    require::<Point>(run.len());
    let (low, high) = extremes(run, |point| point.score);
    let density = (2 * run.len()) as f64 / (high - low);
    if depth == MAX_DEPTH || !density.is_normal() {
        return run.sort_by(|a, b| a.score.total_cmp(&b.score));
    }
    let (source, mut ends) = (run.to_vec(), Vec::new());
    if run.len() > CACHED_RUN {
        deal_by_rank(|row| source[row], 1, run, &mut ends);
    } else {
        let cell = |row: usize| ((source[row].score - low) * density) as u32 as usize;
        if deal(|row| source[row], cell, 2 * run.len() + 1, run, &mut ends) <= SHORT_RUN {
            return insertion_sort(run);
        }
    }
    drop(source);
    for crowded in runs(run, &ends).filter(|cell| cell.len() > SHORT_RUN) {
        sort_run(crowded, depth + 1);
    }
    insertion_sort(run);
}

fn insertion_sort(run: &mut [Point]) {
    for next in 1..run.len() {
        let point = run[next];
        let mut slot = next;
        while slot > 0 && run[slot - 1].score > point.score {
            run[slot] = run[slot - 1];
            slot -= 1;
        }
        run[slot] = point;
    }
}
